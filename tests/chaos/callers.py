"""The users: they change Agents through both APIs at once, and keep every answer."""

import asyncio
import itertools
import random
import time
from dataclasses import dataclass

import aiohttp

from clawplane.testing.model_server import model_config
from clawplane.testing.waiting import eventually
from tests.chaos.world import weighted
from tests.support.api import as_permissions

PATIENCE_SECONDS = 45
ACTIONS = {"deploy": 45, "rollback": 15, "stop": 20, "delete": 8, "read": 12}
_REQUESTS = {
    "read": ("GET", "", None),
    "deploy": ("POST", "/deploy", None),
    "rollback": ("POST", "/rollback", {}),
    "stop": ("POST", "/stop", None),
    "delete": ("DELETE", "", None),
}


@dataclass(frozen=True, kw_only=True)
class Exchange:
    action: str
    agent_id: str | None
    api: str
    began: float
    ended: float
    status: int | None
    """None if no answer came."""
    request_id: str | None = None
    made: str | None = None
    """The ID in the answer."""


class Callers:
    def __init__(self, seed, session, apis):
        self._seed, self._session, self._apis = seed, session, apis
        self._chance, self._names = random.Random(f"{seed} callers"), (f"agent-{n}" for n in itertools.count())
        self.exchanges = []
        self.in_play = []
        """The Agents that may be picked."""

    async def found(self, agents):
        """Make the Agents, each with the same model key, and deploy them."""
        [namespace] = await self.expect("GET", "/namespaces")
        self._home = home = f"/namespaces/{namespace['id']}"

        async def is_ready():
            return (await self.expect("GET", home))["status"] == "ready"

        await eventually(is_ready)
        values = {"kind": "agent", "values": model_config()}
        self._configuration_id = (await self.expect("POST", f"{home}/configurations", values))["id"]
        secret = await self.expect("POST", f"{home}/secrets", {"name": "key", "value": "hunter2"})
        role = await self.expect("POST", f"{home}/iam/roles", {"permissions": as_permissions("secret:operate")})
        for _ in range(agents):
            agent_id = await self._create({"method": "api_key", "source": secret["ref"]})
            subject = {"subjectKind": "identity", "subjectId": f"service-agent-{agent_id}", "roleId": role["id"]}
            target = {"resourceKind": "secret", "resourceId": secret["id"]}
            await self.expect("POST", f"{home}/iam/access-bindings", subject | target)
            assert (await self.act("deploy", agent_id)).status == 202

    async def keep_calling(self, bursts_per_second):
        """A burst is up to three changes of one Agent, which race each other and the work of earlier ones."""
        chance, wanted = random.Random(f"{self._seed} bursts"), len(self.in_play)
        async with asyncio.TaskGroup() as tasks:
            while True:
                await asyncio.sleep(chance.expovariate(bursts_per_second))
                place = chance.random()
                steps = [(chance.uniform(0, 1.5), weighted(chance, ACTIONS)) for _ in range(chance.randint(1, 3))]
                if len(self.in_play) < wanted:
                    tasks.create_task(self._create({"method": "runtime"}))
                for delay, action in steps if self.in_play else ():
                    tasks.create_task(self._act_after(delay, action, self.in_play[int(place * len(self.in_play))]))

    async def act(self, action, agent_id, api=None):
        method, suffix, body = _REQUESTS[action]
        exchange = await self._send(action, agent_id, method, f"/agents/{agent_id}{suffix}", body, api)
        if action == "delete" and exchange.status in (202, 404):
            self.leave_alone(agent_id)
        return exchange

    def leave_alone(self, agent_id):
        if agent_id in self.in_play:
            self.in_play.remove(agent_id)

    async def expect(self, method, path, body=None):
        """A request at a time when nothing is wrong."""
        return (await self.whole_reply(method, path, body))["data"]

    async def whole_reply(self, method, path, body=None):
        async with self._session.request(method, self._apis[0].url + path, json=body) as response:
            assert response.ok, await response.text()
            return await response.json()

    async def _act_after(self, delay, action, agent_id):
        await asyncio.sleep(delay)
        if agent_id in self.in_play:
            await self.act(action, agent_id)

    async def _create(self, auth):
        body = {"name": next(self._names), "configurationId": self._configuration_id, "harnessAuth": auth}
        if agent_id := (await self._send("create", None, "POST", "/agents", body)).made:
            self.in_play.append(agent_id)
        return agent_id

    async def _send(self, action, agent_id, method, path, body, api=None):
        url, began, answer = (api or self._chance.choice(self._apis)).url, time.monotonic(), {"status": None}
        try:
            async with (
                asyncio.timeout(PATIENCE_SECONDS),
                self._session.request(method, url + self._home + path, json=body) as response,
            ):
                made = (await response.json())["data"]["id"] if response.ok else None
                answer = {"status": response.status, "request_id": response.headers.get("x-request-id"), "made": made}
        except (aiohttp.ClientError, TimeoutError):
            pass
        agent_id = agent_id or answer.get("made")
        exchange = Exchange(action=action, agent_id=agent_id, api=url, began=began, ended=time.monotonic(), **answer)
        self.exchanges.append(exchange)
        return exchange
