"""The manual's list of fields, generated from the definitions: `python -m clawplane.operator.reference`."""

import json
from collections.abc import Iterator

from clawplane.operator.definitions import RESOURCES, schema_of
from clawplane.schemas.base import Document

_HEAD = """\
# Operator fields

Every field of the three `openclaw.rocks/v1alpha1` resources. `make generate` writes this page from the models.
A type marked *Kubernetes* is the one of the same name in a pod or a NetworkPolicy.
"""
_COLUMNS = "| Field | Type | Default | Meaning |\n|---|---|---|---|"
_LIMITS = {"maxItems": "at most {}", "maxProperties": "at most {}", "minimum": "from {}", "maximum": "up to {}"}


def field_reference() -> str:
    parts = [_HEAD]
    for resource in RESOURCES:
        spec = schema_of(resource.spec)
        parts.append(f"## {resource.kind.name}\n\n{spec['description']}\n")
        for name, schema in ("spec", spec), ("status", schema_of(resource.status)):
            parts.append("\n".join([f"### `{name}`\n", _COLUMNS, *_rows(schema, ""), ""]))
    return "\n".join(parts)


def _rows(parent: Document, prefix: str) -> Iterator[str]:
    for name, field in parent["properties"].items():
        inner, required = field.get("items", field), name in parent.get("required", ())
        default = f"`{json.dumps(field['default'])}`" if "default" in field else "required" if required else ""
        limits = [phrase.format(field[keyword]) for keyword, phrase in _LIMITS.items() if keyword in field]
        yield f"| `{prefix}{name}` | {', '.join([_type(field), *limits])} | {default} | {field['description']} |"
        if _is_ours(inner):
            yield from _rows(inner, f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def _type(field: Document) -> str:
    if "items" in field:
        return f"list of {_type(field['items'])}"
    if "enum" in field:
        return " or ".join(f"`{choice}`" for choice in field["enum"] if choice)
    if "properties" in field and not _is_ours(field):
        return "*Kubernetes*"
    return "map" if "additionalProperties" in field else str(field["type"])


def _is_ours(schema: Document) -> bool:
    return any("description" in field for field in schema.get("properties", {}).values())


if __name__ == "__main__":
    print(field_reference(), end="")
