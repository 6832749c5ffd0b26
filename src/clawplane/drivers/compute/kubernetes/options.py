"""`drivers.compute.configuration` in the Installation file. Check it with `option_problems` too, in every mode."""

import re
from dataclasses import dataclass
from ipaddress import IPv6Network, ip_address, ip_network
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from clawplane.drivers.cluster import Authentication, digest
from clawplane.kube.scalars import DnsLabel, DnsName, Labels, Quantity, dns_name
from clawplane.kube.values import quantity
from clawplane.schemas.base import Omittable, Schema
from clawplane.schemas.problems import Problem
from clawplane.schemas.scalars import Port

HARNESS_PORT = 18790
WORKSPACE_PORT = 18791
HEALTH_PORT = 18700

_MAPPED_IPV4 = IPv6Network("::ffff:0:0/96")
_PINNED = re.compile(r".+@sha256:[0-9a-f]{64}")


def _cidr(text: str) -> str:
    try:
        network = ip_network(text, strict=False) if "/" in text else None
    except ValueError:
        network = None
    if network is None:
        raise ValueError("must be an IPv4 or IPv6 CIDR, such as 10.0.8.0/24")
    if network.prefixlen == 0 or (isinstance(network, IPv6Network) and network.supernet_of(_MAPPED_IPV4)):
        raise ValueError("must not cover every address; name the range that you trust")
    return text


def _relative_path(text: str) -> str:
    if text.startswith("/") or {"", ".."} & set(text.split("/")) or text == "unconfined":
        raise ValueError("must be a path below the kubelet's seccomp folder, without ..")
    return text


Cidr = Annotated[str, AfterValidator(_cidr)]
Image = Annotated[str, Field(pattern=r"^\S+$", max_length=512)]


class Peer(Schema):
    namespace: DnsLabel
    pod_labels: Annotated[Labels, Field(min_length=1)]


class PeerWithPort(Peer):
    port: Port


class Images(Schema):
    gateway: Image
    agent: Image
    require_immutable_digest: bool


class Amounts(Schema):
    cpu: Quantity
    memory: Quantity


class Bounds(Schema):
    requests: Amounts
    limits: Amounts


class NamespaceResources(Schema):
    quota: dict[str, Quantity]
    container_defaults: Bounds


class Resources(Schema):
    gateway: Bounds
    agent: Bounds
    namespace: NamespaceResources


class Network(Schema):
    dns: Peer
    gateway_port: Port
    gateway_trusted_proxy_cidrs: Annotated[list[Cidr], Field(min_length=1)]
    gateway_clients: Omittable[list[Peer]] = None
    plugin_status_proxy_source_cidrs: Omittable[list[Cidr]] = None
    repository_credentials: Omittable[PeerWithPort] = None
    public_egress: bool = True


class NoToken(Schema):
    mode: Literal["disabled"]


class ProjectedToken(Schema):
    mode: Literal["projectedServiceAccountToken"]
    audience: Annotated[str, Field(min_length=1)]
    expiration_seconds: Annotated[int, Field(ge=600, le=2**32)]  # the API server's own bounds


class ManagedProxy(PeerWithPort):
    hostname: DnsName


class Channels(Schema):
    proxy_url: str
    managed_proxy: Omittable[ManagedProxy] = None


class Runtime(Schema):
    transport_secret_prefix: Annotated[DnsName, Field(max_length=200)]
    gateway_storage_class_name: DnsName
    node_selector: Omittable[Labels] = None
    gateway_node_selector: Omittable[Labels] = None
    native_open_claw_session_capacity: Annotated[int, Field(ge=1, le=1024)] = 8
    codex_seccomp_profile: Omittable[Annotated[str, AfterValidator(_relative_path)]] = None
    channels: Omittable[Channels] = None


class SandboxRouting(Schema):
    domain: DnsName
    public_port: Omittable[Port] = None


