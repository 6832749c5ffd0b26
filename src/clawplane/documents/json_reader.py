"""JSON, and JSON5 where that fails."""

import json
import re
from collections.abc import Callable
from typing import Any

import json5

from clawplane.documents.parsed import MAX_DEPTH, TOO_DEEP, DocumentError, Parsed, Tally, json_scalar

MAX_JSON5_CHARACTERS = 256 * 1024  # its parser is a hundred times slower than JSON's
MAX_JSON5_SEPARATORS = 25_000
"""Commas and opening brackets, which bound its values before any is parsed."""


def parse_json(text: str, source: str, *, last_key_wins: bool = False) -> Parsed:
    tally = Tally(source)

    def unique(pairs: Any) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping and not last_key_wins:
                raise DocumentError(f"{source}: has the key {key!r} twice in one object; keep one")
            mapping[key] = value
        return mapping

    def checked(value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise RecursionError
        tally.add()
        if isinstance(value, dict):
            tally.add(len(value))
            return {json_scalar(key, source): checked(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [checked(item, depth + 1) for item in value]
        return json_scalar(value, source)

    try:
        try:
            return Parsed(checked(json.loads(text, object_pairs_hook=unique), 1), source)
        except json.JSONDecodeError as error:
            return Parsed(checked(_json5(text, unique, f"{source}, line {error.lineno}"), 1), source)
    except RecursionError:
        raise DocumentError(f"{source}: {TOO_DEEP}") from None
    except ValueError as error:
        place = re.match(r"<string>:(\d+) .*column (\d+)", str(error), re.DOTALL)
        where = f"{source}, line {place[1]}, column {place[2]}" if place else source
        raise DocumentError(f"{where}: is not valid JSON or JSON5; check the quotes, commas and brackets") from None


def _json5(text: str, make_object: Callable[[Any], Any], where: str) -> Any:
    """`where` is the place at which it stops being strict JSON."""
    if len(text) > MAX_JSON5_CHARACTERS or sum(map(text.count, ",[{")) > MAX_JSON5_SEPARATORS:
        limits = f"{MAX_JSON5_CHARACTERS >> 10} KiB or {MAX_JSON5_SEPARATORS:,} commas and brackets"
        raise DocumentError(f"{where}: over {limits}, it must be strict JSON")
    try:
        return json5.loads(text, object_pairs_hook=make_object)
    except RecursionError:  # it runs out of stack some way short of `MAX_DEPTH`
        raise DocumentError(f"{where}: nests too deep for JSON5; flatten it, or write strict JSON") from None
