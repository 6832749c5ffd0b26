"""Reading events: a page of the newest, or what has joined the chain since a position."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError
from sqlalchemy import BigInteger, ColumnElement, literal, select, tuple_

from clawplane.control.audit import chain
from clawplane.control.audit.names import with_names
from clawplane.control.errors import invalid_field
from clawplane.control.http.call import Call, Reply
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.audit import (
    AuditEntry,
    AuditFeed,
    AuditFeedQuery,
    AuditFilter,
    AuditQuery,
    Entry,
    UnreadableEvent,
)
from clawplane.schemas.base import Document
from clawplane.store.database import Database, Row
from clawplane.store.tables import audit_chain, audit_events
from clawplane.store.tables.audit import EVENT_ACTION, EVENT_ACTOR, EVENT_KIND, EVENT_OUTCOME, EVENT_RESOURCE

FEED_LINKS = 1000
ORDER = (audit_events.c.occurred_at, audit_events.c.seq)
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


async def list_(call: Call, query: AuditQuery) -> Reply[list[Entry]]:
    """Newest first."""
    rows = select(audit_events).where(*await matching(call, query))
    if query.cursor:
        microseconds, seq = map(int, query.cursor.split(".")[1:])
        rows = rows.where(tuple_(*ORDER) < place(_EPOCH + microseconds * _MICROSECOND, seq))
    found = await call.db.all(rows.order_by(*(column.desc() for column in ORDER)).limit(spelled(query.limit + 1)))
    page, cursor = found[: query.limit], None
    if len(found) > query.limit:
        cursor = f"v1.{(page[-1].occurred_at - _EPOCH) // _MICROSECOND}.{page[-1].seq}"
    return Reply(await _entries(call.db, page), next_cursor=cursor)


async def feed(call: Call, query: AuditFeedQuery) -> AuditFeed:
    """The events after a position in the chain, oldest first. A reader who goes on from `position` misses none."""
    conditions = await matching(call, query)
    backlog, last = await chain.seal(call.plane), await chain.head(call.db)
    end = last.position if last else 0
    after = end if query.after is None else query.after
    if after > end:
        raise invalid_field("after", "is past the end of the log, which may have been cut or restored from a backup")
    reached = min(end, after + FEED_LINKS)
    found = await call.db.all(
        select(audit_events)
        .join(audit_chain, audit_chain.c.event_id == audit_events.c.id)
        .where(audit_chain.c.position.between(spelled(after + 1), spelled(reached)), *conditions)
        .order_by(audit_chain.c.position)
    )
    return AuditFeed(events=await _entries(call.db, found), position=reached, caught_up=reached == end and not backlog)


async def matching(call: Call, wanted: AuditFilter) -> list[ColumnElement[bool]]:
    """The conditions for what the caller asks, within the Namespace of the path if it has one."""
    columns, conditions = audit_events.c, []
    if call.scope.namespace_id:
        conditions.append(columns.namespace_id == (await namespaces.get(call.db, call.namespace_id)).id)
    exact = [
        (columns.namespace_id, wanted.in_namespace),
        (EVENT_ACTOR, wanted.actor_id),
        (EVENT_RESOURCE, wanted.resource_id),
        (EVENT_OUTCOME, wanted.outcome and spelled(wanted.outcome)),
        (EVENT_KIND, wanted.kind and spelled(wanted.kind)),
    ]
    conditions += [column == value for column, value in exact if value is not None]
    if wanted.action:  # the tilde sorts after every character of an action
        conditions.append(EVENT_ACTION.between(spelled(wanted.action), spelled(f"{wanted.action}~")))
    if wanted.since:
        conditions.append(columns.occurred_at >= wanted.since)
    if wanted.until:
        conditions.append(columns.occurred_at < wanted.until)
    return conditions


def spelled(value: int | str) -> ColumnElement[Any]:
    """In the statement's text, because the right index depends on it. Only for values of a fixed alphabet."""
    return literal(value, literal_execute=True)


def place(occurred_at: datetime, seq: int) -> ColumnElement[Any]:
    return tuple_(literal(occurred_at, audit_events.c.occurred_at.type), literal(seq, BigInteger))


async def _entries(db: Database, rows: Sequence[Row]) -> list[Entry]:
    return [_entry(row, event) for row, event in zip(rows, await with_names(db, rows), strict=True)]


def _entry(row: Row, event: Document) -> Entry:
    try:
        return AuditEntry.model_validate(event, extra="ignore")
    except ValidationError:
        return UnreadableEvent(id=row.id, occurred_at=row.occurred_at, unreadable=True)
