"""What a release adds to a pod or an Ingress arrives with its next change, and takes away nothing that works."""

from functools import partial

import pytest

from clawplane.kube.api import ApiError
from clawplane.kube.kinds import INGRESS, MIDDLEWARE, STATEFUL_SET
from clawplane.operator.reconcile import instances
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.inputs import Instance
from tests.cluster.controller.test_restarts import REFUSAL, crashed
from tests.support.specs import ON

pytestmark = pytest.mark.cluster

OWN_ORIGINS = {"gateway": {"controlUi": {"allowedOrigins": ["https://mine.example"]}}}
SPEC = {"security": {"caBundle": {"configMapName": "authorities"}}, "config": {"raw": OWN_ORIGINS}}
CHAIN = "traefik.ingress.kubernetes.io/router.middlewares"


def behind_traefik(host="a.example", **security):
    return {"networking": {"ingress": ON | {"className": "traefik", "hosts": [{"host": host}], "security": security}}}


async def chain_of(space):
    return (await space.get(INGRESS))["metadata"]["annotations"].get(CHAIN)


@pytest.mark.parametrize("rolled_back", [False, True])
async def test_a_pod_keeps_its_edition_until_it_changes(operator, space, monkeypatch, rolled_back):
    await space.config_map("authorities", {"ca-bundle.crt": "1"})
    with monkeypatch.context() as earlier:
        earlier.setattr(instances, "Instance", partial(Instance, edition=1))
        await operator.deploy(SPEC)
        if rolled_back:
            await operator.apply(SPEC | {"config": {"raw": OWN_ORIGINS | {"bogus": 1}}})
            await operator.set_pod(**crashed(78, REFUSAL))
            await space.status(ConfigValid="RolledBack")
            await operator.set_pod()
        await operator.settle()
        await operator.stop()
    unmarked = {"metadata": {"annotations": {"openclaw.rocks/edition": None}}}  # as the first release left it
    await space.edit(STATEFUL_SET, unmarked)
    before = await space.pod_id(), await space.template(), await space.config()

    operator.start()
    async with operator.writing_nothing():
        pass
    assert (await space.pod_id(), await space.template(), await space.config()) == before

    await operator.deploy(SPEC | {"podAnnotations": {"any": "change"}})
    assert "http://localhost:18789" in (await space.config())["gateway"]["controlUi"]["allowedOrigins"]
    assert all("ca-bundle" in str(each["volumeMounts"]) for each in (await space.template())["spec"]["containers"])


async def test_an_inherited_ingress_gets_its_safeguards_when_its_settings_change(operator, space):
    await space.put(INGRESS, manager="manager", spec={"rules": [{"host": "a.example"}]})
    await operator.deploy(behind_traefik())
    async with operator.writing_nothing():
        await operator.restart()
    assert (await chain_of(space), await space.list(MIDDLEWARE)) == (None, [])

    await operator.deploy(behind_traefik(rateLimiting=ON))
    assert await chain_of(space) == ",".join(
        f"{space.name}-a-operator-{name}@kubernetescrd" for name in ("hsts", "rate-limit")
    )

    await operator.deploy(behind_traefik("Not A Host", enableHSTS=False), "Failed")
    assert await space.get(MIDDLEWARE, "a-operator-hsts")  # the Ingress that serves still names it


@pytest.mark.parametrize(("phase", "reason"), [("Running", "CRDNotInstalled"), ("Failed", "Refused")])
async def test_an_ingress_names_no_middleware_that_could_not_be_made(operator, space, monkeypatch, phase, reason):
    def refuse(method, path):
        if "/middlewares/" in path:
            raise ApiError(403, "forbidden")

    operator.interfere = refuse
    if reason == "CRDNotInstalled":  # other tests need the real one
        monkeypatch.setattr(View, "is_served", lambda view, kind: kind is not MIDDLEWARE)

    await operator.deploy(behind_traefik(), phase)

    await space.status(IngressReady=reason)
    assert (await chain_of(space), len(await space.list(INGRESS))) == (None, 1)
