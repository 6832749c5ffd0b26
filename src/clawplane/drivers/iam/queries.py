"""The rules of native IAM as SQL. A single decision and a filtered list are built from the same conditions."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    and_,
    any_,
    bindparam,
    exists,
    func,
    literal,
    literal_column,
    null,
    or_,
    select,
    union_all,
)

from clawplane.store.tables import bindings, memberships, restrictions, roles, subjects

Value = ColumnElement[str]

# Up to this many targeted bindings, a list starts from them. With more, it walks the rows and looks each one up.
FEW_TARGETS = 500


def _in_scope(scope: ColumnElement[Any], namespace_id: Value) -> ColumnElement[bool]:
    """No scope reaches everywhere. A scope never reaches a resource that is in no Namespace."""
    return or_(scope.is_(None), scope == namespace_id)


def _identity(principal_id: Value, namespace_id: Value) -> Select[str]:
    return (
        select(subjects.c.id)
        .where(subjects.c.id == principal_id, subjects.c.kind != "group")
        .where(_in_scope(subjects.c.namespace_id, namespace_id))
        .correlate_except(subjects)
    )


def _groups(principal_id: Value) -> Select[str]:
    return (
        select(memberships.c.group_id).where(memberships.c.principal_id == principal_id).correlate_except(memberships)
    )


def _holders(principal_id: Value, groups: Select[str]) -> ColumnElement[bool]:
    """An array, computed once, lets one index scan serve the identity and all its Groups."""
    return bindings.c.subject_id == any_(func.array_append(func.array(groups.scalar_subquery()), principal_id))


def _grants(principal_id: Value, permission: Value, namespace_id: Value) -> Select[str, str, str]:
    """The bindings that give the identity the permission in this Namespace, whatever they target."""
    groups = _groups(principal_id).where(_in_scope(memberships.c.namespace_id, namespace_id))
    return (
        select(bindings.c.id, bindings.c.subject_id, bindings.c.role_id)
        .join(roles, roles.c.id == bindings.c.role_id)
        .where(_holders(principal_id, groups), permission == any_(roles.c.permissions))
        .where(_in_scope(bindings.c.namespace_id, namespace_id), _in_scope(roles.c.namespace_id, namespace_id))
        .correlate_except(bindings, roles)
    )


def _restrictions(action: Value, kind: Value, namespace_id: Value) -> Select[str]:
    return (
        select(restrictions.c.id)
        .where(restrictions.c.resource_kind == kind, restrictions.c.action == action)
        .where(_in_scope(restrictions.c.namespace_id, namespace_id))
        .correlate_except(restrictions)
    )


def _evidence() -> Any:
    principal_id, action, kind, resource_id, namespace_id, permission = (
        bindparam(name, type_=Text)
        for name in ("principal_id", "action", "kind", "resource_id", "namespace_id", "permission")
    )
    held = _grants(principal_id, permission, namespace_id)
    barred = _restrictions(action, kind, namespace_id).add_columns(null(), null())
    parts: list[tuple[str, Select[*tuple[Any, ...]]]] = [
        ("identity", _identity(principal_id, namespace_id).add_columns(null(), null())),
        ("binding", held.where(bindings.c.resource_id.is_(None))),
        ("binding", held.where(bindings.c.resource_id == resource_id, bindings.c.resource_kind == kind)),
        ("restriction", barred.where(restrictions.c.resource_id.is_(None))),
        ("restriction", barred.where(restrictions.c.resource_id == resource_id)),
    ]
    return union_all(*(part.add_columns(literal_column(f"'{record}'")) for record, part in parts))


# A row of (id, subject ID, Role ID, kind of record) for each policy record that bears on one request.
EVIDENCE = _evidence()


def allowed_rows(
    principal_id: Value, action: Value, kind: Value, resource_id: Value, namespace_id: Value
) -> Sequence[ColumnElement[bool]]:
    """One condition for each way of being granted, because each has its own best query plan."""
    held = _grants(principal_id, kind + ":" + action, namespace_id)
    barred = _restrictions(action, kind, namespace_id)
    eligible = and_(
        exists(_identity(principal_id, namespace_id)),
        ~exists(barred.where(restrictions.c.resource_id.is_(None))),
        ~exists(barred.where(restrictions.c.resource_id == resource_id)),
    )
    untargeted = exists(held.where(bindings.c.resource_id.is_(None)))
    # The OFFSET keeps this a look-up for each row. As a join, it could read all of the caller's bindings for one page.
    targeted = exists(held.where(bindings.c.resource_id == resource_id, bindings.c.resource_kind == kind).offset(0))
    targets = func.array(
        select(bindings.c.resource_id)
        .where(_holders(principal_id, _groups(principal_id)), bindings.c.resource_kind == kind)
        .limit(literal(FEW_TARGETS + 1, literal_execute=True))
        .correlate(None)
        .scalar_subquery()
    )
    few = func.cardinality(targets) <= FEW_TARGETS
    return [
        and_(eligible, untargeted),
        and_(eligible, ~untargeted, few, resource_id == any_(targets), targeted),
        and_(eligible, ~untargeted, ~few, targeted),
    ]


def holdings(principal_id: str) -> Any:
    """Each binding that names the identity or one of its Groups, with every scope that narrows it."""
    holders = union_all(
        select(subjects.c.id, subjects.c.namespace_id).where(subjects.c.id == principal_id, subjects.c.kind != "group"),
        select(memberships.c.group_id, memberships.c.namespace_id).where(memberships.c.principal_id == principal_id),
    ).subquery()
    return (
        select(roles.c.permissions, bindings.c.resource_kind, bindings.c.resource_id)
        .add_columns(holders.c.namespace_id, bindings.c.namespace_id, roles.c.namespace_id)
        .join_from(holders, bindings, bindings.c.subject_id == holders.c.id)
        .join(roles, roles.c.id == bindings.c.role_id)
    )
