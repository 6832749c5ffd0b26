"""Auto-update on a cluster: gathering the machine's facts, doing its work, and saving its state."""

import base64
from contextlib import nullcontext
from functools import partial

from clawplane.kube.api import ApiError
from clawplane.kube.kinds import SECRET
from clawplane.kube.pods import present
from clawplane.kube.values import is_object_name
from clawplane.openclaw.values import items, section
from clawplane.operator.crd.status import UpdateStatus
from clawplane.operator.lifecycle import jobs
from clawplane.operator.lifecycle import update_machine as machine
from clawplane.operator.lifecycle.bucket import NoBucketError
from clawplane.operator.lifecycle.context import MOVED_ON, Context, Demand
from clawplane.operator.lifecycle.deletion import backup_seconds
from clawplane.operator.lifecycle.fleet import WAITING
from clawplane.operator.lifecycle.job_specs import Task
from clawplane.operator.lifecycle.jobs import Progress
from clawplane.operator.lifecycle.paths import folder_of, stamped
from clawplane.operator.reconcile.report import Event, Verdict
from clawplane.operator.registry.logins import login_for
from clawplane.operator.render.images import has_tag, pulled_from
from clawplane.operator.render.pod import pull_secrets

_GATES = ("SpecValid", "ConfigValid", "SecretsReady", "StorageReady", "RBACReady", "SkillPacksReady")


async def update(context: Context) -> Demand | None:
    """None if the agent can run as usual."""
    stored, spec = context.stored, context.instance.spec
    state = UpdateStatus.model_validate(stored.status.get("autoUpdate", {}))
    if not (spec.auto_update.enabled or state.update_phase):
        return None
    facts = _facts(context, state)
    if machine.is_due(state, facts) and (answer := await _ask_registry(context)) is not None:
        context.services.metrics.update_checked(
            *context.instance.key, "error" if isinstance(answer, Exception) else "success"
        )
        return await _take(context, state, machine.checked(state, facts, answer))

    work, generation = machine.work_of(state, facts), stored.generation
    progress = await _move_data(context, work)
    if progress.done and work.tag:
        progress = _rolled_out(context, work.tag) if work.tag == facts.tag else await _set_tag(context, state, work.tag)
        if stored.generation != generation:
            return MOVED_ON
    step = machine.advance(state, facts, progress)
    if step.state != state:
        return await _take(context, state, step)
    _report(context, state, facts, progress)
    if not state.update_phase or facts.suspended:
        return None
    return Demand("Updating", stop=work.stop or progress.needs_stop)


def _facts(context: Context, state: UpdateStatus) -> machine.Facts:
    view, stored, spec = context.view, context.stored, context.instance.spec
    pods = list(view.cluster.pods_of(view.instance).values())
    new = [pod for pod in pods if has_tag(pod.image, state.pending_version) and not pod.terminating]
    carried_out = (
        stored.status.get("observedGeneration") == stored.generation and stored.status.get("phase") == "Running"
    )
    backup_path = f"{folder_of(stored.document)}/pre-update-{stamped(context.now)}"
    return machine.Facts(
        now=context.now,
        settings=spec.auto_update,
        tag=spec.image.tag,
        pinned=bool(spec.image.digest),
        suspended=spec.suspended,
        serving=carried_out and any(pod.ready for pod in view.current_pods()),
        backup_path=backup_path if spec.storage.persistence.enabled else "",
        objection=partial(context.services.fleet.objection, stored.document),
        new_pod_ready=any(pod.ready for pod in new),
        new_pod_fault=next((pod.trouble.message for pod in new if pod.trouble), ""),
        new_pod_hopeless=any(pod.failed_start for pod in new),
        old_pod_draining=not new and any(pod.terminating for pod in pods),
    )


async def _ask_registry(context: Context) -> tuple[str, ...] | Exception | None:
    view, instance = context.view, context.instance
    names = [secret["name"] for secret in pull_secrets(instance) if is_object_name(secret["name"])]
    held = [section(await view.api.get(SECRET, view.key(name)), "data") for name in names]
    configs = [
        base64.b64decode(data[key] or "") for data in held for key in (".dockerconfigjson", ".dockercfg") if key in data
    ]
    repository = pulled_from(instance, instance.spec.image)
    return context.services.tags.lookup(
        repository, login_for(repository, configs), partial(view.cluster.queue.add, instance.key)
    )


