"""Counting a reply's tokens as it goes by."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from clawplane.control.usage.ledger import Tokens
from clawplane.openclaw.values import dig, items, section
from clawplane.schemas.base import Document

MAX_KEPT_BYTES = 32 * 1024 * 1024
"""Of one event, or of a reply that is not a stream. A longer one is passed on unread."""
UNCOUNTED_BYTES = 64 * 1024
HIDDEN_TOKENS_A_SECOND = 500
"""Allowed for reasoning that a stream does not show, when it ends with no count."""

_NOTHING = Tokens()
# Inside a JSON string the quotes would be escaped, so the model's own words match neither.
_USAGE = re.compile(rb'"usage"\s*:\s*\{')
_WORDS = re.compile(
    rb'"(?:content|text|delta|arguments|partial_json|thinking|reasoning|reasoning_content|refusal)"'
    rb'\s*:\s*"((?:[^"\\]++|\\.)*+)"'
)


def openai_tokens(usage: Document) -> Tokens:
    """In both of OpenAI's APIs, the prompt's count includes its cached tokens."""
    prompt = _count(usage, "prompt_tokens") or _count(usage, "input_tokens")
    output = _count(usage, "completion_tokens") or _count(usage, "output_tokens")
    details = section(usage, "prompt_tokens_details") or section(usage, "input_tokens_details")
    read = min(_count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens"), prompt)  # or DeepSeek's
    written = min(_count(details, "cache_write_tokens"), prompt - read)
    # xAI and Gemini count reasoning in the total alone.
    output = max(output, _count(usage, "total_tokens") - prompt)
    return Tokens(input=prompt - read - written, cache_read=read, cache_write=written, output=output)


def anthropic_tokens(usage: Document) -> Tokens:
    """Here `input_tokens` leaves the cached ones out."""
    written = _count(usage, "cache_creation_input_tokens")
    for_an_hour = min(_count(usage, "cache_creation", "ephemeral_1h_input_tokens"), written)
    return Tokens(
        input=_count(usage, "input_tokens"),
        cache_read=_count(usage, "cache_read_input_tokens"),
        cache_write=written - for_an_hour,
        cache_write_1h=for_an_hour,
        output=_count(usage, "output_tokens"),
    )


class Meter:
    """Keeps no more of a stream than its latest events, whose words matter only if it ends with no count."""

    def __init__(self, read: Callable[[Document], Tokens], bound: Tokens, *, streamed: bool, hiding: bool) -> None:
        """With `hiding`, the caller did not ask for the event that holds only usage, and is not shown it."""
        self._read, self._bound, self._streamed, self._hiding = read, bound, streamed, hiding
        self._started = time.monotonic()
        self._is_document: bool | None = None
        self._unfinished = bytearray()
        self._usage: Document = {}
        self._counted = _NOTHING
        self._is_final = False
        self._uncounted = bytearray()
        self._word_bytes = 0

    def feed(self, chunk: bytes) -> bytes:
        """Returns what to pass on now."""
        if self._is_document is None and (start := chunk.lstrip()[:1]):
            self._is_document = start == b"{"
            self._hiding &= not self._is_document
        end = 0 if self._is_document else chunk.rfind(b"\n") + 1
        if end:
            lines = self._scan(b"".join((self._unfinished, chunk[:end])))
            self._unfinished[:] = chunk[end:]
        else:
            self._unfinished += chunk
            lines = self._scan_no_further() if len(self._unfinished) > MAX_KEPT_BYTES else b""
        return lines if self._hiding else chunk

    def finish(self) -> bytes:
        """The reply is whole. Returns what is left to pass on."""
        rest = bytes(self._unfinished)
        if self._is_document:
            self._note(rest)
        else:
            rest = self._scan(rest)
        return rest if self._hiding else b""

    @property
    def is_estimate(self) -> bool:
        return not (self._is_final and self._counted.prompt)

    @property
    def tokens(self) -> Tokens:
        """What the provider counted. Where it has not said, the most that it can have used so far."""
        counted = self._counted
        if not self.is_estimate:
            return counted
        self._count_words()
        so_far = self._word_bytes + int((time.monotonic() - self._started) * HIDDEN_TOKENS_A_SECOND) + 1
        # A provider may finish a reply that is not streamed, though nobody waits for it.
        output = min(so_far, self._bound.output or so_far) if self._streamed else self._bound.output or so_far
        return replace(counted if counted.prompt else self._bound, output=max(output, counted.output))

    def _scan(self, lines: bytes) -> bytes:
        self._uncounted += lines
        if len(self._uncounted) > UNCOUNTED_BYTES:
            self._count_words()
        kept, position, searched = [], 0, 0
        while found := _USAGE.search(lines, searched):
            start = lines.rfind(b"\n", 0, found.start()) + 1
            searched = lines.find(b"\n", found.end()) + 1 or len(lines)
            event = self._note(lines[start:searched].removeprefix(b"data:"))
            if self._hiding and event.get("choices") == []:
                kept.append(lines[position:start])
                position = searched + lines.startswith(b"\n", searched)
        # LiteLLM's last count comes beside an empty choice, so only the end tells it from a running one.
        self._is_final |= lines[-16:].rstrip().endswith(b"[DONE]")
        return b"".join((*kept, lines[position:])) if kept else lines

    def _count_words(self) -> None:
        self._word_bytes += sum(map(len, _WORDS.findall(self._uncounted)))
        self._uncounted.clear()

    def _scan_no_further(self) -> bytes:
        unread, self._unfinished = bytes(self._unfinished), bytearray()
        self._word_bytes += len(unread)
        return unread

    def _note(self, text: bytes) -> Document:
        try:
            event = json.loads(text)
        except (ValueError, RecursionError):
            return {}
        if not isinstance(event, dict):
            return {}
        last = section(event, "usage") or section(event, "response", "usage")
        # Anthropic's counts come in two events, the second of which may leave some out.
        usage = last or section(event, "message", "usage")
        self._usage |= {name: value for name, value in usage.items() if value or name not in self._usage}
        self._counted = self._read(self._usage)
        # Some servers send a running count beside each choice.
        is_running = any(not dig(choice, "finish_reason") for choice in items(event, "choices"))
        self._is_final = bool(last) and (self._is_document or not is_running)
        return event


def _count(usage: Any, *path: str) -> int:
    count = dig(usage, *path)
    return int(count) if isinstance(count, int | float) and 0 < count < 2**53 else 0
