import hashlib
import io
import json
import random
import tarfile
from pathlib import Path

import pytest

from clawplane.snapshots.sealing import HEADER_BYTES, MAGIC, SealError, Tally, seal, unseal
from clawplane.streams import CHUNK_BYTES
from tests.support.snapshots import joined, pieces

KEY = bytes(range(32))


async def opened(sealed, secret=KEY):
    label, content = await unseal(pieces(sealed), secret)
    return label, await joined(content)


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1])
async def test_what_is_sealed_opens_whole(size):
    content, tally = random.Random(size).randbytes(size), Tally()
    sealed = await joined(seal(pieces(content), KEY, b"label", tally))

    assert await opened(sealed) == (b"label", content)
    assert (tally.size, tally.sealed_size) == (size, len(sealed))
    assert tally.digest.digest() == hashlib.sha256(content).digest()


async def test_it_is_compressed_and_shows_nothing():
    first, second = [await joined(seal(pieces(b"private " * 100_000), KEY, b"private")) for _ in range(2)]

    assert len(first) < 1000
    assert b"private" not in first
    assert first[HEADER_BYTES + 5 :][:16] != second[HEADER_BYTES + 5 :][:16]


async def test_every_cut_and_every_changed_byte_is_found():
    sealed = await joined(seal(pieces(b"a conversation"), KEY, b"label"))

    for at in range(len(sealed)):
        for spoiled in sealed[:at], sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]:
            with pytest.raises(SealError):
                await opened(spoiled)


async def test_frames_cannot_be_moved_dropped_repeated_or_borrowed():
    content = b"a" * CHUNK_BYTES + b"b" * CHUNK_BYTES
    (start, a, b, end), (_, other, _, _) = [[each async for each in seal(pieces(content), KEY, b"")] for _ in range(2)]

    for frames in [b, a, end], [a, end], [a, a, b, end], [other, b, end], [a, b, end, end], [a, b]:
        with pytest.raises(SealError, match=r"altered|cut short"):
            await opened(b"".join([start, *frames]))


async def test_what_cannot_be_opened_says_why():
    sealed = await joined(seal(pieces(b""), KEY, b""))
    later = MAGIC + b"\x02" + sealed[len(MAGIC) + 1 :]

    for content, secret, reason in [
        (sealed, bytes(32), "does not open with this key"),
        (sealed, "a passphrase", "copied from a store"),
        (later, KEY, "format 2, which needs a later release"),
        (b"name: helper\n", KEY, "is not a Clawplane snapshot"),
    ]:
        with pytest.raises(SealError, match=reason):
            await opened(content, secret)


async def test_a_file_of_format_1_opens():
    """The file is never written again: every later release must open it as it is."""
    label, content = await opened(Path(__file__).with_name("format-1.snapshot").read_bytes(), "a format 1 passphrase")

    assert json.loads(label)["openclawVersion"] == "2026.9.6"
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        assert archive.extractfile(".openclaw/memory.md").read() == b"The tide is at noon."
