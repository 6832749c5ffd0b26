"""Validation errors restated for people: which field, and what is wrong with it. Never its value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from clawplane.schemas.envelope import DetailCode

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    path: FieldPath
    message: str
    """Reads on from the field's name: "must be a string"."""
    code: DetailCode = "INVALID_VALUE"

    @property
    def pointer(self) -> str:
        return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in self.path)

    @property
    def field(self) -> str:
        return ".".join(map(str, self.path))

    def under(self, *parent: str | int) -> "Problem":
        return Problem((*parent, *self.path), self.message, self.code)


def problems_in(error: ValidationError, document: Any) -> list[Problem]:
    """Restate the first errors that validating `document` raised, one for each field."""
    problems: dict[FieldPath, Problem] = {}
    for details in error.errors(include_input=False, include_url=False)[:100]:
        problem = _restate(details, tuple(_steps_in(document, details["loc"], details["type"] == "missing")))
        problems.setdefault(problem.path, problem)
    return list(problems.values())


def _steps_in(node: Any, location: Sequence[str | int], ends_outside: bool) -> Iterator[str | int]:
    """Pydantic's locations also name union members, which are not in the document."""
    for step in location[:-1] if ends_outside else location:
        if (isinstance(node, dict) and step in node) or (isinstance(node, list) and isinstance(step, int)):
            node = node[step]  # type: ignore[index]
            yield step
    if ends_outside:
        yield location[-1]


def _restate(details: ErrorDetails, path: FieldPath) -> Problem:
    kind, context = details["type"], details.get("ctx", {})
    message = details["msg"].removeprefix("Value error, ")
    if " should " in message:
        message = "must " + message.partition(" should ")[2].replace(" after validation", "")
    match kind:
        case "missing":
            return Problem(path, "is required", "REQUIRED")
        case "extra_forbidden":
            return Problem(path, "is not a known field", "UNKNOWN_FIELD")
        case "union_tag_not_found":
            return Problem((*path, context["discriminator"].strip("'")), "is required", "REQUIRED")
        case "union_tag_invalid":
            return Problem((*path, context["discriminator"].strip("'")), f"must be one of {context['expected_tags']}")
        case "model_type" | "dict_type" | "model_attributes_type":
            return Problem(path, "must be an object", "INVALID_TYPE")
        case "string_pattern_mismatch" | "format":
            return Problem(path, message, "INVALID_FORMAT")
        case "string_too_long" | "too_long":
            return Problem(path, message, "TOO_LONG")
        case _ if kind.endswith(("_type", "_parsing")):
            return Problem(path, message, "INVALID_TYPE")
        case _:
            return Problem(path, message)
