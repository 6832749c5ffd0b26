"""Creating, reading and deleting Namespaces."""

from collections.abc import Collection

from sqlalchemy import bindparam, select

from clawplane.contracts import NamespaceRef, Resource, ResourceConflictError
from clawplane.control import rows
from clawplane.control.errors import conflict, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam.policy import forget_resources
from clawplane.control.plane import Plane
from clawplane.control.presets.seeds import seed
from clawplane.control.work import progress
from clawplane.control.work.deletions import should_start_teardown, teardown_key
from clawplane.control.work.items import Work, enqueue
from clawplane.schemas.deployments import Operation
from clawplane.schemas.envelope import NamedPageQuery
from clawplane.schemas.namespaces import Namespace, NamespaceCreate, NamespaceStatus
from clawplane.store.database import Database, Row
from clawplane.store.tables import (
    agents,
    configurations,
    credential_sources,
    namespaces,
    presets,
    secrets,
    service_accounts,
    webhooks,
    work,
)

LIVE = namespaces.c.status != "deleted"
_BY_ID = select(namespaces).where(namespaces.c.id == bindparam("id"), LIVE)
READY: tuple[NamespaceStatus, ...] = ("ready",)
OPEN: tuple[NamespaceStatus, ...] = ("provisioning", "ready")
_ONE_ONLY = "Agents are not confined on this machine, so it can hold one Namespace only."


def render(row: Row) -> Namespace:
    return Namespace.model_validate(row, from_attributes=True)


def as_ref(row: Row) -> NamespaceRef:
    return NamespaceRef(id=row.id, name=row.name, existing_namespace=row.existing_namespace)


def as_resource(namespace_id: str) -> Resource:
    return Resource("namespace", namespace_id, namespace_id)


async def get(db: Database, namespace_id: str, lock: rows.Lock | None = None) -> Row:
    row = await db.first(rows.locked(_BY_ID, lock), {"id": namespace_id})
    if row is None:
        raise not_found(f"Namespace {namespace_id}")
    return row


async def require_status(call: Call, allowed: Collection[NamespaceStatus]) -> Row:
    """Inside a transaction, this also keeps the Namespace from being deleted until the commit."""
    row = await get(call.db, call.namespace_id, "keep")
    if row.status not in allowed:
        raise conflict(f"The Namespace is {row.status}, and must be ready for this.", "NAMESPACE_NOT_READY")
    return row


async def require_isolation(plane: Plane, namespace_id: str | None) -> None:
    """Where nothing keeps tenants apart, only the oldest Namespace may exist or run Agents."""
    if not plane.drivers.compute.isolates_namespaces:
        oldest = await plane.db.scalar(select(namespaces.c.id).where(LIVE).order_by(namespaces.c.seq).limit(1))
        if oldest not in (None, namespace_id):
            raise ResourceConflictError(_ONE_ONLY)


async def add(plane: Plane, wanted: NamespaceCreate, actor_id: str) -> Row:
    row = await rows.add_named(
        plane.db, namespaces, id=plane.new_id("ns"), status="provisioning", created_at=plane.now(), **dict(wanted)
    )
    await seed(plane, row.id)
    await enqueue(plane.db, _provisioning(row.id, actor_id))
    return row


def _provisioning(namespace_id: str, actor_id: str) -> Work:
    key = f"namespace:{namespace_id}:ensure"
    return Work(idempotency_key=key, kind="namespace_ensure", namespace_id=namespace_id, actor_id=actor_id)


async def create(call: Call, body: NamespaceCreate) -> Namespace:
    """The Namespace starts `provisioning`. The name of a deleted Namespace stays taken."""
    if body.existing_namespace:
        await call.require("administer", call.plane.installation)
        if not call.plane.drivers.compute.adopts_namespaces:
            raise conflict("existingNamespace needs the Kubernetes Compute Driver.")
    async with call.db.exclusive("new namespace"), call.db.transaction():
        await require_isolation(call.plane, None)
        row = await add(call.plane, body, call.caller.principal_id)
        await call.record(as_resource(row.id))
    return render(row)


async def retry(call: Call) -> Namespace:
    """Provision a `failed` Namespace again. It takes the rights that creating it did."""
    await call.require("create", Resource("namespace", call.plane.installation_id))
    if (await get(call.db, call.namespace_id)).existing_namespace:
        await call.require("administer", call.plane.installation)
    async with call.db.transaction():
        again = namespaces.update().filter_by(id=call.namespace_id, status="failed").values(status="provisioning")
        if (row := await call.db.first(again.returning(namespaces))) is None:
            raise conflict("Only a Namespace that has failed can be provisioned again.")
        await enqueue(call.db, _provisioning(row.id, call.caller.principal_id))
        await call.record(as_resource(row.id))
    return render(row)


async def list_all(call: Call, query: NamedPageQuery) -> Reply[list[Namespace]]:
    return await rows.page(call, namespaces, query, render, LIVE)


async def read(call: Call) -> Namespace:
    return render(await get(call.db, call.namespace_id))


async def delete(call: Call) -> Namespace:
    """The Namespace must be empty, but for seeded Presets that nobody has edited."""
    namespace_id, resource = call.namespace_id, as_resource(call.namespace_id)
    row = await get(call.db, namespace_id)
    if not await should_start_teardown(call, resource):
        return render(row)
    seeded = [each.id for each in await call.db.all(presets.select().filter_by(namespace_id=namespace_id, seeded=True))]
    for preset_id in seeded:
        await call.require("delete", call.resource("preset", preset_id))

    async with call.db.transaction():
        await get(call.db, namespace_id, "delete")
        await call.db.execute(presets.delete().where(presets.c.id.in_(seeded), presets.c.seeded))
        await _require_empty(call.db, namespace_id)
        row = await call.db.one(
            namespaces.update().filter_by(id=namespace_id).values(status="deleting").returning(namespaces)
        )
        await enqueue(
            call.db,
            Work(
                idempotency_key=teardown_key(resource),
                kind="namespace_delete",
                namespace_id=namespace_id,
                actor_id=call.caller.principal_id,
            ),
        )
        await call.record(resource, removedAccessBindings=await forget_resources(call.db, seeded))
    return render(row)


async def operation(call: Call) -> Operation:
    """How the Namespace's provisioning, or its deletion, is going."""
    return await progress.latest(call.db, work.c.lane == (await get(call.db, call.namespace_id)).id)


async def _require_empty(db: Database, namespace_id: str) -> None:
    kinds, ids = [], []
    for table in (agents, configurations, credential_sources, secrets, service_accounts, presets, webhooks):
        if first := await db.scalar(select(table.c.id).filter_by(namespace_id=namespace_id).limit(1)):
            kinds.append(f"{rows.label(table)}s")
            ids.append(first)
    if kinds:
        raise conflict(f"Delete its {', '.join(kinds)} first, such as {', '.join(ids[:3])}.", "NAMESPACE_NOT_EMPTY")
