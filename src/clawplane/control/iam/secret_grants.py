"""Letting an Agent use a Secret: the one grant that takes no administrator, because every first deploy needs it."""

from sqlalchemy import func, select

from clawplane.contracts import Policy, Resource
from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.http.call import Call
from clawplane.control.iam import reach
from clawplane.control.iam.policy import add_policy, permission_of
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.iam import AccessBinding, Role
from clawplane.store.database import Database
from clawplane.store.tables import bindings, roles, secrets, shares

ROLE_NAME = "Use a Secret"
OPERATE = "secret:operate"


async def put(call: Call) -> None:
    """Binds `secret:operate` to the Agent's own principal, unless it has such a binding already."""
    agent, secret = await agents.get_writable(call), call.resource("secret", call["secretId"])
    if secret.id in await reach.granted_secrets(call.db, agent.id):
        return
    await _refuse_borrowed(call, secret)
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        agent = await agents.get_writable(call, "edit")
        await rows.get(call, secrets, secret.id, "keep")
        await reach.hold_still(call.db, call.namespace_id)
        if secret.id in await reach.granted_secrets(call.db, agent.id):
            return
        binding = AccessBinding(
            id=call.plane.new_id("binding"),
            namespace_id=call.namespace_id,
            subject_kind="identity",
            subject_id=agents.principal_id(agent.id),
            role_id=await _role_id(call),
            resource_kind="secret",
            resource_id=secret.id,
        )
        await add_policy(call.db, Policy(bindings=[binding]))
        await reach.follow(call.plane, call.namespace_id, agent.configuration_id)
        await call.record(call.resource("agent", agent.id), accessBinding=binding.model_dump())


async def existing_role_id(db: Database, namespace_id: str) -> str | None:
    """A Namespace's grants share one Role, so that deleted Agents leave none behind."""
    fitting = select(roles.c.id).filter_by(namespace_id=namespace_id, permissions=[OPERATE]).order_by(roles.c.seq)
    role_id: str | None = await db.scalar(rows.locked(fitting.limit(1), "keep"))
    return role_id


async def _refuse_borrowed(call: Call, secret: Resource) -> None:
    """The share of an Agent lends its Secrets for that Agent alone. Passed to another, they would outlast the share."""
    granting = next(each for each in call.grants if each.resource == secret).decision.evidence.binding_ids
    lent = select(func.count()).select_from(bindings.join(shares)).where(shares.c.agent_id.is_not(None))
    if granting and await call.db.scalar(lent.where(bindings.c.id.in_(granting))) == len(granting):
        await call.deny(secret, f"You may use {secret.id} only for the Agent that was shared with you.")


async def _role_id(call: Call) -> str:
    if role_id := await existing_role_id(call.db, call.namespace_id):
        return role_id
    role = Role(
        id=call.plane.new_id("role"),
        namespace_id=call.namespace_id,
        name=ROLE_NAME,
        permissions=[permission_of(OPERATE)],
    )
    await add_policy(call.db, Policy(roles=[role]))
    return role.id
