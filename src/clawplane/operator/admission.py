"""Whether the API server would take one of our three resources, judged with no cluster."""

from dataclasses import replace
from functools import cache
from typing import Any

from jsonschema import Draft4Validator
from jsonschema import ValidationError as SchemaError
from pydantic import ValidationError

from clawplane.kube.kinds import Key
from clawplane.openclaw.values import dig, text
from clawplane.operator.crd.base import PRESERVE, Section
from clawplane.operator.crd.kubernetes import without_nulls
from clawplane.operator.definitions import RESOURCES, schema_of
from clawplane.operator.validation.fields import UNKNOWN_FIELD
from clawplane.schemas.base import Document
from clawplane.schemas.problems import FieldPath, Problem, problems_in

MODELS = {resource.kind.name: resource.spec for resource in RESOURCES}
AS_TEXT = "text; put it in quotes"
_API_VERSION = RESOURCES[0].kind.api_version


def key_of(document: Any) -> Key:
    name = text(document, "metadata", "name") or text(document, "metadata", "generateName").rstrip("-")
    return Key(text(document, "metadata", "namespace") or "default", name)


def admit(document: Document) -> tuple[Section | None, list[Problem]]:
    """Its spec, or else None and the reasons why it would be refused."""
    refusals = [
        Problem((name,), UNKNOWN_FIELD)
        for name in document
        if name not in ("apiVersion", "kind", "metadata", "spec", "status")
    ]
    if dig(document, "apiVersion") != _API_VERSION:
        refusals.append(Problem(("apiVersion",), f"must be {_API_VERSION}"))
    if not key_of(document).name:
        refusals.append(Problem(("metadata", "name"), "is required, as text"))
    if (model := MODELS.get(text(document, "kind"))) is None:
        return None, [*refusals, Problem(("kind",), f"must be one of {', '.join(MODELS)}")]
    written = _as_stored({} if document.get("spec") is None else document["spec"])
    try:
        spec = model.model_validate(written)
        faults = [_restated(error) for error in _closed_validator(model).iter_errors(written)]
    except ValidationError as error:
        faults = [
            replace(each, message=each.message.replace("a valid string", AS_TEXT))
            for each in problems_in(error, written)
        ]
    refusals += [fault.under("spec") for fault in faults]
    return None if refusals else spec, refusals


@cache
def _closed_validator(model: type[Section]) -> Draft4Validator:
    """For what the models leave alone: the insides of Kubernetes' own types."""

    def closed(schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema
        known = (
            {"additionalProperties": False}
            if "type" in schema and "properties" in schema and PRESERVE not in schema
            else {}
        )
        return {keyword: closed(value) for keyword, value in schema.items()} | known

    return Draft4Validator(closed(schema_of(model)))


def _as_stored(node: Any) -> Any:
    """The API server drops a field that is null, except inside a config."""
    if not isinstance(node, dict):
        return without_nulls(node)
    verbatim = ("raw", "overlay", "configPatch")
    return {name: value if name in verbatim else _as_stored(value) for name, value in node.items() if value is not None}


def _restated(error: SchemaError) -> Problem:
    path: FieldPath = tuple(error.absolute_path)
    schema: Any = error.schema
    written: Any = error.instance
    match error.validator:
        case "required":
            return Problem((*path, next(name for name in schema["required"] if name not in written)), "is required")
        case "additionalProperties":
            unknown = next(name for name in written if name not in schema["properties"])
            return Problem((*path, unknown), UNKNOWN_FIELD)
        case "type" if schema["type"] == "string":
            return Problem(path, f"must be {AS_TEXT}")
        case "type":
            return Problem(path, f"must be of the type {schema['type']}")
        case _:
            return Problem(path, "must be a whole number, or text such as 500m or 1Gi")
