"""Auto-update as a pure state machine. Its whole state is `status.autoUpdate`.

    idle ─▶ BackingUp ─▶ ApplyingUpdate ─▶ HealthCheck ─▶ idle
               │ fails          │ times out     │ fails
               ▼                ╰──────┬────────╯
              idle                RollingBack ─▶ idle

Each state has work that can be repeated. `work_of` names it, and `advance` gives the next state from how it went.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from clawplane.kube.values import clamped_duration, timestamp
from clawplane.operator.crd.status import UpdateStatus
from clawplane.operator.crd.storage import AutoUpdate
from clawplane.operator.lifecycle.jobs import Progress
from clawplane.operator.reconcile.report import Event
from clawplane.operator.registry.versions import is_newer, newest
from clawplane.operator.render.pod import DRAIN_SECONDS

PAUSED_AFTER = 3


@dataclass(frozen=True, kw_only=True)
class Facts:
    now: datetime
    settings: AutoUpdate
    tag: str
    pinned: bool = False
    """By a digest."""
    suspended: bool = False
    serving: bool = True
    """Whether the spec as it stands has been carried out, and the agent is ready."""
    backup_path: str = ""
    """Where a backup that began now would go. Empty if there is no volume."""
    objection: Callable[[str], str] = lambda version: ""
    """The fleet's."""
    new_pod_ready: bool = False
    """A pod whose image has the pending tag, like `new_pod_fault`."""
    new_pod_fault: str = ""
    new_pod_hopeless: bool = False
    old_pod_draining: bool = False

    @property
    def active(self) -> bool:
        return self.settings.enabled and not self.pinned


@dataclass(frozen=True)
class Work:
    """In this order."""

    back_up_to: str = ""
    restore_from: str = ""
    tag: str = ""
    stop: bool = False


@dataclass(frozen=True)
class Step:
    state: UpdateStatus
    events: tuple[Event, ...] = ()


def is_due(state: UpdateStatus, facts: Facts) -> bool:
    """Whether to ask the registry."""
    interval = clamped_duration(facts.settings.check_interval, "24h", shortest="1h", longest="168h")
    idle = facts.active and not state.update_phase and state.current_version == facts.tag and not is_paused(state)
    return idle and _age(state.last_check_time, facts) >= interval


def is_paused(state: UpdateStatus) -> bool:
    return (state.rollback_count or 0) >= PAUSED_AFTER


def on_offer(state: UpdateStatus, facts: Facts) -> str:
    offer = state.latest_version
    return offer if facts.active and is_newer(offer, facts.tag) and offer != state.failed_version else ""


def checked(state: UpdateStatus, facts: Facts, answer: tuple[str, ...] | Exception) -> Step:
    """A check that fails counts too."""
    now = timestamp(facts.now)
    if isinstance(answer, Exception):
        reason = "AutoUpdateResolveFailed" if facts.tag == "latest" else "AutoUpdateCheckFailed"
        return _step(state, Event("Warning", reason, str(answer)), last_check_time=now, last_update_error=str(answer))
    latest = newest(answer, facts.tag) or ""
    failed = "" if is_newer(latest, state.failed_version) else state.failed_version
    error = state.last_update_error if failed else ""
    return _step(state, last_check_time=now, latest_version=latest, failed_version=failed, last_update_error=error)


def work_of(state: UpdateStatus, facts: Facts) -> Work:
    backup = state.pre_update_backup_path
    match state.update_phase:
        case "" if facts.active and facts.tag == "latest" == state.current_version and state.latest_version:
            return Work() if facts.objection(state.latest_version) else Work(tag=state.latest_version)
        case _ if facts.suspended or _overtaken(state, facts):
            return Work()
        case "BackingUp" if facts.active:
            return Work(back_up_to=backup)
        case "ApplyingUpdate":  # the old release must not write what the backup lacks
            return Work(tag=state.pending_version, stop=bool(backup))
        case "RollingBack":
            backup = backup if facts.settings.rollback_on_failure else ""
            return Work(restore_from=backup, tag=state.previous_version, stop=bool(backup))
    return Work()


def advance(state: UpdateStatus, facts: Facts, progress: Progress) -> Step:
    """`progress` is that of `work_of(state, facts)`."""
    if not state.update_phase:
        return _idle(state, facts)
    if _overtaken(state, facts):
        return _abort(state, facts, "The spec's image was changed meanwhile.") if progress.done else Step(state)
    if facts.suspended:
        return _step(state, last_update_time="")  # the clock starts again when it resumes
    if not state.last_update_time:
        return _step(state, last_update_time=timestamp(facts.now))
    phases = {
        "BackingUp": _backing_up,
        "ApplyingUpdate": _applying,
        "HealthCheck": _judging,
        "RollingBack": _rolling_back,
    }
    return phases[state.update_phase](state, facts, progress)


