"""The operator's picture of the cluster, and which instance each change concerns."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from clawplane.kube import kinds
from clawplane.kube.api import Api
from clawplane.kube.cache import Cache, Watched
from clawplane.kube.kinds import Key, Kind
from clawplane.kube.queue import WorkQueue
from clawplane.operator.crd.defaults import CLUSTER_DEFAULTS
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.reconcile import observed
from clawplane.operator.reconcile.diagnosis import Pod, diagnose
from clawplane.operator.reconcile.observed import Seen
from clawplane.operator.render.inputs import MANAGED
from clawplane.schemas.base import Document

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)
Address = tuple[Kind, Key]

# Metadata says who owns an object and whether it has drifted, so of most kinds nothing else is fetched.
_BY_METADATA = (
    kinds.SERVICE_ACCOUNT,
    kinds.ROLE,
    kinds.ROLE_BINDING,
    kinds.NETWORK_POLICY,
    kinds.SERVICE,
    kinds.DISRUPTION_BUDGET,
    kinds.AUTOSCALER,
    kinds.INGRESS,
    kinds.MIDDLEWARE,
    kinds.HTTP_ROUTE,
    kinds.SERVICE_MONITOR,
    kinds.PROMETHEUS_RULE,
)
_KEPT: dict[Kind, Callable[[Document], Seen]] = dict.fromkeys(_BY_METADATA, observed.seen) | {
    kinds.CONFIG_MAP: observed.seen_with_version,
    kinds.SECRET: observed.seen_with_version,
}
_WHOLE: dict[Kind, Callable[[Document], Seen]] = {
    kinds.STATEFUL_SET: observed.workload,
    kinds.CLAIM: observed.claim,
    kinds.JOB: observed.job,
    kinds.CRON_JOB: observed.cron_job,
}
_KEPT |= _WHOLE


class Index(Generic[K, V]):
    def __init__(self) -> None:
        self._members: defaultdict[K, set[V]] = defaultdict(set)

    def __getitem__(self, key: K) -> list[V]:
        return list(self._members.get(key, ()))

    def __contains__(self, key: K) -> bool:
        return key in self._members

    def add(self, key: K, member: V) -> None:
        self._members[key].add(member)

    def remove(self, key: K, member: V) -> None:
        self._members[key].discard(member)
        if not self._members[key]:
            del self._members[key]


class Cluster:
    def __init__(self, api: Api, namespaces: Sequence[str]) -> None:
        self.api = api
        self.queue: WorkQueue[Key] = WorkQueue()
        self.defaults_queue: WorkQueue[Key] = WorkQueue()
        self.contents: dict[Address, tuple[int, dict[str, bytes]]] = {}
        """What has been read of Secrets and ConfigMaps, with its version, for as long as an instance looks at it."""
        self._children: Index[Key, tuple[Kind, str]] = Index()
        self._pods_of: Index[Key, Key] = Index()
        self.jobs_of: Index[Key, str] = Index()
        self._onlookers: Index[Address, Key] = Index()
        self._looked_at: dict[Key, set[Address]] = {}

        whole = observed.without_bookkeeping
        selector = ",".join(map("=".join, MANAGED.items()))
        self.instances = Cache(api, Watched(INSTANCE, whole, lambda key, *_: self.queue.add(key)), namespaces)
        self.defaults = Cache(api, Watched(CLUSTER_DEFAULTS, whole, self._defaults_changed))
        self._pods = Cache(api, Watched(kinds.POD, diagnose, self._pod_changed, selector=selector), namespaces)
        self.objects = {kind: Cache(api, self._watched(kind), namespaces) for kind in _KEPT}

    @property
    def caches(self) -> list[Cache[Any]]:
        return [self.instances, self.defaults, self._pods, *self.objects.values()]

    def pods_of(self, instance: Key) -> dict[str, Pod]:
        return {key.name: pod for key in sorted(self._pods_of[instance]) if (pod := self._pods.get(key))}

    def children_of(self, instance: Key) -> list[tuple[Kind, str]]:
        return self._children[instance]

    def look(self, instance: Key, address: Address) -> Seen | None:
        """From now on, a change to that object wakes the instance."""
        self._onlookers.add(address, instance)
        self._looked_at.setdefault(instance, set()).add(address)
        return self.objects[address[0]].get(address[1])

    def look_away(self, instance: Key, *, keep: set[Address]) -> None:
        for address in self._looked_at.pop(instance, set()) - keep:
            self._onlookers.remove(address, instance)
            if address not in self._onlookers:
                self.contents.pop(address, None)
        if keep:
            self._looked_at[instance] = keep

    def _watched(self, kind: Kind) -> Watched[Seen]:
        by_metadata = kind not in _WHOLE
        return Watched(kind, _KEPT[kind], partial(self._object_changed, kind), by_metadata, appeared=self._wake_all)

    def _object_changed(self, kind: Kind, key: Key, old: Seen | None, new: Seen | None) -> None:
        for state, record in (old, self._children.remove), (new, self._children.add):
            if state and state.instance:
                record(owner := Key(key.namespace, state.instance.name), (kind, key.name))
                self.queue.add(owner)
        for state, note in (old, self.jobs_of.remove), (new, self.jobs_of.add):
            if isinstance(state, observed.Job) and state.of_instance:
                note(owner := Key(key.namespace, state.of_instance), key.name)
                self.queue.add(owner)
        for instance in self._onlookers[kind, key]:
            self.queue.add(instance)

    def _pod_changed(self, key: Key, old: Pod | None, new: Pod | None) -> None:
        for pod, record in (old, self._pods_of.remove), (new, self._pods_of.add):
            if pod:
                record(instance := Key(key.namespace, pod.instance), key)
                self.queue.add(instance)

    def _defaults_changed(self, key: Key, old: Document | None, new: Document | None) -> None:
        self.defaults_queue.add(key)
        if (old or {}).get("spec") != (new or {}).get("spec"):
            self._wake_all()

    def _wake_all(self) -> None:
        for key in self.instances:
            self.queue.add(key)
