"""The worker's side of a provisioning job. What a step makes commits with the job's note of it, so it is made once."""

from collections.abc import Sequence
from typing import get_args

from sqlalchemy import select

from clawplane.contracts import Resource
from clawplane.control.agents import records
from clawplane.control.agents import service as agents
from clawplane.control.configurations import service as configurations
from clawplane.control.deployments import admission
from clawplane.control.errors import ApiError
from clawplane.control.iam import bindings, roles
from clawplane.control.iam.policy import permission_of
from clawplane.control.iam.secret_grants import OPERATE, ROLE_NAME, existing_role_id
from clawplane.control.provisioning import jobs
from clawplane.control.provisioning.errand import errand_for, save
from clawplane.control.work.job import Job, WorkFailedError
from clawplane.schemas.agents import AgentCreate, NewAgent
from clawplane.schemas.iam import AccessBindingCreate, RoleCreate
from clawplane.schemas.provisioning import AgentProvision, Phase
from clawplane.store import tables
from clawplane.store.database import Row


async def provision(job: Job) -> None:
    row = await _load(job)
    steps = {"configuration": _make_agent, "transport": _make_transport, "handoff": _deploy}
    try:
        for phase in _phases_left(row):
            await _reauthorize(job, row)
            await steps[phase](job, await save(job, phase=phase))
    except ApiError as error:
        if error.status == 503:
            raise
        raise WorkFailedError("AUTHORIZATION_DENIED" if error.status == 403 else error.code, error.message) from None
    async with job.transaction():
        await save(job, request=None)
        await job.succeed("AGENT_PROVISIONED", workId=row.id)


def _phases_left(row: Row) -> Sequence[Phase]:
    phases: tuple[Phase, ...] = get_args(Phase)
    return () if row.revision_id else phases[max(1, phases.index(row.phase)) :]


async def _load(job: Job) -> Row:
    return await job.db.one(tables.provisioning_jobs.select().filter_by(id=job.claim.key))


async def _reauthorize(job: Job, row: Row) -> None:
    for action, resource in jobs.permissions(job.plane, row.namespace_id):
        await job.require(action, resource)
    for secret_id in row.secret_ids:
        await job.require("operate", Resource("secret", secret_id, row.namespace_id))


async def _make_agent(job: Job, row: Row) -> None:
    request = AgentProvision.model_validate(row.request)
    if row.configuration_id is None:
        await configurations.create(errand_for(job, row, "configurations.create"), request.configuration)
        row = await _load(job)
    if row.agent_id is None:
        settings = {field: value for field, value in request if field in NewAgent.model_fields}
        draft = AgentCreate(configuration_id=row.configuration_id, **settings)
        await agents.create(errand_for(job, row, "agents.create"), draft)
        row = await _load(job)
    await _grant_secrets(job, row)


async def _grant_secrets(job: Job, row: Row) -> None:
    errand = errand_for(job, row, "iam.access_bindings.create")
    principal_id = records.principal_id((await records.get_writable(errand)).id)
    role_id = await _secret_role(job, row)
    held = await job.db.all(select(tables.bindings.c.resource_id).filter_by(subject_id=principal_id, role_id=role_id))
    for secret_id in sorted(set(row.secret_ids) - {each.resource_id for each in held}):
        grant = AccessBindingCreate(
            subject_kind="identity",
            subject_id=principal_id,
            role_id=role_id,
            resource_kind="secret",
            resource_id=secret_id,
        )
        await bindings.add(errand, grant)


async def _secret_role(job: Job, row: Row) -> str:
    async with job.db.exclusive(f"{row.namespace_id}:{ROLE_NAME}"):
        if role_id := await existing_role_id(job.db, row.namespace_id):
            return role_id
        role = RoleCreate(name=ROLE_NAME, permissions=[permission_of(OPERATE)])
        return (await roles.create(errand_for(job, row, "iam.roles.create"), role)).id


async def _make_transport(job: Job, row: Row) -> None:
    errand = errand_for(job, row, "agents.provision")
    agent = await records.as_ref(job.db, await records.get_writable(errand))
    await job.effect(admission.ensure_transport, errand, agent)


async def _deploy(job: Job, row: Row) -> None:
    errand = errand_for(job, row, "agents.deploy")
    await errand.require("deploy", errand.resource("agent", row.agent_id))
    await admission.deploy(errand)
