"""One run: start the fleet, play the faults while the callers call, let it come to rest, and gather the evidence."""

import asyncio
import itertools
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import aiohttp

from clawplane.testing.waiting import eventually
from tests.chaos import checks
from tests.chaos.callers import Callers
from tests.chaos.faults import Faults
from tests.chaos.processes import running
from tests.chaos.world import World

REST_SECONDS = 90
PROBE_SECONDS = 0.1
_AGENTS = """
    SELECT id, desired_runtime_state AS desired, active_revision_id AS active, candidate_revision_id AS candidate
    FROM occ.agents
"""
_REVISIONS = (
    "SELECT id, r.agent_id, number, state FROM occ.revisions r LEFT JOIN occ.controller_work ON revision_id = id"
)
_UNFINISHED = "SELECT idempotency_key, state, reason_code FROM occ.controller_work WHERE completed_at IS NULL"
# A stop or a deletion that runs out of attempts says so, and is its user's to repeat.
_GIVEN_UP = """
    SELECT id, CASE status WHEN 'deleting' THEN 'delete' ELSE 'stop' END FROM occ.agents
    WHERE desired_runtime_state = 'stopped' AND (status = 'deleting' OR active_revision_id IS NOT NULL) AND (
        SELECT state FROM occ.controller_work WHERE agent_id = id AND kind IN ('agent_stop', 'agent_delete')
        ORDER BY created_at DESC LIMIT 1
    ) = 'failed_permanent'
"""


async def chaos(seed, *, seconds, agents):
    """Returns the faults that were found. The logs and the database stay, unless there are none."""
    began, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix="chaos-", dir="/tmp"))  # short, for the socket

    def tell(text):
        print(f"{time.monotonic() - began:6.1f} s  {text}", flush=True)

    tell(f'make chaos ARGS="--seed {seed} --seconds {seconds} --agents {agents}"  # its files are in {folder}')
    async with (
        World(seed).serving() as world,
        running(folder, world.url) as processes,
        aiohttp.ClientSession(headers={"x-api-key": processes.key}) as session,
    ):
        callers, probes = Callers(seed, session, processes.apis), []
        await callers.found(agents)
        await eventually(lambda: _is_idle(processes.postgres), REST_SECONDS + agents)
        bystanders = [each for each in callers.in_play if each in world.workloads()][: agents // 10]
        for agent_id in bystanders:
            callers.leave_alone(agent_id)

        faults = Faults(seed, processes, world, callers, tell)
        async with asyncio.TaskGroup() as tasks:
            probing = tasks.create_task(_keep_probing(world, bystanders, probes))
            calling = tasks.create_task(callers.keep_calling(bursts_per_second=max(2, agents / 50)))
            await faults.play(seconds)
            calling.cancel()
            world.calm = True
            tell("waiting for the work to end")
            with suppress(AssertionError):  # the checks say what is amiss
                await eventually(lambda: _has_converged(processes.postgres, world, callers), REST_SECONDS)
            probing.cancel()
        evidence = await _gather(processes, world, callers, faults, probes)

    found = checks.faults_in(evidence)
    tell(", ".join(f"{count} {what}" for what, count in checks.tally(evidence).items()))
    if not found:
        shutil.rmtree(folder)
    return found


async def _keep_probing(world, agent_ids, probes):
    async with aiohttp.ClientSession(world.url) as session:
        for agent_id in itertools.cycle(agent_ids):
            async with session.get(f"/gateways/{agent_id}") as response:
                probes.append((time.monotonic(), agent_id, response.status))
            await asyncio.sleep(PROBE_SECONDS)


async def _is_idle(postgres):
    return not await postgres.query(_UNFINISHED)


async def _has_converged(postgres, world, callers):
    for agent_id, action in await postgres.query(_GIVEN_UP):
        await callers.act(action, agent_id)
    active = {agent.id: [agent.active] for agent in await postgres.query(_AGENTS) if agent.active}
    return active == world.workloads() and await _is_idle(postgres) and not await postgres.query(_GIVEN_UP)


async def _gather(processes, world, callers, faults, probes):
    query, (links, chain_faults) = processes.postgres.query, await _verify_chain(callers)
    services = processes.apis + processes.workers
    assert not [each.name for each in services if each.process.returncode is not None], "a process ended by itself"
    return checks.Evidence(
        exchanges=callers.exchanges,
        agents={agent.id: agent for agent in await query(_AGENTS)},
        revisions={revision.id: revision for revision in await query(_REVISIONS)},
        events=[row.event for row in await query("SELECT event FROM occ.audit_events ORDER BY seq")],
        chain_links=links,
        chain_faults=chain_faults,
        workloads=world.workloads(),
        unfinished=await query(_UNFINISHED),
        writes=await query("SELECT * FROM chaos.writes ORDER BY seq"),
        outages=faults.outages,
        absences={api.url: api.absences for api in processes.apis},
        probes=probes,
        kept_locks=faults.kept_locks,
        late_calls=faults.late_calls,
        log=[line for service in services for line in service.log()],
    )


async def _verify_chain(callers):
    links, faults, query = 0, [], ""
    while True:
        reply = await callers.whole_reply("GET", f"/audit-chain/verification{query}")
        links += reply["data"]["links"]
        faults += reply["data"]["faults"] + reply["data"]["unknownKeys"]
        if not (cursor := reply["meta"].get("nextCursor")):
            return links, faults
        query = f"?cursor={cursor}"
