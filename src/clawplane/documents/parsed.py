"""What the readers of JSON and of YAML share: their result, their error, and the limits on values."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

MAX_VALUES = 200_000
"""Keys count too. Each costs ruamel as much as a hundred characters of text do."""
MAX_DEPTH = 64

TOO_DEEP = f"nests more than {MAX_DEPTH} levels deep; flatten it"
NOT_FINITE = "has a number that JSON cannot hold; put it in quotes if it is text"

Steps = tuple[str | int, ...]


class DocumentError(Exception):
    """One line that names the file, the place and the remedy."""


@dataclass(frozen=True)
class Parsed:
    value: Any = field(repr=False)
    source: str
    lines: Mapping[Steps, int] = field(default_factory=dict, repr=False)

    def where(self, path: Sequence[str | int] = ()) -> str:
        """The file and line of the value at `path`, or of its nearest parent. JSON keeps no lines."""
        for length in range(len(path), -1, -1):
            if line := self.lines.get(tuple(path[:length])):
                return f"{self.source}, line {line}"
        return self.source


@dataclass
class Tally:
    source: str
    values: int = 0

    def add(self, values: int = 1) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise DocumentError(f"{self.source}: holds more than {MAX_VALUES:,} keys and values; split it")


def json_scalar(value: Any, where: str) -> Any:
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:  # as NaN is not
        raise DocumentError(f"{where}: {NOT_FINITE}")
    if isinstance(value, str) and not value.isascii():
        try:
            return value.encode("utf-16", "surrogatepass").decode("utf-16")  # joins the halves of an escaped pair
        except UnicodeDecodeError:
            raise DocumentError(f"{where}: has half of a \\u surrogate pair; write the character itself") from None
    return value
