"""The part of a Namespace's policy that the API manages. Roles and bindings are never edited, only replaced."""

from itertools import starmap

from sqlalchemy import Select, select

from clawplane.control import rows
from clawplane.control.errors import conflict, invalid, invalid_field, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam.policy import Policy, ServiceIdentity, add_policy
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.base import Empty
from clawplane.schemas.envelope import PageQuery
from clawplane.schemas.iam import (
    ACTIONS,
    AccessBinding,
    AccessBindingCreate,
    AccessBindingQuery,
    Permission,
    Role,
    RoleCreate,
    ServicePrincipal,
)
from clawplane.schemas.problems import Problem
from clawplane.store.database import Row
from clawplane.store.tables import agents, bindings, roles, subjects

_TABLES = {kind: table for table, kind in rows.KINDS.items()}
_KEY_HOLDERS = (subjects.c.kind == "service_principal") & subjects.c.agent_id.is_(None)


def render_role(row: Row) -> Role:
    pairs = (name.split(":") for name in row.permissions)
    permissions = [Permission(resource_kind=kind, action=action) for kind, action in pairs]
    return Role(id=row.id, namespace_id=row.namespace_id, name=row.name, permissions=permissions)


async def create_role(call: Call, body: RoleCreate) -> Role:
    if problems := list(filter(None, starmap(_ungrantable, enumerate(body.permissions)))):
        raise invalid(problems)
    role = Role(id=call.plane.new_id("role"), namespace_id=call.namespace_id, **dict(body))
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        await add_policy(call.db, Policy(roles=[role]))
        await _record(call, roleId=role.id, permissions=body.model_dump()["permissions"])
    return role


def _ungrantable(index: int, permission: Permission) -> Problem | None:
    kind, action = permission.resource_kind, permission.action
    if kind == "installation":
        return Problem(("permissions", index, "resourceKind"), "cannot be installation in a Namespace's Role")
    grantable = ["read"] if kind == "namespace" else [each for each in ACTIONS[kind] if each != "create"]
    if action not in grantable:
        return Problem(("permissions", index, "action"), f"for {kind} must be one of {', '.join(grantable)}")
    return None


async def list_roles(call: Call, query: PageQuery) -> Reply[list[Role]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, roles, query, render_role)


async def read_role(call: Call) -> Role:
    return render_role(await rows.get(call, roles, call["roleId"]))


async def delete_role(call: Call) -> None:
    async with call.db.transaction():
        role = await rows.get(call, roles, call["roleId"], "delete")
        if binding_id := await call.db.scalar(select(bindings.c.id).filter_by(role_id=role.id).limit(1)):
            raise conflict(f"The binding {binding_id} grants this Role. Delete its bindings first.")
        await call.db.execute(roles.delete().filter_by(id=role.id))
        await _record(call, roleId=role.id)


def _bindings_with_subject_kind() -> Select[*tuple[object, ...]]:
    kind = select(subjects.c.kind).where(subjects.c.id == bindings.c.subject_id).scalar_subquery()
    return select(bindings, kind.label("kind"))


def render_binding(row: Row) -> AccessBinding:
    return AccessBinding(
        id=row.id,
        namespace_id=row.namespace_id,
        subject_kind="group" if row.kind == "group" else "identity",
        subject_id=row.subject_id,
        role_id=row.role_id,
        resource_kind=row.resource_kind,
        resource_id=row.resource_id,
    )


async def create_binding(call: Call, body: AccessBindingCreate) -> AccessBinding:
    """A binding reaches its one target: not a Namespace's Agents, nor an Agent's revisions."""
    if body.resource_kind == "installation":
        raise invalid_field("resourceKind", "must be a kind of resource in this Namespace")
    await call.require("read", call.resource(body.resource_kind, body.resource_id))
    binding = AccessBinding(id=call.plane.new_id("binding"), namespace_id=call.namespace_id, **dict(body))
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        await _keep_target(call, body)
        await _keep_subject(call, body.subject_id)
        role = await rows.find(call.db, roles, call.namespace_id, body.role_id, "keep")
        if role is None:
            raise invalid_field("roleId", "must name a Role of this Namespace")
        if not any(name.startswith(f"{body.resource_kind}:") for name in role.permissions):
            raise invalid_field("roleId", f"must name a Role with a permission on {body.resource_kind}")
        await add_policy(call.db, Policy(bindings=[binding]))
        await _record(call, accessBinding=binding.model_dump())
    return binding


async def _keep_target(call: Call, body: AccessBindingCreate) -> None:
    """Locked, so that the binding cannot outlive a target that is being deleted."""
    if body.resource_kind == "namespace":
        present = body.resource_id == call.namespace_id
    else:
        table = _TABLES.get(body.resource_kind)
        row = None if table is None else await rows.find(call.db, table, call.namespace_id, body.resource_id, "keep")
        present = row is not None
        if row and table is agents and row.status == "deleting":
            raise conflict("The Agent is being deleted.", "AGENT_DELETING")
    if not present:
        raise invalid_field("resourceId", f"must name a resource of kind {body.resource_kind} in this Namespace")


async def _keep_subject(call: Call, subject_id: str) -> None:
    subject = await call.db.first(rows.locked(subjects.select().filter_by(id=subject_id), "keep"))
    own_program = subject and subject.kind == "service_principal" and subject.namespace_id == call.namespace_id
    if not (own_program or (subject and subject.kind == "principal")):
        raise invalid_field("subjectId", "must name a person, or a ServicePrincipal of this Namespace")


async def list_bindings(call: Call, query: AccessBindingQuery) -> Reply[list[AccessBinding]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, bindings, query, render_binding, select_from=_bindings_with_subject_kind())


async def read_binding(call: Call) -> AccessBinding:
    wanted = (bindings.c.id == call["bindingId"]) & (bindings.c.namespace_id == call.namespace_id)
    row = await call.db.first(_bindings_with_subject_kind().where(wanted))
    if row is None:
        raise not_found("That binding")
    return render_binding(row)


async def delete_binding(call: Call) -> None:
    async with call.db.transaction():
        await rows.get(call, bindings, call["bindingId"], "delete")
        binding = await read_binding(call)
        await call.db.execute(bindings.delete().filter_by(id=binding.id))
        await _record(call, accessBinding=binding.model_dump())


def render_principal(row: Row) -> ServicePrincipal:
    return ServicePrincipal(id=row.id, namespace_id=row.namespace_id)


async def create_principal(call: Call, body: Empty) -> ServicePrincipal:
    """An identity for a program, with no grants. It lasts as long as the Namespace."""
    identity = ServiceIdentity(call.plane.new_id("spn"), call.namespace_id)
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        await add_policy(call.db, Policy(service_principals=[identity]))
        await _record(call, servicePrincipalId=identity.id)
    return ServicePrincipal(id=identity.id, namespace_id=identity.namespace_id)


async def list_principals(call: Call, query: PageQuery) -> Reply[list[ServicePrincipal]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, subjects, query, render_principal, _KEY_HOLDERS)


async def read_principal(call: Call) -> ServicePrincipal:
    wanted = subjects.select().filter_by(id=call["servicePrincipalId"], namespace_id=call.namespace_id)
    row = await call.db.first(wanted.where(_KEY_HOLDERS))
    if row is None:
        raise not_found("That ServicePrincipal")
    return render_principal(row)


async def _record(call: Call, **details: object) -> None:
    await call.record(namespaces.as_resource(call.namespace_id), kind="mutation", **details)
