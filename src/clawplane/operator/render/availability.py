"""How many pods run, and how many may be taken away."""

from clawplane.kube.kinds import AUTOSCALER, DISRUPTION_BUDGET, STATEFUL_SET
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document


def replicas(instance: Instance) -> int | None:
    """None leaves it to the autoscaler."""
    if instance.spec.suspended or instance.halted:
        return 0
    return None if instance.spec.availability.auto_scaling.enabled else 1


def disruption_budgets(instance: Instance) -> list[Document]:
    settings = instance.spec.availability.pod_disruption_budget
    spec = {"maxUnavailable": max(settings.max_unavailable, 0), "selector": {"matchLabels": instance.selector}}
    return [instance.child(DISRUPTION_BUDGET, spec=spec)] if settings.enabled else []


def autoscalers(instance: Instance) -> list[Document]:
    settings = instance.spec.availability.auto_scaling
    if not settings.enabled:
        return []
    targets = {"cpu": settings.target_cpu_utilization, "memory": settings.target_memory_utilization}
    spec = {
        "scaleTargetRef": {"apiVersion": STATEFUL_SET.api_version, "kind": STATEFUL_SET.name, "name": instance.name},
        "minReplicas": settings.min_replicas,
        "maxReplicas": max(settings.max_replicas, settings.min_replicas),
        "metrics": [
            {
                "type": "Resource",
                "resource": {"name": name, "target": {"type": "Utilization", "averageUtilization": aim}},
            }
            for name, aim in targets.items()
            if aim
        ],
    }
    return [instance.child(AUTOSCALER, spec=spec)]
