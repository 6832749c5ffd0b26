"""Admitting a provisioning job. Whatever can be known to fail is refused here, before anything is made."""

import hashlib
import json
from collections.abc import Sequence

from sqlalchemy import select

from clawplane.control import rows
from clawplane.control.agents import references
from clawplane.control.agents.records import key_secret
from clawplane.control.configurations import service as configurations
from clawplane.control.deployments import admission
from clawplane.control.errors import conflict, invalid_field, not_found, not_implemented
from clawplane.control.http.call import Call
from clawplane.control.namespaces import service as namespaces
from clawplane.control.provisioning import jobs
from clawplane.control.secrets import uses
from clawplane.control.work.items import NOW, Work, enqueue
from clawplane.schemas.agents import CredentialSourceAuth, RuntimeAuth
from clawplane.schemas.provisioning import AgentProvision, ProvisioningAccepted, ProvisioningJob
from clawplane.store.database import Row
from clawplane.store.tables import agents, provisioning_jobs, secrets


async def create(call: Call, body: AgentProvision) -> ProvisioningAccepted:
    """The worker creates the Configuration and the Agent, grants the Agent its Secrets, and deploys it."""
    await namespaces.get(call.db, call.namespace_id)
    _require_offered(call, body)
    wanted = body.configuration
    await references.authorize_auth(call, body.harness_auth)
    await configurations.admit(call, wanted.values, wanted.secret_bindings or {}, under=("configuration",))

    actor_id = call.caller.principal_id
    same = (provisioning_jobs.c.actor_id == actor_id) & (provisioning_jobs.c.request_id == body.request_id)
    async with call.db.exclusive(f"{call.namespace_id}:{actor_id}:{body.request_id}"):
        job = await jobs.find(call.db, call.namespace_id, same) or await _add(call, body)
    if job.fingerprint != _fingerprint(body):
        raise conflict("requestId was already used for a different request. Send a new one.")
    return ProvisioningAccepted(provisioning=jobs.render(job))


async def read(call: Call) -> ProvisioningJob:
    return jobs.render(await _authorized(call))


async def retry(call: Call) -> ProvisioningJob:
    """A failed job goes on from where it stopped. Any other is left as it is."""
    async with call.db.exclusive(call["workId"]):
        job = await _authorized(call)
        if job.actor_id != call.caller.principal_id:
            message = f"Only {job.actor_id}, in whose name this job acts, may retry it."
            await call.deny(namespaces.as_resource(call.namespace_id), message)
        if job.state == "failed_permanent":
            async with call.db.transaction():
                await _start(call, job.id, job.secret_ids)
        return jobs.render(await _get(call, job.id))


def _require_offered(call: Call, body: AgentProvision) -> None:
    modes = call.plane.drivers.compute.provisioning_modes
    if not modes:
        raise not_implemented("No Driver of this Installation offers guided provisioning.")
    if body.execution_mode not in modes:
        raise invalid_field("executionMode", f"must be {' or '.join(modes)} for guided provisioning")
    if body.harness_auth is None:
        raise invalid_field("harnessAuth", "is required for guided provisioning", "REQUIRED")
    if isinstance(body.harness_auth, RuntimeAuth | CredentialSourceAuth):
        raise invalid_field(("harnessAuth", "method"), "must be one with a source for guided provisioning")


async def _add(call: Call, body: AgentProvision) -> Row:
    job_id, secret_ids, caller = call.plane.new_id("work"), _secret_ids(body), call.caller
    references.require_consistent(body)
    references.require_backend(call.plane, body.backend_id)
    await uses.keep(call, secret_ids)
    await admission.rehearse(call, body.name, body, body.configuration)
    async with call.db.transaction():
        await _start(call, job_id, secret_ids)
        if await call.db.first(select(agents.c.id).filter_by(namespace_id=call.namespace_id, name=body.name)):
            raise rows.name_taken(agents)
        await call.db.execute(
            provisioning_jobs.insert().values(
                id=job_id,
                namespace_id=call.namespace_id,
                actor_id=caller.principal_id,
                credential=caller.credential,
                request_id=body.request_id,
                fingerprint=_fingerprint(body),
                request=body.model_dump(mode="json"),
                secret_ids=secret_ids,
                phase="admitted",
                updated_at=NOW,
            )
        )
        return await _get(call, job_id)


async def _start(call: Call, job_id: str, secret_ids: Sequence[str]) -> None:
    await namespaces.require_status(call, namespaces.READY)
    await uses.keep(call, secret_ids)
    owner = {"namespace_id": call.namespace_id, "actor_id": call.caller.principal_id}
    await enqueue(call.db, Work(idempotency_key=job_id, kind="provisioning", lane=job_id, **owner))
    await call.record(namespaces.as_resource(call.namespace_id), workId=job_id)


async def _get(call: Call, job_id: str) -> Row:
    job = await jobs.find(call.db, call.namespace_id, provisioning_jobs.c.id == job_id)
    if job is None:
        raise not_found("That provisioning job")
    return job


async def _authorized(call: Call) -> Row:
    """A deleted Secret took its bindings with it, and must not hide the job."""
    job = await _get(call, call["workId"])
    for secret in await call.db.all(select(secrets.c.id).where(secrets.c.id.in_(job.secret_ids))):
        await call.require("operate", call.resource("secret", secret.id))
    return job


def _secret_ids(body: AgentProvision) -> list[str]:
    bound = (binding.source for binding in (body.configuration.secret_bindings or {}).values())
    return sorted({ref.id for ref in (key_secret(body.harness_auth), *bound) if ref})


def _fingerprint(body: AgentProvision) -> str:
    """Defaults are left out, so that a field which a later release adds changes no fingerprint."""
    given = body.model_dump(mode="json", exclude_defaults=True)
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()
