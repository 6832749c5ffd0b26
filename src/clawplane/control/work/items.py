"""Work items, and how a change adds one in its own transaction."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement, bindparam, exists, func, literal, null, select
from sqlalchemy.dialects.postgresql import insert

from clawplane.store.database import Database, Row
from clawplane.store.tables import agents, work

Kind = Literal[
    "namespace_ensure",
    "namespace_delete",
    "agent_revision",
    "agent_stop",
    "agent_delete",
    "agent_repair",
    "agent_credential_withdrawal",
    "credential_source",
    "maintenance",
    "provisioning",
    "snapshot",
    "upgrade",
]

ROUTINE: tuple[Kind, ...] = ("maintenance", "agent_repair")
CHANNEL = "occ_work"
UNFINISHED = work.c.completed_at.is_(None)
IS_DEPLOYING = exists().where(work.c.agent_id == agents.c.id, work.c.kind == "agent_revision", UNFINISHED)
"""Of an Agent's row. Its gateway may then be away for good reason."""
# Not now(), which stands still for the length of a transaction.
NOW = func.clock_timestamp()

_FRESH: dict[str, ColumnElement[Any]] = {
    "state": literal("queued"),
    "attempt_count": literal(0),
    **dict.fromkeys(("available_at", "created_at", "phase_started_at"), NOW),
}
AGAIN = _FRESH | dict.fromkeys(("checkpoint", "error", "reason_code", "reason", "attempted_at", "completed_at"), null())
_ENQUEUE = (
    insert(work)
    .values(_FRESH)
    .on_conflict_do_update(
        index_elements=[work.c.idempotency_key], set_=AGAIN | {"actor_id": bindparam("asker")}, where=~UNFINISHED
    )
    .returning(func.pg_notify(CHANNEL, ""))
)


@dataclass(frozen=True, kw_only=True)
class Work:
    idempotency_key: str
    kind: Kind
    namespace_id: str
    agent_id: str | None = None
    revision_id: str | None = None
    actor_id: str | None = None
    lane: str | None = None
    """By default the Agent, or else the Namespace."""


async def enqueue(db: Database, item: Work) -> None:
    """Add the item, or start it again if it has finished. If it is still under way, nothing changes."""
    lane = item.lane or item.agent_id or item.namespace_id
    await db.execute(_ENQUEUE, vars(item) | {"lane": lane, "asker": item.actor_id})


async def find(db: Database, key: str) -> Row | None:
    return await db.first(work.select().filter_by(idempotency_key=key))


def maintenance(namespace_id: str, agent_id: str) -> Work:
    key = f"agent:{agent_id}:maintenance"
    return Work(idempotency_key=key, kind="maintenance", namespace_id=namespace_id, agent_id=agent_id)


async def enqueue_maintenance(db: Database, after: str, count: int, unless_done_within: timedelta) -> str | None:
    """For the next `count` Agents with a workload, in order of ID. Returns the last one's, if there was any.

    Each Agent has one maintenance row, which is used again, so the table does not grow with time.
    """
    columns = {
        "idempotency_key": "agent:" + agents.c.id + ":maintenance",
        "kind": literal("maintenance"),
        "lane": agents.c.id.label("lane"),
        "namespace_id": agents.c.namespace_id,
        "agent_id": agents.c.id,
        **_FRESH,
    }
    with_workload = agents.c.active_revision_id.is_not(None) | agents.c.candidate_revision_id.is_not(None)
    following = select(agents.c.id).where(with_workload, agents.c.id > after).order_by(agents.c.id)
    page: list[str] = [agent.id for agent in await db.all(following.limit(count))]
    if not page:
        return None
    # An Agent whose row is being deleted is locked, and needs nothing more.
    due = select(*columns.values()).where(agents.c.id.in_(page)).order_by(agents.c.seq)
    await db.execute(
        insert(work)
        .from_select(list(columns), due.with_for_update(read=True, key_share=True, skip_locked=True))
        .on_conflict_do_update(
            index_elements=[work.c.idempotency_key], set_=AGAIN, where=work.c.completed_at < NOW - unless_done_within
        )
    )
    return page[-1]


async def restart_deadlines(db: Database) -> None:
    """For a sole worker that was switched off: the time that it was away is no fault of the work."""
    await db.execute(work.update().where(UNFINISHED).values(phase_started_at=NOW))
