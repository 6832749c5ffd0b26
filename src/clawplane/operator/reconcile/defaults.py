"""The cluster's defaults: applying them, and saying in their status whether they count."""

from datetime import UTC, datetime

from clawplane.kube.api import ApiError
from clawplane.kube.kinds import Key
from clawplane.kube.queue import Again
from clawplane.kube.values import timestamp
from clawplane.openclaw.values import items
from clawplane.operator.crd.defaults import CLUSTER_DEFAULTS, SINGLETON, DefaultsSpec, with_cluster_defaults
from clawplane.operator.crd.instance import InstanceSpec
from clawplane.operator.reconcile.cluster import Cluster
from clawplane.operator.reconcile.ownership import MANAGER
from clawplane.operator.reconcile.report import Verdict, with_verdicts

_IN_FORCE = Verdict("Ready", True, "InForce", "Every instance gets these defaults.")
_IGNORED = Verdict("Ready", False, "WrongName", f"Only the object named {SINGLETON} counts. Create this one again so.")


def with_defaults_of(cluster: Cluster, spec: InstanceSpec) -> InstanceSpec:
    defaults = cluster.defaults.get(Key("", SINGLETON))
    return with_cluster_defaults(spec, DefaultsSpec.model_validate(defaults.get("spec", {}))) if defaults else spec


async def report_on_defaults(cluster: Cluster, key: Key) -> Again | None:
    if (document := cluster.defaults.get(key)) is None:
        return None
    generation, verdict = document["metadata"]["generation"], _IN_FORCE if key.name == SINGLETON else _IGNORED
    conditions = with_verdicts(
        items(document, "status", "conditions"), [verdict], generation, timestamp(datetime.now(UTC))
    )
    status = {"conditions": conditions, "observedGeneration": generation}
    try:
        if status != document.get("status"):
            patch = {"status": status}
            cluster.defaults.note(
                await cluster.api.patch(CLUSTER_DEFAULTS, key, patch, manager=MANAGER, subresource="status")
            )
    except ApiError:
        return Again()
    return None
