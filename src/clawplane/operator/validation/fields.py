"""Finding and naming the fields of a spec."""

from collections.abc import Iterator
from typing import Any

from clawplane.operator.crd.base import OpenSection, Section
from clawplane.schemas.problems import FieldPath, Problem

UNKNOWN_FIELD = "is not a known field; check its spelling and indentation"


class Quibble(Problem):
    """It breaks a documented rule, and works as written. So it holds up no change."""


def at(dotted: str, message: str, *steps: str | int) -> Problem:
    return Problem(("spec", *dotted.split("."), *steps), message)


def sections_in(node: Any, path: FieldPath = ("spec",)) -> Iterator[tuple[FieldPath, Section]]:
    """Every section that the user wrote."""
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from sections_in(item, (*path, index))
    elif isinstance(node, Section):
        yield path, node
        for name, field in type(node).model_fields.items():
            if name in node.model_fields_set:
                yield from sections_in(getattr(node, name), (*path, field.alias or name))


def unknown_fields(spec: Section, *, stored: bool) -> Iterator[FieldPath]:
    """Those that the API server stores, or those that it drops."""
    for path, section in sections_in(spec):
        if isinstance(section, OpenSection) == stored:
            yield from ((*path, name) for name in section.model_extra or ())


def describe(problems: list[Problem], most: int = 10) -> str:
    more = f" And {len(problems) - most} more." if len(problems) > most else ""
    return " ".join(f"{problem.field[:300]} {problem.message}." for problem in problems[:most]) + more
