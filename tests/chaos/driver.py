"""The run's Compute Driver, installed as any other is. Each step is one request to the world."""

import os

import aiohttp

from clawplane import contracts

configuration_schema = {"type": "object", "additionalProperties": False, "properties": {"world": {"type": "string"}}}


def validate_configuration(configuration):
    pass


def create_driver(context):
    return WorldCompute(context)


class WorldCompute(contracts.ComputeDriver):
    default_openclaw_version = "2026.9.6"
    maintenance_seconds = 300  # as the bundled Drivers have it: a shorter round would hide what the run looks for

    def __init__(self, context):
        self.id, self.implementation = context.id, context.implementation
        self._session = aiohttp.ClientSession(context.configuration["world"])

    async def close(self):
        await self._session.close()

    def validate_revision(self, revision):
        pass

    async def ensure_namespace(self, namespace):
        pass

    async def delete_namespace(self, namespace):
        pass

    async def prepare_revision(self, revision, launch):
        if launch.model_key:
            await launch.model_key.read()
        await self._step("prepare", revision.agent, revision=revision.id, draw=[revision.agent.name, revision.number])

    async def activate_revision(self, revision, launch):
        await self._step("activate", revision.agent, revision=revision.id)

    async def deactivate_revision(self, revision):
        await self._step("deactivate", revision.agent, revision=revision.id)

    async def retire_revisions(self, agent, keep):
        await self._step("retire", agent, keep=sorted(keep))

    async def stop_agent(self, agent):
        await self._step("stop", agent)

    async def delete_agent(self, agent):
        await self._step("delete", agent)

    async def _step(self, step, agent, **details):
        call = {"pid": os.getpid(), "step": step, "agent": agent.id, "details": details}
        try:
            async with self._session.post("/steps", json=call) as response:
                error = await response.json()
        except aiohttp.ClientError:
            error = "DependencyUnavailableError"
        if error:
            raise getattr(contracts, error)(f"The world refused to {step}.")
