"""What goes wrong. Two series of faults run side by side, one on the workers and one on the APIs and the database."""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress

import psycopg

from clawplane.testing.waiting import eventually
from tests.chaos.processes import LEASE_SECONDS

AIM_SECONDS = 120
FREED_SECONDS = 30
_AT_THE_GATE = """
    SELECT pid FROM pg_stat_activity WHERE application_name = %s AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
"""
# For each step, the changes that its late arrival would undo.
_CONTRARY = {"activate": ["stop", "delete", "deploy"], "stop": ["deploy"], "retire": ["deploy"]}


class Faults:
    def __init__(self, seed, processes, world, callers, tell):
        self._seed, self._world, self._callers, self._tell = seed, world, callers, tell
        self._postgres, self._apis, self._workers = processes.postgres, processes.apis, processes.workers
        self._database = asyncio.Lock()
        self.played = Counter()
        self.outages = []
        """(from, until) for each time that PostgreSQL was certainly down."""
        self.late_calls = 0
        self.kept_locks = []
        """The frozen processes whose transaction was still open after `FREED_SECONDS`."""

    async def play(self, seconds):
        """Each fault happens at least once, however short the time."""
        on_workers = [self.kill_worker, self.freeze_in_a_call, self.freeze_and_kill, self.freeze_worker_in_transaction]
        on_the_rest = [self.kill_api, self.freeze_api_in_transaction, self.restart_database, self.crash_database]
        until = time.monotonic() + seconds
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._series("workers", on_workers, until))
            tasks.create_task(self._series("rest", on_the_rest, until))
        # Last, since the round of maintenance at a worker's start would make good what this leaves.
        await self._play(self.freeze_in_a_call, random.Random(f"{self._seed} last"))

    async def _series(self, name, faults, until):
        chance, due = random.Random(f"{self._seed} {name}"), []
        while time.monotonic() < until or not all(self.played[fault.__name__] for fault in faults):
            due = due or chance.sample(faults, len(faults))
            await asyncio.sleep(chance.uniform(0, 2))
            await self._play(due.pop(), random.Random(chance.random()))

    async def _play(self, fault, chance):
        self._tell(fault.__name__.replace("_", " "))
        await fault(chance)
        self.played[fault.__name__] += 1

    async def kill_worker(self, chance):
        worker = chance.choice(self._workers)
        await self._at_a_call(worker, lambda: None)
        await worker.kill()
        await worker.start()

    async def kill_api(self, chance):
        api = chance.choice(self._apis)
        deploys = [self._callers.act("deploy", agent_id, api) for agent_id in self._callers.in_play[:4]]
        first, *others = asyncio.as_completed(deploys)
        await first
        await api.kill()
        await asyncio.gather(*others)
        await api.start()

    async def freeze_in_a_call(self, chance):
        await self._freeze_past_the_lease(chance.choice(self._workers), chance)

    async def freeze_and_kill(self, chance):
        """The worker's late calls land, and it dies before it can tell anyone."""
        worker = chance.choice(self._workers)
        await self._freeze_past_the_lease(worker, chance)
        await worker.kill()
        await worker.start()

    async def freeze_worker_in_transaction(self, chance):
        await self._freeze_in_transaction(chance.choice(self._workers))

    async def freeze_api_in_transaction(self, chance):
        await self._freeze_in_transaction(chance.choice(self._apis))

    async def restart_database(self, chance, *, immediately=False):
        async with self._database:
            await self._postgres.stop(immediately=immediately)
            began, agent_id = time.monotonic(), self._callers.in_play[0]
            asked = [self._callers.act(action, agent_id, api) for action in ("read", "deploy") for api in self._apis]
            await asyncio.gather(*asked, asyncio.sleep(chance.uniform(0.5, 2 * LEASE_SECONDS)))
            self.outages.append((began, time.monotonic()))
            await self._postgres.start()

    async def crash_database(self, chance):
        await self.restart_database(chance, immediately=True)

    async def _at_a_call(self, worker, act):
        """Act when the worker begins a step that could do harm, on an Agent that the callers may change."""
        acted, pid = asyncio.Event(), worker.process.pid

        def notice(call):
            if call["step"] in _CONTRARY and call["agent"] in self._callers.in_play:
                del self._world.on_arrival[pid]
                act()
                acted.set()

        self._world.on_arrival[pid] = notice
        await asyncio.wait_for(acted.wait(), AIM_SECONDS)

    async def _freeze_past_the_lease(self, worker, chance):
        """Meanwhile its Agents are changed for the last time, so that nothing later hides a late call's harm."""
        held, pid = [], worker.process.pid

        def freeze():
            worker.freeze()
            self._world.held[pid] = held

        await self._at_a_call(worker, freeze)
        await eventually(lambda: held)
        await asyncio.sleep(LEASE_SECONDS * chance.uniform(1, 1.5))
        harmful = [call for call, _ in held if call["step"] in _CONTRARY and call["agent"] in self._callers.in_play]
        for call in harmful[:3]:
            self._callers.leave_alone(call["agent"])
            await self._insist(chance.choice(_CONTRARY[call["step"]]), call["agent"])
        with suppress(AssertionError):  # the frozen worker may hold a lock that they need
            await eventually(lambda: self._are_at_rest([call["agent"] for call in harmful[:3]]), 4 * LEASE_SECONDS)
        self.late_calls += len(held)
        worker.thaw()
        for _, sent in self._world.held.pop(pid):
            sent.set()

    async def _insist(self, action, agent_id):
        async def is_answered():
            return (await self._callers.act(action, agent_id)).status not in (None, 503)

        await eventually(is_answered, AIM_SECONDS)

    async def _are_at_rest(self, agent_ids):
        with suppress(psycopg.OperationalError):
            unfinished = "SELECT 1 FROM occ.controller_work WHERE lane = ANY(%s) AND completed_at IS NULL"
            return not await self._postgres.query(unfinished, agent_ids)
        return False

    async def _freeze_in_transaction(self, service):
        """It stays frozen until PostgreSQL has taken its locks away. See `witness.sql` for the gate."""
        async with self._database, await self._postgres.connect() as gate:

            async def first(statement, parameter):
                return await (await gate.execute(statement, [parameter])).fetchone()

            async def is_freed():
                return not await first("SELECT pid FROM pg_stat_activity WHERE pid = %s", backend.pid)

            await first("SELECT pg_advisory_lock(hashtext(%s))", service.name)
            backend = await eventually(lambda: first(_AT_THE_GATE, service.name), AIM_SECONDS)
            service.freeze()
            await first("SELECT pg_advisory_unlock(hashtext(%s))", service.name)
            try:
                await eventually(is_freed, FREED_SECONDS)
            except AssertionError:
                self.kept_locks.append(service.name)
            service.thaw()
