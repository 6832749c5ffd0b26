"""The kinds of object that Clawplane handles, and where the API serves them."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from clawplane.schemas.base import Document


class Key(NamedTuple):
    namespace: str
    """Empty for an object of the whole cluster."""
    name: str

    @classmethod
    def of(cls, document: Document) -> "Key":
        return cls(document["metadata"].get("namespace", ""), document["metadata"].get("name", ""))


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    optional: bool = False
    """Whether it comes from a definition that a cluster may lack."""

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = f"/apis/{self.api_version}" if "/" in self.api_version else f"/api/{self.api_version}"
        steps = ("namespaces" if namespace else "", namespace, self.plural, name, subresource)
        return root + "".join(f"/{quote(step, safe='')}" for step in steps if step)

    def document(self, metadata: Document, **body: object) -> Document:
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **body}


AUTOSCALER = Kind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
EVENT = Kind("v1", "Event", "events")
HTTP_ROUTE = Kind("gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes", optional=True)
INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses")
JOB = Kind("batch/v1", "Job", "jobs")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
MIDDLEWARE = Kind("traefik.io/v1alpha1", "Middleware", "middlewares", optional=True)
NAMESPACE = Kind("v1", "Namespace", "namespaces")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
POD = Kind("v1", "Pod", "pods")
PROMETHEUS_RULE = Kind("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules", optional=True)
QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role", "roles")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
SERVICE_MONITOR = Kind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors", optional=True)
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")

_BY_NAME = {kind.name: kind for kind in list(globals().values()) if isinstance(kind, Kind)}


def kind_of(document: Document) -> Kind:
    return _BY_NAME[document["kind"]]
