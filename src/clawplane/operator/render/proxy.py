"""The relay that lets a gateway on loopback be reached, and probed, at the pod's address."""

from clawplane.kube.pods import mount, port, restricted, scratch
from clawplane.operator.render.containers import container, resources
from clawplane.operator.render.feature import GATEWAY_PORT, Feature
from clawplane.operator.render.inputs import Instance

CANVAS_PORT = 18793
_RELAYED = {"gateway": (GATEWAY_PORT, 18790), "canvas": (CANVAS_PORT, 18794)}
_NO_PAIRING = {"gateway": {"controlUi": {"dangerouslyDisableDeviceAuth": True}}}  # those releases cannot, in a pod

_NGINX_CONF = """\
worker_processes 1;
pid /tmp/nginx.pid;
error_log stderr warn;
events {{ worker_connections 4096; }}
stream {{
  proxy_timeout 24h;
{}}}
""".format(
    "".join(f"  server {{ listen {outer}; proxy_pass 127.0.0.1:{inner}; }}\n" for inner, outer in _RELAYED.values())
)


def proxy(instance: Instance) -> Feature:
    gateway = instance.spec.gateway
    if not gateway.enabled:
        direct = {name: (inner, inner) for name, (inner, _) in _RELAYED.items()}
        return Feature(config={"gateway": {"bind": "lan"}}, retired_config=_NO_PAIRING, ports=direct)
    relay = container(
        instance,
        "gateway-proxy",
        gateway.image,
        ports=[port("gw-proxy", _RELAYED["gateway"][1]), port("canvas-proxy", _RELAYED["canvas"][1])],
        volumeMounts=[
            mount("config", "/etc/nginx/nginx.conf", sub_path="nginx.conf", read_only=True),
            mount("gateway-proxy-tmp", "/tmp"),
        ],
        resources=resources(gateway.resources, cpu=("10m", "100m"), memory=("16Mi", "64Mi")),
        securityContext=restricted(user=101),
    )
    return Feature(
        containers=[relay],
        volumes=[scratch("gateway-proxy-tmp")],
        config={"gateway": {"bind": "loopback"}},
        retired_config=_NO_PAIRING,
        files={"nginx.conf": _NGINX_CONF},
        ports=_RELAYED,
    )
