"""The little that is remembered of each object in the cluster."""

import json
import sys
from dataclasses import dataclass
from decimal import Decimal

from clawplane.kube.fields import applied_by, fields_of
from clawplane.kube.values import quantity
from clawplane.openclaw.values import dig, items, section, text
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.reconcile.diagnosis import Pod
from clawplane.operator.reconcile.strays import stray_fields
from clawplane.operator.render.inputs import PREFIX
from clawplane.schemas.base import Document

MANAGER = "clawplane-operator"


@dataclass(frozen=True, slots=True)
class Owner:
    kind: str
    name: str
    uid: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Seen:
    uid: str
    version: str
    """Empty unless its contents matter to us, so that a change of status wakes nobody."""
    controller: Owner | None
    deleting: bool
    notes: dict[str, str]
    """Our own annotations, without their prefix."""
    our_fields: str
    """As JSON, which most objects of a kind have in common and so share."""
    has_strays: bool

    @property
    def instance(self) -> Owner | None:
        return self.controller if self.controller and self.controller.kind == INSTANCE.name else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(Seen):
    replicas: int
    revision: str | None
    """Of the template that it has now. None until its controller has caught up."""
    claim_templates: list[Document]

    def is_current(self, pod: Pod) -> bool:
        """Whether the pod was made from the template that it has now."""
        return pod.revision == self.revision if self.revision else pod.template == self.notes.get("template")


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim(Seen):
    owners: list[Document]
    size: Decimal
    storage_class: str


def seen(document: Document) -> Seen:
    return Seen(**_common(document), version="")


def seen_with_version(document: Document) -> Seen:
    return Seen(**_common(document), version=document["metadata"]["resourceVersion"])


def workload(document: Document) -> Workload:
    current = dig(document, "status", "observedGeneration") == document["metadata"]["generation"]
    return Workload(
        **_common(document),
        version="",
        replicas=document["spec"]["replicas"],
        revision=text(document, "status", "updateRevision") if current else None,
        claim_templates=items(document, "spec", "volumeClaimTemplates"),
    )


def claim(document: Document) -> Claim:
    return Claim(
        **_common(document),
        version=document["metadata"]["resourceVersion"],
        owners=items(document, "metadata", "ownerReferences"),
        size=requested_size(document),
        storage_class=text(document, "spec", "storageClassName"),
    )


def requested_size(claim: Document) -> Decimal:
    return quantity(text(claim, "spec", "resources", "requests", "storage")) or Decimal()


def without_bookkeeping(document: Document) -> Document:
    """One of our own resources, less the parts that are several times its size."""
    kept = ("name", "namespace", "uid", "resourceVersion", "generation", "finalizers", "deletionTimestamp")
    return document | {"metadata": {name: value for name, value in document["metadata"].items() if name in kept}}


def _common(document: Document) -> Document:
    metadata = document["metadata"]
    controller = next((owner for owner in metadata.get("ownerReferences", ()) if owner.get("controller")), None)
    ours = fields_of(document, applied_by(MANAGER))
    annotations = section(metadata, "annotations").items()
    return {
        "uid": metadata["uid"],
        "controller": controller and Owner(controller["kind"], controller["name"], controller["uid"]),
        "deleting": "deletionTimestamp" in metadata,
        "notes": {sys.intern(name.removeprefix(PREFIX)): note for name, note in annotations if name.startswith(PREFIX)},
        "our_fields": sys.intern(json.dumps(_without_owner_ids(ours), separators=(",", ":"))),
        "has_strays": bool(ours and stray_fields(document)),
    }


def _without_owner_ids(fields: Document) -> Document:
    """They would make each object's set unique, and `controller` says the same."""
    if "f:ownerReferences" not in fields.get("f:metadata", ()):
        return fields
    return fields | {"f:metadata": fields["f:metadata"] | {"f:ownerReferences": {}}}
