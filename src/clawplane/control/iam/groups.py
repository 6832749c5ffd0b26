"""Groups of people. A member gets all that the Group holds, so changing one takes holding all of that."""

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from clawplane import contracts
from clawplane.control import rows
from clawplane.control.errors import conflict, invalid_field, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam import subjects
from clawplane.control.iam.holdings import require_bindings_held
from clawplane.control.iam.lockout import keeping_an_administrator
from clawplane.control.iam.policy import add_policy
from clawplane.schemas.delegation import Group, GroupCreate, Member, MemberCreate, Subject
from clawplane.schemas.envelope import NamedPageQuery, PageQuery
from clawplane.store import tables
from clawplane.store.tables import bindings, memberships


async def create(call: Call, body: GroupCreate) -> Group:
    group = contracts.Group(call.plane.new_id("grp"), body.name)
    async with call.db.transaction():
        # No constraint can say this: the policy that an Installation is founded with may repeat a name.
        await call.db.take_turn("group names")
        if await subjects.find(call.plane, subjects.IS_GROUP, tables.subjects.c.name == body.name):
            raise conflict("name is taken by another Group. Choose a different one.")
        await add_policy(call.db, contracts.Policy(groups=[group]))
        await call.record(call.plane.installation, groupId=group.id, name=group.name)
    return Group(id=group.id, name=group.name)


async def list_all(call: Call, query: NamedPageQuery) -> Reply[list[Group]]:
    return await rows.page(call, tables.subjects, query, lambda row: Group(id=row.id, name=row.name), subjects.IS_GROUP)


async def read(call: Call) -> Group:
    found = await subjects.find(call.plane, subjects.IS_GROUP, tables.subjects.c.id == call["groupId"])
    if found is None:
        raise not_found("That Group")
    return Group(id=found.subject_id, name=found.name)


async def delete(call: Call) -> None:
    """Its memberships, shares and bindings go with it."""
    await _require_coverage(call)
    async with keeping_an_administrator(call.plane):
        group = await read(call)
        held = await call.db.all(select(bindings.c.id).filter_by(subject_id=group.id, share_id=None))
        await call.db.execute(tables.subjects.delete().filter_by(id=group.id))
        removed = sorted(row.id for row in held)
        await call.record(call.plane.installation, groupId=group.id, name=group.name, removedAccessBindings=removed)


async def list_members(call: Call, query: PageQuery) -> Reply[list[Member]]:
    members = select(memberships.c.principal_id).filter_by(group_id=(await read(call)).id)
    return await rows.page(
        call,
        tables.subjects,
        query,
        lambda row: _as_member(subjects.render(row)),
        tables.subjects.c.id.in_(members),
        select_from=subjects.described(call.plane),
    )


async def add_member(call: Call, body: MemberCreate) -> Member:
    """Adding someone who is a member changes nothing."""
    await _require_coverage(call)
    async with call.db.transaction():
        group, person = await read(call), await _person(call, body)
        membership = insert(memberships).values(group_id=group.id, principal_id=person.subject_id)
        if await call.db.first(membership.on_conflict_do_nothing().returning(memberships.c.group_id)):
            await call.record(call.plane.installation, groupId=group.id, principalId=person.subject_id)
    return _as_member(person)


async def remove_member(call: Call) -> None:
    await _require_coverage(call)
    async with keeping_an_administrator(call.plane):
        group = await read(call)
        membership = memberships.delete().filter_by(group_id=group.id, principal_id=call["principalId"])
        if not await call.db.first(membership.returning(memberships.c.group_id)):
            raise not_found("That member")
        await call.record(call.plane.installation, groupId=group.id, principalId=call["principalId"])


async def _require_coverage(call: Call) -> None:
    await require_bindings_held(call, bindings.c.subject_id == (await read(call)).id)


async def _person(call: Call, body: MemberCreate) -> Subject:
    if body.email:
        return await subjects.person(call.plane, body.email)
    if found := await subjects.find(call.plane, subjects.IS_PERSON, tables.subjects.c.id == body.principal_id):
        return found
    raise invalid_field("principalId", "must name a person")


def _as_member(person: Subject) -> Member:
    return Member(principal_id=person.subject_id, name=person.name, email=person.email)
