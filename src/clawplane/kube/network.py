"""Parts of a NetworkPolicy's rules."""

from collections.abc import Mapping

from clawplane.schemas.base import Document


def ports(*numbers: int | str, protocol: str = "TCP") -> list[Document]:
    return [{"protocol": protocol, "port": number} for number in numbers]


def pods_with(labels: Mapping[str, str]) -> Document:
    return {"podSelector": {"matchLabels": dict(labels)}}


def in_namespace(name: str) -> Document:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


def addresses(cidr: str) -> Document:
    return {"ipBlock": {"cidr": cidr}}
