"""The instance's Service."""

from clawplane.kube.kinds import SERVICE
from clawplane.operator.render.feature import Feature
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.monitoring import metrics_port
from clawplane.schemas.base import Document


def service(instance: Instance, features: Feature) -> Document:
    settings, ports = instance.spec.networking.service, application_ports(instance, features)
    number = metrics_port(instance)
    if number and not any(port["name"] == "metrics" or port["port"] == number for port in ports):
        ports.append(_port("metrics", number, number))
    spec = {"type": settings.type, "selector": instance.selector, "ports": ports}
    return instance.child(SERVICE, annotations=settings.annotations, spec=spec)


def application_ports(instance: Instance, features: Feature) -> list[Document]:
    chosen = instance.spec.networking.service.ports
    return [_port(port.name, port.port, port.target_port or port.port, port.protocol) for port in chosen] or [
        _port(name, *numbers) for name, numbers in features.ports.items()
    ]


def _port(name: str, number: int, target: int, protocol: str = "TCP") -> Document:
    return {"name": name, "port": number, "targetPort": target, "protocol": protocol}
