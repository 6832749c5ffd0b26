"""A program that was written against any release works with this one."""

import json

import pytest

from clawplane.operator.definitions import definitions
from clawplane.server.api import _openapi_json
from tests.promises.breaks import api_breaks, crd_breaks
from tests.promises.names import public_names
from tests.promises.releases import RELEASES

each_release = pytest.mark.parametrize("release", RELEASES, ids=str)

# The document of 0.1.0 says that these replies are JSON, which they never were.
MISDESCRIBED = {
    "GET /api/auth/native-admin/{agentId} 200: application/json removed",
    "GET /api/auth/providers/{provider}/callback 302: application/json removed",
    "GET /audit-events/export 200: application/json removed",
    "GET /namespaces/{namespaceId}/audit-events/export 200: application/json removed",
    "GET /namespaces/{namespaceId}/snapshots/{snapshotId}/export 200: application/json removed",
}


def test_there_is_a_release_to_be_held_to():
    assert "0.1.0" in map(str, RELEASES)


@each_release
def test_its_api_is_whole(release):
    assert set(api_breaks(release.read("openapi"), json.loads(_openapi_json()))) - MISDESCRIBED == set()


@each_release
def test_its_custom_resources_are_whole(release):
    assert crd_breaks(release.read("crds"), definitions()) == []


@each_release
def test_its_commands_chart_values_and_python_names_are_there(release):
    assert set(release.read("names")) - set(public_names()) == set()
