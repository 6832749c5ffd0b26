"""Screening a tar from an Agent or an upload as it streams by.

Every header is written anew from what was understood of it, so whoever unpacks the result cannot read it another way.
"""

import asyncio
import hashlib
import re
import tarfile
from collections.abc import AsyncGenerator, AsyncIterable, Generator

from clawplane.streams import CHUNK_BYTES, in_chunks

STATE_FOLDER = ".openclaw"
MAX_BYTES = 64 * 1024**3
MAX_MEMBERS = 2_000_000
MAX_LINKS = 200_000
MAX_PATH_BYTES = 4095
MAX_NAME_BYTES = 255
MAX_EXTENSION_BYTES = 64 * 1024
MAX_EXTENSIONS = 4
"""Before one member."""

_BLOCK = tarfile.BLOCKSIZE
_EMPTY = bytes(_BLOCK)
_LATEST_TIME = 8**11 - 1
_LONG_NAMES = {tarfile.GNUTYPE_LONGNAME: "path", tarfile.GNUTYPE_LONGLINK: "linkpath"}
_EXTENSIONS = {tarfile.XHDTYPE, tarfile.XGLTYPE, *_LONG_NAMES}
_KINDS = {
    tarfile.REGTYPE: tarfile.REGTYPE,
    tarfile.AREGTYPE: tarfile.REGTYPE,
    tarfile.DIRTYPE: tarfile.DIRTYPE,
    tarfile.SYMTYPE: tarfile.SYMTYPE,
}
_PAX_RECORD = re.compile(rb"([0-9]{1,6}) ([^=]{1,255})=")
_DAMAGED = "is not an uncompressed tar, or is damaged"


class ArchiveError(Exception):
    """Reads on from "The archive"."""


async def screened(
    archive: AsyncIterable[bytes], *, max_bytes: int = MAX_BYTES, needs_state: bool = False
) -> AsyncGenerator[bytes, None]:
    """The same members, under plain headers. The end marker comes only once `archive` has ended well."""
    screen = _Screen(max_bytes)
    async for chunk in in_chunks(archive):
        if passed := await asyncio.to_thread(screen.feed, chunk):
            yield passed
    if not screen.ended:
        raise ArchiveError("is cut short" if screen.members else _DAMAGED)
    if needs_state and not screen.has_state:
        raise ArchiveError(f"has no {STATE_FOLDER}/ at its top")
    yield 2 * _EMPTY


