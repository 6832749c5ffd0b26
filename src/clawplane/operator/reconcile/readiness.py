"""The phase and the `Ready` condition, from what a pass found and how the pods do."""

from collections.abc import Sequence

from clawplane.operator.crd.status import Phase
from clawplane.operator.reconcile.diagnosis import Pod, Trouble
from clawplane.operator.reconcile.observed import Workload
from clawplane.operator.reconcile.report import Report, Verdict

_DEGRADING = ("ConfigValid", "SecretsReady", "SkillPacksReady", "InstallsReady")
_PROGRESS = ("RestoreComplete", "AutoUpdateAvailable")
_STARTING = Trouble("StatefulSetNotReady", "The pod is not ready yet.")


def conclude(
    report: Report,
    workload: Workload | None,
    pods: Sequence[Pod],
    *,
    suspended: bool,
    busy: Phase | None,
    stopping: bool,
    stopped: bool,
) -> Phase:
    """`busy` is a restore or an update, `stopping` whether it needs the pod gone, and `stopped` whether it is."""
    live = pods if workload else []
    current = [pod for pod in live if workload and workload.is_current(pod)]
    # A lone pod from an earlier template is about to go, and says nothing of this spec.
    serving = [pod for pod in (live if len(live) > 1 else current) if pod.ready]
    trouble = report.trouble or next((pod.trouble for pod in current if pod.trouble), None)
    if missing := report.failing("SecretsReady"):
        trouble = Trouble("SecretMissing", missing[0].message)
    replicas = _replicas(trouble or _STARTING, serving=bool(serving), suspended=suspended, stopped=stopped)
    report.add(replicas, *_installs(current))

    if busy and (stopping or busy == "Restoring" or not serving):
        told = [report.verdicts[name].message for name in _PROGRESS if name in report.verdicts]
        message = " ".join([*told, *report.failures, *([trouble.message] if trouble else [])])
        report.add(Verdict("Ready", False, busy, message or "It waits for its Jobs."))
        return busy
    if suspended and workload and workload.replicas == 0:
        report.add(Verdict("Ready", False, "Suspended", "Set spec.suspended to false to resume.", "Suspended"))
        return "Suspended"
    if report.failures:
        message = " ".join([*report.failures, *(["The pod still serves."] if serving else [])])
        report.add(Verdict("Ready", False, "ReconcileFailed", message, "ReconcileFailed"))
        return "Failed"
    if not serving:
        why = trouble or _STARTING
        report.add(Verdict("Ready", False, why.reason, why.message, why.reason if trouble else ""))
        return "Provisioning" if workload else "Pending"
    if faults := report.failing(*_DEGRADING):
        report.add(Verdict("Ready", True, "ReconcileSucceededDegraded", " ".join(each.message for each in faults)))
        return "Degraded"
    report.add(Verdict("Ready", True, "ReconcileSucceeded", "The agent is serving.", "ReconcileSucceeded"))
    return "Running"


def _replicas(trouble: Trouble, *, serving: bool, suspended: bool, stopped: bool) -> Verdict:
    if suspended and not stopped:
        return Verdict("StatefulSetReady", False, "StatefulSetScalingDown", "The pod is finishing its turns.")
    if suspended:
        return Verdict("StatefulSetReady", True, "StatefulSetSuspended", "No pod runs.")
    if serving:
        return Verdict("StatefulSetReady", True, "StatefulSetReady", "A pod is ready.")
    return Verdict("StatefulSetReady", False, "StatefulSetNotReady", trouble.message)


def _installs(pods: Sequence[Pod]) -> list[Verdict]:
    failed = dict.fromkeys(entry for pod in pods for entry in pod.not_installed)
    message = f"The agent started without {'; '.join(failed)}. Correct the entry, or delete the pod to try again."
    return [Verdict("InstallsReady", False, "InstallFailed", message, "InstallFailed")] if failed else []
