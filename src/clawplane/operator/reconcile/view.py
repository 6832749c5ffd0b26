"""One pass's access to the cluster. Whatever it looks at wakes the instance when it changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import cast

from clawplane.kube.api import Api
from clawplane.kube.kinds import CLAIM, CRON_JOB, JOB, STATEFUL_SET, Key, Kind
from clawplane.operator.reconcile.cluster import Address, Cluster
from clawplane.operator.reconcile.diagnosis import Pod
from clawplane.operator.reconcile.observed import Claim, CronJob, Job, Seen, Workload
from clawplane.operator.reconcile.ownership import MANAGER
from clawplane.schemas.base import Document


@dataclass(frozen=True)
class View:
    cluster: Cluster
    instance: Key
    looked_at: set[Address] = field(default_factory=set)

    @property
    def api(self) -> Api:
        return self.cluster.api

    def key(self, name: str) -> Key:
        return Key(self.instance.namespace, name)

    def get(self, kind: Kind, name: str) -> Seen | None:
        self.looked_at.add(address := (kind, self.key(name)))
        return self.cluster.look(self.instance, address)

    def claim(self, name: str) -> Claim | None:
        return cast(Claim | None, self.get(CLAIM, name))

    def workload(self) -> Workload | None:
        return cast(Workload | None, self.get(STATEFUL_SET, self.instance.name))

    def job(self, name: str) -> Job | None:
        return cast(Job | None, self.get(JOB, name))

    def cron_job(self, name: str) -> CronJob | None:
        return cast(CronJob | None, self.get(CRON_JOB, name))

    def jobs(self, *types: str) -> dict[str, Job]:
        named = {name: self.job(name) for name in self.cluster.jobs_of[self.instance]}
        return {name: job for name, job in named.items() if job and job.type in types}

    def is_stopped(self) -> bool:
        """Whether no pod is left, and none is on its way."""
        live = self.workload()
        idle = live is None or live.deleting or (live.revision is not None and not (live.replicas or live.pod_count))
        return idle and not self.cluster.pods_of(self.instance)

    def pods(self) -> dict[str, Pod]:
        """By name, without those on their way out."""
        return {name: pod for name, pod in self.cluster.pods_of(self.instance).items() if not pod.terminating}

    def current_pods(self) -> list[Pod]:
        workload = self.workload()
        return [pod for pod in self.pods().values() if workload and workload.is_current(pod)]

    def is_served(self, kind: Kind) -> bool:
        return self.cluster.objects[kind].is_served(self.instance.namespace)

    async def create(self, kind: Kind, document: Document) -> Document:
        self.cluster.objects[kind].note(made := await self.api.create(kind, document, manager=MANAGER))
        return made

    async def apply(self, kind: Kind, document: Document) -> None:
        cache = self.cluster.objects[kind]
        cache.note(await self.api.apply(kind, document, manager=MANAGER, metadata_only=cache.watched.metadata_only))

    async def patch(self, kind: Kind, name: str, patch: Document) -> None:
        self.cluster.objects[kind].note(await self.api.patch(kind, self.key(name), patch, manager=MANAGER))


@contextmanager
def viewing(cluster: Cluster, instance: Key) -> Iterator[View]:
    view = View(cluster, instance)
    try:
        yield view
    finally:
        cluster.look_away(instance, keep=view.looked_at)
