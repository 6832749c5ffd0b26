"""A revision's row, as the API shows it and as a Driver is told of it."""

from dataclasses import dataclass

from pydantic import ValidationError
from sqlalchemy import ColumnElement, bindparam, select

from clawplane.contracts import AgentRef, Revision
from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.errors import conflict, not_found
from clawplane.control.http.call import Call
from clawplane.openclaw.model_proxy import through_proxy
from clawplane.openclaw.plugins import with_plugins
from clawplane.schemas.agents import service_account_id
from clawplane.schemas.deployments import AgentRevision, RevisionContent, UnreadableRevision
from clawplane.schemas.plugins import enabled_in
from clawplane.store.database import Database, Row
from clawplane.store.tables import revisions, work

_BY_ID = revisions.select().filter_by(id=bindparam("id"))


def render(row: Row) -> AgentRevision | UnreadableRevision:
    metadata = {
        "id": row.id,
        "namespaceId": row.namespace_id,
        "agentId": row.agent_id,
        "revision": row.number,
        "createdAt": row.created_at,
    }
    try:
        return AgentRevision.model_validate({**dict(RevisionContent.model_validate(row.content)), **metadata})
    except ValidationError as error:
        return UnreadableRevision.model_validate(metadata | {"configurationReadError": agents.read_error(error)})


def content_of(row: Row) -> RevisionContent:
    try:
        return RevisionContent.model_validate(row.content)
    except ValidationError:
        raise conflict(f"Revision {row.number} cannot be read. Deploy a new one.") from None


def secret_ids(content: RevisionContent) -> list[str]:
    key = agents.key_secret(content.harness_auth)
    bound = [binding.source.id for binding in (content.secret_bindings or {}).values()]
    return sorted({*bound, *([key.id] if key else [])})


def as_revision(revision_id: str, number: int, agent: AgentRef, content: RevisionContent) -> Revision:
    plugins, route = content.plugins.plugins if content.plugins else {}, content.model_route
    configuration = through_proxy(content.configuration, route) if route else content.configuration
    return Revision(
        id=revision_id,
        number=number,
        agent=agent,
        harness=content.harness,
        configuration=with_plugins(configuration, plugins),
        model_proxy_url=route.proxy_url if route else None,
        plugins=enabled_in(plugins),
        auth_method="codex_pat" if service_account_id(content.harness_auth) else content.harness_auth.method,
        sandbox_id=content.sandbox_driver_id,
    )


@dataclass(frozen=True)
class Stored:
    revision: Revision
    content: RevisionContent
    restore_state: bool


async def load(db: Database, agent: AgentRef, revision_id: str) -> Stored:
    row = await db.one(_BY_ID, {"id": revision_id})
    content = content_of(row)
    return Stored(as_revision(row.id, row.number, agent, content), content, row.restore_state)


async def get(call: Call, revision_id: str) -> Row:
    """The revision, which must be of the Agent in the path."""
    row = await rows.find(call.db, revisions, call.namespace_id, revision_id)
    if row is None or row.agent_id != call["agentId"]:
        raise not_found(f"Revision {revision_id}")
    return row


async def last_served(db: Database, agent_id: str, *where: ColumnElement[bool]) -> Row | None:
    return await db.first(
        select(revisions)
        .join(work, work.c.revision_id == revisions.c.id)
        .where(revisions.c.agent_id == agent_id, work.c.state == "succeeded", *where)
        .order_by(revisions.c.number.desc())
        .limit(1)
    )


async def before_present(db: Database, agent: Row) -> Row | None:
    """What served before the active revision or, with none active, before the latest."""
    if agent.active_revision_id:
        return await last_served(db, agent.id, revisions.c.id != agent.active_revision_id)
    return await last_served(db, agent.id, revisions.c.number < agent.revision_count)