async def _move_data(context: Context, work: machine.Work) -> Progress:
    view, instance = context.view, context.instance
    if not work.restore_from and await jobs.call_off(view, ["rollback-restore"]):
        return Progress(needs_stop=True)
    if not (work.back_up_to or work.restore_from):
        return Progress(done=True)
    try:
        shop, replicas = await context.workshop(), jobs.replicas_of(view, instance)
    except NoBucketError as error:
        return Progress(failed=True, cause=str(error))
    if work.restore_from:
        taken = context.stored.status.get("lastBackupTime", "")  # a claim that came later has no backup
        saved = [
            each
            for each in replicas
            if not each.ordinal or ((claim := view.claim(each.claim)) and claim.created <= taken)
        ]
        tasks = [Task("rollback-restore", "restore.sh", work.restore_from, replica) for replica in saved]
        return await jobs.run_while_stopped(view, shop, tasks, retry=True)
    if (workload := view.workload()) and workload.replicas:
        reachable = await jobs.run(view, shop, jobs.check(work.back_up_to, expect_backup=False), retry=False)
        if not reachable.done:
            return reachable
    seconds = backup_seconds(instance)
    tasks = [Task("pre-update-backup", "backup.sh", work.back_up_to, replica, seconds=seconds) for replica in replicas]
    return await jobs.run_while_stopped(view, shop, tasks, retry=False)


async def _set_tag(context: Context, state: UpdateStatus, tag: str) -> Progress:
    try:
        await context.stored.patch({"spec": {"image": {"tag": tag}}})
    except ApiError as error:
        if error.is_transient:
            raise
        return Progress(cause=f"The tag {tag} was refused: {error}.")
    if not state.update_phase:
        await context.stored.announce(Event("Normal", "AutoUpdateTagResolved", f"The tag latest is now {tag}."))
    return Progress()


def _rolled_out(context: Context, tag: str) -> Progress:
    """The tag is in the spec. A check of the rest of the pass may still keep it from the StatefulSet."""
    workload, stored = context.view.workload(), context.stored
    if workload is None or has_tag(workload.image, tag):
        return Progress(done=True)
    if stored.status.get("observedGeneration") != stored.generation:
        return Progress()
    unmet = [
        each for each in items(stored.status, "conditions") if each["status"] == "False" and each["type"] in _GATES
    ]
    return Progress(cause=" ".join(["The StatefulSet has not taken the tag.", *(each["message"] for each in unmet)]))


async def _take(context: Context, old: UpdateStatus, step: machine.Step) -> Demand:
    stored, services, new = context.stored, context.services, step.state
    fields: dict[str, object] = {"autoUpdate": present(**new.model_dump())}
    if (old.update_phase, new.update_phase) == ("BackingUp", "ApplyingUpdate") and new.pre_update_backup_path:
        fields |= {"lastBackupPath": new.pre_update_backup_path, "lastBackupTime": new.last_update_time}
    with services.fleet.holding_a_place(context.instance.key) if new.update_phase else nullcontext():
        await stored.save(**fields)
    counters = {
        "AutoUpdateApplied": services.metrics.update_applied,
        "AutoUpdateRolledBack": services.metrics.update_rolled_back,
    }
    for event in step.events:
        if event.reason in counters:
            counters[event.reason](*context.instance.key)
        await stored.announce(event)
    return MOVED_ON


def _report(context: Context, state: UpdateStatus, facts: machine.Facts, progress: Progress) -> None:
    report, offer = context.report, state.pending_version or machine.on_offer(state, facts)
    if not offer:
        return
    if state.update_phase:
        detail = f"The update is at {state.update_phase}. {progress.cause}"
    elif machine.is_paused(state):
        detail = f"Updates are paused after {state.rollback_count} failures. Set spec.image.tag by hand to resume."
    else:
        detail = facts.objection(offer) or state.last_update_error or "It waits for the agent to be running."
    stuck = "RollbackRestoreFailed" if state.update_phase == "RollingBack" and progress.cause else ""
    report.add(Verdict("AutoUpdateAvailable", True, "NewVersionAvailable", f"{offer} is available. {detail}".strip()))
    report.warnings["AutoUpdateAvailable"] = [Event("Warning", stuck, progress.cause)] if stuck else []
    report.revisit_soon = bool(state.update_phase) or detail == WAITING
