"""Looking people and channels up with a stored token, which the caller never sees."""

from clawplane.contracts import Resource
from clawplane.contracts.channel import ChannelLookupError
from clawplane.control import rows
from clawplane.control.errors import ApiError, invalid_field, not_implemented, rate_limited, unavailable
from clawplane.control.http.call import Call
from clawplane.control.namespaces import service as namespaces
from clawplane.control.rate_limits import RateLimit
from clawplane.control.secrets.reading import value_for
from clawplane.schemas.channels import DirectoryLookup, DirectoryPage
from clawplane.store.tables import agents, configurations

LOOKUPS = RateLimit(
    "channel directory",
    uses=60,
    seconds=60,
    code="CHANNEL_DIRECTORY_RATE_LIMITED",
    message="Too many lookups. Try again in a minute.",
)


async def lookup(call: Call, body: DirectoryLookup) -> DirectoryPage:
    """Needs secret:operate, and either update on the Agent or Configuration that is named, or else agent:create."""
    secret = call.resource("secret", body.secret_id)
    await _authorize(call, body, secret)
    if (driver := call.plane.drivers.channel) is None:
        raise not_implemented("No Driver of this Installation offers a channel directory.")
    await LOOKUPS.require(call.plane, call.caller.principal_id)
    token = await value_for(call.plane, call.namespace_id, secret.id, [driver.host])
    await call.record(secret, kind="access", directory=body.kind)
    try:
        return await driver.lookup_directory(token, body)
    except ChannelLookupError as error:
        raise _refusal(error) from None


async def _authorize(call: Call, body: DirectoryLookup, secret: Resource) -> None:
    await call.require("operate", secret)
    if body.agent_id:
        await call.require("update", call.resource("agent", body.agent_id))
        await rows.get(call, agents, body.agent_id)
    elif body.configuration_id:
        await call.require("update", call.resource("configuration", body.configuration_id))
        await rows.get(call, configurations, body.configuration_id)
    else:
        await call.require("create", call.resource("agent", call.namespace_id))
        await namespaces.get(call.db, call.namespace_id)


def _refusal(error: ChannelLookupError) -> ApiError:
    code = f"CHANNEL_DIRECTORY_{error.reason.upper()}"
    match error.reason:
        case "invalid_cursor":
            return invalid_field("cursor", "is not valid, or no longer is; look up again without it")
        case "rate_limited":
            return rate_limited(code, error.message, error.retry_after or 60)
        case "credentials_rejected" | "missing_scope":
            return ApiError(400, code, error.message)
        case _:
            return unavailable(error.message, code)
