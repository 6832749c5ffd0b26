"""Service keys: how programs authenticate. A key is shown once and stored hashed."""

import secrets
from datetime import timedelta

from clawplane.contracts import Resource
from clawplane.control import rows
from clawplane.control.auth.credentials import key_hash
from clawplane.control.auth.records import require_coverage
from clawplane.control.errors import invalid_field, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.namespaces import service as namespaces
from clawplane.control.plane import Plane
from clawplane.schemas.auth import ServiceKey, ServiceKeyCreate, ServiceKeyRevoked, ServiceKeySummary
from clawplane.schemas.envelope import PageQuery
from clawplane.store.database import Row
from clawplane.store.tables import service_keys, subjects


async def add_key(plane: Plane, wanted: ServiceKeyCreate) -> ServiceKey:
    now = plane.now()
    issued = ServiceKey(
        id=plane.new_id("key"),
        service_principal_id=wanted.service_principal_id,
        namespace_id=wanted.namespace_id,
        name=wanted.name,
        expires_at=now + timedelta(seconds=wanted.expires_in),
        key="occ_" + secrets.token_hex(32),
    )
    await plane.db.execute(
        service_keys.insert().values(
            id=issued.id,
            key_hash=key_hash(issued.key),
            principal_id=issued.service_principal_id,
            namespace_id=issued.namespace_id,
            name=issued.name,
            created_at=now,
            expires_at=issued.expires_at,
        )
    )
    return issued


async def issue(call: Call, body: ServiceKeyCreate) -> ServiceKey:
    """The caller must hold every permission that the key's principal holds."""
    scope = await _scope(call)
    if scope.namespace_id:
        if body.namespace_id not in (None, scope.namespace_id):
            raise invalid_field("namespaceId", "must be the Namespace in the path")
        body = body.model_copy(update={"namespace_id": scope.namespace_id})
    holders = subjects.select().filter_by(kind="service_principal", agent_id=None, **_within(scope))
    principal = await call.db.first(holders.filter_by(id=body.service_principal_id))
    if principal is None:
        raise invalid_field("servicePrincipalId", "must name a ServicePrincipal that does not belong to an Agent")
    if principal.namespace_id != body.namespace_id:
        raise invalid_field("namespaceId", "must be the ServicePrincipal's own Namespace, or absent if it has none")
    await require_coverage(call, principal.id, scope)
    async with call.db.transaction():
        issued = await add_key(call.plane, body)
        await call.record(scope, serviceKeyId=issued.id, servicePrincipalId=principal.id)
    return issued


async def list_all(call: Call, query: PageQuery) -> Reply[list[ServiceKeySummary]]:
    """Every key that has not been revoked, the expired ones too. The keys themselves are not stored."""
    await _scope(call)
    return await rows.page(call, service_keys, query, _summary)


async def revoke(call: Call) -> ServiceKeyRevoked:
    scope = await _scope(call)
    key = await call.db.first(service_keys.select().filter_by(id=call["keyId"], **_within(scope)))
    if key is None:
        raise not_found("That service key")
    await require_coverage(call, key.principal_id, scope)
    async with call.db.transaction():
        await call.db.execute(service_keys.delete().filter_by(id=key.id))
        await call.record(scope, serviceKeyId=key.id, servicePrincipalId=key.principal_id)
    return ServiceKeyRevoked(id=key.id, revoked=True)


def _summary(row: Row) -> ServiceKeySummary:
    return ServiceKeySummary(
        id=row.id,
        service_principal_id=row.principal_id,
        namespace_id=row.namespace_id,
        name=row.name,
        created_at=row.created_at,
        expires_at=row.expires_at,
    )


async def _scope(call: Call) -> Resource:
    """Each route is served for the Installation, and again for one Namespace."""
    if call.scope.namespace_id:
        await namespaces.get(call.db, call.namespace_id)
    return call.scope


def _within(scope: Resource) -> dict[str, str]:
    return {"namespace_id": scope.namespace_id} if scope.namespace_id else {}
