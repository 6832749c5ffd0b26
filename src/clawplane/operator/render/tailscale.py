"""The gateway on a tailnet."""

import json

from clawplane.kube.network import ports
from clawplane.kube.pods import from_secret, mount, scratch, variables
from clawplane.operator.render.containers import after_the_gateway, as_pod_user, container, resources, setup_step
from clawplane.operator.render.feature import GATEWAY_PORT, NOTHING, Feature
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document

_SOCKET_FOLDER = "/var/run/tailscale"
_SOCKET = variables(TS_SOCKET=f"{_SOCKET_FOLDER}/tailscaled.sock")
_SERVE_FILE = "tailscale-serve.json"


def tailscale(instance: Instance) -> Feature:
    settings = instance.spec.tailscale
    if not settings.enabled:
        return NOTHING
    copy = ["cp", "/usr/local/bin/tailscale", "/tailscale-bin/tailscale"]  # the gateway asks it who a caller is
    command = [mount("tailscale-bin", "/tailscale-bin")]
    state = {"apiGroups": [""], "resources": ["secrets"], "resourceNames": [state_secret_name(instance)]}
    return Feature(
        init_containers=[setup_step(instance, "init-tailscale-bin", settings.image, copy, volumeMounts=command)],
        containers=[_daemon(instance)],
        volumes=[scratch(f"tailscale-{name}") for name in ("socket", "bin", "tmp")],
        environment=_SOCKET,
        mounts=[
            mount("tailscale-socket", _SOCKET_FOLDER, read_only=True),
            mount("tailscale-bin", "/tailscale-bin", read_only=True),
        ],
        path=["/tailscale-bin"],
        config={"gateway": {"auth": {"allowTailscale": True}}} if settings.auth_sso else {},
        files={_SERVE_FILE: json.dumps(_serve_config(funnel=settings.mode == "funnel"), indent=2)},
        egress=[{"ports": ports(3478, 41641, protocol="UDP")}],
        rules=[state | {"verbs": ["get", "update", "patch"]}],
    )


def state_secret_name(instance: Instance) -> str:
    return f"{instance.name}-ts-state" if instance.spec.tailscale.enabled else ""


def key_secret_name(instance: Instance) -> str:
    settings = instance.spec.tailscale
    return str((settings.auth_key_secret_ref or {}).get("name", "")) if settings.enabled else ""


def _daemon(instance: Instance) -> Document:
    settings, key_secret = instance.spec.tailscale, key_secret_name(instance)
    serve_path = f"/etc/tailscale/serve/{_SERVE_FILE}"
    fixed = variables(
        TS_USERSPACE="true",
        TS_STATE_DIR="/tmp/tailscale",
        TS_SERVE_CONFIG=serve_path,
        TS_HOSTNAME=settings.hostname or instance.name,
        TS_KUBE_SECRET=state_secret_name(instance),
    )
    key = [from_secret("TS_AUTHKEY", key_secret, settings.auth_key_secret_key or "authkey")] if key_secret else []
    return container(
        instance,
        "tailscale",
        settings.image,
        env=[*fixed, *_SOCKET, *key],
        volumeMounts=[
            mount("tailscale-socket", _SOCKET_FOLDER),
            mount("tailscale-tmp", "/tmp"),
            mount("config", serve_path, sub_path=_SERVE_FILE, read_only=True),
        ],
        lifecycle=after_the_gateway("sh", f"nc -z 127.0.0.1 {GATEWAY_PORT}"),
        resources=resources(settings.resources, cpu=("50m", "200m"), memory=("64Mi", "256Mi")),
        securityContext=as_pod_user(instance),
    )


def _serve_config(*, funnel: bool) -> Document:
    host = "${TS_CERT_DOMAIN}:443"
    web = {host: {"Handlers": {"/": {"Proxy": f"http://127.0.0.1:{GATEWAY_PORT}"}}}}
    return {"TCP": {"443": {"HTTPS": True}}, "Web": web} | ({"AllowFunnel": {host: True}} if funnel else {})
