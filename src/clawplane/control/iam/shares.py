"""Sharing a Namespace, or one Agent: one built-in Role for each subject, given and taken away whole."""

from sqlalchemy import ColumnElement, select

from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.errors import invalid_field, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam import built_in, reach, subjects
from clawplane.control.iam.holdings import Grant, require_held
from clawplane.control.iam.reach import Part
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.delegation import Share, ShareCreate, ShareRole, Subject
from clawplane.schemas.envelope import PageQuery
from clawplane.store import tables
from clawplane.store.database import Row
from clawplane.store.tables import shares


def render(row: Row) -> Share:
    return Share(role=row.role, **dict(subjects.render(row)))


async def list_all(call: Call, query: PageQuery) -> Reply[list[Share]]:
    await (agents.get(call) if call.agent_id else namespaces.get(call.db, call.namespace_id))
    who = subjects.described(call.plane).subquery()
    listed = select(shares.c.seq, shares.c.role, who.c.id, who.c.kind, who.c.name, who.c.email)
    listed = listed.join_from(shares, who, who.c.id == shares.c.subject_id)
    return await rows.page(call, shares, query, render, _here(call), select_from=listed)


async def create(call: Call, body: ShareCreate) -> Share:
    """Replaces the subject's earlier share of the same thing. The caller must hold all that it gives."""
    await require_held(
        call,
        (Grant(role.permissions, call.namespace_id, *target) for role, *target in await _parts(call, body.role)),
    )
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        subject = await _subject(call, body)
        if call.agent_id:
            await agents.get_writable(call, "edit")
        await reach.hold_still(call.db, call.namespace_id)
        replaced = await _remove(call, subject.subject_id)
        share = await call.db.one(
            shares.insert()
            .values(id=call.plane.new_id("share"), namespace_id=call.namespace_id, agent_id=call.agent_id)
            .values(subject_id=subject.subject_id, role=body.role)
            .returning(shares)
        )
        await built_in.store(call.db, built_in.SHARED[body.role], built_in.VIEWER, built_in.AGENT_PARTS)
        await reach.add_parts(call.plane, ((share, part) for part in await _parts(call, body.role)))
        await call.record(call.agent_or_namespace, subjectId=subject.subject_id, role=body.role, replacedRole=replaced)
    return Share(role=body.role, **dict(subject))


async def delete(call: Call) -> None:
    """Takes away all that the share gave, and nothing that came another way."""
    async with call.db.transaction():
        await reach.hold_still(call.db, call.namespace_id)
        role = await _remove(call, call["subjectId"])
        if role is None:
            raise not_found("That share")
        await call.record(call.agent_or_namespace, subjectId=call["subjectId"], role=role)


def _here(call: Call) -> ColumnElement[bool]:
    return (shares.c.namespace_id == call.namespace_id) & (shares.c.agent_id == call.agent_id)


async def _parts(call: Call, role: ShareRole) -> list[Part]:
    if call.agent_id:
        return await reach.parts_of(call.db, await agents.get(call), role)
    return [Part(built_in.SHARED[role])]


async def _remove(call: Call, subject_id: str) -> str | None:
    """Returns the Role that the subject had."""
    row = await call.db.first(shares.delete().where(_here(call)).filter_by(subject_id=subject_id).returning(shares))
    return row.role if row else None


async def _subject(call: Call, body: ShareCreate) -> Subject:
    if body.email:
        return await subjects.person(call.plane, body.email)
    if body.group:
        return await subjects.group(call.plane, body.group)
    each = tables.subjects.c
    local = (each.namespace_id == call.namespace_id) & each.agent_id.is_(None)
    if found := await subjects.find(
        call.plane, each.id == body.subject_id, subjects.IS_PERSON | subjects.IS_GROUP | local
    ):
        return found
    raise invalid_field(
        "subjectId", "must name a person, a Group, or a ServicePrincipal of this Namespace that is no Agent's"
    )
