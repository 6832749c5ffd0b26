"""Faults in a gateway's life, on the stub gateway, to which a chat message is a shell command."""

import asyncio
import os
import pickle
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from clawplane.contracts import Launch, NotReadyError, ResourceConflictError, RevisionFailedError
from clawplane.drivers.compute.local.host import free_port
from clawplane.openclaw.gateway import GatewayOutcomeUnknownError
from clawplane.openclaw.installer import ENTRY_POINT
from clawplane.testing.deploys import Agent, Secret, finish
from clawplane.testing.waiting import eventually
from tests.support.stub_gateway import crash, restarted

both_ways = pytest.mark.parametrize("confined", [True, False], ids=["confined", "unconfined"])

UNTIL_RELEASED = "touch waiting; until test -e released; do sleep 0.02; done"


def starting_with(command):
    return {"stub": {"start": command}}


def gateways(cache):
    """The processes that run this test's stub, bubblewrap aside."""
    stubs = {path.stat().st_ino for path in cache.root.glob(f"*/{ENTRY_POINT}")}
    found = []
    for process in psutil.process_iter(["cmdline"]):
        with suppress(OSError, ValueError, TypeError):
            _node, _option, _launcher, program, *_ = process.info["cmdline"]
            root = f"/proc/{process.pid}/root" if sys.platform == "linux" else ""
            if program.endswith(ENTRY_POINT) and Path(root + program).stat().st_ino in stubs:
                found.append(process)
    return found


@both_ways
async def test_a_crashed_gateway_comes_back_with_new_secrets_or_else_the_last_ones(new_driver):
    secret = Secret("first-value")
    agent = Agent(await new_driver(), {}, Launch(environment={"BOUND": secret.handle()}))
    await agent.deploy()
    for times, value in enumerate(["second-value", ConnectionError()], start=1):
        secret.value = value
        await crash(agent)
        pod = await restarted(agent, times)
        assert await agent.chat("echo $BOUND") == "second-value"
    assert pod.containers[0].last_termination.exit_code == 137
    assert "SecretsUnavailable" in [event.reason for event in pod.events]


async def test_a_revision_that_has_served_is_restarted_with_backoff_until_it_recovers(agent, folder_of):
    await agent.deploy(agent.revision(starting_with("test ! -e broken")))
    await agent.chat("touch broken")
    await crash(agent)

    async def delays():
        found = [event.message.split()[-2] for event in (await agent.pod()).events if event.reason == "BackOff"]
        return len(found) >= 3 and found

    assert (await eventually(delays))[-3:] == ["0.2", "0.1", "0.05"]
    assert not (await agent.pod()).ready
    with pytest.raises(NotReadyError, match="exited with code 1"):
        await agent.driver.activate_revision(agent.active, agent.launch)
    (folder_of(agent) / "home/broken").unlink()
    await restarted(agent, 3)


async def test_a_revision_that_never_came_up_fails_once_with_a_scrubbed_cause(new_driver, folder_of):
    agent = Agent(await new_driver(), {}, Launch(environment={"BOUND": Secret("a-bound-value").handle()}))
    revision = agent.revision(starting_with("echo x >> starts; echo Cannot use $BOUND; seq 1000 1090; exit 3"))
    for _ in range(2):
        with pytest.raises(RevisionFailedError, match=r"code 3 .* Cannot use \[redacted:secret\]") as failed:
            await finish(agent.driver.activate_revision, revision, agent.launch)
    assert len(failed.value.message) < 500
    assert (failed.value.failure.check, failed.value.failure.code) == ("startup", "RUNTIME_STARTUP_FAILED")
    assert (folder_of(agent) / "home/starts").read_text() == "x\n"
    assert (await agent.pod(revision)).phase == "Failed"
    assert [check.state for check in await agent.driver.diagnose(revision)] == ["failed"] * 2 + ["unknown"] * 3


async def test_a_start_that_lacked_cpu_is_tried_again_and_then_says_so(agent):
    lost = "echo agent database maintenance lease core:main was lost; exit 78"
    await agent.deploy(agent.revision(starting_with(f"test -e tried || {{ touch tried; {lost}; }}")))
    with pytest.raises(RevisionFailedError, match="too busy"):
        await agent.deploy(agent.revision(starting_with("echo state lease heartbeat did not become ready; exit 1")))


async def test_a_start_that_never_ends_fails(new_driver, cache):
    agent = Agent(await new_driver(start_seconds=0.5), {}, Launch())
    with pytest.raises(RevisionFailedError, match=r"not ready after 0\.5 s"):
        await agent.deploy(agent.revision(starting_with("sleep 100")))
    await eventually(lambda: not gateways(cache))


async def test_a_hung_gateway_is_restarted(new_driver, cache, monkeypatch):
    monkeypatch.setattr("clawplane.drivers.compute.local.supervisor._ABORT_SECONDS", 0.1)
    agent = Agent(await new_driver(hung_seconds=4), {}, Launch())
    await agent.deploy()
    gateways(cache)[0].suspend()
    await restarted(agent, 1)


async def test_starts_are_staggered(new_driver, folder_of):
    driver = await new_driver(parallel_starts=1)
    first, second = Agent(driver, starting_with(UNTIL_RELEASED), Launch()), Agent(driver, {}, Launch())
    deploys = [asyncio.create_task(first.deploy())]
    await eventually((folder_of(first) / "home/waiting").exists)
    revision = second.revision()
    with pytest.raises(NotReadyError, match="other gateways"):
        await driver.activate_revision(revision, second.launch)
    assert (await second.pod(revision)).phase == "Pending"
    (folder_of(first) / "home/released").touch()
    await asyncio.gather(*deploys, second.deploy(revision))


