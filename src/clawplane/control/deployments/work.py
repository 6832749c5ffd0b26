"""The safe deploy, and the maintenance that keeps its result true."""

from contextlib import suppress
from dataclasses import replace

from sqlalchemy import func, select

from clawplane.contracts import Launch, NotReadyError, Resource
from clawplane.control.deployments import revisions
from clawplane.control.deployments.delivery import launch_for
from clawplane.control.deployments.workload import Workload
from clawplane.control.errors import ApiError
from clawplane.control.work import items
from clawplane.control.work.job import Job, WorkFailedError
from clawplane.store import tables
from clawplane.store.tables import agents

CUT_OVER = "cut over"


async def deploy(job: Job) -> None:
    workload = await Workload.of(job)
    stored = await workload.revision(job.claim.revision_id or "")
    revision = stored.revision
    await _require_still_wanted(workload, revision.number)
    await _reauthorize(job, stored)
    await workload.require_runnable(stored)

    launch = await _launch(workload, stored)
    if workload.agent.candidate_revision_id != revision.id:
        await job.effect(job.compute.prepare_revision, revision, launch)
        # Only now that it has passed its checks may this revision displace an older one that is still starting.
        await workload.withdraw_candidate()
        async with job.transaction():
            await workload.point(candidate_revision_id=revision.id)
            await job.queue.save_checkpoint(job.claim, CUT_OVER)
    await job.effect(job.compute.activate_revision, revision, launch)

    async with job.transaction():
        promoted = await job.db.execute(
            agents.update()
            .filter_by(id=revision.agent.id, candidate_revision_id=revision.id)
            .where(agents.c.stopped_through < revision.number)
            .values(active_revision_id=revision.id, candidate_revision_id=None, initial_workspace_files=None)
        )
        if promoted.rowcount == 0:
            raise _stopped()
        await items.enqueue(job.db, items.maintenance(job.claim.namespace_id, revision.agent.id))
        await job.succeed("REVISION_ACTIVATED")


async def undo_deploy(job: Job) -> None:
    workload = await Workload.of(job)
    if workload.agent.status == "deleting":
        return
    if job.claim.checkpoint == CUT_OVER and workload.agent.candidate_revision_id in (None, job.claim.revision_id):
        try:
            await workload.fall_back()
        except NotReadyError as waiting:
            message = f"Undoing the deploy: {waiting.message}"
            raise NotReadyError(message, code=waiting.code, recheck_seconds=waiting.recheck_seconds) from None
    async with job.transaction():
        await items.enqueue(job.db, items.maintenance(job.claim.namespace_id, workload.ref.id))


async def maintain(job: Job) -> None:
    """Runs with the platform's authority, so an Agent does not go down when its deployer leaves."""
    workload = await Workload.of(job)
    candidate_id = workload.agent.candidate_revision_id
    if workload.agent.status == "deleting" or (candidate_id and candidate_id in await workload.deploying()):
        return await job.succeed("SUPERSEDED_TARGET")
    await workload.fall_back()
    await workload.retire_the_rest()
    await job.succeed("REVISION_ALREADY_ACTIVE")


async def _require_still_wanted(workload: Workload, number: int) -> None:
    agent = workload.agent
    if number <= agent.stopped_through:
        raise _stopped()
    rivals = tables.revisions.c.id.in_([agent.active_revision_id, agent.candidate_revision_id])
    newest = await workload.job.db.scalar(select(func.max(tables.revisions.c.number)).where(rivals))
    claim = workload.job.claim
    displaced = claim.checkpoint == CUT_OVER and agent.candidate_revision_id != claim.revision_id
    if displaced or (newest or 0) > number:
        raise WorkFailedError("REVISION_SUPERSEDED", "A later revision took over before this one was serving.")


def _stopped() -> WorkFailedError:
    return WorkFailedError("REVISION_SUPERSEDED", "The Agent was stopped before this revision was serving.")


async def _reauthorize(job: Job, stored: revisions.Stored) -> None:
    namespace_id, content = job.claim.namespace_id, stored.content
    await job.require("deploy", job.resource)
    if content.rollback_of:
        await job.require("read", Resource("agent_revision", content.rollback_of, namespace_id))
    else:
        await job.require("read", Resource("configuration", content.configuration_id, namespace_id))
    for secret_id in revisions.secret_ids(content):
        secret = Resource("secret", secret_id, namespace_id)
        await job.require("operate", secret)
        await job.require("operate", secret, stored.revision.agent.service_principal_id)


async def _launch(workload: Workload, stored: revisions.Stored) -> Launch:
    predecessor = None
    if active_id := workload.agent.active_revision_id:
        with suppress(ApiError):  # a revision that cannot be read must not stand in the way of the next
            predecessor = (await workload.revision(active_id)).revision
    return replace(
        await launch_for(workload.job.plane, stored),
        workspace_files=workload.agent.initial_workspace_files or {},
        predecessor=predecessor,
        restore_state=stored.restore_state,
    )
