"""`status.managedResources`."""

import hashlib
from collections.abc import Iterable

from clawplane.kube.pods import present
from clawplane.operator.render.chromium import profile_claim_name
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.objects import Rendering
from clawplane.operator.render.secrets import login_secret_name, token_secret_name
from clawplane.operator.render.storage import data_claim_name
from clawplane.operator.render.tailscale import state_secret_name
from clawplane.schemas.base import Document

_FIELDS = {
    "HTTPRoute": "httpRoute",
    "HorizontalPodAutoscaler": "horizontalPodAutoscaler",
    "NetworkPolicy": "networkPolicy",
    "PodDisruptionBudget": "podDisruptionBudget",
    "PrometheusRule": "prometheusRule",
    "Role": "role",
    "RoleBinding": "roleBinding",
    "ServiceAccount": "serviceAccount",
    "ServiceMonitor": "serviceMonitor",
}


def managed_resources(instance: Instance, rendering: Rendering, extras: Iterable[Document]) -> Document:
    names = [(document["kind"], document["metadata"]["name"]) for document in (*rendering.access, *extras)]
    dashboards = {of: f"{instance.name}-dashboard-{of.lower()}" for of in ("Operator", "Instance")}
    following = [
        present(
            workspace=each.name, path=path, updatePolicy="Replace", sourceHash=hashlib.sha256(seed.content).hexdigest()
        )
        for each in rendering.workspaces
        for path, seed in each.files.items()
        if seed.policy == "Replace"
    ]
    return present(
        statefulSet=instance.name,
        service=instance.name,
        configMap=instance.config_map_name("config"),
        pvc=data_claim_name(instance),
        chromiumPVC=profile_claim_name(instance),
        gatewayTokenSecret=token_secret_name(instance),
        basicAuthSecret=login_secret_name(instance),
        tailscaleStateSecret=state_secret_name(instance),
        workspaceFiles=following,
        **{_FIELDS[kind]: name for kind, name in names if kind in _FIELDS},
        **{f"grafanaDashboard{of}": name for of, name in dashboards.items() if ("ConfigMap", name) in names},
    )
