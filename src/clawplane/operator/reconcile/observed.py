"""The little that is remembered of each object in the cluster."""

import json
import sys
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from clawplane.kube.fields import applied_by, fields_of
from clawplane.kube.metadata import is_leaving, label
from clawplane.kube.values import quantity
from clawplane.openclaw.values import dig, items, section, text
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.reconcile.diagnosis import Pod, gateway_image
from clawplane.operator.reconcile.ownership import MANAGER, stray_fields, written_by_go
from clawplane.operator.render.inputs import JOB_INSTANCE_LABEL, JOB_TYPE_LABEL, PREFIX, TEMPLATE_HASH
from clawplane.schemas.base import Document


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
    pod_count: int
    image: str
    inherited: bool
    """Whether its template is still the Go operator's."""

    @property
    def edition(self) -> int:
        noted = self.notes.get("edition", "")
        return int(noted) if noted.isdecimal() else 1

    def is_current(self, pod: Pod) -> bool:
        """Whether the pod was made from the template that it has now."""
        return pod.revision == self.revision if self.revision else pod.template == self.notes.get("template")


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim(Seen):
    created: str
    owners: list[Document]
    size: Decimal
    storage_class: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Job(Seen):
    of_instance: str
    type: str
    created: float
    active: bool
    ready: bool
    failures: int
    finished: float | None
    succeeded: bool
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class CronJob(Seen):
    last_success: float | None


def seen(document: Document) -> Seen:
    return Seen(**_common(document), version="")


def seen_with_version(document: Document) -> Seen:
    return Seen(**_common(document), version=document["metadata"]["resourceVersion"])


def workload(document: Document) -> Workload:
    current = dig(document, "status", "observedGeneration") == document["metadata"]["generation"]
    common, template = _common(document), section(document, "spec", "template")
    is_ours = TEMPLATE_HASH in section(template, "metadata", "annotations")
    return Workload(
        **common,
        pod_count=dig(document, "status", "replicas") or 0,
        image=gateway_image(template),
        inherited=not is_ours and ("applied" not in common["notes"] or written_by_go(document)),
        version="",
        replicas=document["spec"]["replicas"],
        revision=text(document, "status", "updateRevision") if current else None,
        claim_templates=items(document, "spec", "volumeClaimTemplates"),
    )


def claim(document: Document) -> Claim:
    return Claim(
        **_common(document),
        version=document["metadata"]["resourceVersion"],
        created=document["metadata"]["creationTimestamp"],
        owners=items(document, "metadata", "ownerReferences"),
        size=requested_size(document),
        storage_class=text(document, "spec", "storageClassName"),
    )


def job(document: Document) -> Job:
    status = section(document, "status")
    ends = [
        each
        for each in items(status, "conditions")
        if each["type"] in ("Complete", "Failed") and each["status"] == "True"
    ]
    end = ends[0] if ends else {}
    return Job(
        **_common(document),
        version="",
        of_instance=label(document, JOB_INSTANCE_LABEL),
        type=label(document, JOB_TYPE_LABEL),
        created=_seconds(document["metadata"]["creationTimestamp"]) or 0,
        active=bool(status.get("active")),
        ready=bool(status.get("ready")),
        failures=status.get("failed", 0),
        finished=_seconds(end.get("lastTransitionTime") or document["metadata"]["creationTimestamp"]) if end else None,
        succeeded=end.get("type") == "Complete",
        message=text(end, "message"),
    )


def cron_job(document: Document) -> CronJob:
    return CronJob(
        **_common(document), version="", last_success=_seconds(text(document, "status", "lastSuccessfulTime"))
    )


def _seconds(moment: str) -> float | None:
    return datetime.fromisoformat(moment).timestamp() if moment else None


def requested_size(claim: Document) -> Decimal:
    return quantity(text(claim, "spec", "resources", "requests", "storage")) or Decimal()


def without_bookkeeping(document: Document) -> Document:
    """One of our own resources, less the parts that are several times its size."""
    kept = ("name", "namespace", "uid", "resourceVersion", "generation", "finalizers", "deletionTimestamp")
    metadata = {name: value for name, value in document["metadata"].items() if name in kept}
    for part in "labels", "annotations":
        if ours := {
            name: note for name, note in section(document, "metadata", part).items() if name.startswith(PREFIX)
        }:
            metadata[part] = ours
    return document | {"metadata": metadata}


def _common(document: Document) -> Document:
    metadata = document["metadata"]
    controller = next((owner for owner in metadata.get("ownerReferences", ()) if owner.get("controller")), None)
    ours = fields_of(document, applied_by(MANAGER))
    annotations = section(metadata, "annotations").items()
    return {
        "uid": metadata["uid"],
        "controller": controller and Owner(controller["kind"], controller["name"], controller["uid"]),
        "deleting": is_leaving(document),
        "notes": {sys.intern(name.removeprefix(PREFIX)): note for name, note in annotations if name.startswith(PREFIX)},
        "our_fields": sys.intern(json.dumps(_without_owner_ids(ours), separators=(",", ":"))),
        "has_strays": bool(controller and controller["kind"] == INSTANCE.name and stray_fields(document)),
    }


def _without_owner_ids(fields: Document) -> Document:
    """They would make each object's set unique, and `controller` says the same."""
    if "f:ownerReferences" not in fields.get("f:metadata", ()):
        return fields
    return fields | {"f:metadata": fields["f:metadata"] | {"f:ownerReferences": {}}}
