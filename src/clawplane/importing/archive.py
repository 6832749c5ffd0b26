"""A state directory as the tar of an Agent's home, made a piece at a time and with no key in it."""

import os
import posixpath
import re
import stat
import tarfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

from clawplane.client.errors import InputError
from clawplane.importing.databases import HEADER, SIDE_FILES, cleaned_copy, open_in
from clawplane.importing.masks import Mask
from clawplane.importing.origin import Origin, below, real
from clawplane.importing.source import Source
from clawplane.openclaw.launcher import STATE_FOLDER
from clawplane.openclaw.state import is_left_out
from clawplane.prose import some_of

PIECE_BYTES = 1 << 20
MAX_DEPTH = 100

_CREDENTIALS = re.compile(
    r"\.env[^/]*|gateway\.systemd\.env|service-env|secrets\.json[^/]*|(clawdbot|moltbot)\.json[^/]*"
    r"|identity|devices|backups|browser|credentials/(oauth|github-copilot\.token)\.json[^/]*"
    r"|(.*/)?auth-(profiles|state)\.json[^/]*|agents/[^/]+/agent/(models\.json[^/]*|codex-home)"
)
_OPENCLAWS_DATABASE = re.compile(r"(^|/)openclaw(-agent)?\.sqlite[^/]*$")  # a migration's backups too


class Archive:
    def __init__(self, origin: Origin, source: Source, mask: Mask) -> None:
        self._origin, self._source, self._mask = origin, source, mask
        self._blanked: list[str] = []
        self._broken_links: list[str] = []

    @property
    def notes(self) -> list[str]:
        """Once it has been read."""
        said = {"A key was blanked in": self._blanked, "These links lead out of the state:": self._broken_links}
        return [f"{words} {some_of(places)}." for words, places in said.items() if places]

    def pieces(self) -> Generator[bytes, None, None]:
        gathered = bytearray()
        with closing(self._members()) as pieces:
            for piece in pieces:
                gathered += piece
                if len(gathered) >= PIECE_BYTES:
                    yield bytes(gathered)
                    gathered.clear()
        yield bytes(gathered) + bytes(2 * tarfile.BLOCKSIZE)

    def _members(self) -> Generator[bytes, None, None]:
        for place, folder in ("", real(self._origin.state)), *self._source.grafts.items():
            with _opened(str(folder)) as descriptor:
                yield from self._folder(descriptor, place)

    def _folder(self, folder: int, place: str) -> Iterator[bytes]:
        """Each name is opened from its parent, so a folder that turns into a link meanwhile leads nowhere."""
        if place.count("/") > MAX_DEPTH:
            raise InputError(f"{place[:100]}... lies more than {MAX_DEPTH} folders deep. Remove it.")
        yield _header(place, os.fstat(folder), tarfile.DIRTYPE)
        side_files: set[str] = set()
        for name in sorted(os.listdir(folder)):  # a database sorts before its side files
            inner = posixpath.join(place, name)
            if self._is_left_out(inner) or name in side_files:
                continue
            try:
                yield from self._entry(folder, name, inner, side_files)
            except FileNotFoundError:
                continue  # the source may be running
            except OSError as error:
                raise InputError(f"{inner} in the source cannot be copied: {error.strerror}.") from None

    def _is_left_out(self, place: str) -> bool:
        if place in self._source.consumed or place in self._source.grafts:
            return True
        return is_left_out(f"{STATE_FOLDER}/{place}") or _CREDENTIALS.fullmatch(place) is not None

    def _entry(self, folder: int, name: str, place: str, side_files: set[str]) -> Iterator[bytes]:
        status = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if stat.S_ISDIR(status.st_mode):
            with _opened(name, folder) as inner:
                yield from self._folder(inner, place)
        elif stat.S_ISLNK(status.st_mode) and not any(below(place, graft) for graft in self._source.grafts):
            yield _header(place, status, tarfile.SYMTYPE, link=self._target(place, os.readlink(name, dir_fd=folder)))
        elif stat.S_ISREG(status.st_mode):
            with open_in(folder, name) as file:
                if os.pread(file.fileno(), len(HEADER), 0) != HEADER:
                    yield from self._file(file, place, status)
                    return
            side_files.update(name + suffix for suffix in SIDE_FILES)
            yield from self._database(folder, name, place, status)

    def _target(self, place: str, target: str) -> str:
        parent = posixpath.dirname(f"/{STATE_FOLDER}/{place}")
        if target.startswith("/") and (rest := self._origin.inside(target)) is not None:
            return posixpath.relpath(f"/{STATE_FOLDER}{rest}", parent)
        if below(f"/{STATE_FOLDER}", posixpath.normpath(posixpath.join(parent, target))) is None:
            self._broken_links.append(place)
        return target

    def _database(self, folder: int, name: str, place: str, status: os.stat_result) -> Iterator[bytes]:
        is_openclaws = _OPENCLAWS_DATABASE.search(place) is not None
        with cleaned_copy(folder, name, place, self._mask, is_openclaws=is_openclaws) as (copy, blanked):
            self._blanked += [place] * blanked
            with copy.open("rb") as file:
                yield from self._file(file, place, status)

    def _file(self, file: BinaryIO, place: str, status: os.stat_result) -> Iterator[bytes]:
        size = os.fstat(file.fileno()).st_size
        yield _header(place, status, tarfile.REGTYPE, size=size)
        for piece, blanked in self._mask.over_stream(_first(size, file, place)):
            if blanked and self._blanked[-1:] != [place]:
                self._blanked.append(place)
            yield piece
        yield bytes(-size % tarfile.BLOCKSIZE)


@contextmanager
def _opened(name: str, parent: int | None = None) -> Iterator[int]:
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield folder
    finally:
        os.close(folder)


def _first(size: int, file: BinaryIO, place: str) -> Iterator[bytes]:
    while size:
        if not (piece := file.read(min(size, PIECE_BYTES))):
            raise InputError(f"{place} in the source shrank while it was read. Import again.")
        size -= len(piece)
        yield piece


def _header(place: str, status: os.stat_result, kind: bytes, *, size: int = 0, link: str = "") -> bytes:
    member = tarfile.TarInfo(f"{STATE_FOLDER}/{place}".rstrip("/"))
    member.type, member.size, member.linkname = kind, size, link
    member.mode, member.mtime = status.st_mode & 0o777, int(status.st_mtime)
    return member.tobuf(tarfile.PAX_FORMAT)