async def test_an_agent_serves_until_its_successor_can_start(new_driver, folder_of):
    driver = await new_driver(parallel_starts=1)
    serving, slow = Agent(driver, {}, Launch()), Agent(driver, starting_with(UNTIL_RELEASED), Launch())
    await serving.deploy()
    deploying = asyncio.create_task(slow.deploy())
    await eventually((folder_of(slow) / "home/waiting").exists)
    with pytest.raises(NotReadyError, match="other gateways"):
        await driver.activate_revision(serving.revision(), serving.launch)
    assert await serving.chat("echo up") == "up"
    (folder_of(slow) / "home/released").touch()
    await deploying


async def test_a_start_that_stalls_gives_up_its_turn(new_driver, folder_of):
    driver = await new_driver(parallel_starts=1, slot_seconds=0.2)
    stalled, other = Agent(driver, starting_with(UNTIL_RELEASED), Launch()), Agent(driver, {}, Launch())
    deploying = asyncio.create_task(stalled.deploy())
    await eventually((folder_of(stalled) / "home/waiting").exists)
    await other.deploy()
    (folder_of(stalled) / "home/released").touch()
    await deploying


@pytest.mark.parametrize("fault", [ResourceConflictError("It is limited."), OSError(28, "No space left")])
async def test_a_new_revision_that_cannot_be_started_fails_promptly(agent, fault):
    launch = Launch(environment={"TOKEN": Secret(fault).handle()})
    with pytest.raises(RevisionFailedError, match=r"limited|No space"):
        await finish(agent.driver.activate_revision, agent.revision(), launch)


@both_ways
async def test_a_port_taken_by_another_program_is_given_up_and_sent_nothing(new_driver):
    received = []

    async def eavesdrop(reader, writer):
        received.append(await reader.read(1000))
        writer.close()

    async with await asyncio.start_server(eavesdrop, "127.0.0.1", 0) as squatter:
        ports = iter([squatter.sockets[0].getsockname()[1]])
        agent = Agent(await new_driver(free_port=lambda: next(ports, None) or free_port()), {}, Launch())
        await agent.deploy()
    assert await agent.chat("echo up") == "up"
    assert set(received) == {b""}


async def test_a_port_that_is_bound_but_silent_is_given_up_too(new_driver):
    with socket.socket() as squatter:
        squatter.bind(("127.0.0.1", 0))
        ports = iter([squatter.getsockname()[1]])
        agent = Agent(await new_driver(free_port=lambda: next(ports, None) or free_port()), {}, Launch())
        await agent.deploy()
        assert await agent.chat("echo up") == "up"


@both_ways
async def test_closing_drains_and_leaves_no_process(agent, folder_of, cache):
    await agent.deploy()
    assert os.getsid(gateways(cache)[0].pid) != os.getsid(0)
    turn = asyncio.create_task(agent.chat(f"{UNTIL_RELEASED}; echo done"))
    await eventually((folder_of(agent) / "home/waiting").exists)
    closing = asyncio.create_task(agent.driver.close())
    with pytest.raises(NotReadyError, match="shutting down"):
        await asyncio.create_task(agent.driver.activate_revision(agent.active, agent.launch))
    (folder_of(agent) / "home/released").touch()
    assert await turn == "done"
    await closing
    assert not gateways(cache)


@both_ways
@pytest.mark.parametrize("impatience", ["cancelled", "deadline"])
async def test_a_drain_can_be_cut_short(new_driver, folder_of, cache, impatience):
    agent = Agent(await new_driver(drain_seconds=0.2 if impatience == "deadline" else 1000), {}, Launch())
    await agent.deploy()
    turn = asyncio.create_task(agent.chat(UNTIL_RELEASED))
    await eventually((folder_of(agent) / "home/waiting").exists)
    with suppress(TimeoutError):
        await asyncio.wait_for(agent.driver.close(), 0.1 if impatience == "cancelled" else None)
    with pytest.raises(GatewayOutcomeUnknownError):
        await turn
    await eventually(lambda: not gateways(cache))


PARENT = """
import asyncio, pickle, sys
from clawplane.contracts import Launch
from clawplane.drivers.compute.local import LocalCompute
from clawplane.egress import EgressPolicy
from clawplane.openclaw.installer import ENTRY_POINT
from clawplane.testing.deploys import finish

async def main(root, cache, revision):
    driver = LocalCompute(root, cache, egress=EgressPolicy())
    await driver.preflight()
    await finish(driver.activate_revision, revision, Launch())
    print(flush=True)
    await asyncio.Event().wait()

asyncio.run(main(*pickle.load(sys.stdin.buffer)))
"""


@pytest.mark.parametrize(("confined", "frozen"), [(True, False), (False, False), (False, True)])
async def test_after_the_parent_is_killed_each_agent_runs_once(new_driver, cache, tmp_path, pytestconfig, frozen):
    agent = Agent(await new_driver(), {}, Launch())
    agent.active = agent.revision()
    pipe = asyncio.subprocess.PIPE
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", PARENT, stdin=pipe, stdout=pipe, cwd=pytestconfig.rootpath
    )
    parent.stdin.write(pickle.dumps((tmp_path / "root", cache, agent.active)))
    assert await parent.stdout.readline()
    [first] = gateways(cache)
    if frozen:  # it cannot notice that its parent has gone
        first.suspend()
    parent.kill()
    await parent.wait()
    if not frozen:
        await eventually(lambda: not gateways(cache))

    agent.driver = await new_driver()
    await agent.resume()
    await agent.resume()
    [second] = gateways(cache)
    assert second.pid != first.pid


@pytest.mark.parametrize("confined", [False])
async def test_without_bubblewrap_preflight_says_so(agent):
    [warning] = await agent.driver.preflight()
    assert "not confined" in warning.message
    assert not agent.driver.isolates_namespaces
