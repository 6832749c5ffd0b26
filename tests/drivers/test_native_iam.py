"""Holds the SQL against a plain restatement of the six rules."""

import asyncio
from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import Text, column, func, select, values
from sqlalchemy.exc import IntegrityError

from clawplane.contracts import Evidence, Group, Membership, Policy, Principal, Resource, Restriction, ServiceIdentity
from clawplane.control.iam.policy import add_policy
from clawplane.drivers.iam import queries
from clawplane.drivers.iam.native import NativeIAM
from clawplane.schemas.iam import AccessBinding, Permission, Role
from clawplane.store.tables import namespaces

NAMESPACES = ["n1", "n2"]
PEOPLE, GROUPS, ROLES = ["p1", "p2"], ["g1", "g2"], ["r1", "r2"]
PROGRAMS = {"s1": "n1", "s2": None}
KINDS, ACTIONS, IDS = ["agent", "secret"], ["read", "update"], ["x", "y"]
PLACES = [*product(IDS, NAMESPACES), ("x", None)]

scopes = st.sampled_from([None, None, *NAMESPACES])
kinds, actions = st.sampled_from(KINDS), st.sampled_from(ACTIONS)


@st.composite
def policies(draw):
    def binding(number):
        subject = draw(st.sampled_from([*PEOPLE, *GROUPS, *PROGRAMS]))
        kind, resource_id = draw(st.just((None, None)) | st.tuples(kinds, st.sampled_from(IDS)))
        return AccessBinding(
            id=f"b{number}",
            namespace_id=draw(scopes),
            subject_kind="group" if subject in GROUPS else "identity",
            subject_id=subject,
            role_id=draw(st.sampled_from(ROLES)),
            resource_kind=kind,
            resource_id=resource_id,
        )

    permissions = st.lists(st.builds(Permission, action=actions, resourceKind=kinds), min_size=1, max_size=4)
    members = st.builds(Membership, st.sampled_from(GROUPS), st.sampled_from(PEOPLE), scopes)
    return Policy(
        principals=[Principal(each, "issuer", each) for each in PEOPLE],
        service_principals=[ServiceIdentity(*each) for each in PROGRAMS.items()],
        groups=[Group(each, each) for each in GROUPS],
        memberships=draw(st.lists(members, min_size=1, max_size=5, unique=True)),
        roles=[Role(id=each, namespace_id=draw(scopes), permissions=draw(permissions)) for each in ROLES],
        bindings=[binding(number) for number in range(draw(st.integers(4, 12)))],
        restrictions=[
            Restriction(f"d{number}", draw(actions), draw(kinds), draw(scopes), draw(st.sampled_from([None, *IDS])))
            for number in range(draw(st.integers(0, 2)))
        ],
    )


def by_the_rules(policy, identity, action, resource):
    def reaches(scope):
        return scope in (None, resource.namespace_id)

    # 1. An unknown identity, or one of another Namespace, is denied.
    if identity not in [*PEOPLE, *PROGRAMS] or not reaches(PROGRAMS.get(identity)):
        return False, Evidence()
    # 2. Its own bindings count, and those of its Groups in this Namespace.
    groups = {
        each.group_id for each in policy.memberships if each.principal_id == identity and reaches(each.namespace_id)
    }
    roles = {role.id: role for role in policy.roles}
    # 3. A binding grants if both scopes and the target fit, and its Role lists exactly this.
    granting = [
        binding
        for binding in policy.bindings
        if binding.subject_id in {identity, *groups}
        and reaches(binding.namespace_id)
        and reaches(roles[binding.role_id].namespace_id)
        and (binding.resource_kind, binding.resource_id) in ((None, None), (resource.kind, resource.id))
        and Permission(action=action, resource_kind=resource.kind) in roles[binding.role_id].permissions
    ]
    # 5. A Restriction denies everyone.
    restricting = [
        each.id
        for each in policy.restrictions
        if (each.action, each.resource_kind) == (action, resource.kind)
        and reaches(each.namespace_id)
        and each.resource_id in (None, resource.id)
    ]
    # 4 and 6. Allow only with a grant.
    return bool(granting) and not restricting, Evidence(
        identity_id=identity,
        group_ids=sorted({binding.subject_id for binding in granting} & groups),
        binding_ids=sorted(binding.id for binding in granting),
        role_ids=sorted({binding.role_id for binding in granting}),
        restriction_ids=sorted(restricting),
    )


