"""Restrictions, which deny an action to everyone: in a Namespace, or in the whole Installation."""

from sqlalchemy import select

from clawplane.contracts import Resource
from clawplane.control import rows
from clawplane.control.errors import invalid_field, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.delegation import Restriction, RestrictionCreate
from clawplane.schemas.envelope import PageQuery
from clawplane.schemas.iam import ACTIONS, ResourceKind
from clawplane.store import tables
from clawplane.store.database import Row
from clawplane.store.tables import restrictions


def render(row: Row) -> Restriction:
    return Restriction(
        id=row.id,
        namespace_id=row.namespace_id,
        action=row.action,
        resource_kind=row.resource_kind,
        resource_id=row.resource_id,
        effect="deny",
        set_by="owner" if row.delegated else "administrator",
    )


async def list_all(call: Call, query: PageQuery) -> Reply[list[Restriction]]:
    """The Installation's list includes those of every Namespace."""
    if namespace_id := call.scope.namespace_id:
        await namespaces.get(call.db, namespace_id)
    return await rows.page(call, restrictions, query, render)


async def create(call: Call, body: RestrictionCreate) -> Restriction:
    """It binds administrators too, so it may not deny what removing it takes."""
    kind, namespace_id = body.resource_kind, call.scope.namespace_id
    if body.action not in ACTIONS[kind]:
        raise invalid_field("action", f"for {kind} must be one of {', '.join(ACTIONS[kind])}")
    if namespace_id and kind in ("installation", "namespace"):
        raise invalid_field("resourceKind", "must be a kind of resource that a Namespace holds")
    if (kind, body.action) == ("installation", "administer"):
        raise invalid_field("action", "cannot be administer, because then nobody could remove the Restriction")
    delegated = not await call.may("administer", call.plane.installation)
    async with call.db.transaction():
        if namespace_id:
            await namespaces.require_status(call, namespaces.OPEN)
        if body.resource_id:
            await _keep_target(call, body)
        row = await call.db.one(
            restrictions.insert()
            .values(id=call.plane.new_id("restriction"), namespace_id=namespace_id, delegated=delegated, **dict(body))
            .returning(restrictions)
        )
        await call.record(_restricted(call, row), restriction=render(row).model_dump())
    return render(row)


async def delete(call: Call) -> None:
    """Only an administrator lifts what an administrator has set."""
    row = await call.db.first(restrictions.select().filter_by(id=call["restrictionId"]))
    if row is None or call.scope.namespace_id not in (None, row.namespace_id):
        raise not_found("That Restriction")
    if call.scope.namespace_id and not row.delegated:
        await call.require("administer", call.plane.installation)
    async with call.db.transaction():
        if not await call.db.first(restrictions.delete().filter_by(id=row.id).returning(restrictions.c.id)):
            raise not_found("That Restriction")
        await call.record(_restricted(call, row), restriction=render(row).model_dump())


def _restricted(call: Call, row: Row) -> Resource:
    return namespaces.as_resource(row.namespace_id) if row.namespace_id else call.plane.installation


async def _keep_target(call: Call, body: RestrictionCreate) -> None:
    """A mistyped ID would deny nothing, and nobody would notice."""
    kind: ResourceKind = body.resource_kind
    if body.action == "create":  # which is decided on the parent
        kind = "installation" if kind == "namespace" else "namespace"
    present = kind == "installation" and body.resource_id == call.plane.installation_id
    if (table := rows.TABLES.get(kind)) is not None:
        home = table.c.id if table is tables.namespaces else table.c.namespace_id
        found = await call.db.scalar(rows.locked(select(home).where(table.c.id == body.resource_id), "keep"))
        present = found is not None and call.scope.namespace_id in (None, found)
    if not present:
        raise invalid_field("resourceId", f"must name a resource of kind {kind} here")