class _Screen:
    """`_members` yields how many bytes it needs next, and is sent them."""

    def __init__(self, max_bytes: int) -> None:
        self.members = 0
        self.ended = self.has_state = False
        self._max_bytes = max_bytes
        self._received = 0
        self._links: set[bytes] = set()
        self._held = bytearray()
        self._passed: list[bytes] = []
        self._parser = self._members()
        self._needed = next(self._parser)

    def feed(self, chunk: bytes) -> bytes:
        self._received += len(chunk)
        self._require_room(0)
        self._held += chunk
        while not self.ended and len(self._held) >= self._needed:
            piece = bytes(self._held[: self._needed])
            del self._held[: self._needed]
            self._needed = self._parser.send(piece)
        if self.ended:
            if self._held.strip(b"\0"):
                raise ArchiveError("goes on after its end marker")
            self._held.clear()
        passed = b"".join(self._passed)
        self._passed.clear()
        return passed

    def _members(self) -> Generator[int, bytes, None]:
        while member := (yield from _next_member()):
            self._admit(member)
            for start in range(0, member.size, CHUNK_BYTES):
                content = yield min(CHUNK_BYTES, member.size - start)
                self._passed.append(content)
            padding = yield -member.size % _BLOCK
            self._passed.append(bytes(len(padding)))
        self.ended = True
        yield 0

    def _admit(self, member: tarfile.TarInfo) -> None:
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise ArchiveError(f"has more than {MAX_MEMBERS:,} members")
        steps = _steps(member.name)
        if not steps and member.isdir():
            return
        if not steps:
            raise ArchiveError("has a member with no name")
        self._require_room(member.size - len(self._held))
        self._require_no_link_on_the_way(member, steps)
        self.has_state |= steps[0] == STATE_FOLDER
        member.name = "/".join(steps)
        self._passed.append(member.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape"))

    def _require_no_link_on_the_way(self, member: tarfile.TarInfo, steps: list[str]) -> None:
        """A link may point anywhere, because nothing is written through one."""
        path = hashlib.blake2b(digest_size=16)
        for step in steps:
            path.update(_encoded(step) + b"/")
            if path.digest() in self._links:
                raise ArchiveError(f"would write {_shown(member.name)} through a symbolic link")
        if member.issym():
            self._links.add(path.digest())
            if len(self._links) > MAX_LINKS:
                raise ArchiveError(f"has more than {MAX_LINKS:,} symbolic links")

    def _require_room(self, more: int) -> None:
        if self._received + more > self._max_bytes:
            raise ArchiveError(f"is larger than the limit of {self._max_bytes:,} bytes")


def _next_member() -> Generator[int, bytes, tarfile.TarInfo | None]:
    """None at the end marker."""
    fields: dict[str, str] = {}
    for _ in range(MAX_EXTENSIONS + 1):
        block = yield _BLOCK
        if block == _EMPTY and not fields and (yield _BLOCK) == _EMPTY:
            return None
        try:
            header = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
        except tarfile.HeaderError:
            break
        if header.type not in _EXTENSIONS:
            return _member(header, fields)
        if not 0 <= header.size <= MAX_EXTENSION_BYTES:
            break
        content = (yield header.size + -header.size % _BLOCK)[: header.size]
        if header.type in _LONG_NAMES:
            fields[_LONG_NAMES[header.type]] = _decoded(content.partition(b"\0")[0])
        elif header.type == tarfile.XHDTYPE:
            fields |= _pax_fields(content)
    raise ArchiveError(_DAMAGED)


def _pax_fields(content: bytes) -> dict[str, str]:
    fields, start = {}, 0
    while start < len(content):
        record = _PAX_RECORD.match(content, start)
        end = start + int(record[1]) if record else 0
        if not record or end <= record.end() or content[end - 1 : end] != b"\n":
            raise ArchiveError(_DAMAGED)
        fields[_decoded(record[2])] = _decoded(content[record.end() : end - 1])
        start = end
    return fields


def _member(header: tarfile.TarInfo, fields: dict[str, str]) -> tarfile.TarInfo:
    """Owners, extended attributes and the set-ID bits are dropped."""
    member = tarfile.TarInfo(fields.get("path", header.name))
    if header.type not in _KINDS or any(field.startswith("GNU.sparse.") for field in fields):
        what = "a hard link" if header.islnk() else "a device, pipe or sparse file"
        raise ArchiveError(f"holds {_shown(member.name)}, which is {what}")
    member.type, member.mode = _KINDS[header.type], header.mode & 0o777
    try:
        member.size = int(fields.get("size", header.size))
        member.mtime = min(max(0, int(float(fields.get("mtime", header.mtime)))), _LATEST_TIME)
    except (ValueError, OverflowError):
        raise ArchiveError(_DAMAGED) from None
    if member.size < 0 or (member.size and not member.isfile()):
        raise ArchiveError(_DAMAGED)
    if member.issym():
        member.linkname = fields.get("linkpath", header.linkname)
        if not 0 < len(_encoded(member.linkname)) <= MAX_PATH_BYTES or "\0" in member.linkname:
            raise ArchiveError(f"holds the link {_shown(member.name)}, whose target is not a path")
    return member


def _steps(path: str) -> list[str]:
    steps = [step for step in path.split("/") if step not in ("", ".")]
    if path.startswith("/") or ".." in steps or "\0" in path:
        raise ArchiveError(f"holds {_shown(path)}, which is outside the Agent's home")
    if len(_encoded(path)) > MAX_PATH_BYTES or any(len(_encoded(step)) > MAX_NAME_BYTES for step in steps):
        raise ArchiveError(f"holds {_shown(path)}, whose name is too long")
    return steps


def _decoded(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _shown(path: str) -> str:
    return repr(path if len(path) <= 60 else f"{path[:59]}…")
