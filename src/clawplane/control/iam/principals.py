"""A Namespace's ServicePrincipals: the identities that service keys act as."""

from clawplane.contracts import Policy, ServiceIdentity
from clawplane.control import rows
from clawplane.control.errors import not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam.policy import add_policy
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.base import Empty
from clawplane.schemas.envelope import PageQuery
from clawplane.schemas.iam import ServicePrincipal
from clawplane.store.database import Row
from clawplane.store.tables import subjects

_KEY_HOLDERS = (subjects.c.kind == "service_principal") & subjects.c.agent_id.is_(None)


def render(row: Row) -> ServicePrincipal:
    return ServicePrincipal(id=row.id, namespace_id=row.namespace_id)


async def create(call: Call, body: Empty) -> ServicePrincipal:
    """An identity for a program, with no grants. It lasts as long as the Namespace."""
    identity = ServiceIdentity(call.plane.new_id("spn"), call.namespace_id)
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        await add_policy(call.db, Policy(service_principals=[identity]))
        await call.record(namespaces.as_resource(call.namespace_id), servicePrincipalId=identity.id)
    return ServicePrincipal(id=identity.id, namespace_id=identity.namespace_id)


async def list_all(call: Call, query: PageQuery) -> Reply[list[ServicePrincipal]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, subjects, query, render, _KEY_HOLDERS)


async def read(call: Call) -> ServicePrincipal:
    wanted = subjects.select().filter_by(id=call["servicePrincipalId"], namespace_id=call.namespace_id)
    row = await call.db.first(wanted.where(_KEY_HOLDERS))
    if row is None:
        raise not_found("That ServicePrincipal")
    return render(row)
