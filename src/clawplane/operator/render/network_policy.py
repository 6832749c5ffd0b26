"""What may reach the pod, and what it may reach."""

from clawplane.kube.kinds import NETWORK_POLICY
from clawplane.kube.network import addresses, in_namespace, ports
from clawplane.kube.pods import present
from clawplane.operator.render.feature import Feature
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.monitoring import metrics_port
from clawplane.operator.render.service import application_ports
from clawplane.schemas.base import Document


def network_policies(instance: Instance, features: Feature) -> list[Document]:
    if not instance.spec.security.network_policy.enabled:
        return []
    spec = present(
        podSelector={"matchLabels": instance.selector},
        policyTypes=["Ingress", "Egress"],
        ingress=_ingress(instance, features),
        egress=_egress(instance, features),
    )
    return [instance.child(NETWORK_POLICY, spec=spec)]


def _ingress(instance: Instance, features: Feature) -> list[Document]:
    """One rule for each peer, with the ports that it may use."""
    settings, number = instance.spec.security.network_policy, metrics_port(instance)
    own = [instance.namespace] if settings.allow_same_namespace_ingress else []
    callers = _peers([*own, *settings.allowed_ingress_namespaces], settings.allowed_ingress_cidrs)
    scrapers = _scrapers(instance, callers) if number else []
    served = [
        {"protocol": port["protocol"], "port": port["targetPort"]} for port in application_ports(instance, features)
    ]
    scraped = ports(number) if number else []
    rules: dict[str, Document] = {}
    for peers, allowed in (callers, served), (scrapers, scraped):
        for name, peer in {repr(peer): peer for peer in peers}.items():
            rules.setdefault(name, {"from": [peer], "ports": []})["ports"] += allowed
    return list(rules.values())


def _scrapers(instance: Instance, callers: list[Document]) -> list[Document]:
    settings, own = instance.spec.networking.metrics_ingress, _peers([instance.namespace], [])
    if settings is None:
        return own + callers
    if settings.source == "AllowedPeers":
        return _peers(settings.allowed_namespaces, settings.allowed_cidrs, settings.pod_selector)
    return own if settings.source == "SameNamespace" else []


def _egress(instance: Instance, features: Feature) -> list[Document]:
    settings = instance.spec.security.network_policy
    return [
        *([{"ports": ports(53, protocol="UDP") + ports(53)}] if settings.allow_dns else []),
        {"ports": ports(443)},
        *([{"ports": ports(6443)}] if features.rules else []),  # where the API's Service usually leads
        *features.egress,
        *({"to": [peer]} for peer in _peers([], settings.allowed_egress_cidrs)),
        *settings.additional_egress,
    ]


def _peers(namespaces: list[str], cidrs: list[str], pods: Document | None = None) -> list[Document]:
    return [
        *(in_namespace(name) | present(podSelector=pods) for name in dict.fromkeys(namespaces)),
        *map(addresses, dict.fromkeys(cidrs)),
    ]
