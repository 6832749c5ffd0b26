"""What was added to a child by hand. An apply leaves other managers' fields alone, so these must first become ours.

Labels, annotations and what other controllers add are not strays.
"""

from clawplane.kube.fields import FieldSet, applied_by, union
from clawplane.schemas.base import Document

_CONTENT = ("f:spec", "f:data", "f:binaryData")
_SPARED = {("f:spec", "f:replicas"), ("f:spec", "f:template", "f:metadata")}  # for `kubectl rollout restart`


def stray_fields(document: Document) -> FieldSet:
    return union(_split(entry)[0] for entry in document["metadata"].get("managedFields", ()))


def with_strays_claimed(document: Document, manager: str) -> list[Document]:
    """The object's `managedFields`, in which `manager` owns the strays and nobody else does."""
    strays, is_ours = stray_fields(document), applied_by(manager)
    return [
        entry | {"fieldsV1": fields}
        for entry in document["metadata"]["managedFields"]
        if (fields := union([entry["fieldsV1"], strays]) if is_ours(entry) else _split(entry)[1])
    ]


def _split(entry: Document) -> tuple[FieldSet, FieldSet]:
    """One manager's strays, and the rest of its fields."""
    fields = entry.get("fieldsV1", {})
    if not entry.get("manager", "").startswith("kubectl") or entry.get("subresource"):
        return {}, fields
    return _partition(fields, ())


def _partition(fields: FieldSet, path: tuple[str, ...]) -> tuple[FieldSet, FieldSet]:
    strays: FieldSet = {}
    rest: FieldSet = {}
    for step, below in fields.items():
        here = (*path, step)
        if here[0] not in _CONTENT or here in _SPARED:
            rest[step] = below
        elif any(spared[: len(here)] == here for spared in _SPARED):
            inner_strays, inner_rest = _partition(below, here)
            strays |= {step: inner_strays} if inner_strays else {}
            rest |= {step: inner_rest} if inner_rest else {}
        else:
            strays[step] = below
    return strays, rest
