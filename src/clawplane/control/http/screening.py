"""Reading a client's JSON at a bounded cost, and refusing what no route may be given."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from clawplane.control.errors import invalid, invalid_field
from clawplane.schemas.problems import FieldPath, Problem

MAX_DEPTH = 24
MAX_VALUES = 50_000
MAX_KEY_LENGTH = 1024
"""Each of a validation's errors holds a copy of every key above it."""

_FORBIDDEN_KEYS = {"__proto__", "constructor", "prototype"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)
_TOKENS_IN_A_VALUE = 3  # a comma, its key, and its own text or bracket
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
_TOO_MANY = f"holds more than {MAX_VALUES} values"
_NOT_UTF_8 = "is not valid UTF-8. Save it as UTF-8; in PowerShell, use -ContentType 'application/json; charset=utf-8'"
_SLIPS = {
    rb"""\s*'|\s*\{\s*[\w'\\]""": "Keys and text need double quotes, which a shell may have removed: use curl -d @FILE",
    rb"\S+\.json\s*\Z": "To send the file of that name, put @ before it",
    rb"\w+=": "It is a form",
}


def parse(raw: bytes) -> Any:
    """It may be in UTF-16, or start with a byte order mark, as Windows saves it. Of a repeated key, the last counts."""
    try:
        if (encoding := json.detect_encoding(raw)) != "utf-8":
            raw = raw.decode(encoding).encode()
        if surely_exceeds(raw, MAX_VALUES):
            raise invalid_field((), _TOO_MANY, "TOO_LONG")
        document = json.loads(raw)
    except json.JSONDecodeError as error:
        slip = next((f". {advice}" for start, advice in _SLIPS.items() if re.match(start, raw[:300])), "")
        place = f"line {error.lineno}, column {error.colno}"
        raise invalid_field((), f"is not valid JSON at {place}: {error.msg}{slip}", "INVALID_FORMAT") from None
    except RecursionError:
        raise invalid_field((), _TOO_DEEP, "TOO_DEEP") from None
    except UnicodeDecodeError:
        compressed = raw.startswith(b"\x1f\x8b")
        raise invalid_field((), "must not be compressed" if compressed else _NOT_UTF_8, "INVALID_FORMAT") from None
    except ValueError:
        raise invalid_field((), "holds a number with too many digits") from None
    refuse_unsafe(document)
    return document


def surely_exceeds(raw: bytes, values: int) -> bool:
    """Whether JSON in UTF-8 holds more, judged without parsing it: `[],` takes twenty times its size once parsed."""
    most = values * _TOKENS_IN_A_VALUE
    return len(raw) > most and next(islice(_TOKEN.finditer(raw), most, None), None) is not None


def refuse_unsafe(document: Any) -> None:
    nodes = list(islice(_nodes(document, ()), MAX_VALUES + 1))
    if len(nodes) > MAX_VALUES:
        raise invalid_field((), _TOO_MANY, "TOO_LONG")
    if problems := [problem for path, node in nodes for problem in _unsafe(path, node)]:
        raise invalid(problems)


def _nodes(node: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    yield path, node
    if isinstance(node, dict | list) and len(path) < MAX_DEPTH:
        for step, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _nodes(item, (*path, step))


def _unsafe(path: FieldPath, node: Any) -> Iterator[Problem]:
    """What PostgreSQL cannot store, or a JavaScript reader of the document would trip over."""
    key = path[-1] if path else None
    if key in _FORBIDDEN_KEYS:
        yield Problem(path, "is a key that is not allowed anywhere")
    if isinstance(key, str) and len(key) > MAX_KEY_LENGTH:
        yield Problem(path[:-1], f"has a key of more than {MAX_KEY_LENGTH} characters", "TOO_LONG")
    for part in key, node:
        match part:
            case str() if "\0" in part:
                yield Problem(path, "must not contain NUL", "INVALID_FORMAT")
            case str() if _SURROGATE.search(part):
                yield Problem(path, "must not contain a lone surrogate")
            case float() if not math.isfinite(part):
                yield Problem(path, "must be a finite number")
            case dict() | list() if len(path) >= MAX_DEPTH:
                yield Problem(path, _TOO_DEEP, "TOO_DEEP")
