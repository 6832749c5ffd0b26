"""Which Secrets a revision may be given, and handing them to the Compute Driver."""

from collections.abc import Sequence

from clawplane.contracts import Launch, ResourceConflictError, SecretHandle
from clawplane.control import rows
from clawplane.control.agents.records import key_secret
from clawplane.control.credential_sources.delivery import attachments_for
from clawplane.control.deployments.revisions import Stored, content_of
from clawplane.control.http.call import Call
from clawplane.control.model_proxy.routing import token_handle
from clawplane.control.plane import Plane
from clawplane.control.repositories import sessions as repository_sessions
from clawplane.control.secrets import uses
from clawplane.control.secrets.records import as_record, committed_value
from clawplane.control.service_accounts.uses import with_credential
from clawplane.control.storage.intents import unconfirmed_updates
from clawplane.openclaw.models import key_hosts
from clawplane.schemas.deployments import RevisionContent
from clawplane.store.database import Row
from clawplane.store.tables import secrets


async def launch_for(plane: Plane, stored: Stored) -> Launch:
    namespace_id, content = stored.revision.agent.namespace.id, stored.content

    async def handle(secret_id: str) -> SecretHandle:
        async def read() -> str:
            # Checked at each read: a new value may have come with narrower hosts.
            async with plane.db.shared(secret_id):
                secret = await _present(plane, namespace_id, secret_id)
                _require_within(secret.id, secret.allowed_hosts, content)
                return await committed_value(plane, secret)

        row = await _present(plane, namespace_id, secret_id)
        return SecretHandle(record=as_record(row), read=read)

    key = key_secret(content.harness_auth)
    token = token_handle(plane, stored.revision) if content.model_route else None
    launch = Launch(
        model_key=token or (await handle(key.id) if key else None),
        npm_registry=plane.drivers.plugin.npm_registry if plane.drivers.plugin else None,
        environment={name: await handle(each.source.id) for name, each in (content.secret_bindings or {}).items()},
        repositories=repository_sessions.renewal(plane, stored),
        attachments=await attachments_for(plane, stored),
    )
    return await with_credential(plane, stored, launch)


async def require_deliverable(plane: Plane, namespace_id: str, secret_id: str, content: RevisionContent) -> None:
    """A pod may mount the value of an update that has not committed, so that update's hosts must hold too."""
    secret = await _present(plane, namespace_id, secret_id)
    for version in secret, *await unconfirmed_updates(plane.db, secret):
        _require_within(secret_id, version.allowed_hosts, content)


async def require_hosts_hold(call: Call, secret_id: str, allowed: Sequence[str]) -> None:
    """A mounted value reaches a pod at its next start, with no check by the worker. So an update is checked instead."""
    if not allowed:
        return
    async with call.db.transaction():
        await rows.get(call, secrets, secret_id, "delete")  # waits for any revision that is being admitted
        live = await uses.live_revisions(call.db, secret_id)
    for revision in live:
        if breach := _breach(secret_id, allowed, content_of(revision)):
            raise ResourceConflictError(
                f"Agent {revision.agent_id} would get this value, limited by allowedHosts, {breach}."
                " Stop or redeploy that Agent first."
            )


def _require_within(secret_id: str, allowed: Sequence[str], content: RevisionContent) -> None:
    if allowed and (breach := _breach(secret_id, allowed, content)):
        raise ResourceConflictError(f"Secret {secret_id} is limited by allowedHosts, {breach}.")


def _breach(secret_id: str, allowed: Sequence[str], content: RevisionContent) -> str | None:
    """How the revision could send the value to another host. Reads on from "limited by allowedHosts,"."""
    if any(binding.source.id == secret_id for binding in (content.secret_bindings or {}).values()):
        return "so it can be a model key but not a variable"
    hosts = key_hosts(content.configuration)
    if hosts is None:
        return "so the model provider needs a literal baseUrl"
    others = hosts - set(allowed)
    return f"which do not include {min(others)}" if others else None


async def _present(plane: Plane, namespace_id: str, secret_id: str) -> Row:
    secret = await rows.find(plane.db, secrets, namespace_id, secret_id)
    if secret is None:
        raise ResourceConflictError(f"Secret {secret_id} has been deleted.", code="HARNESS_AUTH_SOURCE_UNAVAILABLE")
    if secret.driver_id != plane.drivers.secret.id:
        message = f"Secret {secret_id} is kept by the Driver {secret.driver_id}, which is not selected."
        raise ResourceConflictError(message, code="SECRET_DRIVER_MISMATCH")
    return secret
