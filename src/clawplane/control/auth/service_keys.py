"""Service keys: how programs authenticate. A key is shown once and stored hashed."""

import secrets
from datetime import timedelta

from clawplane.control.auth.credentials import key_hash
from clawplane.control.errors import invalid_field, not_found
from clawplane.control.http.call import Call
from clawplane.control.plane import Plane
from clawplane.schemas.auth import ServiceKey, ServiceKeyCreate, ServiceKeyRevoked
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
    principal = await call.db.first(subjects.select().filter_by(id=body.service_principal_id, kind="service_principal"))
    if principal is None or principal.agent_id:
        raise invalid_field("servicePrincipalId", "must name a ServicePrincipal that does not belong to an Agent")
    if principal.namespace_id != body.namespace_id:
        raise invalid_field("namespaceId", "must be the ServicePrincipal's own Namespace, or absent if it has none")
    await _require_coverage(call, principal.id)
    async with call.db.transaction():
        issued = await add_key(call.plane, body)
        await call.record(call.plane.installation, serviceKeyId=issued.id, servicePrincipalId=principal.id)
    return issued


async def revoke(call: Call) -> ServiceKeyRevoked:
    key = await call.db.first(service_keys.select().filter_by(id=call["keyId"]))
    if key is None:
        raise not_found("That service key")
    await _require_coverage(call, key.principal_id)
    async with call.db.transaction():
        await call.db.execute(service_keys.delete().filter_by(id=key.id))
        await call.record(call.plane.installation, serviceKeyId=key.id, servicePrincipalId=key.principal_id)
    return ServiceKeyRevoked(id=key.id, revoked=True)


async def _require_coverage(call: Call, principal_id: str) -> None:
    if not await call.plane.drivers.iam.covers(call.caller.principal_id, principal_id):
        await call.deny(call.plane.installation, f"{principal_id} holds permissions that you do not.")
