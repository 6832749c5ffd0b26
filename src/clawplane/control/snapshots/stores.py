"""Where sealed snapshots are kept. A store sees only ciphertext, under names that are never used twice."""

import asyncio
import errno
import os
import shutil
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from clawplane.contracts import DependencyUnavailableError, ResourceConflictError
from clawplane.files import make_private_directory, sync_directory
from clawplane.streams import CHUNK_BYTES

RESERVE_BYTES = 256 * 1024 * 1024


class StoreUnavailableError(DependencyUnavailableError):
    code = "SNAPSHOT_STORE_UNAVAILABLE"


class StoreFullError(ResourceConflictError):
    code = "SNAPSHOT_STORE_FULL"

    def __init__(self) -> None:
        super().__init__("The snapshot store is full. Delete some snapshots, or give it more room.")


class Store(Protocol):
    async def put(self, name: str, content: AsyncIterable[bytes]) -> None:
        """It is durable once this returns. After an error, part of it may be there until `delete`."""

    def get(self, name: str) -> AsyncGenerator[bytes, None]:
        """Empty if nothing has that name."""

    async def delete(self, name: str) -> None:
        """Whatever there is of it, which may be nothing."""


@dataclass(frozen=True)
class DirectoryStore:
    root: Path
    reserve_bytes: int = RESERVE_BYTES
    """Left free, because the database and the Agents may be on the same disk."""

    async def put(self, name: str, content: AsyncIterable[bytes]) -> None:
        path = self.root / name
        with await asyncio.to_thread(_create, path) as file:
            async for piece in content:
                await asyncio.to_thread(self._append, file, piece)
            await asyncio.to_thread(_flush, file, path.parent, self.root)

    async def get(self, name: str) -> AsyncGenerator[bytes, None]:
        with _disk_errors():
            try:
                file = await asyncio.to_thread((self.root / name).open, "rb")
            except FileNotFoundError:
                return
            with file:
                while piece := await asyncio.to_thread(file.read, CHUNK_BYTES):
                    yield piece

    async def delete(self, name: str) -> None:
        with _disk_errors():
            await asyncio.to_thread((self.root / name).unlink, missing_ok=True)

    def _append(self, file: BinaryIO, piece: bytes) -> None:
        with _disk_errors():
            if shutil.disk_usage(self.root).free < self.reserve_bytes + len(piece):
                raise StoreFullError
            while piece:
                piece = piece[file.write(piece) :]


def _create(path: Path) -> BinaryIO:
    with _disk_errors():
        make_private_directory(path.parent)
        return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0)


def _flush(file: BinaryIO, *folders: Path) -> None:
    with _disk_errors():
        os.fsync(file)
        for folder in folders:
            sync_directory(folder)


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StoreFullError from None
        raise StoreUnavailableError(f"The snapshot directory cannot be used: {error.strerror}.") from None
