"""A stream that is compressed, encrypted and checksummed. docs/snapshots.md describes format 1."""

import asyncio
import hashlib
import os
import unicodedata
from collections.abc import AsyncGenerator, AsyncIterable
from dataclasses import dataclass, field

import zstandard
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from clawplane.streams import CHUNK_BYTES, Reader, in_chunks

MAGIC = b"clawplane-snapshot\n"
FORMAT = 1
SALT_BYTES = 32
HEADER_BYTES = len(MAGIC) + 2 + SALT_BYTES
MAX_FRAME_BYTES = CHUNK_BYTES + 64 * 1024  # what does not compress grows a little

_BY_KEY, _BY_PASSPHRASE = b"K", b"P"
_LABEL, _DATA, _END = b"L", b"D", b"E"
_CUT_SHORT = "is cut short"
_ALTERED = "was altered or damaged"

Secret = bytes | str
"""A random key, or a passphrase."""


class SealError(Exception):
    """Reads on from the name of the snapshot or file."""


@dataclass
class Tally:
    """What has passed through `seal`."""

    size: int = 0
    sealed_size: int = 0
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)


class _Frames:
    """Each frame's nonce is its number and its kind, so none can be moved, dropped or passed off as the last."""

    def __init__(self, header: bytes, secret: Secret) -> None:
        salt = header[-SALT_BYTES:]
        if isinstance(secret, str):
            typed = unicodedata.normalize("NFKC", secret).encode(errors="surrogateescape")
            secret = Scrypt(salt, 32, n=2**17, r=8, p=1).derive(typed)
        self._cipher = AESGCM(HKDF(SHA256(), 32, salt, header).derive(secret))
        self._count = 0

    def pack(self, kind: bytes, content: bytes) -> bytes:
        sealed = self._cipher.encrypt(self._nonce(kind), zstandard.compress(content, 3), None)
        return kind + len(sealed).to_bytes(4) + sealed

    def unpack(self, kind: bytes, sealed: bytes) -> bytes:
        compressed = self._cipher.decrypt(self._nonce(kind), sealed, None)
        if not 0 <= zstandard.frame_content_size(compressed) <= CHUNK_BYTES:
            raise SealError(_ALTERED)
        return zstandard.decompress(compressed)

    def _nonce(self, kind: bytes) -> bytes:
        self._count += 1
        return self._count.to_bytes(11) + kind


async def seal(
    content: AsyncIterable[bytes], secret: Secret, label: bytes, tally: Tally | None = None
) -> AsyncGenerator[bytes, None]:
    """`label` says what the content is, in at most `CHUNK_BYTES`. It is encrypted too."""
    if len(label) > CHUNK_BYTES:
        raise SealError("has too long a description")
    counted = tally or Tally()
    header = MAGIC + bytes([FORMAT]) + _method(secret) + os.urandom(SALT_BYTES)
    frames = await asyncio.to_thread(_Frames, header, secret)

    def pack(chunk: bytes) -> bytes:
        counted.size += len(chunk)
        counted.digest.update(chunk)
        return frames.pack(_DATA, chunk)

    def sent(piece: bytes) -> bytes:
        counted.sealed_size += len(piece)
        return piece

    yield sent(header + frames.pack(_LABEL, label))
    async for chunk in in_chunks(content):
        yield sent(await asyncio.to_thread(pack, chunk))
    yield sent(frames.pack(_END, counted.digest.digest()))


async def unseal(sealed: AsyncIterable[bytes], secret: Secret) -> tuple[bytes, AsyncGenerator[bytes, None]]:
    """The label, and the content. Each chunk is authentic, but the content is whole only if it ends with no error."""
    reader = Reader(sealed)
    header = await reader.read(HEADER_BYTES)
    _check_header(header, secret)
    frames = await asyncio.to_thread(_Frames, header, secret)
    wrong_secret = f"does not open with this {'passphrase' if isinstance(secret, str) else 'key'}, or {_ALTERED}"
    kind, label = await _next_frame(reader, frames, wrong_secret)
    if kind != _LABEL:
        raise SealError(_ALTERED)
    return label, _content(reader, frames)


async def _content(reader: Reader, frames: _Frames) -> AsyncGenerator[bytes, None]:
    digest = hashlib.sha256()
    while (frame := await _next_frame(reader, frames, _ALTERED))[0] == _DATA:
        await asyncio.to_thread(digest.update, frame[1])
        yield frame[1]
    if frame != (_END, digest.digest()) or await reader.read(1):
        raise SealError(_ALTERED)


async def _next_frame(reader: Reader, frames: _Frames, if_forged: str) -> tuple[bytes, bytes]:
    start = await reader.read(5)
    kind, size = start[:1], int.from_bytes(start[1:])
    if size > MAX_FRAME_BYTES:
        raise SealError(_ALTERED)
    sealed = await reader.read(size)
    if len(start) < 5 or len(sealed) < size:
        raise SealError(_CUT_SHORT)
    try:
        return kind, await asyncio.to_thread(frames.unpack, kind, sealed)
    except (InvalidTag, zstandard.ZstdError):
        raise SealError(if_forged) from None


def _check_header(header: bytes, secret: Secret) -> None:
    if not header.startswith(MAGIC):
        raise SealError("is not a Clawplane snapshot")
    if len(header) < HEADER_BYTES:
        raise SealError(_CUT_SHORT)
    version, method = header[len(MAGIC)], header[len(MAGIC) + 1 : len(MAGIC) + 2]
    if version != FORMAT:
        raise SealError(f"is in format {version}, which needs a later release of Clawplane")
    if method != _method(secret):
        raise SealError("was copied from a store, and not exported" if method == _BY_KEY else _ALTERED)


def _method(secret: Secret) -> bytes:
    return _BY_PASSPHRASE if isinstance(secret, str) else _BY_KEY
