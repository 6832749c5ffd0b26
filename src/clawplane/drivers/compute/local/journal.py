"""A revision's output on disk, in files named RUN-PART.log. Each line is a time, a space and the text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from clawplane.contracts import LogChunk, LogRequest, RawLine
from clawplane.files import make_private_directory
from clawplane.openclaw.logs import WRAPPER
from clawplane.schemas.base import format_time
from clawplane.schemas.logs import GapReason, Level, LogStream

PART_BYTES = 512 * 1024
KEPT_PARTS = 4
RETENTION = "The last 2 MiB of this run, and of the one before"

_MAX_CHUNK_BYTES = 384 * 1024
_POSITION = re.compile(r"([0-9]{1,18})-([0-9]{1,18})-([0-9]{1,18})")


class Position(NamedTuple):
    run: int
    part: int
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.run}-{self.part}-{self.offset}"


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._end = Position(0, 0)

    def last_run(self) -> int | None:
        return max((part.run for part in self._parts()), default=None)

    def begin_run(self) -> int:
        last = self.last_run()
        self._end = Position(0 if last is None else last + 1, 0)
        make_private_directory(self._folder)
        self._path(self._end).touch(0o600)
        self._prune()
        return self._end.run

    def write(self, text: str) -> None:
        line = f"{format_time(datetime.now(UTC))} {text}\n".encode(errors="replace")
        with suppress(OSError):  # a full disk costs log lines, not the gateway
            if self._end.offset + len(line) > PART_BYTES:
                self._end = Position(self._end.run, self._end.part + 1)
                self._path(self._end).touch(0o600)
                self._prune()
            with self._path(self._end).open("ab") as file:
                file.write(line)
            self._end = self._end._replace(offset=self._end.offset + len(line))

    def note(self, level: Level, message: str) -> None:
        self.write(json.dumps({"level": level, "subsystem": WRAPPER, "message": message}))

    def read(self, request: LogRequest, stream: LogStream) -> LogChunk:
        parts = self._parts()
        run = parts[-1].run - request.previous if parts else -1
        first = next((part for part in parts if part.run == run), None)
        if first is None:
            return LogChunk(stream=None)
        start, gap = self._resume(request, parts, first)
        found = list(self._lines(parts, start))
        end = found[-1][0] if found else start
        found = [each for each in found if not request.since or (each[1].time or request.since) >= request.since]
        wanted = found[: request.tail_lines] if request.position else found[::-1][: request.tail_lines]
        kept = list(_within_size(wanted))
        if request.position and len(kept) < len(found):
            end = kept[-1][0]
        return LogChunk(
            stream=stream.model_copy(update={"restart_count": start.run}),
            lines=[line for _, line in sorted(kept, key=lambda each: each[0])],
            position=str(end),
            gap=gap,
            truncated=len(kept) < len(wanted),
        )

    def _resume(self, request: LogRequest, parts: list[Position], first: Position) -> tuple[Position, GapReason | None]:
        """Where to read from, given the first part of the run that is asked for."""
        if request.position is None:
            return first, None
        if not (match := _POSITION.fullmatch(request.position)):
            return first, "cursor_expired"
        position = Position(*map(int, match.groups()))
        still_kept = position._replace(offset=0) in parts
        if position.run == first.run:
            return (position, None) if still_kept else (first, "window_exceeded")
        # The last words of a run that crashed are the ones that a follower most wants.
        if still_kept and any(self._lines(parts, position)):
            return position, None
        return first, "stream_replaced"

    def _lines(self, parts: list[Position], start: Position) -> Iterator[tuple[Position, RawLine]]:
        """The rest of a run, each line with the position that follows it."""
        for part in parts:
            if part.run != start.run or part.part < start.part:
                continue
            offset = start.offset if part.part == start.part else 0
            with suppress(FileNotFoundError):
                for line in self._path(part).read_bytes()[offset:].split(b"\n")[:-1]:
                    offset += len(line) + 1
                    yield part._replace(offset=offset), _parse(line)

    def _parts(self) -> list[Position]:
        return sorted(Position(*map(int, path.stem.split("-"))) for path in self._folder.glob("[0-9]*-[0-9]*.log"))

    def _path(self, position: Position) -> Path:
        return self._folder / f"{position.run}-{position.part}.log"

    def _prune(self) -> None:
        run, part, _ = self._end
        for old in self._parts():
            if old.run < run - 1 or (old.run == run and old.part <= part - KEPT_PARTS):
                self._path(old).unlink()


def _parse(line: bytes) -> RawLine:
    time, _, text = line.decode(errors="replace").partition(" ")
    try:
        return RawLine(datetime.fromisoformat(time), text)
    except ValueError:  # cut short by a crash
        return RawLine(None, text)


def _within_size(lines: list[tuple[Position, RawLine]]) -> Iterator[tuple[Position, RawLine]]:
    size = 0
    for position, line in lines:
        if size and size + len(line.text.encode()) > _MAX_CHUNK_BYTES:
            return
        size += len(line.text.encode())
        yield position, line