def _idle(state: UpdateStatus, facts: Facts) -> Step:
    if not facts.active:
        return Step(state)
    if state.current_version != facts.tag:  # somebody has chosen a release, which also ends a pause
        failed = "" if state.failed_version == facts.tag else state.failed_version
        cleared = {"rollback_count": None, "latest_version": "", "last_check_time": ""}
        return _step(state, current_version=facts.tag, failed_version=failed, **cleared)
    offer = on_offer(state, facts)
    tried = (
        state.last_update_time >= state.last_check_time and state.last_update_error
    )  # then not before the next check
    if not offer or tried or is_paused(state) or not facts.serving or facts.objection(offer):
        return Step(state)
    backup = facts.backup_path if facts.settings.backup_before_update else ""
    return _step(
        state,
        Event("Normal", "AutoUpdateAvailable", f"Updating from {facts.tag} to {offer}."),
        *([Event("Normal", "PreUpdateBackupStarted", f"Backing up to {backup}.")] if backup else []),
        update_phase="BackingUp" if backup else "ApplyingUpdate",
        pending_version=offer,
        previous_version=facts.tag,
        pre_update_backup_path=backup,
        last_update_time=timestamp(facts.now),
    )


def _backing_up(state: UpdateStatus, facts: Facts, progress: Progress) -> Step:
    if not facts.active:
        return _abort(state, facts, "Auto-update was switched off.")
    if not state.pre_update_backup_path and facts.backup_path:  # the Go operator began this, and kept neither
        return _step(state, pre_update_backup_path=facts.backup_path, previous_version=facts.tag)
    if progress.failed:
        return _abort(state, facts, f"There is no backup to go back to. {progress.cause}")
    if not progress.done:
        return Step(state)
    done = Event("Normal", "PreUpdateBackupComplete", f"Backed up to {state.pre_update_backup_path}.")
    return _step(state, done, update_phase="ApplyingUpdate", last_update_time=timestamp(facts.now))


def _applying(state: UpdateStatus, facts: Facts, progress: Progress) -> Step:
    if progress.done:
        applied = Event("Normal", "AutoUpdateApplied", f"The tag is now {state.pending_version}.")
        return _step(state, applied, update_phase="HealthCheck", last_update_time=timestamp(facts.now))
    if _age(state.last_update_time, facts) > _patience(facts) and progress.cause:
        return _fail(state, facts, progress.cause)
    return Step(state)


def _judging(state: UpdateStatus, facts: Facts, _: Progress) -> Step:
    version = state.pending_version
    if facts.tag != version:
        return _fail(state, facts, "Its tag was put back.")
    if facts.new_pod_ready:
        confirmed = Event("Normal", "AutoUpdateConfirmed", f"{version} is ready.")
        return _finish(state, facts, confirmed, rollback_count=None, last_update_error="")
    allowed = _patience(facts) + (DRAIN_SECONDS if facts.old_pod_draining else 0)
    if facts.new_pod_hopeless or _age(state.last_update_time, facts) > allowed:
        return _fail(state, facts, facts.new_pod_fault or "It was not ready in time.")
    return Step(state)


def _fail(state: UpdateStatus, facts: Facts, cause: str) -> Step:
    error = f"{state.pending_version} failed. {cause}"
    event = Event("Warning", "AutoUpdateHealthCheckFailed", error)
    failure = {"failed_version": state.pending_version, "last_update_error": error}
    if not (facts.settings.rollback_on_failure and state.previous_version):
        return _finish(state, facts, event, **failure)
    backup = state.pre_update_backup_path
    restoring = [Event("Normal", "RollbackRestoreStarted", f"Restoring {backup}.")] if backup else []
    return _step(state, event, *restoring, update_phase="RollingBack", **failure)


def _rolling_back(state: UpdateStatus, facts: Facts, progress: Progress) -> Step:
    """A restore that fails is tried until it succeeds: the old release must not run on what the new one left."""
    if not progress.done:
        return Step(state)
    count, backup = (state.rollback_count or 0) + 1, work_of(state, facts).restore_from
    events = [
        *([Event("Normal", "RollbackRestoreComplete", f"Restored {backup}.")] if backup else []),
        Event("Warning", "AutoUpdateRolledBack", f"Went back from {state.pending_version} to {facts.tag}."),
        *(
            [Event("Warning", "AutoUpdatePaused", "Set spec.image.tag by hand to resume.")]
            if count >= PAUSED_AFTER
            else []
        ),
    ]
    return _finish(state, facts, *events, rollback_count=count, failed_version=state.pending_version)


def _overtaken(state: UpdateStatus, facts: Facts) -> bool:
    """Whether somebody has chosen another image since the update began."""
    ours = (state.pending_version, state.previous_version or facts.tag)
    return bool(state.update_phase) and (facts.pinned or facts.tag not in ours)


def _abort(state: UpdateStatus, facts: Facts, cause: str) -> Step:
    error = f"The update to {state.pending_version} was given up. {cause}"
    backup = "" if state.update_phase == "BackingUp" else state.pre_update_backup_path
    return _finish(
        state,
        facts,
        Event("Warning", "AutoUpdateAborted", error),
        last_update_error=error,
        pre_update_backup_path=backup,
    )


def _finish(state: UpdateStatus, facts: Facts, *events: Event, **fields: object) -> Step:
    ended = {
        "update_phase": "",
        "pending_version": "",
        "current_version": facts.tag,
        "last_update_time": timestamp(facts.now),
    }
    return _step(state, *events, **ended, **fields)


def _step(state: UpdateStatus, *events: Event, **fields: object) -> Step:
    return Step(state.model_copy(update=fields), events)


def _patience(facts: Facts) -> int:
    return clamped_duration(facts.settings.health_check_timeout, "10m", shortest="2m", longest="30m")


def _age(moment: str, facts: Facts) -> float:
    return (facts.now - datetime.fromisoformat(moment)).total_seconds() if moment else float("inf")
