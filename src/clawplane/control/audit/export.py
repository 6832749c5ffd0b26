"""The log as a file, streamed a page at a time."""

import csv
import io
import json
import re
from collections.abc import AsyncIterator, Iterable, Sequence

from sqlalchemy import ColumnElement, func, select, tuple_
from starlette.responses import Response, StreamingResponse

from clawplane.control.audit.events import ORDER, matching, place, spelled
from clawplane.control.audit.names import with_names
from clawplane.control.http.call import Call
from clawplane.openclaw.values import dig
from clawplane.schemas.audit import AuditExportQuery
from clawplane.schemas.base import Document
from clawplane.store.database import Database
from clawplane.store.tables import audit_events

PAGE = 500
# Scripts read these by position too, so a new one goes last.
COLUMNS = {
    **{name: (name,) for name in ("occurredAt", "id", "namespaceId", "kind", "action", "outcome")},
    **{name: (name,) for name in ("actorId", "actorName")},
    "resourceKind": ("resource", "kind"),
    "resourceId": ("resource", "id"),
    **{name: (name,) for name in ("resourceName", "requestId", "reasonCode", "decisionReason", "details")},
}
# Where a spreadsheet may start a formula: at a cell's start, and after whatever some locale splits cells at.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])|^(?=\s)""")


async def export(call: Call, query: AuditExportQuery) -> Response:
    """Every event that matches, oldest first, as JSON lines or CSV. If the server fails midway, it breaks off."""
    conditions = await matching(call, query)
    await call.record(call.scope, kind="access", query=query.model_dump(mode="json"))
    newest = await call.db.scalar(select(func.max(audit_events.c.seq))) or 0
    pages = _pages(call.db, [*conditions, audit_events.c.seq <= newest])
    return StreamingResponse(
        _as_csv(pages) if query.format == "csv" else _as_json_lines(pages),
        media_type="text/csv; charset=utf-8" if query.format == "csv" else "application/x-ndjson",
        headers={
            "content-disposition": f'attachment; filename="audit-{call.plane.now():%Y%m%d-%H%M%S}.{query.format}"'
        },
    )


def cell(value: object) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub("'", text)


async def _pages(db: Database, conditions: Sequence[ColumnElement[bool]]) -> AsyncIterator[list[Document]]:
    """Holds no connection between pages, so a slow reader costs the database nothing."""
    rest = first = select(audit_events).where(*conditions).order_by(*ORDER).limit(spelled(PAGE))
    while rows := await db.all(rest):
        yield await with_names(db, rows)
        rest = first.where(tuple_(*ORDER) > place(rows[-1].occurred_at, rows[-1].seq))


async def _as_json_lines(pages: AsyncIterator[list[Document]]) -> AsyncIterator[str]:
    async for events in pages:
        yield "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)


async def _as_csv(pages: AsyncIterator[list[Document]]) -> AsyncIterator[str]:
    yield "\ufeff" + _csv([COLUMNS])  # without the mark, Excel does not read UTF-8
    async for events in pages:
        yield _csv([cell(dig(event, *path)) for path in COLUMNS.values()] for event in events)


def _csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
