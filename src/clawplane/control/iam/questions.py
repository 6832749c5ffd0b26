"""Asking what someone may do, and why. An answer of no is not a denial, so none is recorded."""

from collections.abc import Iterable, Sequence

from sqlalchemy import case, func, select

from clawplane.contracts import Resource
from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.errors import invalid_field
from clawplane.control.http.call import Call
from clawplane.control.iam import restrictions, subjects
from clawplane.control.iam.decisions import decide
from clawplane.control.iam.holdings import EVERY, whole_scope
from clawplane.control.iam.policy import permission_name, permission_of
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.delegation import DecidingBinding, ExplainQuery, Explanation
from clawplane.schemas.iam import ACTIONS, Action, Permission
from clawplane.store import tables
from clawplane.store.tables import bindings, roles, shares

_ALL = [Permission(resource_kind=kind, action=action) for kind, actions in ACTIONS.items() for action in actions]


async def installation_permissions(call: Call) -> list[str]:
    """What the caller may do to the Installation, and in every Namespace."""
    return await _allowed(call, ((each.action, whole_scope(call.plane, each, None)) for each in _ALL))


async def namespace_permissions(call: Call) -> list[str]:
    """What the caller may do to the Namespace, and to every resource in it."""
    asked = ((each.action, whole_scope(call.plane, each, call.namespace_id)) for each in _ALL)
    held = await _allowed(call, ((action, resource) for action, resource in asked if resource.namespace_id))
    if held:  # nobody else learns whether it exists
        await namespaces.get(call.db, call.namespace_id)
    return held


async def agent_permissions(call: Call) -> list[str]:
    """What the caller may do to the Agent, its Configuration and its latest revision."""
    resource = call.resource("agent", call["agentId"])
    held = await _allowed(call, ((action, resource) for action in ACTIONS["agent"] if action != "create"))
    if not held:  # nobody else learns whether it exists
        return []
    agent = await agents.get(call)
    configuration = call.resource("configuration", agent.configuration_id)
    latest = select(tables.revisions.c.id).filter_by(agent_id=agent.id, number=agent.revision_count)
    revision = call.resource("agent_revision", await call.db.scalar(latest) or EVERY)
    return sorted(held + await _allowed(call, [("read", configuration), ("update", configuration), ("read", revision)]))


async def explain(call: Call, query: ExplainQuery) -> Explanation:
    """Anyone may ask about themselves. Asking about another takes administering the Namespace, or the Installation."""
    plane, permission = call.plane, permission_of(query.permission)
    namespace_id, subject_id = call.scope.namespace_id, await _subject_id(call, query.subject)
    if namespace_id and await call.may("read", call.scope):
        await namespaces.get(call.db, namespace_id)
    resource = whole_scope(plane, permission, namespace_id)
    if namespace_id and not resource.namespace_id:
        raise invalid_field("permission", "is decided for the Installation, so ask /iam/explain")
    if query.resource and query.resource != resource.id:
        resource = await _named(call, permission, resource, query.resource)

    ruling = await decide(plane, subject_id, permission.action, resource)
    decided, evidence = f"{ruling.resource.kind}:{ruling.action}", ruling.decision.evidence
    barring = tables.restrictions.select().where(tables.restrictions.c.id.in_(evidence.restriction_ids))
    return Explanation(
        subject_id=subject_id,
        permission=permission_name(permission),
        resource_id=None if resource.id == EVERY else resource.id,
        allowed=ruling.decision.allowed,
        reason=ruling.decision.reason,
        implied_by=None if decided == query.permission else decided,
        bindings=await _described(call, evidence.binding_ids),
        restrictions=list(map(restrictions.render, await call.db.all(barring.order_by("seq")))),
    )


async def _allowed(call: Call, asked: Iterable[tuple[Action, Resource]]) -> list[str]:
    return sorted([f"{resource.kind}:{action}" for action, resource in asked if await call.may(action, resource)])


async def _subject_id(call: Call, reference: str | None) -> str:
    own_id = call.caller.principal_id
    if reference in (None, own_id):
        return own_id
    each = tables.subjects.c
    named = (each.id == reference) | (tables.accounts.c.email == func.lower(reference))
    found = await subjects.find(call.plane, named, each.kind != "group")
    if found is None or found.subject_id != own_id:
        await call.require("administer", call.scope)
    if found is None:
        raise invalid_field("subject", "must be the email of an account, or the ID of a person or a ServicePrincipal")
    return found.subject_id


async def _named(call: Call, permission: Permission, whole: Resource, resource_id: str) -> Resource:
    if whole.id != EVERY:
        raise invalid_field("resource", f"must be left out, because this is decided on {whole.id}")
    kind, home = permission.resource_kind, whole.namespace_id
    if kind == "namespace" or permission.action == "create":
        home = resource_id
    elif home is None and (table := rows.TABLES.get(kind)) is not None:
        home = await call.db.scalar(select(table.c.namespace_id).filter_by(id=resource_id))
    return Resource(kind, resource_id, home)


async def _described(call: Call, binding_ids: Sequence[str]) -> list[DecidingBinding]:
    holder = tables.subjects.c
    found = await call.db.all(
        select(*bindings.c["id", "role_id", "namespace_id", "resource_kind", "resource_id"])
        .add_columns(roles.c.name.label("role_name"), holder.name.label("group_name"))
        .add_columns(case((holder.kind == "group", holder.id)).label("group_id"))
        .add_columns(func.coalesce(shares.c.agent_id, shares.c.namespace_id).label("shared_id"))
        .select_from(bindings.join(roles).join(tables.subjects).outerjoin(shares, shares.c.id == bindings.c.share_id))
        .where(bindings.c.id.in_(binding_ids))
        .order_by(bindings.c.seq)
    )
    return [DecidingBinding.model_validate(row, from_attributes=True) for row in found]
