"""The Gateway API route."""

from clawplane.kube.kinds import HTTP_ROUTE
from clawplane.kube.pods import present
from clawplane.operator.render.feature import GATEWAY_PORT
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document


def http_routes(instance: Instance) -> list[Document]:
    settings = instance.spec.networking.http_route
    if not settings.enabled:
        return []
    rule = {
        "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
        "backendRefs": [{"name": instance.name, "port": settings.port or GATEWAY_PORT}],
    }
    parents = [present(name=p.name, namespace=p.namespace, sectionName=p.section_name) for p in settings.parent_refs]
    spec = present(parentRefs=parents, hostnames=settings.hostnames, rules=[rule])
    return [instance.child(HTTP_ROUTE, annotations=settings.annotations, spec=spec)]
