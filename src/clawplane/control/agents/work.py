"""The worker's side of stopping, deleting and repairing an Agent."""

from sqlalchemy import select

from clawplane.contracts import AgentRef
from clawplane.control import rows
from clawplane.control.agents import records
from clawplane.control.deployments.workload import Workload
from clawplane.control.iam import reach
from clawplane.control.iam.policy import forget_resources
from clawplane.control.namespaces.service import as_ref
from clawplane.control.snapshots import safeguards
from clawplane.control.work.items import enqueue, maintenance
from clawplane.control.work.job import Job
from clawplane.store.tables import agents, namespaces, revisions


async def stop(job: Job) -> None:
    workload = await Workload.of(job)
    if workload.agent.status == "deleting":
        return await job.succeed("SUPERSEDED_TARGET")
    if workload.agent.desired_runtime_state == "running":
        async with job.transaction():
            # An earlier pass may have begun to stop the active revision, which the later deploy falls back on.
            await workload.request_maintenance()
            return await job.succeed("SUPERSEDED_TARGET")
    await job.require("operate", job.resource)
    await workload.withdraw_candidate()
    await job.effect(job.compute.stop_agent, workload.ref)
    async with job.transaction():
        await workload.point(active_revision_id=None)
        await job.succeed("AGENT_STOPPED")


async def delete(job: Job) -> None:
    await job.require("delete", job.resource)
    await safeguards.before_deletion(job)
    workload = await Workload.of(job)
    agent_id = workload.ref.id
    await job.effect(job.compute.delete_agent, workload.ref)
    async with job.transaction():
        await rows.find(job.db, agents, job.claim.namespace_id, agent_id, "delete")
        await reach.hold_still(job.db, job.claim.namespace_id)
        own = await job.db.all(rows.locked(select(revisions.c.id).filter_by(agent_id=agent_id), "delete"))
        removed = await forget_resources(
            job.db, [agent_id, *(row.id for row in own)], workload.ref.service_principal_id
        )
        await job.succeed("AGENT_DELETED", removedAccessBindings=removed)
        # Its revisions, principal, shares and work rows go with it.
        await job.db.execute(agents.delete().filter_by(id=agent_id))
        await reach.follow(job.plane, job.claim.namespace_id, workload.agent.configuration_id)


async def repair(job: Job) -> None:
    """Undo whatever a late Driver call may have done. See `work/repairs.py`."""
    agent_id, namespace = job.claim.lane, await job.db.one(namespaces.select().filter_by(id=job.claim.namespace_id))
    if namespace.status != "ready":
        return await job.succeed("SUPERSEDED_TARGET")
    agent = await rows.find(job.db, agents, namespace.id, agent_id)
    if agent is None:
        # The name that it had may be another Agent's by now.
        identity = {"id": agent_id, "name": agent_id, "service_principal_id": records.principal_id(agent_id)}
        await job.effect(job.compute.delete_agent, AgentRef(**identity, namespace=as_ref(namespace)))
    elif agent.desired_runtime_state == "stopped" and not (agent.active_revision_id or agent.candidate_revision_id):
        await job.effect(job.compute.stop_agent, await records.as_ref(job.db, agent))
    else:
        async with job.transaction():
            await enqueue(job.db, maintenance(namespace.id, agent_id))
    await job.succeed("AGENT_REPAIRED")
