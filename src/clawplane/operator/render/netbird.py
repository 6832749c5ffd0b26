"""The pod on a NetBird network."""

from clawplane.kube.network import ports
from clawplane.kube.pods import from_secret, mount, scratch, variables
from clawplane.operator.render.containers import as_pod_user, container, resources
from clawplane.operator.render.feature import NOTHING, Feature
from clawplane.operator.render.inputs import Instance

_STATE = "/tmp/netbird"


def netbird(instance: Instance) -> Feature:
    settings = instance.spec.netbird
    if not settings.enabled:
        return NOTHING
    environment = variables(
        NB_USE_NETSTACK_MODE="true",
        NB_FOREGROUND_MODE="true",
        NB_STATE_DIR=_STATE,
        NB_CONFIG=f"{_STATE}/config.json",
        NB_HOSTNAME=settings.hostname or instance.name,
    )
    if settings.management_url:
        environment += variables(NB_MANAGEMENT_URL=settings.management_url)
    if key_secret := (settings.setup_key_secret_ref or {}).get("name"):
        environment.append(from_secret("NB_SETUP_KEY", key_secret, settings.setup_key_secret_key or "setupkey"))
    peer = container(
        instance,
        "netbird",
        settings.image,
        env=environment,
        volumeMounts=[mount("netbird-state", _STATE)],
        resources=resources(settings.resources, cpu=("50m", "200m"), memory=("64Mi", "256Mi")),
        securityContext=as_pod_user(instance),
    )
    return Feature(
        containers=[peer],
        volumes=[scratch("netbird-state")],
        egress=[{"ports": ports(33073, 10000) + ports(51820, 3478, protocol="UDP")}],
    )
