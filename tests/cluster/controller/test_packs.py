import pytest

from clawplane.kube.kinds import CONFIG_MAP, STATEFUL_SET
from tests.support.kubernetes import condition

pytestmark = pytest.mark.cluster

V1, V2 = {"skills": ["pack:acme/packs/notes@v1"]}, {"skills": ["pack:acme/packs/notes@v2"]}


@pytest.fixture(autouse=True)
def published(github):
    github.publish("acme/packs", {"notes/SKILL.md": "one", "notes/icon.png": b"\x89PNG\xff"}, ref="v1")
    github.publish("acme/packs", {"notes/SKILL.md": "two"}, ref="v2")


async def test_a_new_version_replaces_the_files_and_restarts_the_pod(operator, space):
    await operator.deploy(V1)
    pod = await space.pod_id()
    await operator.apply(V2)

    seeds = await space.until(CONFIG_MAP, lambda live: live["data"]["skills--notes--SKILL.md"] == "two", "a-workspace")
    assert "binaryData" not in seeds
    await operator.set_pod()
    assert await space.pod_id() != pod


async def test_a_slow_github_stalls_no_other_instance(operator, space, github):
    with github.holding():
        for name in [f"slow-{number}" for number in range(20)]:  # more than there are workers
            await operator.apply({"skills": [f"pack:acme/packs/notes@{name}"], "suspended": True}, name)
        await operator.apply(V1)
        await operator.deploy({}, name="b")
        await space.status("Pending")
        assert await space.get(STATEFUL_SET) is None
    space.patience = 150  # the other twenty come first
    await space.status("Provisioning", SkillPacksReady="Resolved")


async def test_an_outage_at_a_cold_start_costs_neither_the_files_nor_the_pod(operator, space, github):
    await operator.deploy(V1)
    pod, seeds = await space.pod_id(), await space.get(CONFIG_MAP, "a-workspace")
    await operator.stop()

    with github.failing(503, "Service Unavailable"):
        operator.start()
        instance = await space.status("Degraded", SkillPacksReady="ResolutionFailed")

    assert "acme/packs/notes@v1" in condition(instance, "SkillPacksReady")[2]
    assert (await space.pod_id(), await space.get(CONFIG_MAP, "a-workspace")) == (pod, seeds)


async def test_dropping_a_broken_pack_ends_the_degradation(operator, space):
    await operator.apply({"skills": ["pack:acme/packs/absent@v1"]})
    await space.status(SkillPacksReady="ResolutionFailed")
    instance = await operator.deploy({})
    assert condition(instance, "SkillPacksReady") == (None, None, None)
