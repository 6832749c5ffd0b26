"""How traffic reaches an instance."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.operator.crd.base import Filled, Int32, OpenSection, Port, Section
from clawplane.operator.crd.kubernetes import LabelSelector


class ServicePort(Section):
    name: Filled
    """The port's name."""
    port: Port
    """Its number on the Service."""
    target_port: Port | None = None
    """Its number in the pod, if that differs. The gateway's relay listens on 18790."""
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"
    """Its protocol."""


class Service(Section):
    type: Literal["ClusterIP", "LoadBalancer", "NodePort"] = "ClusterIP"
    """How far the Service is exposed."""
    annotations: dict[str, str] = {}
    """For the Service."""
    ports: Annotated[list[ServicePort], Field(max_length=20)] = []
    """Replace the ports of the gateway, canvas, browser and terminal."""


class IngressPath(Section):
    path: str = "/"
    """The path to route."""
    path_type: Literal["Prefix", "Exact", "ImplementationSpecific"] = "Prefix"
    """How it is matched."""
    port: Port | None = None
    """The Service's port; 18789 if unset."""


class IngressHost(Section):
    host: str
    """A host name."""
    paths: list[IngressPath] = []
    """Its paths; everything if unset."""


class IngressTls(Section):
    hosts: list[str] = []
    """The names on the certificate."""
    secret_name: str = ""
    """The Secret that holds it."""


class RateLimiting(Section):
    enabled: bool = True
    """Limits each client's requests, under nginx or Traefik."""
    requests_per_second: Int32 = 10
    """The limit."""


class BasicAuth(Section):
    enabled: bool = False
    """Asks for a password at the Ingress. The class must be nginx's or Traefik's."""
    existing_secret: str = ""
    """A Secret of your own with htpasswd lines under `auth`, in place of a generated password."""
    username: Annotated[str, Field(max_length=64)] = "openclaw"
    """The user name of the generated login."""
    realm: str = "OpenClaw"
    """What the browser's prompt calls the site."""


class IngressSecurity(Section):
    force_https: bool = Field(default=True, alias="forceHTTPS")
    """Redirects HTTP to HTTPS, under nginx or Traefik."""
    enable_hsts: bool = Field(default=True, alias="enableHSTS")
    """Sends Strict-Transport-Security, under Traefik, or under an nginx that allows snippets."""
    rate_limiting: RateLimiting | None = None
    """No limit if unset."""
    basic_auth: BasicAuth = BasicAuth()
    """A password in front of the gateway's own token."""


class Ingress(Section):
    enabled: bool = False
    """Creates an Ingress."""
    class_name: str = ""
    """Its class. A name that holds `nginx` or `traefik` gets that controller's annotations."""
    annotations: dict[str, str] = {}
    """For the Ingress. Generated ones beat them."""
    hosts: list[IngressHost] = []
    """What it routes."""
    tls: list[IngressTls] = []
    """Its certificates."""
    security: IngressSecurity = IngressSecurity()
    """What the Ingress controller enforces."""


class ParentReference(Section):
    name: Filled
    """A Gateway."""
    namespace: str = ""
    """Its namespace, if not the instance's."""
    section_name: str = ""
    """One of its listeners."""


class HttpRoute(Section):
    enabled: bool = False
    """Creates a Gateway API HTTPRoute."""
    parent_refs: list[ParentReference] = []
    """The Gateways that it attaches to."""
    hostnames: list[str] = []
    """The hosts that it answers for."""
    port: Port | None = None
    """The Service's port; 18789 if unset."""
    annotations: dict[str, str] = {}
    """For the HTTPRoute."""


class MetricsIngress(OpenSection):
    source: Literal["SameNamespace", "AllowedPeers", "None"] = Field(default="SameNamespace", alias="from")
    """Who may scrape: the instance's namespace, the peers listed here, or nobody."""
    allowed_namespaces: list[str] = []
    """Namespaces, under `AllowedPeers`."""
    allowed_cidrs: list[str] = Field(default=[], alias="allowedCIDRs")
    """Address ranges, under `AllowedPeers`."""
    pod_selector: LabelSelector | None = None
    """Narrows those namespaces to some of their pods."""


class Networking(Section):
    service: Service = Service()
    """The Service, which has the instance's name."""
    ingress: Ingress = Ingress()
    """An Ingress in front of it."""
    http_route: HttpRoute = HttpRoute()
    """An HTTPRoute in front of it."""
    metrics_ingress: MetricsIngress | None = None
    """Who may reach the metrics port. If unset: the instance's namespace, and whoever may reach the gateway."""
