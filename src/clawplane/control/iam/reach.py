"""What a share of one Agent reaches, kept as ordinary bindings so that any IAM Driver can decide from them.

Every share gives its Role on the Agent, and `read` on the Namespace. All but a user also read the revisions and the
Configuration. An editor or owner updates the Configuration, unless another Agent uses it too, and operates the Secrets
that the Agent's own principal was granted.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import any_, exists, literal, select

from clawplane.control import rows
from clawplane.control.agents.records import principal_id
from clawplane.control.http.call import Call
from clawplane.control.iam.built_in import AGENT_PARTS, SHARED, VIEWER, BuiltInRole
from clawplane.control.plane import Plane
from clawplane.schemas.delegation import ShareRole
from clawplane.schemas.iam import ResourceKind
from clawplane.store.database import Database, Row
from clawplane.store.tables import agents, bindings, revisions, roles, shares

_EDITING = ("owner", "editor")


class Part(NamedTuple):
    """One binding of a share."""

    role: BuiltInRole
    kind: ResourceKind | None = None
    resource_id: str | None = None


async def parts_of(db: Database, agent: Row, role: ShareRole) -> list[Part]:
    parts = [Part(SHARED[role], "agent", agent.id), Part(VIEWER, "namespace", agent.namespace_id)]
    if role != "user":
        own = await db.all(select(revisions.c.id).filter_by(agent_id=agent.id))
        parts += [Part(VIEWER, "agent_revision", revision.id) for revision in own]
    return parts + await _changing_parts(db, agent, role)


async def add_parts(plane: Plane, parts: Iterable[tuple[Row, Part]]) -> None:
    """Each part comes with the row of its share."""
    values = [
        {"id": plane.new_id("binding"), "share_id": share.id, "namespace_id": share.namespace_id}
        | {"subject_id": share.subject_id, "role_id": role.id, "resource_kind": kind, "resource_id": resource_id}
        for share, (role, kind, resource_id) in parts
    ]
    if values:
        await plane.db.execute(bindings.insert(), values)


async def granted_secrets(db: Database, agent_id: str) -> set[str]:
    """Those on which the Agent's own principal has a binding to operate."""
    granted = await db.all(
        select(bindings.c.resource_id)
        .join(roles)
        .where(bindings.c.subject_id == principal_id(agent_id), bindings.c.resource_kind == "secret")
        .where(literal("secret:operate") == any_(roles.c.permissions))
    )
    return {row.resource_id for row in granted}


async def extend_to_revision(plane: Plane, agent: Row, revision_id: str) -> None:
    """Call this in the transaction that adds the revision, with the Agent locked for editing."""
    readers = (
        shares.select().filter_by(namespace_id=agent.namespace_id, agent_id=agent.id).where(shares.c.role != "user")
    )
    found = await plane.db.all(rows.locked(readers, "keep"))
    await add_parts(plane, ((share, Part(VIEWER, "agent_revision", revision_id)) for share in found))


async def authorize_move(call: Call, agent: Row, configuration_id: str) -> None:
    """Pointing a shared Agent at another Configuration lets its editors edit that one."""
    edited = exists().where(
        shares.c.namespace_id == agent.namespace_id, shares.c.agent_id == agent.id, shares.c.role.in_(_EDITING)
    )
    if configuration_id != agent.configuration_id and await call.db.scalar(select(edited)):
        await call.require("update", call.resource("configuration", configuration_id))


async def hold_still(db: Database, namespace_id: str) -> None:
    """Until the commit, nobody else changes what the Namespace's shares reach. Take any Agent's lock first."""
    await db.take_turn(f"shares of {namespace_id}")


async def follow(plane: Plane, namespace_id: str, *configuration_ids: str) -> None:
    """Call this in any transaction that changes who uses these Configurations, or those Agents' Secrets."""
    db = plane.db
    await hold_still(db, namespace_id)
    users = select(agents.c.id).where(agents.c.configuration_id.in_(configuration_ids))
    affected = shares.select().where(shares.c.namespace_id == namespace_id, shares.c.agent_id.in_(users))
    for share in await db.all(rows.locked(affected, "keep")):
        agent = await db.one(agents.select().filter_by(id=share.agent_id))
        changing = bindings.c.resource_kind.in_(["configuration", "secret"])
        held = await db.all(bindings.select().filter_by(share_id=share.id).where(changing))
        wanted = {(part.role.id, part.resource_id): part for part in await _changing_parts(db, agent, share.role)}
        if stale := [each.id for each in held if wanted.pop((each.role_id, each.resource_id), None) is None]:
            await db.execute(bindings.delete().where(bindings.c.id.in_(stale)))
        await add_parts(plane, ((share, part) for part in wanted.values()))


async def _changing_parts(db: Database, agent: Row, role: ShareRole) -> list[Part]:
    if role not in _EDITING:
        return [Part(VIEWER, "configuration", agent.configuration_id)] if role == "viewer" else []
    others = exists().where(agents.c.configuration_id == agent.configuration_id, agents.c.id != agent.id)
    return [
        Part(VIEWER if await db.scalar(select(others)) else AGENT_PARTS, "configuration", agent.configuration_id),
        *(Part(AGENT_PARTS, "secret", secret_id) for secret_id in sorted(await granted_secrets(db, agent.id))),
    ]
