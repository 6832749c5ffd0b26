"""Fields of a child that others own and that ought to be ours, since an apply removes only its own.

They are what the Go operator wrote, and what was added by hand. Labels, annotations and what other controllers add
are not among the latter.
"""

from collections.abc import Callable

from clawplane.kube.fields import FieldSet, applied_by, fields_of, union
from clawplane.schemas.base import Document

MANAGER = "clawplane-operator"

_GO_MANAGER = "manager"
_CONTENT = ("f:spec", "f:data", "f:binaryData")
_REPLICAS = ("f:spec", "f:replicas")
_NOT_THE_GO_OPERATORS = {_REPLICAS, ("f:metadata", "f:finalizers"), ("f:status",)}
_NOT_BY_HAND = {_REPLICAS, ("f:spec", "f:template", "f:metadata")}  # for `kubectl rollout restart`


def stray_fields(document: Document) -> FieldSet:
    split = _splitter(document)
    return union(split(entry)[0] for entry in document["metadata"].get("managedFields", ()))


def with_strays_claimed(document: Document) -> list[Document]:
    """The object's `managedFields`, in which we own the strays and nobody else does."""
    split, is_ours = _splitter(document), applied_by(MANAGER)
    ours = {"manager": MANAGER, "operation": "Apply", "apiVersion": document["apiVersion"], "fieldsType": "FieldsV1"}
    others = [
        entry | {"fieldsV1": split(entry)[1]} for entry in document["metadata"]["managedFields"] if not is_ours(entry)
    ]
    claimed = union([fields_of(document, is_ours), stray_fields(document)])
    return [ours | {"fieldsV1": claimed}, *(entry for entry in others if entry["fieldsV1"])]


def written_by_go(document: Document) -> bool:
    return "f:spec" in fields_of(document, lambda entry: entry.get("manager") == _GO_MANAGER)


def _splitter(document: Document) -> Callable[[Document], tuple[FieldSet, FieldSet]]:
    """It parts one manager's strays from the rest of its fields."""
    applied = bool(fields_of(document, applied_by(MANAGER)))
    patched = fields_of(document, lambda entry: entry.get("manager") == MANAGER and entry.get("operation") == "Update")
    # Many controllers go by the Go operator's name, so it counts only at the moment of taking an object over.
    taking_over = not applied or "f:template" in patched.get("f:spec", ())

    def split(entry: Document) -> tuple[FieldSet, FieldSet]:
        fields, manager = entry.get("fieldsV1", {}), entry.get("manager", "")
        if entry.get("subresource"):
            return {}, fields
        if taking_over and manager in (_GO_MANAGER, MANAGER) and entry.get("operation") == "Update":
            return _partition(fields, _NOT_THE_GO_OPERATORS)
        if applied and manager.startswith("kubectl"):
            return _partition(fields, _NOT_BY_HAND | {(step,) for step in fields if step not in _CONTENT})
        return {}, fields

    return split


def _partition(fields: FieldSet, spared: set[tuple[str, ...]]) -> tuple[FieldSet, FieldSet]:
    strays: FieldSet = {}
    rest: FieldSet = {}
    for step, below in fields.items():
        if (step,) in spared:
            rest[step] = below
        elif deeper := {path[1:] for path in spared if path[0] == step}:
            inner_strays, inner_rest = _partition(below, deeper)
            strays |= {step: inner_strays} if inner_strays else {}
            rest |= {step: inner_rest} if inner_rest else {}
        else:
            strays[step] = below
    return strays, rest
