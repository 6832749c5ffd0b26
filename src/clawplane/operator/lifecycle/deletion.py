"""Deleting an instance: a last backup, and then whatever the spec says of its claim."""

from datetime import datetime

from clawplane.kube.kinds import CLAIM
from clawplane.kube.values import clamped_duration, timestamp
from clawplane.openclaw.values import dig
from clawplane.operator.lifecycle import jobs
from clawplane.operator.lifecycle.bucket import NoBucketError
from clawplane.operator.lifecycle.context import Context
from clawplane.operator.lifecycle.job_specs import Task
from clawplane.operator.lifecycle.paths import folder_of, stamped
from clawplane.operator.reconcile.report import Event, Verdict, with_verdicts
from clawplane.operator.reconcile.rollout import follow_suspension
from clawplane.operator.render.inputs import PREFIX, Instance
from clawplane.operator.render.storage import data_claims

SKIP_BACKUP = PREFIX + "skip-backup"

_KEPT = "The claim is kept."


def backup_seconds(instance: Instance) -> int:
    return clamped_duration(instance.spec.backup.timeout, "30m", shortest="5m", longest="24h")


async def see_off(context: Context) -> bool:
    """True once the finalizer can go. `Terminating` says that the backup is settled, and the claim with it."""
    view, stored, instance = context.view, context.stored, context.instance
    if stored.status.get("phase") != "Terminating":
        safe = await _back_up(context)
        if safe is None:
            return False
        for name in (claim["metadata"]["name"] for claim in data_claims(instance)):
            if (
                safe
                and not instance.spec.storage.persistence.orphan
                and (live := view.claim(name))
                and not live.deleting
            ):
                await view.api.delete(CLAIM, view.key(name), uid=live.uid)
        await stored.save(phase="Terminating")
    await jobs.call_off(view, ["backup"], finished_too=True)  # they have no owner to take them along
    return True


async def _back_up(context: Context) -> bool | None:
    """Whether the data is as safe as its owner meant it to be; None while that is still open."""
    view, stored, instance = context.view, context.stored, context.instance
    replicas = jobs.replicas_of(view, instance)
    if not replicas or dig(stored.document, "metadata", "annotations", SKIP_BACKUP) == "true":
        return True
    since = datetime.fromisoformat(stored.status.get("backingUpSince") or timestamp(context.now))
    if (context.now - since).total_seconds() > backup_seconds(instance):
        await _say(context, False, "BackupTimedOut", f"No backup was made in the time that the spec allows. {_KEPT}")
        return False
    try:
        shop = await context.workshop()
    except NoBucketError as error:
        if error.is_absent and "backingUpSince" not in stored.status:
            expected = bool(instance.spec.backup.schedule)
            await stored.announce(Event("Normal", "BackupSkipped", f"{error} {_KEPT if expected else ''}".strip()))
            return not expected
        await stored.save(phase="BackingUp", backingUpSince=timestamp(since))
        await _say(context, False, "BackupFailed", str(error), "BackupCredentialsFailed")
        return None

    # The Go operator may have begun this backup, under a path of its choosing.
    resumed = "backupJobName" in stored.status and stored.status.get("lastBackupPath")
    path = resumed or f"{folder_of(stored.document)}/{stamped(since)}"
    tasks = [Task("backup", "backup.sh", path, replica, seconds=backup_seconds(instance)) for replica in replicas]
    await stored.save(
        phase="BackingUp", backingUpSince=timestamp(since), lastBackupPath=path, backupJobName=tasks[0].name(instance)
    )
    if not resumed:
        await stored.announce(Event("Normal", "BackupStarted", f"Backing up to {path}."))
    try:
        progress = (
            jobs.Progress()
            if await jobs.call_off(view)
            else await jobs.run_while_stopped(view, shop, tasks, retry=True)
        )
    except jobs.NamespaceEndingError:
        return False
    if progress.needs_stop:
        await follow_suspension(view, instance.stopped())
    if progress.done:
        await _say(context, True, "BackupSucceeded", f"Backed up to {path}.", "BackupComplete")
        return True
    if progress.cause:
        await _say(
            context,
            False,
            "BackupFailed",
            f"{progress.cause} To go on without a backup, set the annotation {SKIP_BACKUP}=true.",
        )
    return None


async def _say(context: Context, holds: bool, reason: str, message: str, event: str = "") -> None:
    stored, now = context.stored, timestamp(context.now)
    verdict, old = Verdict("BackupComplete", holds, reason, message), stored.status.get("conditions", [])
    if (conditions := with_verdicts(old, [verdict], stored.generation, now)) != old:
        await stored.save(conditions=conditions, **({"lastBackupTime": now} if holds else {}))
        await stored.announce(Event("Normal" if holds else "Warning", event or reason, message))
