"""The operator's metrics, under the names that the Go operator and controller-runtime gave them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from clawplane.operator.crd.status import Phase

LEASE_NAME = "openclaw-operator.openclaw.rocks"
RESULTS = ("success", "error", "conflict")

# Few, as each is a series for every instance. They must pass 30 s, or OpenClawSlowReconciliation could never fire.
_BUCKETS = (0.01, 0.05, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0)
_BOUNDS = (*(f"{bound:g}" for bound in _BUCKETS), "+Inf")
_IDENTITY = ("namespace", "instance")


@dataclass(frozen=True, slots=True)
class _Observation:
    phase: str
    ready: bool
    version: str
    image: str


@dataclass(slots=True)
class _Instance:
    # Each result starts at zero, because `rate` misses the first step of a series that starts at one.
    results: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(RESULTS, 0)))
    passes_by_bucket: list[int] = field(default_factory=lambda: [0] * len(_BOUNDS))
    seconds: float = 0.0
    creation_failures: Counter[str] = field(default_factory=Counter)
    observation: _Observation | None = None
    update_checks: Counter[str] | None = None
    updates: int = 0
    rollbacks: int = 0
    last_backup: float | None = None


_Instances = dict[tuple[str, str], _Instance]


class Metrics:
    """Holds one small record for each instance, and makes series of them only when `registry` is read.

    The registry is read in a worker thread, so `collect` copies whatever it walks.
    """

    def __init__(self) -> None:
        self._instances: _Instances = {}
        self._requests: Counter[tuple[str, str]] = Counter()
        self._queues: dict[str, Callable[[], int]] = {}
        self._leading = False
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def reconciled(self, namespace: str, name: str, result: str, seconds: float) -> None:
        """Count one pass, whose `result` is one of `RESULTS`."""
        instance = self._instance(namespace, name)
        instance.results[result] += 1
        instance.passes_by_bucket[bisect_left(_BUCKETS, seconds)] += 1
        instance.seconds += seconds

    def observed(self, namespace: str, name: str, *, phase: str, ready: bool, version: str, image: str) -> None:
        self._instance(namespace, name).observation = _Observation(phase, ready, version, image)

    def creation_failed(self, namespace: str, name: str, resource: str) -> None:
        self._instance(namespace, name).creation_failures[resource] += 1

    def update_checked(self, namespace: str, name: str, result: str) -> None:
        """Count one look at the registry, whose `result` is success or error."""
        instance = self._instance(namespace, name)
        instance.update_checks = instance.update_checks or Counter(success=0, error=0)
        instance.update_checks[result] += 1

    def update_applied(self, namespace: str, name: str) -> None:
        self._instance(namespace, name).updates += 1

    def update_rolled_back(self, namespace: str, name: str) -> None:
        self._instance(namespace, name).rollbacks += 1

    def backed_up(self, namespace: str, name: str, moment: float) -> None:
        """Report when the last good backup finished, in seconds since 1970."""
        self._instance(namespace, name).last_backup = moment

    def forget(self, namespace: str, name: str) -> None:
        """Drop every series of an instance. Any later call about it brings it back."""
        self._instances.pop((namespace, name), None)

    def requested(self, method: str, status: int | str | None) -> None:
        """Count one Kubernetes API call. A `status` of None or 0 means that no reply came."""
        self._requests[method, str(status or "<error>")] += 1

    def track_queue(self, name: str, depth: Callable[[], int]) -> None:
        """Report a queue's length. `depth` is called from another thread, so it should do no more than `len`."""
        self._queues[name] = depth

    def leading(self, is_leader: bool) -> None:
        self._leading = is_leader

    def collect(self) -> Iterator[Metric]:
        instances = self._instances.copy()
        yield from _pass_families(instances)
        yield from _state_families(instances)
        yield from _update_families(instances)
        yield GaugeMetricFamily("openclaw_managed_instances", "Instances that this process manages.", len(instances))

        depths = GaugeMetricFamily("workqueue_depth", "Keys waiting for a worker.", labels=("name", "controller"))
        for name, depth in self._queues.copy().items():
            depths.add_metric((name, name), depth())
        yield depths

        requests = CounterMetricFamily("rest_client_requests", "Kubernetes API calls.", labels=("method", "code"))
        for labels, count in dict(self._requests).items():
            requests.add_metric(labels, count)
        yield requests

        leader = GaugeMetricFamily("leader_election_master_status", "1 while this process leads.", labels=("name",))
        leader.add_metric((LEASE_NAME,), self._leading)
        yield leader

    def _instance(self, namespace: str, name: str) -> _Instance:
        if (namespace, name) not in self._instances:
            self._instances[namespace, name] = _Instance()
        return self._instances[namespace, name]


def _pass_families(instances: _Instances) -> Iterator[Metric]:
    results = CounterMetricFamily("openclaw_reconcile", "Reconcile passes.", labels=(*_IDENTITY, "result"))
    durations = HistogramMetricFamily("openclaw_reconcile_duration_seconds", "Time a pass took.", labels=_IDENTITY)
    failures = CounterMetricFamily(
        "openclaw_resource_creation_failures", "Failed writes of a child object.", labels=(*_IDENTITY, "resource")
    )
    for key, instance in instances.items():
        for result, count in dict(instance.results).items():
            results.add_metric((*key, result), count)
        durations.add_metric(
            key, list(zip(_BOUNDS, accumulate(instance.passes_by_bucket), strict=True)), instance.seconds
        )
        for resource, count in dict(instance.creation_failures).items():
            failures.add_metric((*key, resource), count)
    yield from (results, durations, failures)


def _state_families(instances: _Instances) -> Iterator[Metric]:
    phases = GaugeMetricFamily("openclaw_instance_phase", "1 for the present phase.", labels=(*_IDENTITY, "phase"))
    ready = GaugeMetricFamily("openclaw_instance_ready", "1 while the agent serves.", labels=_IDENTITY)
    info = GaugeMetricFamily("openclaw_instance_info", "Always 1, for joins.", labels=(*_IDENTITY, "version", "image"))
    backups = GaugeMetricFamily(
        "openclaw_backup_last_success_timestamp_seconds", "When the last good backup finished.", labels=_IDENTITY
    )
    for key, instance in instances.items():
        if instance.last_backup is not None:
            backups.add_metric(key, instance.last_backup)
        if seen := instance.observation:
            for phase in get_args(Phase):
                phases.add_metric((*key, phase), phase == seen.phase)
            ready.add_metric(key, seen.ready)
            info.add_metric((*key, seen.version, seen.image), 1)
    yield from (phases, ready, info, backups)


def _update_families(instances: _Instances) -> Iterator[Metric]:
    checks = CounterMetricFamily("openclaw_autoupdate_checks", "Looks at the registry.", labels=(*_IDENTITY, "result"))
    applied = CounterMetricFamily("openclaw_autoupdate_applied", "Updates applied.", labels=_IDENTITY)
    rollbacks = CounterMetricFamily("openclaw_autoupdate_rollbacks", "Updates undone.", labels=_IDENTITY)
    for key, instance in instances.items():
        for result, count in dict(instance.update_checks or {}).items():
            checks.add_metric((*key, result), count)
        # At zero even before a check: a new process may resume an update, and its rollback must raise the alert.
        applied.add_metric(key, instance.updates)
        rollbacks.add_metric(key, instance.rollbacks)
    yield from (checks, applied, rollbacks)
