"""The Ingress, with what nginx or Traefik needs to enforce its settings."""

import re
from collections.abc import Sequence

from clawplane.kube.kinds import INGRESS, MIDDLEWARE, Key
from clawplane.kube.pods import present
from clawplane.operator.crd.networking import Ingress, IngressHost, IngressPath
from clawplane.operator.render.feature import GATEWAY_PORT
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.secrets import login_secret_name
from clawplane.schemas.base import Document

_HSTS_SECONDS = 365 * 24 * 3600
_BURST_SECONDS = 5  # as nginx allows; a page of the Control UI asks for many files at once
_ROUTER = "traefik.ingress.kubernetes.io/router."


def controller_of(settings: Ingress) -> str | None:
    return next((name for name in ("nginx", "traefik") if name in settings.class_name.lower()), None)


def safeguards(instance: Instance) -> list[Document]:
    """The Middlewares that an Ingress under Traefik can serve without."""
    settings = instance.spec.networking.ingress
    if not (settings.enabled and settings.hosts and controller_of(settings) == "traefik"):
        return []
    security, specs = settings.security, dict[str, Document]()
    # A request can claim to be HTTPS, and so pass the redirect. It must not get round a client certificate that way.
    if security.force_https and _ROUTER + "tls.options" not in settings.annotations:
        specs["redirect"] = {"redirectScheme": {"scheme": "https", "permanent": True}}
    if security.enable_hsts:
        specs["hsts"] = {"headers": {"stsSeconds": _HSTS_SECONDS, "stsIncludeSubdomains": True, "forceSTSHeader": True}}
    if (limit := security.rate_limiting) and limit.enabled and (rate := limit.requests_per_second) > 0:
        specs["rate-limit"] = {"rateLimit": {"average": rate, "burst": rate * _BURST_SECONDS}}
    # Whoever has made such a Middleware by hand may well have named it NAME-hsts.
    return [instance.child(MIDDLEWARE, f"{instance.name}-operator-{name}", spec=spec) for name, spec in specs.items()]


def ingress_objects(instance: Instance, guards: Sequence[Document]) -> list[Document]:
    """`guards` are those of `safeguards` that exist. Traefik drops a route that names any other."""
    settings, login = instance.spec.networking.ingress, login_secret_name(instance)
    controller = controller_of(settings)
    # Better no Ingress than one that lacks the password that was asked for.
    if not (settings.enabled and settings.hosts) or (login and not controller):
        return []
    if controller == "traefik":
        return _traefik(instance, login, guards)
    return [_ingress(instance, _nginx(settings, login) if controller else {})]


def _ingress(instance: Instance, generated: dict[str, str]) -> Document:
    settings = instance.spec.networking.ingress
    tls = [present(hosts=entry.hosts, secretName=entry.secret_name) for entry in settings.tls]
    spec = _routes(instance) | present(tls=tls)
    return instance.child(INGRESS, annotations=settings.annotations | generated, spec=spec)


def _routes(instance: Instance) -> Document:
    settings = instance.spec.networking.ingress
    return present(ingressClassName=settings.class_name, rules=[_rule(instance, host) for host in settings.hosts])


def _rule(instance: Instance, host: IngressHost) -> Document:
    paths = [
        {
            "path": path.path or "/",
            "pathType": path.path_type,
            "backend": {"service": {"name": instance.name, "port": {"number": path.port or GATEWAY_PORT}}},
        }
        for path in host.paths or [IngressPath()]
    ]
    return present(host=host.host, http={"paths": paths})


def _nginx(settings: Ingress, login: str) -> dict[str, str]:
    security = settings.security
    annotations = {  # WebSockets are long-lived, and belong to one replica
        "proxy-read-timeout": "3600",
        "proxy-send-timeout": "3600",
        "proxy-http-version": "1.1",
        "upstream-hash-by": "$binary_remote_addr",
    }
    if security.force_https:
        annotations |= {"ssl-redirect": "true", "force-ssl-redirect": "true"}
    if security.enable_hsts:
        header = f"Strict-Transport-Security: max-age={_HSTS_SECONDS}; includeSubDomains"
        annotations["configuration-snippet"] = f'more_set_headers "{header}";'
    if security.rate_limiting and security.rate_limiting.enabled:
        annotations["limit-rps"] = str(security.rate_limiting.requests_per_second)
    if login:
        annotations |= {
            "auth-type": "basic",
            "auth-secret": login,
            "auth-realm": security.basic_auth.realm or "OpenClaw",
        }
    return {f"nginx.ingress.kubernetes.io/{name}": value for name, value in annotations.items()}


def _traefik(instance: Instance, login: str, guards: Sequence[Document]) -> list[Document]:
    settings = instance.spec.networking.ingress
    password = {"basicAuth": present(secret=login, realm=settings.security.basic_auth.realm)}
    logins = [instance.child(MIDDLEWARE, f"{instance.name}-basic-auth", spec=password)] if login else []
    last = _reference(logins[0]) if logins else settings.annotations.get(_ROUTER + "middlewares", "")
    redirects = [each for each in guards if "redirectScheme" in each["spec"]]
    chain = [*(_reference(each) for each in guards if each not in redirects), last]
    ingress = _ingress(instance, _router("websecure" if settings.security.force_https else "", chain))
    return [*logins, ingress, *(_redirecting(instance, each, chain) for each in redirects)]


def _redirecting(instance: Instance, redirect: Document, chain: list[str]) -> Document:
    """An Ingress of its own, as the redirect would loop on `websecure` wherever a load balancer ends TLS."""
    own = instance.spec.networking.ingress.annotations
    dns = {name: value for name, value in own.items() if name.startswith("external-dns.")}  # the two must agree
    annotations = dns | _router("web", [_reference(redirect), *chain])
    return instance.child(INGRESS, redirect["metadata"]["name"], annotations=annotations, spec=_routes(instance))


def _router(entry_point: str, middlewares: list[str]) -> dict[str, str]:
    settings = present(entrypoints=entry_point, middlewares=",".join(filter(None, middlewares)))
    return {_ROUTER + name: value for name, value in settings.items()}


def _reference(middleware: Document) -> str:
    """Traefik makes one hyphen of several."""
    return re.sub("-+", "-", "-".join(Key.of(middleware))) + "@kubernetescrd"
