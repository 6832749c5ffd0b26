"""How an Agent's channels are doing, and who asks to talk to it. Its gateway holds both; we keep no copy."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from clawplane.contracts import Revision
from clawplane.control.errors import ApiError, not_found, unavailable
from clawplane.control.http.call import Call
from clawplane.control.runtime.gateway import asking, serving_revision
from clawplane.openclaw import channels
from clawplane.openclaw.gateway import Gateway, GatewayOutcomeUnknownError
from clawplane.schemas.channels import ChannelStatus, PairingRequest


async def list_channels(call: Call) -> list[ChannelStatus]:
    """Each channel account of the revision that serves, and whether it is connected."""
    revision = await _serving(call)
    if not channels.enabled_channels(revision.configuration):
        return []
    async with asking(call, revision) as gateway:
        return await channels.read_status(gateway, revision.configuration)


async def list_requests(call: Call) -> list[PairingRequest]:
    """Those who have written to the Agent in the last hour, and wait to be let in."""
    revision = await _serving(call)
    if not channels.enabled_channels(revision.configuration):
        return []
    async with asking(call, revision) as gateway:
        return await channels.list_requests(gateway)


async def approve(call: Call) -> PairingRequest:
    """The sender can talk to the Agent in direct messages from now on, and is told so."""
    return await _settle(call, channels.approve)


async def dismiss(call: Call) -> None:
    """The sender is not told, and can ask again."""
    await _settle(call, channels.dismiss)


async def _settle(call: Call, decide: Callable[[Gateway, PairingRequest], Awaitable[None]]) -> PairingRequest:
    """The decision cannot share a transaction with its event, so the log hears of it both before and after."""
    revision, agent = await _serving(call), call.resource("agent", call["agentId"])
    async with asking(call, revision) as gateway:
        request = next((each for each in await channels.list_requests(gateway) if each.id == call["requestId"]), None)
        if request is None:
            raise not_found("That pairing request")
        details = {"channel": request.channel, "channelAccount": request.account, "senderId": request.sender_id}
        await replace(call, action=f"{call.action}.request").record(agent, kind="access", **details)
        try:
            await decide(gateway, request)
        except GatewayOutcomeUnknownError:
            raise unavailable("The gateway did not confirm it. List the requests to see.", "UNKNOWN_OUTCOME") from None
    try:
        await call.record(agent, kind="mutation", **details)
    except ApiError:
        raise unavailable("It was done, but the audit log did not confirm it.", "UNKNOWN_OUTCOME") from None
    return request


async def _serving(call: Call) -> Revision:
    return await serving_revision(call, "so it is on no channel")
