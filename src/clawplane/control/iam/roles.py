"""A Namespace's Roles, which are never edited, only replaced."""

from itertools import starmap

from sqlalchemy import select

from clawplane.contracts import Policy
from clawplane.control import rows
from clawplane.control.errors import conflict, invalid
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam.policy import add_policy, permission_of
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.envelope import PageQuery
from clawplane.schemas.iam import ACTIONS, Permission, Role, RoleCreate
from clawplane.schemas.problems import Problem
from clawplane.store.database import Row
from clawplane.store.tables import bindings, roles


def render(row: Row) -> Role:
    permissions = list(map(permission_of, row.permissions))
    return Role(id=row.id, namespace_id=row.namespace_id, name=row.name, permissions=permissions)


async def create(call: Call, body: RoleCreate) -> Role:
    if problems := list(filter(None, starmap(_ungrantable, enumerate(body.permissions)))):
        raise invalid(problems)
    role = Role(id=call.plane.new_id("role"), namespace_id=call.namespace_id, **dict(body))
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        await add_policy(call.db, Policy(roles=[role]))
        await call.record(
            namespaces.as_resource(call.namespace_id), roleId=role.id, permissions=body.model_dump()["permissions"]
        )
    return role


def _ungrantable(index: int, permission: Permission) -> Problem | None:
    kind, action = permission.resource_kind, permission.action
    if kind == "installation":
        return Problem(("permissions", index, "resourceKind"), "cannot be installation in a Namespace's Role")
    grantable = ["read"] if kind == "namespace" else [each for each in ACTIONS[kind] if each not in ("create", "share")]
    if action not in grantable:
        return Problem(("permissions", index, "action"), f"for {kind} must be one of {', '.join(grantable)}")
    return None


async def list_all(call: Call, query: PageQuery) -> Reply[list[Role]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, roles, query, render)


async def read(call: Call) -> Role:
    return render(await rows.get(call, roles, call["roleId"]))


async def delete(call: Call) -> None:
    async with call.db.transaction():
        role = await rows.get(call, roles, call["roleId"], "delete")
        if binding_id := await call.db.scalar(select(bindings.c.id).filter_by(role_id=role.id).limit(1)):
            raise conflict(f"The binding {binding_id} grants this Role. Delete its bindings first.")
        await call.db.execute(roles.delete().filter_by(id=role.id))
        await call.record(namespaces.as_resource(call.namespace_id), roleId=role.id)
