"""Noticing that an Agent is down, and that it is back. Only the Agents of a Namespace that listens are looked at."""

import asyncio
from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import literal, select
from sqlalchemy.dialects.postgresql import insert

from clawplane.control.plane import Plane
from clawplane.control.runtime.health import DOWN_AFTER, health_of
from clawplane.control.webhooks.outbox import announce, wants
from clawplane.control.work.items import IS_DEPLOYING
from clawplane.schemas.base import format_time
from clawplane.schemas.webhooks import EventType
from clawplane.store.database import Row
from clawplane.store.tables import agent_watches as watches
from clawplane.store.tables import agents, webhooks

LOOK_EVERY = timedelta(minutes=1)
# Together these bound the load that one worker puts on the Compute Driver, however many Agents there are.
PAUSE_SECONDS = 5
LOOKS_IN_A_PASS = 100
LOOKS_AT_ONCE = 8

# A first deploy takes as long as it takes, and is no outage.
_WATCHED = (
    (agents.c.desired_runtime_state == "running")
    & agents.c.namespace_id.in_(select(webhooks.c.namespace_id).where(wants("agent.down") | wants("agent.recovered")))
    & (agents.c.active_revision_id.is_not(None) | watches.c.agent_id.is_not(None) | ~IS_DEPLOYING)
)


async def watch(plane: Plane) -> None:
    await plane.db.execute(watches.delete().where(watches.c.agent_id == agents.c.id, ~_WATCHED))
    due = iter(await _take_due(plane))
    async with asyncio.TaskGroup() as tasks:
        for _ in range(LOOKS_AT_ONCE):
            tasks.create_task(_look_at_each(plane, due))


async def _take_due(plane: Plane) -> list[Row]:
    """Of several workers, only the one that moves an Agent's next look ahead gets that Agent."""
    now = plane.now()
    due = (
        select(agents.c.id, literal(now + LOOK_EVERY))
        .outerjoin_from(agents, watches)
        .where(_WATCHED, watches.c.next_look_at.is_(None) | (watches.c.next_look_at <= now))
        .order_by(watches.c.next_look_at.nulls_first(), agents.c.seq)
        .limit(LOOKS_IN_A_PASS)
        .with_for_update(of=agents, read=True, key_share=True, skip_locked=True)
    )
    taken = (
        insert(watches)
        .from_select(["agent_id", "next_look_at"], due)
        .on_conflict_do_update(
            index_elements=[watches.c.agent_id],
            set_={"next_look_at": now + LOOK_EVERY},
            where=watches.c.next_look_at <= now,
        )
        .returning(watches)
        .cte()
    )
    found = select(agents, taken.c.down_since, taken.c.announced).join(taken, taken.c.agent_id == agents.c.id)
    return list(await plane.db.all(found))


async def _look_at_each(plane: Plane, due: Iterator[Row]) -> None:
    for agent in due:
        trouble, now = (await health_of(plane, agent)).trouble, plane.now()
        if trouble is None and agent.announced:
            message = f"Agent {agent.name} is serving again."
            await _tell(plane, agent, "agent.recovered", message, down_since=None, announced=False)
        elif (trouble is None) != (agent.down_since is None):
            await _move(plane, agent, down_since=now if trouble else None)
        elif trouble and not agent.announced and now - agent.down_since >= DOWN_AFTER:
            await _tell(plane, agent, "agent.down", f"Agent {agent.name} is down. {trouble}", announced=True)


async def _tell(plane: Plane, agent: Row, event_type: EventType, message: str, **columns: object) -> None:
    data = {"agentId": agent.id, "agentName": agent.name, "downSince": format_time(agent.down_since)}
    async with plane.db.transaction():
        if await _move(plane, agent, **columns):
            await announce(plane, event_type, agent.namespace_id, data | {"message": message})


async def _move(plane: Plane, agent: Row, **columns: object) -> bool:
    """False if another worker has had something to say since the Agent was taken."""
    as_taken = watches.update().filter_by(agent_id=agent.id, down_since=agent.down_since, announced=agent.announced)
    return (await plane.db.execute(as_taken.values(columns))).rowcount == 1
