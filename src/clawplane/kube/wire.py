"""JSON as the API server takes and gives it."""

import json
import re
from collections.abc import AsyncIterable, AsyncIterator

from clawplane.schemas.base import Document

_DEEPEST = 200
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]')
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def encode(body: object) -> bytes:
    """JSON that reads the same as YAML, as an apply is parsed: YAML has no surrogate pairs and bars raw controls."""
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode(errors="replace")


def decode(raw: bytes) -> Document:
    """The server stores objects ten times as deep as Python reads, and one such must not blind a whole watch."""
    try:
        return dict(json.loads(raw))
    except RecursionError:
        return dict(json.loads(_emptied_below(raw, _DEEPEST)))


async def lines(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Of any length, since escapes can make an object six times the size at which it is stored."""
    begun: list[bytes] = []
    async for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for end in ended:
            yield b"".join([*begun, end])
            begun = []
        begun.append(rest)


def _emptied_below(raw: bytes, deepest: int) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(raw):
        if token[0] in b"[{":
            depth += 1
            if depth == deepest:
                kept.append(raw[start : token.end()])
        elif token[0] in b"]}":
            if depth == deepest:
                start = token.start()
            depth -= 1
    return b"".join([*kept, raw[start:]])