class Routing(Schema):
    gateway_name: DnsName
    gateway_namespace: DnsLabel
    envoy_namespace: DnsLabel
    hostname: Annotated[str, AfterValidator(lambda text: text and dns_name(text))] = ""
    endpoint_port: Port = 443
    envoy_https_target_port: Port = 10_443
    sandbox: Omittable[SandboxRouting] = None

    @property
    def gateway_digest(self) -> str:
        return digest(f"{self.gateway_namespace}/{self.gateway_name}", 12)

    @property
    def host(self) -> str:
        return self.hostname or f"occ-gateway-{self.gateway_digest}.{self.envoy_namespace}.svc"


class HarnessRouting(Routing):
    hostname: DnsName


class ExecutionNetwork(Schema):
    dns: Peer
    harness_endpoint_cidrs: list[Cidr]
    gateway_endpoint_cidrs: list[Cidr]
    plugin_status_proxy_source_cidrs: list[Cidr]


class ExecutionCluster(Schema):
    authentication: Authentication
    harness_routing: HarnessRouting
    network: ExecutionNetwork
    ca_bundle: Omittable[str] = None


class KubernetesOptions(Schema):
    authentication: Authentication
    images: Images
    resources: Resources
    network: Network
    service_principal_credentials: Annotated[NoToken | ProjectedToken, Field(discriminator="mode")]
    runtime: Omittable[Runtime] = None
    gateway_routing: Omittable[Routing] = None
    execution_cluster: Omittable[ExecutionCluster] = None


@dataclass(frozen=True, kw_only=True)
class TenantBindings:
    """Has the worker bind the chart's tenant roles in each tenant's namespace."""

    role_prefix: str
    namespace: str
    """Where the API's and the worker's ServiceAccounts are."""


def option_problems(options: KubernetesOptions) -> list[Problem]:
    """The rules that span several fields."""
    problems = [
        Problem(("images", name), "must end in @sha256: and 64 hex digits, as requireImmutableDigest is true")
        for name, image in (("gateway", options.images.gateway), ("agent", options.images.agent))
        if options.images.require_immutable_digest and not _PINNED.fullmatch(image)
    ]
    resources, clients = options.resources, ("network", "gatewayClients")
    problems += _above_limits(resources.gateway, "gateway") + _above_limits(resources.agent, "agent")
    problems += _above_limits(resources.namespace.container_defaults, "namespace", "containerDefaults")
    if options.gateway_routing and options.network.gateway_clients is not None:
        problems.append(Problem(clients, "must be left out with gatewayRouting, which admits Envoy alone"))
    if not (options.gateway_routing or options.network.gateway_clients):
        problems.append(Problem(clients, "must name the API's pods, unless gatewayRouting is set"))
    if options.network.gateway_port == HEALTH_PORT:
        problems.append(Problem(("network", "gatewayPort"), f"must not be {HEALTH_PORT}, which the probes use"))
    if options.runtime and options.runtime.channels and not _is_usable(options.runtime.channels):
        message = "must be http:// or https://, an IP address or managedProxy's hostname, and a port"
        problems.append(Problem(("runtime", "channels", "proxyUrl"), message))
    return problems


def production_problems(options: KubernetesOptions) -> list[Problem]:
    problems = []
    if not options.images.require_immutable_digest:
        problems.append(Problem(("images", "requireImmutableDigest"), "must be true in production"))
    if options.runtime is None:
        problems.append(Problem(("runtime",), "is required in production"))
    if not isinstance(options.service_principal_credentials, ProjectedToken):
        message = "must be projectedServiceAccountToken in production"
        problems.append(Problem(("servicePrincipalCredentials", "mode"), message))
    return problems


def _above_limits(bounds: Bounds, *path: str) -> list[Problem]:
    return [
        Problem(("resources", *path, "requests", name), "must not be above its limit")
        for name, requested in bounds.requests
        if (quantity(requested) or 0) > (quantity(getattr(bounds.limits, name)) or 0)
    ]


def _is_usable(channels: Channels) -> bool:
    try:
        url = urlsplit(channels.proxy_url)
        if managed := channels.managed_proxy:
            known = (url.hostname, url.port) == (managed.hostname, managed.port)
        else:
            known = bool(ip_address(url.hostname or "") and url.port)
    except ValueError:
        return False
    bare = url.username is None and url.path in ("", "/") and not (url.query or url.fragment)
    return known and bare and url.scheme in ("http", "https")
