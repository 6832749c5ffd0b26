"""The ways to an Agent's pods: its Services, and its route."""

from clawplane.contracts import AgentRef, Revision
from clawplane.drivers.compute.kubernetes.options import (
    HARNESS_PORT,
    WORKSPACE_PORT,
    KubernetesOptions,
    Routing,
)
from clawplane.drivers.compute.kubernetes.render.config import IDENTITY, IDENTITY_HEADER
from clawplane.drivers.compute.kubernetes.render.names import (
    APPLICATION,
    REVISION,
    Names,
)
from clawplane.kube.kinds import HTTP_ROUTE, SERVICE
from clawplane.schemas.base import Document

_FORGEABLE_HEADERS = ["authorization", "cookie", "forwarded", "x-forwarded-for", "x-openclaw-scopes"]


def gateway_service(names: Names, serving: Revision | None, options: KubernetesOptions) -> Document:
    name = names.of("gateway")
    selector = {APPLICATION: name, REVISION: serving.id} if serving else {APPLICATION: f"{name}-inactive"}
    port = {"name": "http", "port": options.network.gateway_port, "targetPort": "http", "protocol": "TCP"}
    return SERVICE.document(names.metadata(name), spec={"type": "ClusterIP", "selector": selector, "ports": [port]})


def harness_service(names: Names) -> Document:
    """An Agent has one Harness at a time. The link to it must come up before it is ready."""
    ports = [
        {"name": name, "port": port, "protocol": "TCP"}
        for name, port in (("websocket", HARNESS_PORT), ("workspace", WORKSPACE_PORT))
    ]
    spec = {"type": "ClusterIP", "selector": names.pods("agent"), "ports": ports, "publishNotReadyAddresses": True}
    return SERVICE.document(names.metadata(names.of("agent")), spec=spec)


def route_path(agent: AgentRef) -> str:
    return f"/namespaces/{agent.namespace.id}/agents/{agent.id}"


def route(names: Names, routing: Routing, gateway_port: int) -> Document:
    headers = {IDENTITY_HEADER: IDENTITY, "x-real-ip": "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%"}
    modifier = {
        "set": [{"name": name, "value": value} for name, value in headers.items()],
        "remove": _FORGEABLE_HEADERS,
    }

    def rule(match: str, rewrite: Document) -> Document:
        return {
            "matches": [{"path": {"type": match, "value": route_path(names.agent)}}],
            "filters": [
                {"type": "URLRewrite", "urlRewrite": {"path": rewrite}},
                {"type": "RequestHeaderModifier", "requestHeaderModifier": modifier},
            ],
            "backendRefs": [{"name": names.of("gateway"), "port": gateway_port}],
            "timeouts": {"request": "0s"},  # Envoy would end a turn after 15 s
        }

    parent = {"name": routing.gateway_name, "namespace": routing.gateway_namespace, "sectionName": "https"}
    rules = [
        rule("Exact", {"type": "ReplaceFullPath", "replaceFullPath": "/"}),
        rule("PathPrefix", {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}),
    ]
    spec = {"parentRefs": [parent], "hostnames": [routing.host], "rules": rules}
    return HTTP_ROUTE.document(names.metadata(names.of("gateway")), spec=spec)
