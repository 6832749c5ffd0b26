"""Which Secrets a revision may be given, and handing them to the Compute Driver."""

from clawplane.contracts import Launch, ResourceConflictError, SecretHandle
from clawplane.control import rows
from clawplane.control.agents.records import key_secret
from clawplane.control.deployments.revisions import Stored
from clawplane.control.plane import Plane
from clawplane.control.secrets.service import as_record
from clawplane.openclaw.models import key_hosts
from clawplane.schemas.deployments import RevisionContent
from clawplane.store.database import Row
from clawplane.store.tables import secrets


async def launch_for(plane: Plane, stored: Stored) -> Launch:
    namespace_id, content = stored.revision.agent.namespace.id, stored.content

    async def handle(secret_id: str) -> SecretHandle:
        async def read() -> str:
            # Checked at each read: a new value may have come with narrower hosts.
            return await plane.drivers.secret.read(
                as_record(await deliverable(plane, namespace_id, secret_id, content))
            )

        row = await _present(plane, namespace_id, secret_id)
        return SecretHandle(record=as_record(row), read=read)

    key = key_secret(content.harness_auth)
    return Launch(
        model_key=await handle(key.id) if key else None,
        environment={name: await handle(each.source.id) for name, each in (content.secret_bindings or {}).items()},
    )


async def deliverable(plane: Plane, namespace_id: str, secret_id: str, content: RevisionContent) -> Row:
    """The Secret, unless it is limited to hosts and this revision could send it elsewhere."""
    secret = await _present(plane, namespace_id, secret_id)
    if secret.allowed_hosts:
        limit = f"Secret {secret.id} is limited by allowedHosts"
        if any(binding.source.id == secret.id for binding in (content.secret_bindings or {}).values()):
            raise ResourceConflictError(f"{limit}, so it can be a model key but not a variable.")
        hosts = key_hosts(content.configuration)
        if hosts is None:
            raise ResourceConflictError(f"{limit}, so the model provider needs a literal baseUrl.")
        if others := hosts - set(secret.allowed_hosts):
            raise ResourceConflictError(f"{limit}, which do not include {min(others)}.")
    return secret


async def _present(plane: Plane, namespace_id: str, secret_id: str) -> Row:
    secret = await rows.find(plane.db, secrets, namespace_id, secret_id)
    if secret is None:
        raise ResourceConflictError(f"Secret {secret_id} has been deleted.", code="HARNESS_AUTH_SOURCE_UNAVAILABLE")
    if secret.driver_id != plane.drivers.secret.id:
        message = f"Secret {secret_id} is kept by the Driver {secret.driver_id}, which is not selected."
        raise ResourceConflictError(message, code="SECRET_DRIVER_MISMATCH")
    return secret
