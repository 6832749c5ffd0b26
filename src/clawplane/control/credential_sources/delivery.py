"""Which sources a revision may be admitted with, and which of them it is given."""

from sqlalchemy import select

from clawplane.contracts import AgentRef, Resource, ResourceConflictError
from clawplane.control import rows
from clawplane.control.credential_sources.records import as_ref, gateway_of, selected_gateway
from clawplane.control.credential_sources.uses import require_ready, source_ids
from clawplane.control.deployments.revisions import Stored
from clawplane.control.errors import conflict
from clawplane.control.http.call import Call
from clawplane.control.plane import Plane
from clawplane.control.work.job import Job
from clawplane.schemas.agents import CredentialSourceAuth
from clawplane.schemas.deployments import RevisionContent
from clawplane.store.tables import credential_sources, withdrawals

UNAVAILABLE = "HARNESS_AUTH_SOURCE_UNAVAILABLE"


def require_method(plane: Plane, content: RevisionContent) -> None:
    if isinstance(content.harness_auth, CredentialSourceAuth) or content.credential_sources:
        selected_gateway(plane)
    if plane.drivers.credential_gateway and not isinstance(content.harness_auth, CredentialSourceAuth):
        raise conflict('This Installation has a Credential Gateway, so harnessAuth.method must be "credential_source".')


async def authorize(call: Call, agent: AgentRef, content: RevisionContent) -> None:
    """Both whoever deploys and the Agent itself must be allowed to use each source."""
    types = set()
    for source_id in source_ids(content):
        source = call.resource("credential_source", source_id)
        await call.require("operate", source)
        row = await rows.get(call, credential_sources, source_id)
        require_ready(row)
        gateway_of(call.plane, row)
        if row.type in types:
            raise conflict(f"credentialSources has two of the type {row.type}, which would set one variable. Keep one.")
        types.add(row.type)
        await call.require_of_agent(agent, "operate", source)


async def reauthorize(job: Job, stored: Stored) -> None:
    """At each pass of a deploy."""
    for source_id in source_ids(stored.content):
        source = Resource("credential_source", source_id, job.claim.namespace_id)
        await job.require("operate", source)
        await job.require("operate", source, stored.revision.agent.service_principal_id)
    auth = stored.content.harness_auth
    if isinstance(auth, CredentialSourceAuth) and auth.source_id in await _withdrawn(job.plane, stored):
        raise ResourceConflictError(f"Credential source {auth.source_id} was withdrawn.", code=UNAVAILABLE)


async def attachments_for(plane: Plane, stored: Stored) -> list[str]:
    """Without those that were withdrawn, so that no repair or fall-back brings one back."""
    wanted, attachments = source_ids(stored.content), []
    for source_id in sorted(set(wanted) - await _withdrawn(plane, stored)) if wanted else ():
        row = await rows.find(plane.db, credential_sources, stored.revision.agent.namespace.id, source_id)
        if row is None or row.state != "ready":
            raise ResourceConflictError(f"Credential source {source_id} has been deleted.", code=UNAVAILABLE)
        attachments.append(await gateway_of(plane, row).attachment_for(await as_ref(plane, row)))
    return attachments


async def _withdrawn(plane: Plane, stored: Stored) -> set[str]:
    found = await plane.db.all(select(withdrawals.c.source_id).filter_by(revision_id=stored.revision.id))
    return {row.source_id for row in found}
