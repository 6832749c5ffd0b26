"""The Ingress, with what nginx or Traefik needs to enforce its settings."""

from clawplane.kube.kinds import INGRESS, MIDDLEWARE
from clawplane.kube.pods import present
from clawplane.operator.crd.networking import Ingress, IngressHost, IngressPath
from clawplane.operator.render.feature import GATEWAY_PORT
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.secrets import login_secret_name
from clawplane.schemas.base import Document


def controller_of(settings: Ingress) -> str | None:
    return next((name for name in ("nginx", "traefik") if name in settings.class_name.lower()), None)


def ingress_objects(instance: Instance) -> list[Document]:
    settings, login = instance.spec.networking.ingress, login_secret_name(instance)
    controller = controller_of(settings)
    # Better no Ingress than one that lacks the password that was asked for.
    if not (settings.enabled and settings.hosts) or (login and not controller):
        return []
    generated = _nginx(settings, login) if controller == "nginx" else _traefik(instance, login) if controller else {}
    annotations = {f"{controller}.ingress.kubernetes.io/{name}": value for name, value in generated.items()}
    spec = present(
        ingressClassName=settings.class_name,
        rules=[_rule(instance, host) for host in settings.hosts],
        tls=[present(hosts=entry.hosts, secretName=entry.secret_name) for entry in settings.tls],
    )
    ingress = instance.child(INGRESS, annotations=settings.annotations | annotations, spec=spec)
    if login and controller == "traefik":
        guard = {"basicAuth": present(secret=login, realm=settings.security.basic_auth.realm)}
        return [instance.child(MIDDLEWARE, f"{instance.name}-basic-auth", spec=guard), ingress]
    return [ingress]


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
        header = "Strict-Transport-Security: max-age=31536000; includeSubDomains"
        annotations["configuration-snippet"] = f'more_set_headers "{header}";'
    if security.rate_limiting and security.rate_limiting.enabled:
        annotations["limit-rps"] = str(security.rate_limiting.requests_per_second)
    if login:
        annotations |= {
            "auth-type": "basic",
            "auth-secret": login,
            "auth-realm": security.basic_auth.realm or "OpenClaw",
        }
    return annotations


def _traefik(instance: Instance, login: str) -> dict[str, str]:
    annotations = {"router.entrypoints": "websecure"} if instance.spec.networking.ingress.security.force_https else {}
    if login:
        annotations["router.middlewares"] = f"{instance.namespace}-{instance.name}-basic-auth@kubernetescrd"
    return annotations
