"""Reading a stream of bytes: in the sizes that a format calls for, or up to a limit."""

from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager

CHUNK_BYTES = 1024 * 1024


class Reader:
    def __init__(self, source: AsyncIterable[bytes]) -> None:
        self._source = aiter(source)
        self._held = bytearray()

    async def read(self, size: int) -> bytes:
        """Fewer bytes only at the end."""
        while len(self._held) < size and (piece := await anext(self._source, None)) is not None:
            self._held += piece
        taken = bytes(self._held[:size])
        del self._held[:size]
        return taken


async def in_chunks(source: AsyncIterable[bytes], size: int = CHUNK_BYTES) -> AsyncIterator[bytes]:
    reader = Reader(source)
    while chunk := await reader.read(size):
        yield chunk


async def read_at_most(source: AsyncIterable[bytes], limit: int) -> bytes | None:
    """None if there is more."""
    content = await Reader(source).read(limit + 1)
    return content if len(content) <= limit else None


@contextmanager
def own_errors(source: AsyncIterable[bytes]) -> Iterator[AsyncIterable[bytes]]:
    """Raise what `source` raised, though the block took it for a fault of wherever it was sending the bytes."""
    raised: list[Exception] = []

    async def watched() -> AsyncIterator[bytes]:
        try:
            async for chunk in source:
                yield chunk
        except Exception as error:
            raised.append(error)
            raise

    try:
        yield watched()
    except Exception:
        if raised:
            raise raised[0] from None
        raise
