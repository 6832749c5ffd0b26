"""Reading revisions, and how their deployments are going."""

from sqlalchemy import select

from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.deployments import revisions
from clawplane.control.http.call import Call, Reply
from clawplane.control.work.items import NOW
from clawplane.schemas.deployments import (
    AgentRevision,
    Attempt,
    Deployment,
    DeploymentStatus,
    Progress,
    RevisionPageQuery,
    UnreadableRevision,
)
from clawplane.store import tables
from clawplane.store.tables import work

_FINAL: dict[str, DeploymentStatus] = {"succeeded": "succeeded", "failed_permanent": "failed"}


async def list_revisions(call: Call, query: RevisionPageQuery) -> Reply[list[AgentRevision | UnreadableRevision]]:
    own = tables.revisions.c.agent_id == (await agents.get(call)).id
    paged = bool(query.limit or query.cursor)
    return await rows.page(call, tables.revisions, query, revisions.render, own, order="number", newest_first=paged)


async def read_revision(call: Call) -> AgentRevision | UnreadableRevision:
    return revisions.render(await revisions.get(call, call["revisionId"]))


async def read_deployment(call: Call) -> Deployment:
    """A failure is reported only once the previous revision is serving again."""
    revision = await revisions.get(call, call["deploymentId"])
    item = await call.db.one(
        select(work, (work.c.lease_expires_at > NOW).label("held")).filter_by(revision_id=revision.id)
    )
    final = _FINAL.get(item.state)
    attempt = Attempt(at=item.attempted_at, code=item.reason_code, message=item.reason) if item.reason else None
    return Deployment(
        deployment_id=revision.id,
        namespace_id=revision.namespace_id,
        agent_id=revision.agent_id,
        status=final or ("running" if item.held else "queued"),
        progress=None
        if final
        else Progress(last_attempt=attempt, next_attempt_at=None if item.held else item.available_at),
        error=item.error if final else None,
        warnings=[],
    )
