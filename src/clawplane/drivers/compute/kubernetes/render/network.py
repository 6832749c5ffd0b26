"""Who may reach whom: the NetworkPolicies of a tenant and of each Agent."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_network
from urllib.parse import urlsplit

from clawplane.contracts import ResourceConflictError, Revision
from clawplane.drivers.compute.kubernetes.options import (
    HARNESS_PORT,
    WORKSPACE_PORT,
    Channels,
    KubernetesOptions,
    Peer,
    PeerWithPort,
    Routing,
)
from clawplane.drivers.compute.kubernetes.render.names import (
    AGENT,
    CALLS_MODEL,
    PROFILE,
    REVISION,
    ROLE,
    Names,
    is_dedicated,
)
from clawplane.kube.kinds import NETWORK_POLICY
from clawplane.kube.network import addresses, in_namespace, pods_with, ports
from clawplane.schemas.base import Document

_PRIVATE = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"]
_SERVICE_HOST = re.compile(r"[^.]+\.([a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?)\.svc(?:\..+)?")
_MODEL_PROXY_PODS = {"app.kubernetes.io/component": "model-proxy"}


def tenant_policies(metadata: Callable[[str], Document], options: KubernetesOptions) -> list[Document]:
    network, routing = options.network, options.gateway_routing
    dns = {"to": [_peer(network.dns)], "ports": ports(53, 5353, protocol="UDP") + ports(53, 5353)}
    clients = [_envoy(routing)] if routing else network.gateway_clients or []
    # By name, since a gateway keeps the port that it was deployed with.
    served = {"from": [_peer(client) for client in clients], "ports": ports("http")}
    return [
        _policy(metadata("default-deny"), {}),
        _policy(metadata("allow-dns"), PROFILE, egress=[dns]),
        _policy(metadata("allow-gateway-ingress"), PROFILE | {ROLE: "gateway"}, ingress=[served]),
    ]


def agent_policies(
    names: Names, revision: Revision, options: KubernetesOptions, predecessor: Revision | None = None
) -> list[Document]:
    """A gateway calls its Harness, and never the other way round."""

    def policy(name: str, pods: Mapping[str, str], **rules: list[Document]) -> Document:
        return _policy(names.metadata(names.of(name)), {**PROFILE, **pods}, **rules)

    callers = {AGENT: names.agent.id, **CALLS_MODEL}
    public = [{"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": _PRIVATE}}], "ports": ports(443)}]
    if not options.network.public_egress:
        # A revision from before the closing has no other way to its model, and keeps this one while it serves.
        direct = next((each for each in (revision, predecessor) if each and not each.model_proxy_url), None)
        callers, public = (callers | {REVISION: direct.id}, public) if direct else (callers, [])
    policies = [policy("allow-agent-runtime", callers, egress=public)]
    if way := to_model_proxy(revision.model_proxy_url):
        metadata = names.metadata(names.of("allow-model-proxy", revision), revision)
        policies.append(_policy(metadata, {**PROFILE, **CALLS_MODEL, REVISION: revision.id}, egress=[way]))
    if not is_dedicated(revision):
        return policies
    gateway, harness, linked = names.pods("gateway"), names.pods("agent"), ports(HARNESS_PORT, WORKSPACE_PORT)
    policies += [
        policy("allow-gateway-agent", gateway, egress=[{"to": [pods_with(harness)], "ports": linked}]),
        # Of either profile, as a Harness that a Sandbox fences must still be reached.
        _policy(
            names.metadata(names.of("allow-agent-gateway")),
            harness,
            ingress=[{"from": [pods_with(gateway)], "ports": linked}],
        ),
    ]
    if channels := options.runtime and options.runtime.channels:
        policies.append(policy("allow-gateway-channels", gateway, egress=[_to_proxy(channels)]))
    return policies


def to_model_proxy(proxy_url: str | None) -> Document | None:
    """None unless the URL names an address or a Service: a NetworkPolicy knows no other names."""
    url = urlsplit(proxy_url or "")
    host, port = url.hostname or "", ports(url.port or (443 if url.scheme == "https" else 80))
    if service := _SERVICE_HOST.fullmatch(host):
        return {"to": [_peer(Peer(namespace=service[1], pod_labels=_MODEL_PROXY_PODS))], "ports": port}
    with suppress(ValueError):
        return {"to": [addresses(str(ip_network(host)))], "ports": port}
    return None


def broker_policy(names: Names, revision: Revision, broker: PeerWithPort) -> Document:
    """It is the revision's own, so one with no repositories has no way to their broker."""
    metadata = names.metadata(names.of("allow-repositories", revision), revision)
    egress = {"to": [_peer(broker)], "ports": ports(broker.port)}
    return _policy(metadata, {**PROFILE, **CALLS_MODEL, REVISION: revision.id}, egress=[egress])


def require_way_to_model(revision: Revision, options: KubernetesOptions) -> None:
    if options.network.public_egress or to_model_proxy(revision.model_proxy_url):
        return
    remedy = "Set the Agent's modelProxy to required"
    if revision.model_proxy_url:
        remedy = "OCC_MODEL_PROXY_URL must name its Service or its IP address"
    raise ResourceConflictError(f"Here an Agent reaches its model only through the model proxy. {remedy}.")


def _policy(
    metadata: Document, pods: Mapping[str, str], *, ingress: Sequence[Document] = (), egress: Sequence[Document] = ()
) -> Document:
    """Even an empty list is stated, so that a rule which someone adds counts as drift."""
    rules = {"policyTypes": ["Ingress", "Egress"], "ingress": list(ingress), "egress": list(egress)}
    return NETWORK_POLICY.document(metadata, spec=pods_with(pods) | rules)


def _envoy(routing: Routing) -> Peer:
    owner = "gateway.envoyproxy.io/owning-gateway"
    labels = {f"{owner}-name": routing.gateway_name, f"{owner}-namespace": routing.gateway_namespace}
    return Peer(namespace=routing.envoy_namespace, pod_labels=labels)


def _to_proxy(channels: Channels) -> Document:
    if managed := channels.managed_proxy:
        return {"to": [_peer(managed)], "ports": ports(managed.port)}
    url = urlsplit(channels.proxy_url)
    return {"to": [addresses(str(ip_network(url.hostname or "")))], "ports": ports(url.port or 0)}


def _peer(peer: Peer) -> Document:
    return in_namespace(peer.namespace) | pods_with(peer.pod_labels)
