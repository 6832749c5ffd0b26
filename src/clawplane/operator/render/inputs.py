"""What the renderer is given: an instance, and the contents of what it refers to."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from clawplane.kube.kinds import Key, Kind
from clawplane.kube.pods import present
from clawplane.openclaw.values import text
from clawplane.operator.crd.instance import INSTANCE, InstanceSpec
from clawplane.operator.packs.model import Pack
from clawplane.schemas.base import Document

PREFIX = "openclaw.rocks/"
TEMPLATE_HASH = PREFIX + "template-hash"
INSTANCE_LABEL = "app.kubernetes.io/instance"
JOB_INSTANCE_LABEL, JOB_TYPE_LABEL = PREFIX + "instance", PREFIX + "job-type"
MANAGED_BY = {"app.kubernetes.io/managed-by": "openclaw-operator"}
MANAGED = {"app.kubernetes.io/name": "openclaw"} | MANAGED_BY

EDITION = 2
"""Of the pod and its config. A release that renders either differently adds an edition, and keeps the earlier ones.

2: `caBundle` reaches every container, and our origins join a config's own.
"""


@dataclass(frozen=True, eq=False)
class Instance:
    namespace: str
    name: str
    spec: InstanceSpec
    """With the cluster's defaults filled in."""
    uid: str = ""
    """Empty for an instance in a file, which can own nothing."""
    leaving: bool = False
    halted: bool = False
    """Whether its volume is needed for something else, so that no pod may run."""
    edition: int = EDITION

    def stopped(self) -> "Instance":
        return replace(self, halted=True)

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def selector(self) -> dict[str, str]:
        return {"app.kubernetes.io/name": "openclaw", INSTANCE_LABEL: self.name}

    @property
    def labels(self) -> dict[str, str]:
        return self.selector | MANAGED

    @property
    def ownership(self) -> list[Document]:
        owner = {"apiVersion": INSTANCE.api_version, "kind": INSTANCE.name, "name": self.name, "uid": self.uid}
        return [owner | {"controller": True, "blockOwnerDeletion": True}] if self.uid else []

    @property
    def source_config_maps(self) -> set[str]:
        """The user's ConfigMaps that the operator reads: the config's and the workspaces'."""
        workspaces = (self.spec.workspace, *self.spec.workspace.additional_workspaces)
        references = (self.spec.config.config_map_ref, *(each.config_map_ref for each in workspaces))
        return {reference.name for reference in references if reference}

    def config_map_name(self, suffix: str) -> str:
        """`NAME-config` is a natural name for a user's own ConfigMap too, and that one must not be overwritten."""
        name = f"{self.name}-{suffix}"
        spec, bundle = self.spec, self.spec.security.ca_bundle
        read = self.source_config_maps | {
            bundle.config_map_name if bundle else "",
            *(text(source, "configMapRef", "name") for source in spec.env_from),
            *(text(variable, "valueFrom", "configMapKeyRef", "name") for variable in spec.env),
        }
        return f"{name}-rendered" if name in read else name

    def child(
        self,
        kind: Kind,
        name: str = "",
        labels: Mapping[str, str] = {},
        annotations: Mapping[str, str] = {},
        **body: object,
    ) -> Document:
        metadata = present(
            name=name or self.name,
            namespace=self.namespace,
            labels={**labels, **self.labels},
            annotations=dict(annotations),
            ownerReferences=self.ownership,
        )
        return kind.document(metadata, **present(**body))


@dataclass(frozen=True)
class Sources:
    """Whatever is not here is missing."""

    config_maps: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)
    secrets: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict, repr=False)
    """Anything that changes with each key's value will do, such as its hash."""
    packs: Mapping[str, Pack] = field(default_factory=dict)
    """By workspace, where the default one is the empty name."""


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), default=lambda raw: hashlib.sha256(raw).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:16]
