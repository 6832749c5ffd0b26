"""A Namespace's bindings, apart from those that make up its shares."""

from sqlalchemy import Select, select

from clawplane.contracts import Policy
from clawplane.control import rows
from clawplane.control.agents.records import require_writable
from clawplane.control.errors import invalid_field, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam import reach
from clawplane.control.iam.holdings import Grant, require_held
from clawplane.control.iam.policy import add_policy
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.delegation import GrantCreate
from clawplane.schemas.iam import AccessBinding, AccessBindingCreate, AccessBindingQuery, ResourceKind
from clawplane.store.database import Row
from clawplane.store.tables import agents, bindings, roles, subjects


def _with_subject_kind() -> Select[*tuple[object, ...]]:
    kind = select(subjects.c.kind).where(subjects.c.id == bindings.c.subject_id).scalar_subquery()
    return select(bindings, kind.label("kind")).where(bindings.c.share_id.is_(None))


def render(row: Row) -> AccessBinding:
    return AccessBinding(
        id=row.id,
        namespace_id=row.namespace_id,
        subject_kind="group" if row.kind == "group" else "identity",
        subject_id=row.subject_id,
        role_id=row.role_id,
        resource_kind=row.resource_kind,
        resource_id=row.resource_id,
    )


async def create(call: Call, body: AccessBindingCreate) -> AccessBinding:
    """A binding reaches its one target: not a Namespace's Agents, nor an Agent's revisions."""
    return await grant(call, GrantCreate(**dict(body)))


async def grant(call: Call, body: GrantCreate) -> AccessBinding:
    """Bind a Role of this Namespace: to a Group too, and with no target on all that the Namespace holds."""
    if body.resource_kind == "installation":
        raise invalid_field("resourceKind", "must be a kind of resource in this Namespace")
    if body.resource_kind and body.resource_id:
        await call.require("read", call.resource(body.resource_kind, body.resource_id))
    if role := await rows.find(call.db, roles, call.namespace_id, body.role_id):
        await require_held(call, [Grant(role.permissions, call.namespace_id, body.resource_kind, body.resource_id)])
    return await add(call, body)


async def add(call: Call, body: AccessBindingCreate | GrantCreate) -> AccessBinding:
    binding = AccessBinding(id=call.plane.new_id("binding"), namespace_id=call.namespace_id, **dict(body))
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        if body.resource_kind and body.resource_id:
            await _keep_target(call, body.resource_kind, body.resource_id)
        await reach.hold_still(call.db, call.namespace_id)
        await _keep_subject(call, binding)
        role = await rows.find(call.db, roles, call.namespace_id, body.role_id, "keep")
        if role is None:
            raise invalid_field("roleId", "must name a Role of this Namespace")
        if body.resource_kind and not any(name.startswith(f"{body.resource_kind}:") for name in role.permissions):
            raise invalid_field("roleId", f"must name a Role with a permission on {body.resource_kind}")
        await add_policy(call.db, Policy(bindings=[binding]))
        await _changed(call, binding)
    return binding


async def _keep_target(call: Call, kind: ResourceKind, resource_id: str) -> None:
    """Locked, so that the binding cannot outlive a target that is being deleted."""
    if kind == "namespace":
        present = resource_id == call.namespace_id
    else:
        table = rows.TABLES.get(kind)
        row = None if table is None else await rows.find(call.db, table, call.namespace_id, resource_id, "keep")
        present = row is not None
        if row and table is agents:
            require_writable(row)
    if not present:
        raise invalid_field("resourceId", f"must name a resource of kind {kind} in this Namespace")


async def _keep_subject(call: Call, binding: AccessBinding) -> None:
    subject = await call.db.first(rows.locked(subjects.select().filter_by(id=binding.subject_id), "keep"))
    found = subject and (subject.kind, subject.namespace_id)
    if binding.subject_kind == "group":
        if found not in (("group", None), ("group", call.namespace_id)):
            raise invalid_field("subjectId", "must name a Group")
    elif found not in (("principal", None), ("service_principal", call.namespace_id)):
        raise invalid_field("subjectId", "must name a person, or a ServicePrincipal of this Namespace")


async def _changed(call: Call, binding: AccessBinding) -> None:
    """An Agent's editors gain and lose a Secret when the Agent does."""
    owner = select(agents.c.configuration_id).join(subjects, subjects.c.agent_id == agents.c.id)
    if configuration_id := await call.db.scalar(owner.where(subjects.c.id == binding.subject_id)):
        await reach.follow(call.plane, call.namespace_id, configuration_id)
    await call.record(namespaces.as_resource(call.namespace_id), accessBinding=binding.model_dump())


async def list_all(call: Call, query: AccessBindingQuery) -> Reply[list[AccessBinding]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, bindings, query, render, select_from=_with_subject_kind())


async def read(call: Call) -> AccessBinding:
    wanted = (bindings.c.id == call["bindingId"]) & (bindings.c.namespace_id == call.namespace_id)
    row = await call.db.first(_with_subject_kind().where(wanted))
    if row is None:
        raise not_found("That binding")
    return render(row)


async def delete(call: Call) -> None:
    async with call.db.transaction():
        await reach.hold_still(call.db, call.namespace_id)
        await rows.get(call, bindings, call["bindingId"], "delete")
        binding = await read(call)
        await call.db.execute(bindings.delete().filter_by(id=binding.id))
        await _changed(call, binding)
