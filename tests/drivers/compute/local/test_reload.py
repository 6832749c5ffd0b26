"""Deploys that need no restart, on the stub gateway."""

from dataclasses import replace

import pytest

from clawplane.contracts import Launch, RevisionFailedError
from clawplane.testing.deploys import KEY, Agent, Secret, finish
from clawplane.testing.waiting import eventually
from tests.support.reloads import (
    check_a_reload_and_what_follows,
    check_a_reload_that_goes_wrong,
    is_back,
    showing,
    started_at,
    until_waiting,
)
from tests.support.stub_gateway import OLDER_OPENCLAW_VERSION, crash


@pytest.fixture
async def agent(new_driver):
    return Agent(await new_driver(), {}, Launch(model_key=Secret(KEY).handle()))


@pytest.mark.parametrize("check", [check_a_reload_and_what_follows, check_a_reload_that_goes_wrong])
async def test_a_gateway_is_handed_on(agent, check):
    await check(agent)


async def test_anything_but_a_live_change_restarts(agent):
    bound = Secret("first-value")
    agent.launch = replace(agent.launch, environment={"BOUND": bound.handle()})

    async def restarts(text, **launch):
        before = await started_at(agent)
        await agent.deploy(agent.revision({"ui": {"stub": text}}), **launch)
        assert await agent.chat("echo $UI") == text
        return await started_at(agent) != before

    await agent.deploy()
    assert not await restarts("one")
    assert await restarts("one")
    bound.value = "second-value"
    assert await restarts("two")
    assert await restarts("three", archive=await agent.snapshot())
    assert await restarts("four", model_key=Secret("another-key").handle())


async def test_a_bad_config_never_reaches_the_gateway(agent):
    await agent.deploy(showing(agent, "one"))
    with pytest.raises(RevisionFailedError, match="refuses the Configuration"):
        await agent.deploy(showing(agent, "two", stub={"issues": [{"path": "ui", "message": "wrong"}]}))
    assert await agent.chat("grep -c two $OPENCLAW_CONFIG_PATH") == "0"


async def test_a_change_that_is_never_confirmed_gets_a_restart(agent, monkeypatch):
    monkeypatch.setattr("clawplane.drivers.compute.reloads.APPLY_SECONDS", 0.3)
    await agent.deploy(showing(agent, "one"))
    await agent.deploy(showing(agent, "ignored"))
    assert await agent.chat("echo $UI") == "ignored"


async def test_a_crash_during_a_reload_brings_back_the_old_config(agent):
    old, new = await agent.deploy(showing(agent, "one")), showing(agent, "ignored")
    start = await started_at(agent)
    await until_waiting(agent, new, replace(agent.launch, predecessor=old), "applying")
    await crash(agent)
    await eventually(lambda: is_back(agent, start))
    assert await agent.chat("echo $UI") == "one"
    await agent.deploy(new)
    assert await agent.chat("echo $UI") == "ignored"


async def test_a_reload_keeps_the_state_of_an_upgrade_that_was_not_yet_tidied_up(agent, new_driver):
    await agent.deploy(agent.revision(version=OLDER_OPENCLAW_VERSION))
    upgraded = showing(agent, "one")
    await finish(agent.driver.activate_revision, upgraded, agent.launch)
    agent.active = upgraded
    await agent.chat("echo kept >notes")
    await agent.deploy(showing(agent, "two"))

    await agent.driver.close()
    agent.driver = await new_driver()
    await agent.resume()
    assert await agent.chat("cat notes; echo $UI") == "kept\ntwo"
