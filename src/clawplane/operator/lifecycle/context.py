"""What the steps of the lifecycle work with, and what they ask of the rest of the pass."""

from dataclasses import dataclass
from datetime import datetime

from clawplane.operator.crd.status import Phase
from clawplane.operator.lifecycle.bucket import Buckets
from clawplane.operator.lifecycle.fleet import Fleet
from clawplane.operator.lifecycle.job_specs import Workshop
from clawplane.operator.lifecycle.paths import tenant_of
from clawplane.operator.lifecycle.policy import Policy
from clawplane.operator.packs.cache import PackCache
from clawplane.operator.reconcile.report import Report
from clawplane.operator.reconcile.stored import Stored
from clawplane.operator.reconcile.view import View
from clawplane.operator.registry.cache import TagCache
from clawplane.operator.render.inputs import Instance
from clawplane.operator.telemetry.metrics import Metrics


@dataclass(frozen=True)
class Services:
    """What all instances share."""

    policy: Policy
    buckets: Buckets
    fleet: Fleet
    packs: PackCache
    tags: TagCache
    metrics: Metrics


@dataclass(frozen=True)
class Context:
    view: View
    stored: Stored
    instance: Instance
    report: Report
    services: Services
    now: datetime

    async def workshop(self) -> Workshop:
        """Raises `NoBucketError`."""
        bucket = await self.services.buckets.find(self.view, last_chance=self.instance.leaving)
        return Workshop(self.instance, tenant_of(self.stored.document), bucket, self.services.policy.backup_image)


@dataclass(frozen=True)
class Demand:
    phase: Phase | None = None
    """What the instance is busy with."""
    stop: bool = False
    moved_on: bool = False
    """The instance has been written to, which brings another pass. This one knows too little to go on."""


MOVED_ON = Demand(moved_on=True)
