"""A source's row, as the API shows it and as the Credential Gateway is told of it."""

from collections.abc import Mapping

from clawplane.contracts import ResourceConflictError
from clawplane.contracts.credential_gateway import CredentialGatewayDriver, SourceRef, SourceType
from clawplane.control.errors import conflict
from clawplane.control.namespaces import service as namespaces
from clawplane.control.plane import Plane
from clawplane.control.secrets.reading import value_for
from clawplane.schemas.credential_sources import CredentialSource, CredentialSourceRef, SourceStatus
from clawplane.schemas.secrets import SecretRef
from clawplane.store.database import Row


def render(row: Row, status: SourceStatus | None = None) -> CredentialSource:
    return CredentialSource(
        id=row.id,
        namespace_id=row.namespace_id,
        name=row.name,
        type=row.type,
        config={},
        secrets=secret_refs(row),
        state=row.state,
        ref=CredentialSourceRef(kind="credential_source", namespace_id=row.namespace_id, id=row.id),
        status=status,
    )


def secret_refs(row: Row) -> dict[str, SecretRef]:
    return {
        field: SecretRef(kind="secret", namespace_id=row.namespace_id, id=id) for field, id in row.secret_ids.items()
    }


async def as_ref(plane: Plane, row: Row) -> SourceRef:
    namespace = namespaces.as_ref(await namespaces.get(plane.db, row.namespace_id))
    return SourceRef(id=row.id, namespace=namespace, type=row.type)


def selected_gateway(plane: Plane) -> CredentialGatewayDriver:
    if plane.drivers.credential_gateway is None:
        raise conflict("This Installation has no Credential Gateway.", "CREDENTIAL_GATEWAY_NOT_CONFIGURED")
    return plane.drivers.credential_gateway


def gateway_of(plane: Plane, row: Row) -> CredentialGatewayDriver:
    gateway = plane.drivers.credential_gateway
    if gateway is None or (gateway.backend_id, gateway.id) != (row.backend_id, row.driver_id):
        message = f"Credential source {row.id} is held by the Driver {row.driver_id}, which is not selected."
        raise ResourceConflictError(message, code="CREDENTIAL_GATEWAY_MISMATCH")
    return gateway


async def read_values(plane: Plane, namespace_id: str, kind: SourceType, ids: Mapping[str, str]) -> dict[str, str]:
    """Takes each Secret's `exclusive` lock in turn, so the caller may hold no other."""
    return {field: await value_for(plane, namespace_id, secret_id, kind.hosts) for field, secret_id in ids.items()}
