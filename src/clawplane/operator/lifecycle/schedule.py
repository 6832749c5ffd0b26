"""Scheduled backups: their CronJob, and what has come of its runs."""

from datetime import UTC, datetime

from clawplane.kube.api import ApiError
from clawplane.kube.kinds import CRON_JOB, Kind
from clawplane.kube.values import timestamp
from clawplane.operator.lifecycle.bucket import NoBucketError
from clawplane.operator.lifecycle.context import Context
from clawplane.operator.lifecycle.job_specs import PERIODIC, Replica, Task
from clawplane.operator.lifecycle.jobs import cause_of_trouble, replicas_of
from clawplane.operator.lifecycle.paths import folder_of
from clawplane.operator.reconcile.children import TakenError, put
from clawplane.operator.reconcile.report import Verdict
from clawplane.operator.render.inputs import Instance


async def keep_schedule(context: Context, *, paused: bool) -> list[tuple[Kind, str]]:
    """Gives the CronJobs that the instance is to keep."""
    view, instance, report = context.view, context.instance, context.report
    settings, folder = instance.spec.backup, f"{folder_of(context.stored.document)}/periodic"
    if not settings.schedule:
        return []
    if not instance.spec.storage.persistence.enabled:
        report.add(_unready("PersistenceDisabled", "There is no volume to back up. Switch persistence on."))
        return []
    workload = view.workload()
    running = replicas_of(view, instance)[: max(workload.replicas if workload else 0, 1)]
    tasks = [scheduled_task(instance, folder, replica) for replica in running]
    names = [task.name(instance) for task in tasks]
    try:
        shop = await context.workshop()
        if shop.bucket.keys_to_copy:
            await put(view, instance, shop.copied_keys(shop.key_secret))
        for task in tasks:
            await put(view, instance, shop.cron_job(task, paused=paused))
    except NoBucketError as error:
        report.add(_unready("S3CredentialsMissing", str(error), "BackupCredentialsFailed"))
        report.revisit_soon = True
    except (ApiError, TakenError) as error:
        if isinstance(error, ApiError) and error.is_transient:
            raise
        report.add(_unready("Refused", f"The CronJob was refused: {error}."))
    else:
        report.add(await _last_run(context))
    if names and (cron_job := view.cron_job(names[0])):
        report.backup_cron_job = names[0]
        _note_backup(context, f"{folder}/latest", cron_job.last_success)
    return [(CRON_JOB, name) for name in names]


def scheduled_task(instance: Instance, folder: str, replica: Replica) -> Task:
    retention = {"RETENTION_DAYS": str(instance.spec.backup.retention_days)}
    return Task(PERIODIC, "periodic.sh", folder, replica, retention, seconds=3600)


def _note_backup(context: Context, path: str, moment: float | None) -> None:
    if moment and (time := timestamp(datetime.fromtimestamp(moment, UTC))) > context.stored.status.get(
        "lastBackupTime", ""
    ):
        context.report.status |= {"lastBackupPath": path, "lastBackupTime": time}


async def _last_run(context: Context) -> Verdict:
    """A run that has just begun does not hide the failure of the one before it."""
    for job in sorted(context.view.jobs(PERIODIC).values(), key=lambda job: job.created, reverse=True):
        if job.succeeded:
            break
        context.report.revisit_soon |= not job.finished
        if cause := await cause_of_trouble(context.view, job):
            return _unready("BackupFailed", f"The last scheduled backup did not succeed. {cause}")
    return Verdict("ScheduledBackupReady", True, "CronJobReady", "Backups are scheduled.")


def _unready(reason: str, message: str, event: str = "") -> Verdict:
    return Verdict("ScheduledBackupReady", False, reason, message, event or reason)
