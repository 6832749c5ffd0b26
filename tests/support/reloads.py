"""What every Driver that reloads must do, on the stub gateway, whose shell has its config's `ui.stub` as $UI."""

import asyncio
from dataclasses import replace

import pytest

from clawplane.contracts import NotReadyError, RevisionFailedError
from clawplane.testing.deploys import KEY, Secret, finish
from clawplane.testing.waiting import eventually
from tests.support.stub_gateway import crash

TOKEN = "the-next-token"


def showing(agent, text, **more):
    """A revision behind the model proxy, which differs from others by a live setting."""
    return replace(agent.revision({"ui": {"stub": text}, **more}), model_proxy_url="http://proxy.example.test")


async def started_at(agent):
    return (await agent.pod()).containers[0].started_at


async def is_back(agent, start):
    """Both facts come from one look, or the old gateway's readiness could pass for the new one's."""
    pod = await agent.pod()
    return pod.ready and pod.containers[0].started_at != start


async def until_waiting(agent, revision, launch, words):
    async def is_waiting():
        with pytest.raises(NotReadyError) as waiting:
            await agent.driver.activate_revision(revision, launch)
        return words in waiting.value.message

    await eventually(is_waiting, 60)


async def check_a_reload_and_what_follows(agent):
    """The Agent's model must take `TOKEN` as a key."""
    await agent.deploy(showing(agent, "one"))
    start = await started_at(agent)
    old = await agent.deploy(showing(agent, "two"))

    agent.launch = replace(agent.launch, model_key=Secret(TOKEN).handle())
    new = showing(agent, "three")
    await agent.prepare(new)
    held = "touch waiting; until test -e released; do sleep 0.05; done; echo $UI $CLAWPLANE_MODEL_KEY"
    turn = asyncio.create_task(agent.chat(held))
    await eventually(lambda: agent.chat("ls waiting 2>&-"))
    await until_waiting(agent, new, replace(agent.launch, predecessor=old), "earlier turns")
    assert await agent.chat(f"touch released; echo $UI $CLAWPLANE_MODEL_TOKEN_{new.number}") == f"three {TOKEN}"
    assert await turn == f"two {KEY}"
    await agent.deploy(new)
    await agent.resume()

    assert await agent.chat("echo $UI $CLAWPLANE_MODEL_KEY; echo said $CLAWPLANE_MODEL_KEY >&2") == f"three {TOKEN}"
    pod = await agent.pod()
    assert (pod.uid, pod.containers[0].started_at, await agent.pod(old)) == (new.id, start, None)

    async def verdicts():
        states = {check.state for check in await agent.driver.diagnose(new)}
        return "unknown" not in states and states  # as when a busy gateway answers late

    assert await eventually(verdicts, 120) == {"succeeded"}

    async def is_logged():
        return "said [redacted:secret]" in [line.text for line in (await agent.logs()).lines]

    await eventually(is_logged)

    await crash(agent)
    await eventually(lambda: is_back(agent, start), 60)
    assert await agent.chat("echo $UI $CLAWPLANE_MODEL_KEY") == f"three {TOKEN}"


async def check_a_reload_that_goes_wrong(agent):
    """Each time, the revision that served comes back with its own config."""
    first = await agent.deploy(showing(agent, "one", stub={"start": 'test "$UI" != refused'}))
    with pytest.raises(RevisionFailedError, match="exited with code 1"):
        await agent.deploy(showing(agent, "refused", stub=first.configuration["stub"]))
    assert await agent.chat("echo $UI") == "one"

    given_up = showing(agent, "ignored", stub=first.configuration["stub"])
    await agent.prepare(given_up)
    await until_waiting(agent, given_up, replace(agent.launch, predecessor=first), "applying")
    assert await agent.chat("echo $UI") == "one"
    await finish(agent.driver.deactivate_revision, given_up)
    await agent.resume()
    assert await agent.chat("echo $UI; grep -c ignored $OPENCLAW_CONFIG_PATH") == "one\n0"
