"""Reading a Secret's value, in order to send it to an outside service."""

from collections.abc import Iterable

from clawplane.contracts import ResourceConflictError
from clawplane.control import rows
from clawplane.control.errors import not_found
from clawplane.control.plane import Plane
from clawplane.control.secrets.records import committed_value
from clawplane.control.storage.writes import check_owner
from clawplane.store.tables import secrets


async def value_for(plane: Plane, namespace_id: str, secret_id: str, hosts: Iterable[str]) -> str:
    """Whoever asks must have been found to hold `secret:operate`."""
    async with plane.db.shared(secret_id):
        secret = await rows.find(plane.db, secrets, namespace_id, secret_id)
        if secret is None:
            raise not_found(f"Secret {secret_id}")
        check_owner(plane.drivers.secret, secret)
        if secret.allowed_hosts and (others := set(hosts) - set(secret.allowed_hosts)):
            message = f"Secret {secret_id} is limited by allowedHosts, which do not include {min(others)}."
            raise ResourceConflictError(message)
        return await committed_value(plane, secret)
