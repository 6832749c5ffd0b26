"""`spec.restoreFrom`. The phase `Restoring` says that the volume may have been touched, and no pod may start on it."""

from clawplane.kube.kinds import CLAIM
from clawplane.openclaw.values import dig
from clawplane.operator.lifecycle import jobs
from clawplane.operator.lifecycle.bucket import NoBucketError
from clawplane.operator.lifecycle.context import MOVED_ON, Context, Demand
from clawplane.operator.lifecycle.job_specs import Task
from clawplane.operator.lifecycle.paths import restore_refusal
from clawplane.operator.reconcile.report import Event, Verdict
from clawplane.operator.reconcile.takeover import IGNORED_RESTORE
from clawplane.operator.render.storage import claim_templates

_RESTORING = Demand("Restoring", stop=True)


class _RefusedError(Exception):
    pass


async def restore(context: Context) -> Demand | None:
    """None if the agent can run as usual."""
    view, stored, path = context.view, context.stored, context.instance.spec.restore_from
    begun, last = stored.status.get("phase") == "Restoring", stored.status.get("restoredFrom", "")
    if path and path == dig(stored.document, "metadata", "annotations", IGNORED_RESTORE):
        message = f"The Go operator ignored spec.restoreFrom. To restore, remove the annotation {IGNORED_RESTORE}."
        context.report.add(Verdict("RestoreComplete", False, "RestoreIgnored", message, "RestoreIgnored"))
        return None
    if path and path != last:
        context.report.revisit_soon = True
        try:
            return await _advance(context, path, last, begun=begun)
        except (_RefusedError, NoBucketError) as error:
            event = "RestoreCredentialsFailed" if isinstance(error, NoBucketError) else "RestoreFailed"
            context.report.add(Verdict("RestoreComplete", False, "RestoreFailed", str(error), event))
            # An agent that has never run must not begin a life of its own that the restore would end.
            return _RESTORING if begun or not view.workload() else None
    if last:
        context.report.add(Verdict("RestoreComplete", True, "RestoreSucceeded", f"Restored {last}.", "RestoreComplete"))
    if begun and path:  # only now, so that a tool which puts the field back is not fought
        await stored.patch({"spec": {"restoreFrom": None}})
        return MOVED_ON
    return _RESTORING if begun and await jobs.call_off(view, ["restore"], finished_too=True) else None


async def _advance(context: Context, path: str, last: str, *, begun: bool) -> Demand | None:
    view, stored, instance = context.view, context.stored, context.instance
    if not instance.spec.storage.persistence.enabled:
        raise _RefusedError("There is no volume to restore to. Switch persistence on.")
    if refusal := restore_refusal(path, instance.namespace, context.services.policy.restore_grants):
        raise _RefusedError(refusal)
    shop = await context.workshop()
    if not begun and view.workload():
        progress = await jobs.run(view, shop, jobs.check(path, expect_backup=True, occasion=last), retry=True)
        if not progress.done:
            context.report.add(_verdict(progress, "The backup is being looked for, while the agent serves."))
            return None
    if not (replicas := jobs.replicas_of(view, instance)):
        await _make_first_replicas_claim(context)
        return _RESTORING  # the rest of the pass makes any other claim
    task = Task("restore", "restore.sh", path, replicas[0], occasion=last)
    if not begun or stored.status.get("restoreJobName") != task.name(instance):
        await stored.save(phase="Restoring", restoreJobName=task.name(instance))
        await stored.announce(Event("Normal", "RestoreStarted", f"Restoring {path}."))
        return MOVED_ON
    progress = await jobs.run_while_stopped(view, shop, [task], retry=True)
    if progress.done:
        await stored.save(restoredFrom=path)
        return MOVED_ON
    context.report.add(_verdict(progress, f"Restoring {path}."))
    return Demand("Restoring", stop=progress.needs_stop)


async def _make_first_replicas_claim(context: Context) -> None:
    for template in claim_templates(context.instance):
        key = context.view.key(f"data-{context.instance.name}-0")
        await context.view.create(CLAIM, template | {"metadata": template["metadata"] | key._asdict()})


def _verdict(progress: jobs.Progress, message: str) -> Verdict:
    if progress.cause:
        return Verdict("RestoreComplete", False, "RestoreFailed", progress.cause, "RestoreFailed")
    return Verdict("RestoreComplete", False, "RestoreInProgress", message)
