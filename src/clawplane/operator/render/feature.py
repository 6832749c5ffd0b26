"""What one feature of the spec adds to an instance. The objects are built from the sum of them all."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import reduce
from typing import Any

from clawplane.openclaw.values import with_defaults
from clawplane.schemas.base import Document

HOME = "/home/openclaw"
STATE = f"{HOME}/.openclaw"
SCRIPTS = "/operator-config"
GATEWAY_PORT = 18789


@dataclass(frozen=True, kw_only=True)
class Feature:
    init_containers: list[Document] = field(default_factory=list)
    containers: list[Document] = field(default_factory=list)
    volumes: list[Document] = field(default_factory=list)
    environment: list[Document] = field(default_factory=list)
    """For the gateway's container, like `mounts` and `path`."""
    mounts: list[Document] = field(default_factory=list)
    path: list[str] = field(default_factory=list)
    config: Document = field(default_factory=dict)
    """For `openclaw.json`, wherever the user's is silent."""
    retired_config: Document = field(default_factory=dict)
    """What OpenClaw needed before 2026.8, and now refuses. Only the pod can tell which release it has."""
    files: dict[str, str] = field(default_factory=dict)
    """For the ConfigMap that holds the config."""
    ports: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By name: the Service's port, and the pod's."""
    egress: list[Document] = field(default_factory=list)
    rules: list[Document] = field(default_factory=list)
    """For the Role. A pod with any gets a token, and a way to the API server."""


NOTHING = Feature()


def combined(features: Iterable[Feature]) -> Feature:
    def both(one: Any, other: Any) -> Any:
        return with_defaults(other, one) if isinstance(one, dict) else one + other

    chosen = [feature for feature in features if feature is not NOTHING]
    return Feature(**{f.name: reduce(both, (getattr(each, f.name) for each in chosen)) for f in fields(Feature)})
