"""Reading the rows of a Namespace's resources: one by ID, or a page of those that the caller may see."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, TypeVar

from sqlalchemy import ColumnElement, Select, Table, bindparam, literal, select, union_all
from sqlalchemy.dialects.postgresql import insert

from clawplane.contracts import Resource
from clawplane.control.errors import conflict, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.schemas.envelope import PageQuery
from clawplane.schemas.iam import ResourceKind
from clawplane.store import tables
from clawplane.store.database import Database, Row

T = TypeVar("T")
Lock = Literal["keep", "edit", "delete"]
DEFAULT_PAGE = 50

KINDS: dict[Table, ResourceKind] = {
    tables.namespaces: "namespace",
    tables.configurations: "configuration",
    tables.presets: "preset",
    tables.service_accounts: "service_account",
    tables.secrets: "secret",
    tables.credential_sources: "credential_source",
    tables.agents: "agent",
    tables.revisions: "agent_revision",
}
TABLES = {kind: table for table, kind in KINDS.items()}


def label(table: Table) -> str:
    """`service_accounts` reads as "ServiceAccount"."""
    return table.name.removeprefix("iam_").removesuffix("s").title().replace("_", "")


def locked(query: Select[*tuple[Any, ...]], lock: Lock | None) -> Select[*tuple[Any, ...]]:
    """`keep` only stops others from deleting the row. `edit` also makes other editors wait."""
    return query.with_for_update(read=lock == "keep", key_share=lock != "delete") if lock else query


@cache
def _by_id(table: Table, lock: Lock | None) -> Select[*tuple[Any, ...]]:
    return locked(select(table).filter_by(namespace_id=bindparam("namespace_id"), id=bindparam("id")), lock)


async def find(db: Database, table: Table, namespace_id: str, row_id: str, lock: Lock | None = None) -> Row | None:
    return await db.first(_by_id(table, lock), {"namespace_id": namespace_id, "id": row_id})


async def get(call: Call, table: Table, row_id: str, lock: Lock | None = None) -> Row:
    row = await find(call.db, table, call.namespace_id, row_id, lock)
    if row is None:
        raise not_found(f"{label(table)} {row_id}")
    return row


async def add_named(db: Database, table: Table, **values: Any) -> Row:
    row = await db.first(insert(table).values(values).on_conflict_do_nothing().returning(table))
    if row is None:
        raise name_taken(table)
    return row


def name_taken(table: Table) -> Exception:
    return conflict(f"name is taken by another {label(table)}. Choose a different one.")


async def page(
    call: Call,
    table: Table,
    query: PageQuery,
    render: Callable[[Row], T],
    *where: ColumnElement[bool],
    select_from: Select[*tuple[Any, ...]] | None = None,
    order: str = "seq",
    newest_first: bool = False,
) -> Reply[list[T]]:
    """List the rows of the path's Namespace, or else all. Those that the caller may not read are left out.

    Each field of `query` that is named like a column filters it. Any other filter goes in `where`.
    """
    position = table.c[order]
    rows = (select(table) if select_from is None else select_from).where(*where)
    if call.scope.namespace_id:
        rows = rows.where(table.c.namespace_id == call.namespace_id)
    for column, value in query:
        if column in table.c and value is not None:
            rows = rows.where(table.c[column] == value)
    if query.cursor:
        last = literal(int(query.cursor.removeprefix("v1.")), tables.agents.c.seq.type)
        rows = rows.where(position < last if newest_first else position > last)

    limit = query.limit or (DEFAULT_PAGE if query.cursor else None)
    found = await _readable(call, table, rows, lambda rows: _first(rows, order, newest_first, limit), limit)
    more = limit is not None and len(found) > limit
    return Reply(
        [render(row) for row in found[:limit]],
        next_cursor=f"v1.{getattr(found[:limit][-1], order)}" if more else None,
    )


def _first(
    rows: Select[*tuple[Any, ...]], order: str, newest_first: bool, limit: int | None
) -> Select[*tuple[Any, ...]]:
    """One row more than the page, to learn whether another follows."""
    position = rows.selected_columns[order]
    rows = rows.order_by(position.desc() if newest_first else position)
    # Spelled out, because a prepared statement takes any parameter for a tenth of the table, and plans for that.
    return rows.limit(literal(limit + 1, literal_execute=True)) if limit else rows


async def _readable(
    call: Call,
    table: Table,
    rows: Select[*tuple[Any, ...]],
    first: Callable[[Select[*tuple[Any, ...]]], Select[*tuple[Any, ...]]],
    limit: int | None,
) -> Sequence[Row]:
    kind = KINDS.get(table)
    if kind is None:  # policy records are not resources themselves
        return await call.db.all(first(rows))
    scope = table.c.id if kind == "namespace" else literal(call.namespace_id)
    filters = call.plane.drivers.iam.row_filters(call.caller.principal_id, "read", kind, table.c.id, scope)
    if filters is not None:
        return await call.db.all(first(select(union_all(*(first(rows.where(each)) for each in filters)).subquery())))
    found: list[Row] = []
    for row in await call.db.all(first(rows).limit(None)):
        if await call.may("read", Resource(kind, row.id, row.id if kind == "namespace" else call.namespace_id)):
            found.append(row)
        if limit is not None and len(found) > limit:
            break
    return found
