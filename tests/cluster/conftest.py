import fcntl
import os
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from clawplane.kube.api import connect
from clawplane.kube.kinds import (
    HTTP_ROUTE,
    MIDDLEWARE,
    NAMESPACE,
    PROMETHEUS_RULE,
    SERVICE_ACCOUNT,
    SERVICE_MONITOR,
    Key,
)
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.definitions import definitions
from tests.support.kubernetes import HOST, Space, accepting_anything, kubectl, until_established
from tests.support.oci_registry import oci_registry
from tests.support.s3 import s3_server
from tests.support.third_party import FOLDER


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The operator's tests run one at a time, and so do the control plane's. Those on a host name their groups."""
    here = Path(__file__).parent
    for item in (each for each in items if each.path.is_relative_to(here)):
        if item.path.is_relative_to(here / "hosts") or item.get_closest_marker("xdist_group"):
            continue
        item.add_marker(pytest.mark.xdist_group("plane" if item.path.is_relative_to(here / "plane") else "operator"))


@pytest.hookimpl(wrapper=True, tryfirst=True)  # outside the test's timeout
def pytest_runtest_protocol(item):
    """A test marked `alone` waits for the other processes' tests to end, and they wait for it."""
    if not item.get_closest_marker("cluster"):
        return (yield)
    with Path(__file__).open() as room:
        with (Path(__file__).parents[1] / "conftest.py").open() as door:  # nobody gets in ahead of one who waits
            fcntl.flock(door, fcntl.LOCK_EX)
            fcntl.flock(room, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        return (yield)


@pytest.fixture(scope="session")
def crds():
    """Ours, and those of the other projects' kinds that an instance can have: the real ones where they are at hand."""
    apply = ("apply", "--server-side", "--force-conflicts")
    kubectl(*apply, objects=definitions())
    for kind in HTTP_ROUTE, MIDDLEWARE, PROMETHEUS_RULE, SERVICE_MONITOR:
        if real := next(FOLDER.glob(f"crds/*_{kind.plural}.yaml"), None):
            kubectl(*apply, "-f", real)
        else:
            kubectl("create", objects=[accepting_anything(kind)], check=False)  # the cluster may have its own
    until_established("crd", "--all")


@pytest.fixture(scope="session")
def kubeconfig():
    return Path(os.environ["TEST_KUBECONFIG"])


@pytest.fixture(scope="session")
async def api(kubeconfig, crds):
    async with connect(kubeconfig) as api:
        yield api


@pytest.fixture(scope="session")
def new_space(api):
    @asynccontextmanager
    async def new_space(level="restricted", **options):
        space = Space(api, f"test-{uuid.uuid4().hex[:8]}", **options)
        metadata = {"name": space.name, "labels": {"pod-security.kubernetes.io/enforce": level}}
        made = await api.create(NAMESPACE, NAMESPACE.document(metadata), manager="test")
        await space.until(SERVICE_ACCOUNT, bool, "default")
        try:
            yield space
        finally:
            await api.delete(NAMESPACE, Key("", space.name), uid=made["metadata"]["uid"])
            for instance in await space.list(INSTANCE):
                if instance["metadata"].get("finalizers"):
                    await space.edit(INSTANCE, {"metadata": {"finalizers": None}}, instance["metadata"]["name"])

    return new_space


@pytest.fixture
async def space(new_space):
    async with new_space() as space:
        yield space


@pytest.fixture(scope="session")
def s3():
    with s3_server(HOST) as server:
        yield server


@pytest.fixture(scope="session")
def image_registry():
    """It lists the tags, two on a page. The node has the images already."""
    with oci_registry(HOST, port=5000, tokens=True, page_size=2) as registry:
        yield registry
