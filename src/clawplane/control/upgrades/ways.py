"""What an upgrade deploys on the way there and on the way back, and whether that would be admitted."""

from clawplane.contracts import DependencyUnavailableError, DriverError
from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.deployments import admission, revisions
from clawplane.control.errors import ApiError
from clawplane.control.http.call import Call
from clawplane.control.repositories import grants as repositories
from clawplane.control.upgrades import decisions
from clawplane.schemas.deployments import RevisionContent
from clawplane.store import tables
from clawplane.store.database import Row


async def there(call: Call, agent: Row, version: str) -> RevisionContent:
    version = decisions.offered_version(call.plane.drivers.compute, version)
    content = await _content_again(call, agent.active_revision_id)
    await call.require("read", call.resource("configuration", content.configuration_id))
    harness = content.harness.model_copy(update={"version": version})
    return content.model_copy(update={"harness": harness, "rollback_of": None})


async def back(call: Call, revision_id: str) -> RevisionContent:
    """Naming the revision takes the right to read it, which deploying does not. It must not bar the way back."""
    named = revision_id if await call.may("read", call.resource("agent_revision", revision_id)) else None
    return (await _content_again(call, revision_id)).model_copy(update={"rollback_of": named})


async def foreseen_refusal(call: Call, agent: Row, version: str) -> str | None:
    """Why admission would refuse the way there, as things stand."""
    try:
        content, ref = await there(call, agent, version), await agents.as_ref(call.db, agent)
        await admission.checked(call, agent, ref, call.plane.new_id("rev"), content, proxy_mode=None)
    except (ApiError, DriverError) as error:
        if is_outage(error):
            raise
        return error.message
    return None


def is_outage(error: ApiError | DriverError) -> bool:
    return error.status == 503 if isinstance(error, ApiError) else isinstance(error, DependencyUnavailableError)


async def _content_again(call: Call, revision_id: str) -> RevisionContent:
    return repositories.granted_anew(call, revisions.content_of(await rows.get(call, tables.revisions, revision_id)))
