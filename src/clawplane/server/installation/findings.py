"""Collects what is wrong with one file. Its parts are parsed one by one, so that no fault hides another."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import ValidationError

from clawplane.documents import Parsed
from clawplane.schemas.base import Schema
from clawplane.schemas.problems import FieldPath, Problem, problems_in
from clawplane.schemas.remedies import with_remedy
from clawplane.server.installation.screening import resembles_credential

T = TypeVar("T", bound=Schema)

MAX_LINES = 100


@dataclass
class Findings:
    document: Parsed
    warnings: list[str] = field(default_factory=list)
    _problems: dict[FieldPath, str] = field(default_factory=dict)
    _elsewhere: list[str] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        lines = [self._line(path, message) for path, message in self._problems.items()] + self._elsewhere
        return lines[:MAX_LINES]

    def at(self, *path: str | int) -> Any:
        """What the file has there, or None."""
        node = self.document.value
        for step in path:
            if isinstance(node, dict):
                node = node.get(step)
            else:
                node = node[step] if isinstance(node, list) and isinstance(step, int) else None
        return node

    def parse(self, kind: type[T], *path: str | int) -> T | None:
        """None if that part is absent or has the wrong shape. An unknown key is reported, and then passed over."""
        node = self.at(*path)
        if node is None:
            return None
        for extra in "forbid", "ignore":
            try:
                return kind.model_validate_json(json.dumps(node), strict=True, by_name=False, extra=extra)
            except ValidationError as error:
                self.add(problems_in(error, node), *path)
        return None

    def add(self, problems: Iterable[Problem], *parent: str | int) -> None:
        for problem in problems:
            self.refuse(with_remedy(problem), *parent, *problem.path)

    def refuse(self, message: str, *path: str | int) -> None:
        """A field gets one line: the first."""
        self._problems.setdefault(path, message)

    def warn(self, message: str, *path: str | int) -> None:
        self.warnings.append(self._line(path, message))

    def include(self, lines: Iterable[str]) -> None:
        """The problems of a file that this one names."""
        self._elsewhere += lines

    def _line(self, path: FieldPath, message: str) -> str:
        return f"{self.document.where(path)}: {''.join(map(_step, path)).removeprefix('.') or 'the file'} {message}."


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    if resembles_credential(step):
        return "[...]"
    return f".{step}" if re.fullmatch(r"[\w-]{1,80}", step, re.ASCII) else f"[{json.dumps(step[:80])}]"
