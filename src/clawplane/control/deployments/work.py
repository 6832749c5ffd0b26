"""The safe deploy, and the maintenance that keeps its result true."""

from contextlib import suppress
from dataclasses import replace

from sqlalchemy import bindparam, exists, select

from clawplane.contracts import Launch, NotReadyError, Resource
from clawplane.control.credential_sources import delivery as sources
from clawplane.control.deployments import revisions
from clawplane.control.deployments.delivery import launch_for
from clawplane.control.deployments.workload import Workload
from clawplane.control.errors import ApiError
from clawplane.control.plugins import warnings
from clawplane.control.repositories import grants as repositories
from clawplane.control.service_accounts import uses as service_accounts
from clawplane.control.snapshots import safeguards, taking
from clawplane.control.upgrades import images
from clawplane.control.work import items
from clawplane.control.work.job import Job, WorkFailedError
from clawplane.store import tables
from clawplane.store.tables import agents, work

PREPARED = "prepared"

_PROMOTE = (
    agents.update()
    .filter_by(id=bindparam("agent_id"), candidate_revision_id=bindparam("revision_id"))
    .where(agents.c.stopped_through < bindparam("number"))
    .values(active_revision_id=bindparam("revision_id"), candidate_revision_id=None, initial_workspace_files=None)
)
_CUTTING_OVER = select(
    exists().where(work.c.agent_id == bindparam("agent_id"), work.c.checkpoint == PREPARED, items.UNFINISHED)
)
_OWN, _LATER = tables.revisions.alias(), tables.revisions
_LATER_PREPARED = (
    select(_LATER.c.id)
    .join(_OWN, (_OWN.c.agent_id == _LATER.c.agent_id) & (_OWN.c.number < _LATER.c.number))
    .join(work, work.c.revision_id == _LATER.c.id)
    .where(_OWN.c.id == bindparam("revision_id"), work.c.checkpoint == PREPARED)
)


async def deploy(job: Job) -> None:
    workload = await Workload.of(job)
    stored = await workload.revision(job.claim.revision_id or "")
    revision = stored.revision
    await _require_still_wanted(workload, revision.number)
    await _reauthorize(job, stored)
    await workload.require_runnable(stored)

    launch = await _launch(workload, stored)
    if job.claim.checkpoint != PREPARED:
        await job.effect(job.compute.prepare_revision, revision, launch)
        await job.queue.save_checkpoint(job.claim, PREPARED)
    if workload.agent.candidate_revision_id != revision.id:
        await workload.withdraw_candidate()
        await safeguards.before_cutover(workload, stored)
        await workload.point(candidate_revision_id=revision.id)
    await job.effect(job.compute.activate_revision, revision, launch)
    missing_plugins = await job.compute.plugin_warnings(revision)

    async with job.transaction():
        candidate = {"agent_id": revision.agent.id, "revision_id": revision.id, "number": revision.number}
        if (await job.db.execute(_PROMOTE, candidate)).rowcount == 0:
            raise _stopped()
        await warnings.save(job.db, revision.id, missing_plugins)
        await workload.request_maintenance()
        await job.succeed("REVISION_ACTIVATED")


async def undo_deploy(job: Job) -> None:
    await taking.give_up(job)
    workload = await Workload.of(job)
    if workload.agent.status == "deleting":
        return
    if job.claim.checkpoint == PREPARED and not await _later_one_prepared(job):
        try:
            await workload.fall_back()
        except NotReadyError as waiting:
            message = f"Undoing the deploy: {waiting.message}"
            raise NotReadyError(message, code=waiting.code, recheck_seconds=waiting.recheck_seconds) from None
    await workload.request_maintenance()


async def maintain(job: Job) -> None:
    """Runs with the platform's authority, so an Agent does not go down when its deployer leaves."""
    workload = await Workload.of(job)
    if workload.agent.status == "deleting" or await job.db.scalar(_CUTTING_OVER, {"agent_id": workload.ref.id}):
        return await job.succeed("SUPERSEDED_TARGET")
    await workload.fall_back()
    await workload.retire_the_rest()
    await job.succeed("REVISION_ALREADY_ACTIVE")


async def _require_still_wanted(workload: Workload, number: int) -> None:
    if number <= workload.agent.stopped_through:
        raise _stopped()
    if await _later_one_prepared(workload.job):
        raise WorkFailedError("REVISION_SUPERSEDED", "A later revision took over before this one was serving.")


async def _later_one_prepared(job: Job) -> bool:
    """A revision takes over from earlier ones, and answers for the workload, only once it has passed its checks."""
    return await job.db.first(_LATER_PREPARED, {"revision_id": job.claim.revision_id}) is not None


def _stopped() -> WorkFailedError:
    return WorkFailedError("REVISION_SUPERSEDED", "The Agent was stopped before this revision was serving.")


async def _reauthorize(job: Job, stored: revisions.Stored) -> None:
    namespace_id, content = job.claim.namespace_id, stored.content
    await job.require("deploy", job.resource)
    repositories.require_unchanged(job.plane, namespace_id, content)
    if content.rollback_of:
        await job.require("read", Resource("agent_revision", content.rollback_of, namespace_id))
    else:
        await job.require("read", Resource("configuration", content.configuration_id, namespace_id))
    await service_accounts.reauthorize(job, stored)
    await sources.reauthorize(job, stored)
    for secret_id in revisions.secret_ids(content):
        secret = Resource("secret", secret_id, namespace_id)
        await job.require("operate", secret)
        await job.require("operate", secret, stored.revision.agent.service_principal_id)


async def _launch(workload: Workload, stored: revisions.Stored) -> Launch:
    predecessor = None
    if active_id := workload.agent.active_revision_id:
        with suppress(ApiError):  # a revision that cannot be read must not stand in the way of the next
            predecessor = (await workload.revision(active_id)).revision
    lender_id = await images.lender(workload.job.plane, workload.ref.id, stored.revision.id)
    return replace(
        await launch_for(workload.job.plane, stored),
        workspace_files=workload.agent.initial_workspace_files or {},
        predecessor=predecessor,
        restore_state=stored.restore_state,
        image_of=(await workload.revision(lender_id)).revision if lender_id else None,
        staged_state=await safeguards.restores(workload.job),
    )
