"""Reaching the gateway that serves an Agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from clawplane.contracts import Revision
from clawplane.control.agents import records as agents
from clawplane.control.errors import conflict, unavailable
from clawplane.control.http.call import Call
from clawplane.control.runtime.status import revision_of
from clawplane.openclaw.gateway import Gateway, GatewayError, connected


@asynccontextmanager
async def open_gateway(call: Call, revision: Revision) -> AsyncIterator[Gateway]:
    async with (
        call.plane.drivers.compute.gateway(revision) as endpoint,
        connected(endpoint.url, endpoint.token, endpoint.headers, endpoint.tls) as gateway,
    ):
        yield gateway


@asynccontextmanager
async def asking(call: Call, revision: Revision) -> AsyncIterator[Gateway]:
    """Whatever goes wrong with the gateway in the block is a 503."""
    try:
        async with open_gateway(call, revision) as gateway:
            yield gateway
    except GatewayError as error:
        raise unavailable(str(error)) from None


async def serving_revision(call: Call, consequence: str) -> Revision:
    """`consequence` says what follows if there is none: "so it is on no channel"."""
    agent = await agents.get_writable(call)
    if agent.desired_runtime_state == "stopped":
        raise conflict(f"The Agent is stopped, {consequence}. Deploy it first.")
    if agent.active_revision_id is None:
        raise unavailable(f"The Agent is not serving yet, {consequence}. Its status has the cause.")
    return await revision_of(call, agent, agent.active_revision_id)
