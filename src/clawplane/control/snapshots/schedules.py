"""An Agent's schedule of snapshots, and the chore that acts on it."""

from datetime import timedelta

from sqlalchemy import exists, select
from sqlalchemy.dialects.postgresql import insert

from clawplane.control.agents import records as agents
from clawplane.control.deployments import revisions
from clawplane.control.errors import not_found
from clawplane.control.http.call import Call
from clawplane.control.plane import Plane
from clawplane.control.snapshots import records, safeguards, taking
from clawplane.schemas.deployments import AgentRevision, DeploymentError
from clawplane.schemas.snapshots import SnapshotSchedule, SnapshotScheduleWrite
from clawplane.store import tables
from clawplane.store.database import Row
from clawplane.store.tables.snapshots import snapshot_schedules as schedules
from clawplane.store.tables.snapshots import snapshots

BATCH = 4
"""Begun at a time, and only while fewer are pending, so that schedules leave the worker's lanes to deploys."""


async def read(call: Call) -> SnapshotSchedule:
    row = await call.db.first(schedules.select().filter_by(agent_id=(await agents.get(call)).id))
    if row is None:
        raise not_found("A snapshot schedule")
    return SnapshotSchedule.model_validate(row, from_attributes=True)


async def put(call: Call, body: SnapshotScheduleWrite) -> SnapshotSchedule:
    """The first snapshot is due at once. Scheduled snapshots beyond `keep` are deleted, oldest first."""
    columns = {**dict(body), "created_by": call.caller.principal_id, "next_at": call.plane.now()}
    async with call.db.transaction():
        agent = await agents.get_writable(call, "keep")
        records.require_available(call.plane)
        row = await call.db.one(
            insert(schedules)
            .values(agent_id=agent.id, **columns)
            .on_conflict_do_update(index_elements=["agent_id"], set_=columns)
            .returning(schedules)
        )
        await call.record(call.resource("agent", agent.id), **body.model_dump())
    return SnapshotSchedule.model_validate(row, from_attributes=True)


async def delete(call: Call) -> None:
    """The snapshots that it took stay."""
    async with call.db.transaction():
        agent = await agents.get(call)
        await call.db.execute(schedules.delete().filter_by(agent_id=agent.id))
        await call.record(call.resource("agent", agent.id))


async def start_due(plane: Plane) -> None:
    """A stopped Agent's state does not change, so its snapshot stays due until it runs again."""
    if not records.available(plane):
        return
    agents_, under_way = tables.agents, (records.PENDING, snapshots.c.reason == "schedule")
    due = (
        select(agents_, schedules.c.every_hours, schedules.c.created_by)
        .join(schedules)
        .where(schedules.c.next_at <= plane.now(), agents_.c.desired_runtime_state == "running")
        .where(agents_.c.active_revision_id.is_not(None))
        .where(~exists().where(snapshots.c.agent_id == agents_.c.id, *under_way))
        .order_by(schedules.c.next_at)
        .with_for_update(key_share=True, skip_locked=True)
    )
    async with plane.db.transaction():
        room = BATCH - len(await plane.db.all(select(snapshots.c.id).where(*under_way).limit(BATCH)))
        for agent in await plane.db.all(due.limit(room)):
            next_at = plane.now() + timedelta(hours=agent.every_hours)
            await plane.db.execute(schedules.update().filter_by(agent_id=agent.id).values(next_at=next_at))
            await _begin(plane, agent)


async def _begin(plane: Plane, agent: Row) -> None:
    """One that cannot be taken is listed and announced as failed, since its owner counts on it."""
    served = await taking.last_run(plane, agent.id)
    if served and isinstance(revisions.render(served), AgentRevision):
        await taking.request(plane, agent, served, "schedule", agent.created_by)
        return
    cause = f"Revision {served.number} cannot be read." if served else "Another Compute Driver has the Agent's state."
    about = {"agent_id": agent.id, "agent_name": agent.name, "openclaw_version": "unknown"}
    row = await records.add(plane, agent.namespace_id, "schedule", agent.created_by, **about)
    error = DeploymentError(code=safeguards.FAILED, message=f"{cause} Deploy the Agent again.")
    await records.fail(plane, snapshots.c.id == row.id, error)
