"""Policy as data: the whole model, including the parts that no route creates."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import ARRAY, Text, any_, literal

from clawplane.schemas.iam import AccessBinding, Action, Permission, ResourceKind, Role
from clawplane.store.database import Database
from clawplane.store.tables import bindings, memberships, restrictions, roles, subjects


@dataclass(frozen=True)
class Principal:
    id: str
    issuer: str
    subject: str


@dataclass(frozen=True)
class ServiceIdentity:
    id: str
    namespace_id: str | None = None
    agent_id: str | None = None


@dataclass(frozen=True)
class Group:
    id: str
    name: str
    namespace_id: str | None = None


@dataclass(frozen=True)
class Membership:
    group_id: str
    principal_id: str
    namespace_id: str | None = None


@dataclass(frozen=True)
class Restriction:
    """Denies the action to everyone, administrators included."""

    id: str
    action: Action
    resource_kind: ResourceKind
    namespace_id: str | None = None
    resource_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Policy:
    principals: Sequence[Principal] = ()
    service_principals: Sequence[ServiceIdentity] = ()
    groups: Sequence[Group] = ()
    memberships: Sequence[Membership] = ()
    roles: Sequence[Role] = ()
    bindings: Sequence[AccessBinding] = ()
    restrictions: Sequence[Restriction] = ()


def permission_name(permission: Permission) -> str:
    return f"{permission.resource_kind}:{permission.action}"


async def add_policy(db: Database, policy: Policy) -> None:
    """The database's constraints refuse a policy that is not valid, and none of it is kept."""
    inserts = [
        (subjects, [{**asdict(each), "kind": "principal"} for each in policy.principals]),
        (subjects, [{**asdict(each), "kind": "service_principal"} for each in policy.service_principals]),
        (subjects, [{**asdict(each), "kind": "group"} for each in policy.groups]),
        (memberships, [asdict(each) for each in policy.memberships]),
        (roles, [{**dict(each), "permissions": list(map(permission_name, each.permissions))} for each in policy.roles]),
        (bindings, [{key: value for key, value in each if key in bindings.c} for each in policy.bindings]),
        (restrictions, [asdict(each) for each in policy.restrictions]),
    ]
    async with db.transaction():
        for table, rows in inserts:
            if rows:
                await db.execute(table.insert(), rows)


async def forget_resources(db: Database, resource_ids: Collection[str], subject_id: str | None = None) -> list[str]:
    """Remove what targets deleted resources, or names a deleted subject. Return the IDs of the bindings removed."""
    targets = any_(literal(list(resource_ids), ARRAY(Text)))
    await db.execute(restrictions.delete().where(restrictions.c.resource_id == targets))
    stale = (bindings.c.resource_id == targets) | (bindings.c.subject_id == subject_id)
    return sorted(row.id for row in await db.all(bindings.delete().where(stale).returning(bindings.c.id)))


async def forget_namespace(db: Database, namespace_id: str) -> list[str]:
    """Remove all policy that is scoped to the Namespace or targets it, and return the bindings' IDs."""
    own_roles = roles.select().with_only_columns(roles.c.id).filter_by(namespace_id=namespace_id)
    scoped = await db.all(
        bindings.delete()
        .where((bindings.c.namespace_id == namespace_id) | bindings.c.role_id.in_(own_roles))
        .returning(bindings.c.id)
    )
    for table in (restrictions, memberships, roles, subjects):
        await db.execute(table.delete().filter_by(namespace_id=namespace_id))
    return sorted([*(row.id for row in scoped), *await forget_resources(db, [namespace_id])])
