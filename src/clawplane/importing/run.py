"""Makes the Agent, on its state. Whatever fails, each step is undone, so that the import can be run again."""

import asyncio
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing
from dataclasses import dataclass

from clawplane.client.agent_file import MODEL_KEY
from clawplane.client.apply import grant_secrets, store_secret, write_agent, write_configuration
from clawplane.client.errors import ApiError, InputError
from clawplane.client.plan import Plan
from clawplane.client.polling import Progress
from clawplane.client.root import NamespaceClient
from clawplane.client.undoing import all_or_nothing
from clawplane.schemas.agents import Agent, AgentUpdate
from clawplane.schemas.deployments import AgentRevision
from clawplane.schemas.secrets import SecretCreate
from clawplane.schemas.snapshots import SnapshotUpload


@dataclass(frozen=True)
class Imported:
    revision: AgentRevision
    snapshot_id: str
    is_pinned: bool
    """False if the Installation's image decides the OpenClaw version."""


async def require_free(namespace: NamespaceClient, name: str) -> None:
    if await namespace.agents.find(name):
        raise InputError(f"An Agent named {name!r} exists. Choose another name with --name, or delete it first.")


async def carry_out(
    plan: Plan, state_version: str, archive: Generator[bytes, None, None], progress: Progress
) -> Imported:
    """`plan` must be for a new Agent. Returns once it serves."""
    assert plan.agent is None
    namespace = plan.namespace
    await namespace.wait_until_ready()
    async with all_or_nothing(namespace, progress) as made:
        progress("Uploading the state")
        async with aclosing(_in_a_thread(archive)) as pieces:
            about = SnapshotUpload(openclaw_version=state_version, agent_name=plan.spec.name)
            snapshot = await namespace.snapshots.upload(about, pieces)
        made.snapshot(snapshot.id)

        secrets = {}
        for slot, wanted in plan.secrets.items():
            secrets[slot] = await store_secret(namespace, wanted)
            if isinstance(wanted, SecretCreate):
                made.secret(secrets[slot].id)
        configuration_id = await write_configuration(plan, secrets)
        made.configuration(configuration_id)
        agent = (await write_agent(plan, configuration_id, secrets.get(MODEL_KEY))).value
        made.agent(agent.id)

        handle = await namespace.agent(agent.id)
        await grant_secrets(handle, {secret.id for secret in secrets.values()})
        revision, is_pinned = await _deploy(namespace, agent, snapshot.id)
        await handle.wait_until_deployed(revision.id, progress)
    return Imported(revision, snapshot.id, is_pinned)


async def _deploy(namespace: NamespaceClient, agent: Agent, snapshot_id: str) -> tuple[AgentRevision, bool]:
    try:
        return await namespace.snapshots.restore(snapshot_id, agent.id), True
    except ApiError as error:
        if error.status != 409 or [detail.path for detail in error.details] != ["/openclawVersion"]:
            raise
    await namespace.agents.update(agent.id, AgentUpdate(configuration_id=agent.configuration_id, openclaw_version=None))
    return await namespace.snapshots.restore(snapshot_id, agent.id), False


async def _in_a_thread(pieces: Generator[bytes, None, None]) -> AsyncGenerator[bytes, None]:
    """A thread cannot be cancelled, so its piece is waited for before the generator cleans up."""
    reading = None
    try:
        while piece := await asyncio.shield(reading := asyncio.create_task(asyncio.to_thread(next, pieces, b""))):
            yield piece
    finally:
        if reading:
            await asyncio.wait([reading])
        pieces.close()
