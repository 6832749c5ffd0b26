"""Fields of an option that Kubernetes must accept as they are."""

import re
from typing import Annotated

from pydantic import AfterValidator

from clawplane.kube.values import is_object_name, quantity

_LABEL_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"


def _is_label_name(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return (not slash or is_object_name(prefix)) and re.fullmatch(_LABEL_WORD, name, re.ASCII) is not None


def _labels(labels: dict[str, str]) -> dict[str, str]:
    for name, value in labels.items():
        if not _is_label_name(name) or (value and not re.fullmatch(_LABEL_WORD, value, re.ASCII)):
            raise ValueError("must hold Kubernetes labels, such as app.kubernetes.io/name: api")
    return labels


def dns_name(text: str) -> str:
    if not is_object_name(text):
        raise ValueError("must be a DNS name in lower case, with no scheme, port or path")
    return text


def _dns_label(text: str) -> str:
    if len(text) > 63 or "." in text or not is_object_name(text):
        raise ValueError("must be at most 63 lower-case letters, digits and inner hyphens")
    return text


def _quantity(text: str) -> str:
    if quantity(text) is None:
        raise ValueError('must be a Kubernetes quantity, such as "500m" or "2Gi"')
    return text


DnsLabel = Annotated[str, AfterValidator(_dns_label)]
DnsName = Annotated[str, AfterValidator(dns_name)]
Labels = Annotated[dict[str, str], AfterValidator(_labels)]
Quantity = Annotated[str, AfterValidator(_quantity)]
