"""What the Compute Driver sees of a revision, asked afresh each time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from clawplane.contracts import Revision
from clawplane.control.agents import records as agents
from clawplane.control.deployments import revisions
from clawplane.control.errors import conflict, unavailable
from clawplane.control.http.call import Call
from clawplane.schemas.base import Empty
from clawplane.schemas.runtime import Diagnostics, RuntimeCredentials, RuntimeImages, RuntimeStatus
from clawplane.store.database import Row

DEADLINE_SECONDS = 30
MAX_CHECKS = 32


async def revision_of(call: Call, agent: Row, revision_id: str) -> Revision:
    row = await revisions.get(call, revision_id)
    return revisions.as_revision(row.id, row.number, await agents.as_ref(call.db, agent), revisions.content_of(row))


async def deployed_revision(call: Call) -> Revision:
    return await revision_of(call, await agents.get(call), call["deploymentId"])


@asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            yield
    except TimeoutError:
        raise unavailable(f"The Compute Driver did not answer in {DEADLINE_SECONDS} s.") from None


async def describe(call: Call) -> RuntimeStatus:
    revision = await deployed_revision(call)
    async with _in_time():
        seen = await call.plane.drivers.compute.describe_runtime(revision)
    return RuntimeStatus(
        revision_id=revision.id, observed_at=call.plane.now(), pods=list(seen.pods), sources=list(seen.sources)
    )


async def diagnose(call: Call) -> Diagnostics:
    revision = await deployed_revision(call)
    async with _in_time():
        checks = await call.plane.drivers.compute.diagnose(revision)
    return Diagnostics(revision_id=revision.id, observed_at=call.plane.now(), checks=list(checks[:MAX_CHECKS]))


async def images(call: Call) -> RuntimeImages:
    agent = await agents.get(call)
    if agent.active_revision_id is None:
        return RuntimeImages(status="undeployed", images=[])
    revision = await revision_of(call, agent, agent.active_revision_id)
    async with _in_time():
        found = await call.plane.drivers.compute.runtime_images(revision)
    return RuntimeImages(status="unsupported" if found is None else "observed", images=list(found or []))


async def credentials(call: Call) -> RuntimeCredentials:
    agent = await agents.as_ref(call.db, await agents.get(call))
    async with _in_time():
        return RuntimeCredentials(transport_configured=await call.plane.drivers.compute.has_runtime_credentials(agent))


async def provision_credentials(call: Call, body: Empty) -> RuntimeCredentials:
    """For an Agent that has never been deployed. A first deploy does this by itself."""
    agent = await agents.get_writable(call)
    if agent.revision_count:
        raise conflict("The Agent has been deployed, so its transport credentials are already settled.")
    await call.record(call.resource("agent", agent.id))
    async with _in_time():
        await call.plane.drivers.compute.provision_runtime_credentials(await agents.as_ref(call.db, agent))
    return await credentials(call)
