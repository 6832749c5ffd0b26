"""Checking a revision's channel tokens before it is admitted."""

from clawplane.contracts.channel import ChannelCredentialError
from clawplane.control.deployments import revisions
from clawplane.control.errors import ApiError
from clawplane.control.http.call import Call
from clawplane.control.logs import log
from clawplane.control.secrets.reading import value_for
from clawplane.openclaw.values import field_name, section, variables_in
from clawplane.schemas.deployments import AgentRevision, RevisionContent
from clawplane.schemas.problems import Problem


async def require_working(call: Call, agent_id: str, content: RevisionContent) -> None:
    """The service's outage stops only what is new: never a rollback, nor a deploy of the channels that last served."""
    driver, bindings = call.plane.drivers.channel, content.secret_bindings or {}
    if driver is None or content.rollback_of:
        return

    async def read(variable: str) -> str | None:
        binding = bindings.get(variable)
        return await value_for(call.plane, call.namespace_id, binding.source.id, [driver.host]) if binding else None

    try:
        await driver.validate_credentials(content.configuration, read)
    except ChannelCredentialError as error:
        is_outage = error.reason == "unavailable"
        if is_outage and await _last_served_the_same(call, agent_id, content):
            log.warning("channel.check-skipped", agentId=agent_id, requestId=call.request_id)
            return
        raise ApiError(
            503 if is_outage else 400,
            f"CHANNEL_CREDENTIAL_{error.reason.upper()}",
            f"{field_name(error.path)} {error.message}",
            problems=[Problem(error.path, error.message)],
        ) from None


async def _last_served_the_same(call: Call, agent_id: str, content: RevisionContent) -> bool:
    row = await revisions.last_served(call.db, agent_id)
    served = revisions.render(row) if row else None
    return isinstance(served, AgentRevision) and _channels_of(served) == _channels_of(content)


def _channels_of(content: RevisionContent) -> object:
    channels = section(content.configuration, "channels")
    return channels, {name: (content.secret_bindings or {}).get(name) for name in variables_in(channels)}
