"""The snapshot steps inside a deploy and a deletion. Each comes before anything is changed, and can be repeated."""

from contextlib import aclosing

from sqlalchemy import bindparam, exists, select

from clawplane import contracts
from clawplane.control.deployments import revisions
from clawplane.control.deployments.workload import Workload
from clawplane.control.snapshots import plans, records, taking, transfer
from clawplane.control.work import items
from clawplane.control.work.job import Job, WorkFailedError
from clawplane.schemas.deployments import UnreadableRevision
from clawplane.schemas.snapshots import SnapshotReason
from clawplane.store.database import Row
from clawplane.store.tables import agents, work
from clawplane.store.tables.snapshots import snapshot_plans, snapshot_waivers, snapshots

FAILED = "SNAPSHOT_FAILED"
_PLAN = snapshot_plans.select().filter_by(revision_id=bindparam("revision_id"))


async def restores(job: Job) -> bool:
    """Whether the revision that the job deploys starts on a snapshot."""
    plan = await _plan(job)
    return bool(plan and plan.snapshot_id)


async def before_cutover(workload: Workload, stored: revisions.Stored) -> None:
    """Staging comes first, so that the automatic snapshot is as close to the cutover as it can be."""
    job = workload.job
    plan = await _plan(job)
    if plan and plan.snapshot_id:
        await _stage(job, stored, plan.snapshot_id)
    if (plan and plan.skip_snapshot) or not records.available(job.plane):
        return
    served = await taking.last_run(job.plane, workload.ref.id)
    if served is None or await records.taken_before(job.db, stored.revision.id):
        return
    if plan or stored.restore_state:
        await _snapshot_first(workload, served, "restore")
    elif _version_of(served) != stored.content.harness.version:
        await _snapshot_first(workload, served, "upgrade")


async def before_deletion(job: Job) -> None:
    if not records.available(job.plane):
        return
    agent_id = job.resource.id
    asked_for = select(snapshots.c.id).filter_by(agent_id=agent_id, reason="manual").where(records.PENDING)
    if snapshot_id := await job.db.scalar(asked_for.limit(1)):
        raise contracts.NotReadyError(f"Waiting for snapshot {snapshot_id}. Delete that to go on without it.")
    if await _waived(job):
        return
    if served := await taking.last_run(job.plane, agent_id):
        workload = await Workload.of(job)
        await workload.withdraw_candidate()
        await _snapshot_first(workload, served, "delete")
    async with job.transaction():
        await plans.waive(job.db, agent_id)


async def call_off_deletion(job: Job) -> None:
    """A deletion that failed at its snapshot has removed nothing, so the Agent goes back to what it was doing."""
    async with job.transaction():
        agent = await job.db.one(agents.select().filter_by(id=job.resource.id).with_for_update(key_share=True))
        if not await taking.give_up(job) and job.claim.error and job.claim.error.code != FAILED:
            return
        if await _asked_again(job):
            return
        await job.db.execute(snapshot_waivers.delete().filter_by(agent_id=agent.id))
        stop_keys = work.c.idempotency_key.startswith(f"agent:{agent.id}:stop:{agent.revision_count}:", autoescape=True)
        stop = await job.db.first(work.select().filter_by(agent_id=agent.id).where(stop_keys))
        desired = "running" if agent.active_revision_id and not stop else "stopped"
        await job.db.execute(
            agents.update().filter_by(id=agent.id).values(status="active", desired_runtime_state=desired)
        )
        if stop and agent.active_revision_id:
            await _resume(job, stop)
        else:
            await items.enqueue(job.db, items.maintenance(agent.namespace_id, agent.id))


async def _asked_again(job: Job) -> bool:
    others = work.c.agent_id == job.resource.id, work.c.kind == "agent_delete", work.c.idempotency_key != job.claim.key
    return bool(await job.db.scalar(select(exists().where(*others, items.UNFINISHED))))


async def _resume(job: Job, stop: Row) -> None:
    """The deletion had superseded it. It keeps its date, so that the failure stays the Agent's latest operation."""
    key, target = stop.idempotency_key, {"namespace_id": stop.namespace_id, "agent_id": stop.agent_id}
    await items.enqueue(job.db, items.Work(idempotency_key=key, kind="agent_stop", actor_id=stop.actor_id, **target))
    await job.db.execute(work.update().filter_by(idempotency_key=key).values(created_at=stop.created_at))


def _version_of(revision: Row) -> str | None:
    """Whether or not the rest of the revision can be read."""
    match revision.content:
        case {"harness": {"version": str(version)}}:
            return version
    return None


async def _plan(job: Job) -> Row | None:
    return await job.db.first(_PLAN, {"revision_id": job.claim.revision_id})


async def _waived(job: Job) -> bool:
    return bool(await job.db.scalar(select(exists().where(snapshot_waivers.c.agent_id == job.resource.id))))


async def _stage(job: Job, stored: revisions.Stored, snapshot_id: str) -> None:
    snapshot = await job.db.one(snapshots.select().filter_by(id=snapshot_id))
    await job.require("administer", job.resource)
    await job.require("administer", records.guard(snapshot.namespace_id, snapshot))
    if await taking.pending_for(job):  # which is begun only once the state is staged
        return
    async with taking.off_the_clock(job), aclosing(transfer.read(job.plane, snapshot)) as archive:
        await job.effect(job.compute.stage_state, stored.revision, archive)


async def _snapshot_first(workload: Workload, served: Row, reason: SnapshotReason) -> None:
    job, claim = workload.job, workload.job.claim
    if isinstance(revisions.render(served), UnreadableRevision):
        raise WorkFailedError(FAILED, _failure(reason, f"Revision {served.number} cannot be read."))
    async with job.transaction():
        pending = await taking.pending_for(job) or await records.add(
            job.plane,
            claim.namespace_id,
            reason,
            claim.actor_id or "",
            work_key=claim.key,
            before_revision_id=claim.revision_id,
            **taking.describing(workload.agent, served),
        )
    try:
        await taking.capture(workload, pending, served)
    except contracts.NotSupportedError:
        await records.remove(job.db, snapshots.c.id == pending.id)
    except contracts.TransientDependencyError as waiting:
        waiting.message = f"Taking a snapshot first, which --no-snapshot skips: {waiting.message}"
        raise
    except contracts.DriverError as error:
        if reason == "delete" and await _waived(job):
            return
        message = _failure(reason, error.message)
        if isinstance(error, contracts.DependencyUnavailableError):
            raise contracts.DependencyUnavailableError(message, code=FAILED) from None
        raise WorkFailedError(FAILED, message) from None


def _failure(reason: SnapshotReason, cause: str) -> str:
    return (
        f"The snapshot before this {reason} failed, so the Agent is as it was. {cause}"
        " Repeat the command with --no-snapshot to go on without one."
    )
