"""A lease fences a worker's writes, but not its Driver calls: one that it makes as it wakes can undo later work.

So an Agent whose claim was lost is repaired. The loser asks for that once its calls have landed. It may die first, so
recovery leaves a finished item too, which each round of maintenance starts again for a day.
"""

from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Insert, literal, select
from sqlalchemy.dialects.postgresql import insert

from clawplane.control.work import items
from clawplane.control.work.items import NOW, UNFINISHED, Work
from clawplane.store.database import Database
from clawplane.store.tables import work

KEPT_FOR = timedelta(days=1)
_KIND: items.Kind = "agent_repair"


async def request(db: Database, namespace_id: str, agent_id: str) -> bool:
    """False if one is running, which may have looked too early. Its row names no Agent, so as to outlive a deletion."""
    key = f"repair:{agent_id}"
    if (earlier := await items.find(db, key)) and earlier.state == "claimed":
        return False
    await items.enqueue(db, Work(idempotency_key=key, kind=_KIND, namespace_id=namespace_id, lane=agent_id))
    return True


def noting(namespace_id: ColumnElement[str], agent_id: ColumnElement[str], *where: ColumnElement[bool]) -> Insert:
    """For recovery to make part of its statement."""
    columns: dict[str, ColumnElement[Any]] = {
        "idempotency_key": "repair:" + agent_id,
        "kind": literal(_KIND),
        "lane": agent_id,
        "namespace_id": namespace_id,
        "state": literal("succeeded"),
        "attempt_count": literal(0),
        **dict.fromkeys(("available_at", "created_at", "phase_started_at", "completed_at"), NOW),
    }
    return (
        insert(work)
        .from_select(list(columns), select(*columns.values()).where(agent_id.is_not(None), *where))
        .on_conflict_do_update(index_elements=[work.c.idempotency_key], set_={"created_at": NOW})
    )


async def repeat_all(db: Database, unless_done_within: timedelta) -> None:
    await db.execute(work.delete().filter_by(kind=_KIND).where(~UNFINISHED, work.c.created_at < NOW - KEPT_FOR))
    due = work.update().filter_by(kind=_KIND).where(work.c.completed_at < NOW - unless_done_within)
    await db.execute(due.values(items.AGAIN | {"created_at": work.c.created_at}))
