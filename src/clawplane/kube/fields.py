"""Reading `metadata.managedFields`, the API server's record of who set each field."""

import json
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from clawplane.schemas.base import Document

FieldSet = dict[str, Any]
"""A tree. A step is `f:name` for a field, `k:{keys}` for an item of a keyed list, or `v:value` for one of a set."""


def fields_of(document: Document, chosen: Callable[[Document], bool]) -> FieldSet:
    """Everything that the chosen managers own."""
    entries = document["metadata"].get("managedFields", ())
    return union(entry.get("fieldsV1", {}) for entry in entries if chosen(entry))


def applied_by(manager: str) -> Callable[[Document], bool]:
    return lambda entry: entry.get("manager") == manager and entry.get("operation") == "Apply"


def union(sets: Iterable[FieldSet]) -> FieldSet:
    def both(one: FieldSet, other: FieldSet) -> FieldSet:
        if not (one and other):
            return one or other
        return one | {step: both(one.get(step, {}), below) for step, below in other.items()}

    return reduce(both, sets, {})


def covers(fields: FieldSet, value: Any) -> bool:
    """Whether all of `value` is owned. To change or remove a field takes it from its owner, so this finds drift."""
    if not fields or not isinstance(value, dict | list):
        return True
    return all(
        (step in fields and covers(fields[step], child)) or child in ({}, [], None)
        for step, _, child in _steps(fields, value)
    )


def owned_part(value: Any, fields: FieldSet, shared: FieldSet) -> Any:
    """What `fields` holds of `value` and `shared` does not; None if that is nothing."""
    if set(fields) <= {"."}:
        return None if shared or value in ({}, None) else value
    kept = [
        (name, part, child)
        for step, name, child in _steps(fields, value)
        if step in fields
        and (part := owned_part(child, fields[step], (shared[step] or {".": {}}) if step in shared else {})) is not None
    ]
    if isinstance(value, list):  # an item is kept whole, or it would lose its key
        return [child for _, _, child in kept] or None
    return {name: part for name, part, _ in kept} or None


def _steps(fields: FieldSet, value: Any) -> list[tuple[str, Any, Any]]:
    """For each child of `value`: its step in `fields`, its name or index, and itself."""
    if isinstance(value, dict):
        return [(f"f:{name}", name, child) for name, child in value.items()]
    if not isinstance(value, list):
        return []
    identities = {step: json.loads(step[2:]) for step in fields if step[:2] in ("k:", "v:")}
    return [
        (next((step for step, identity in identities.items() if _is(item, identity)), ""), index, item)
        for index, item in enumerate(value)
    ]


def _is(item: Any, identity: Any) -> bool:
    if isinstance(item, dict) and isinstance(identity, dict):  # a key that the item lacks has its default
        return all(item.get(name, key) == key for name, key in identity.items())
    return bool(item == identity)
