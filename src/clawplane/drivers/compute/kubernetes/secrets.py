"""The Secrets that an Agent's pods need. A value is read only if its store is not the cluster."""

import json
import secrets
from collections.abc import Mapping

from clawplane.contracts import Launch, ResourceConflictError, Revision, SecretHandle
from clawplane.drivers.compute.kubernetes.render.names import roles_of
from clawplane.drivers.compute.kubernetes.render.secrets import (
    PASSWORD_KEY,
    TOKEN_KEY,
    can_mount,
    handles_for,
    transport_name,
)
from clawplane.drivers.compute.kubernetes.site import Site
from clawplane.kube.kinds import SECRET
from clawplane.kube.values import secret_data
from clawplane.schemas.base import Document


async def has_transport(site: Site) -> bool:
    return await site.get(SECRET, transport_name(site.names, site.options)) is not None


async def provision_transport(site: Site) -> None:
    values = {key: secrets.token_urlsafe(32) for key in (TOKEN_KEY, PASSWORD_KEY)}
    await site.objects.create_once(_secret(site.names.metadata(transport_name(site.names, site.options)), values))


async def deliver(site: Site, revision: Revision, launch: Launch) -> None:
    """A changed value restarts nothing, and reaches a pod when it next starts."""
    names = site.names
    await provision_transport(site)
    for role in roles_of(revision):
        handles = handles_for(role, revision, launch)
        if copied := {name: await each.read() for name, each in handles.items() if not can_mount(names, each)}:
            await site.objects.keep(_secret(names.metadata(names.copies(role, revision), revision), copied))
    if launch.workspace_files:
        files = json.dumps(dict(launch.workspace_files), ensure_ascii=False)
        await site.objects.create_once(_secret(names.metadata(names.setup), {"setup.json": files}))


async def require_sources(site: Site, launch: Launch) -> None:
    for handle in launch.model_key, *launch.environment.values():
        if handle and can_mount(site.names, handle) and not await _is_there(site, handle):
            message = f"The value of Secret {handle.record.id} is gone from Kubernetes. Replace the Secret."
            raise ResourceConflictError(message, code="HARNESS_AUTH_SOURCE_UNAVAILABLE")


async def _is_there(site: Site, handle: SecretHandle) -> bool:
    live = await site.api.get(SECRET, site.key(handle.record.location["name"]), metadata_only=True)
    return live is not None and live["metadata"]["uid"] == handle.record.location["uid"]


def _secret(metadata: Document, values: Mapping[str, str]) -> Document:
    return SECRET.document(metadata, type="Opaque", data=secret_data(values))