class RollBackError(Exception):
    pass


async def compare(db, policy, action, kind, outcomes):
    iam = NativeIAM(db)
    rows = values(column("id", Text), column("namespace_id", Text), name="candidates").data(PLACES)
    await db.execute(
        namespaces.insert().values(status="ready", created_at=func.now()), [{"id": n, "name": n} for n in NAMESPACES]
    )
    await add_policy(db, policy)
    allowed = {}
    for identity in *PEOPLE, *PROGRAMS, "g1", "stranger":
        allowed[identity] = []
        for place in PLACES:
            decision = await iam.authorize(identity, action, Resource(kind, *place))
            assert (decision.allowed, decision.evidence) == by_the_rules(
                policy, identity, action, Resource(kind, *place)
            )
            allowed[identity] += [place] * decision.allowed
            outcomes.add(decision.reason)
        filters = iam.row_filters(identity, action, kind, rows.c.id, rows.c.namespace_id)
        listed = [tuple(row) for each in filters for row in await db.all(select(rows).where(each))]
        assert sorted(listed, key=PLACES.index) == allowed[identity]
    for one, other in ("p1", "p2"), ("s2", "s1"), ("s1", "p1"):
        if await iam.covers(one, other):
            assert set(allowed[other]) <= set(allowed[one])
    raise RollBackError


def test_decisions_and_lists_follow_the_six_rules(empty_db, monkeypatch):
    monkeypatch.setattr(queries, "FEW_TARGETS", 1)  # so that small policies reach both ways of listing
    db, outcomes = empty_db, set()

    async def trial(*case):
        with pytest.raises(RollBackError):
            async with db.transaction():
                await compare(db, *case, outcomes)

    with asyncio.Runner() as runner:

        @settings(max_examples=40, suppress_health_check=[HealthCheck.too_slow])
        @given(policies(), actions, kinds)
        def check(policy, action, kind):
            runner.run(trial(policy, action, kind))

        check()
        runner.run(db.close())
    assert len(outcomes) == 4  # unknown, ungranted, restricted and allowed were all reached


@pytest.mark.parametrize("field", ["id", "implementation"])
def test_an_empty_identity_is_refused(field):
    with pytest.raises(ValueError, match=field):
        NativeIAM(None, **{field: ""})


async def test_a_decision_is_one_statement(db, monkeypatch):
    statements = []
    execute = db.execute
    monkeypatch.setattr(db, "execute", lambda *call: statements.append(call) or execute(*call))
    await NativeIAM(db).authorize("p1", "read", Resource("agent", "x", "n1"))
    assert len(statements) == 1


@pytest.mark.parametrize(
    "records",
    [
        {"memberships": [Membership("g1", "s2")]},
        {"memberships": [Membership("g1", "g1")]},
        {"bindings": [AccessBinding(id="b", subject_kind="identity", subject_id="s2", role_id="none")]},
        {"bindings": [AccessBinding(id="b", subject_kind="identity", subject_id="s2", role_id="r1", resource_id="x")]},
    ],
)
async def test_the_database_refuses_an_invalid_policy(db, records):
    valid = {"groups": [Group("g1", "g1")], "service_principals": [ServiceIdentity("s2")]}
    with pytest.raises(IntegrityError):
        await add_policy(db, Policy(**valid, roles=[Role(id="r1", permissions=[])], **records))
