"""Moments too short to meet at will on a cluster. The stand-in answers as the API server and the kubelet do then."""

from types import SimpleNamespace

import pytest

from clawplane.contracts import NotReadyError
from clawplane.drivers.compute.kubernetes.logs import last_words
from clawplane.drivers.compute.kubernetes.objects import Objects
from clawplane.drivers.compute.kubernetes.verdicts import Ending
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import POD

A_POD = POD.document({"namespace": "team", "name": "gateway"})


@pytest.mark.parametrize("runs", [["last words"], ["last words", "starting again"]])
async def test_last_words_are_of_the_run_that_ended_though_the_next_has_begun(runs):
    async def log(key, query):
        if query["previous"] == "true" and len(runs) == 1:
            raise ApiError(400, "previous terminated container not found")
        return f"2026-01-01T00:00:00.000000000Z {runs[0 if query['previous'] == 'true' else -1]}\n".encode()

    site = SimpleNamespace(api=SimpleNamespace(log=log))
    assert await last_words(site, A_POD, Ending("gateway", {}, restarts=0, previous=False)) == ["last words"]


async def test_a_pod_that_meets_a_conflict_over_its_quota_is_waited_for():
    async def get(kind, key, **options):
        return None

    async def create(kind, document, **options):
        raise ApiError(409, 'Operation cannot be fulfilled on resourcequotas "openclaw-quota"')

    with pytest.raises(NotReadyError, match="to admit the Pod gateway"):
        await Objects(SimpleNamespace(get=get, create=create), {}).create_once(A_POD)
