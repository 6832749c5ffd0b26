"""The machines that the Driver acts on, and the Agents' gateways. They outlive every worker and the database.

The world knows nothing of leases. A step looks at what is there, takes a while, and then acts on what it saw, whether
or not its caller still listens. So only the control plane keeps two steps from leaving an Agent with two workloads.
"""

import asyncio
import random
import socket
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

NOT_READY, FAILED = "NotReadyError", "RevisionFailedError"
MISHAPS = {None: 88, NOT_READY: 6, "TransientDependencyError": 3, "DependencyUnavailableError": 3}
FATES = {"serves": 80, "fails its checks": 8, "crashes": 12}
STEP_SECONDS = 0.3
BOOT_SECONDS = 1


def weighted(chance, weights):
    return chance.choices(list(weights), list(weights.values()))[0]


@dataclass
class Machine:
    """One Agent's place."""

    prepared: set = field(default_factory=set)
    served: set = field(default_factory=set)
    workloads: dict = field(default_factory=dict)
    """Revision ID to when it has booted."""


class World:
    def __init__(self, seed):
        self._seed, self._chance = seed, random.Random(f"{seed} world")
        self._fates = {}
        self.machines = defaultdict(Machine)
        self.calm = False
        """If true, no more steps fail by chance."""
        self.on_arrival = {}
        """A worker's pid to a function that is given each of its calls."""
        self.held = {}
        """A frozen worker's pid to the calls that it has not sent yet, each with the event that lets it go."""

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_post("/steps", self._step)
        app.router.add_get("/gateways/{agent}", self._gateway)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        await web.SockSite(runner, listener).start()
        try:
            yield self
        finally:
            await runner.cleanup()

    def workloads(self):
        return {agent: sorted(machine.workloads) for agent, machine in self.machines.items() if machine.workloads}

    async def _gateway(self, request):
        workloads = self.machines[request.match_info["agent"]].workloads
        serves = any(self._fates[each] == "serves" and booted <= time.monotonic() for each, booted in workloads.items())
        return web.Response(status=200 if serves else 503)

    async def _step(self, request):
        call = await request.json()
        if notice := self.on_arrival.get(call["pid"]):
            notice(call)
        machine = self.machines[call["agent"]]
        seen = Machine(set(machine.prepared), set(machine.served), dict(machine.workloads))
        await asyncio.sleep(self._chance.uniform(0, STEP_SECONDS))
        if call["pid"] in self.held:
            self.held[call["pid"]].append((call, sent := asyncio.Event()))
            await sent.wait()
            mishap = None
        else:
            mishap = None if self.calm else weighted(self._chance, MISHAPS)
        if mishap and self._chance.random() < 0.5:  # or else it fails after it has had its effect
            return web.json_response(mishap)
        error = getattr(self, f"_{call['step']}")(machine, seen, **call["details"])
        return web.json_response(mishap or error)

    def _prepare(self, machine, seen, revision, draw):
        self._fates[revision] = weighted(random.Random(f"{self._seed} {draw}"), FATES)
        machine.prepared.add(revision)
        return FAILED if self._fates[revision] == "fails its checks" else None

    def _activate(self, machine, seen, revision):
        if revision not in seen.prepared | seen.served:
            return FAILED
        _end(machine, seen.workloads.keys() - {revision})
        booted = machine.workloads.setdefault(revision, time.monotonic() + self._chance.uniform(0, BOOT_SECONDS))
        if time.monotonic() < booted:
            return NOT_READY
        if self._fates[revision] != "serves":
            return FAILED
        machine.served.add(revision)
        return None

    def _deactivate(self, machine, seen, revision):
        _end(machine, {revision})

    def _retire(self, machine, seen, keep):
        _end(machine, machine.workloads.keys() - keep)
        machine.prepared &= set(keep)

    def _stop(self, machine, seen):
        machine.workloads.clear()

    def _delete(self, machine, seen):
        for part in machine.workloads, machine.prepared, machine.served:
            part.clear()


def _end(machine, revisions):
    for revision in revisions:
        machine.workloads.pop(revision, None)
