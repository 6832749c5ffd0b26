"""What a pass found, and the status and events that follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clawplane.openclaw.values import items
from clawplane.operator.crd.status import Phase
from clawplane.operator.reconcile.diagnosis import Trouble
from clawplane.operator.render.feature import GATEWAY_PORT
from clawplane.operator.render.proxy import CANVAS_PORT
from clawplane.schemas.base import Document

_MAX_MESSAGE = 2000

# Each is judged by every pass that gets to the end, or else no longer applies. Any other is not ours to remove.
_JUDGED = frozenset(
    {"SpecValid", "ConfigValid", "SecretsReady", "WorkspaceReady", "SkillPacksReady", "InstallsReady", "StorageReady"}
    | {"RBACReady", "NetworkPolicyReady", "StatefulSetReady", "ServiceReady", "IngressReady", "HTTPRouteReady"}
    | {"ServiceMonitorReady", "PrometheusRuleReady", "ScheduledBackupReady", "RestoreComplete", "AutoUpdateAvailable"}
)


@dataclass(frozen=True)
class Event:
    type: str
    reason: str
    message: str


@dataclass(frozen=True)
class Verdict:
    type: str
    holds: bool
    reason: str
    message: str
    event: str = ""
    """The reason of an event, for when this is news."""


class StopError(Exception):
    """The pass can go no further, and what runs is left as it is."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.message)
        self.verdict = verdict


@dataclass
class Report:
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    """Why the instance is not as its spec asks."""
    events: list[Event] = field(default_factory=list)
    warnings: dict[str, list[Event]] = field(default_factory=dict)
    """Further events for when a verdict, by its type, is news."""
    managed: Document | None = None
    """Set by a pass that got to the end."""
    waiting: bool = False
    """Whether it stopped for something that will wake the instance by itself."""
    status: Document = field(default_factory=dict)
    """Further fields to set."""
    backup_cron_job: str = ""
    revisit_soon: bool = False
    """Whether it awaits something that wakes nobody."""
    trouble: Trouble | None = None
    """Why there is no pod to diagnose."""
    uncreated: list[str] = field(default_factory=list)
    """The kinds of which an object was refused."""

    def add(self, *verdicts: Verdict) -> None:
        self.verdicts |= {verdict.type: verdict for verdict in verdicts}

    def fail(self, verdict: Verdict) -> None:
        self.add(verdict)
        self.failures.append(verdict.message)

    def failing(self, *types: str) -> list[Verdict]:
        return [verdict for name in types if (verdict := self.verdicts.get(name)) and not verdict.holds]


def next_status(instance: Document, report: Report, phase: Phase, now: str) -> Document:
    old, metadata = instance.get("status", {}), instance["metadata"]
    generation, host = metadata["generation"], f"{metadata['name']}.{metadata['namespace']}.svc"
    kept = [
        each
        for each in items(old, "conditions")
        if report.managed is None or each["type"] not in _JUDGED - report.verdicts.keys()
    ]
    same_spec = old.get("observedGeneration") == generation
    status = (
        old
        | report.status
        | {
            "phase": phase,
            "conditions": with_verdicts(kept, report.verdicts.values(), generation, now),
            "observedGeneration": generation,
            "lastReconcileTime": old.get("lastReconcileTime", now) if same_spec else now,
        }
    )
    if report.managed is not None:
        status |= {
            "gatewayEndpoint": f"{host}:{GATEWAY_PORT}",
            "canvasEndpoint": f"{host}:{CANVAS_PORT}",
            "managedResources": report.managed,
        }
    return dict(status)


def with_verdicts(conditions: list[Document], verdicts: Iterable[Verdict], generation: int, now: str) -> list[Document]:
    by_type = {condition["type"]: condition for condition in conditions}
    for verdict in verdicts:
        old, status = by_type.get(verdict.type, {}), str(verdict.holds)
        by_type[verdict.type] = {
            "type": verdict.type,
            "status": status,
            "reason": verdict.reason,
            "message": verdict.message[:_MAX_MESSAGE],
            "observedGeneration": generation,
            "lastTransitionTime": old["lastTransitionTime"] if old.get("status") == status else now,
        }
    return list(by_type.values())


def news_in(report: Report, old: Document) -> list[Event]:
    """An event for each thing that the old status did not say, so that none is repeated."""
    said = {(each["type"], each["reason"], each["message"]) for each in items(old, "conditions")}
    events = []
    for verdict in report.verdicts.values():
        if (verdict.type, verdict.reason, verdict.message[:_MAX_MESSAGE]) not in said:
            calm = verdict.holds or verdict.reason == "Suspended"
            events += [Event("Normal" if calm else "Warning", verdict.event, verdict.message)] if verdict.event else []
            events += report.warnings.get(verdict.type, [])
    if "grafanaDashboardInstance" in (report.managed or {}).keys() - old.get("managedResources", ()):
        events.append(Event("Normal", "GrafanaDashboardsReconciled", "The dashboards are in place."))
    return events


def merge_patch(old: Document, new: Document) -> Document:
    """The JSON merge patch that turns `old` into `new`."""
    changed = {
        name: merge_patch(old[name], value) if isinstance(value, dict) and isinstance(old.get(name), dict) else value
        for name, value in new.items()
        if old.get(name) != value
    }
    return dict.fromkeys(old.keys() - new.keys()) | changed
