"""Tokens, certificates and private keys in files, however they were saved. Each reader raises `UnusableFileError`."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

from clawplane.documents import UnusableFileError, read_text


def read_token(path: Path) -> str:
    """A credential that goes in a header."""
    token = read_text(path).strip()
    if not re.fullmatch("[!-~]+", token):
        raise UnusableFileError(path, "must hold one token and nothing else, in ASCII")
    return token


def read_pem(path: Path) -> str:
    """Without the indentation that a copy from YAML or from a page leaves."""
    lines = read_text(path, errors="replace").split("\n")  # the notes between its blocks may be in any encoding
    pem = "".join(f"{line}\n" for line in map(str.strip, lines) if line and line.isascii())
    if "-----BEGIN " not in pem:
        raise UnusableFileError(path, "must be PEM, with a -----BEGIN line")
    return pem


def trusting(extra_ca_path: Path | None) -> ssl.SSLContext:
    """The system's authorities, and those in the file."""
    context = ssl.create_default_context()
    if extra_ca_path:
        try:
            with _as_path(read_pem(extra_ca_path)) as authorities:
                context.load_verify_locations(authorities)
        except ssl.SSLError:
            raise UnusableFileError(extra_ca_path, "must hold whole PEM certificates") from None
    return context


def presenting(certificate_pem: str, key_pem: str) -> ssl.SSLContext:
    """A server's context. Raises `ssl.SSLError` if the two are no pair, or if the key has a passphrase."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with _as_path(certificate_pem) as certificate, _as_path(key_pem) as key:
        context.load_cert_chain(certificate, key, password=lambda: b"")
    return context


@contextmanager
def _as_path(text: str) -> Iterator[str]:
    """`ssl` loads these only by path, and a pod may have nowhere to write, so name a pipe."""
    reader, writer = os.pipe()

    def write() -> None:
        with suppress(BrokenPipeError), os.fdopen(writer, "wb") as pipe:
            pipe.write(text.encode())

    Thread(target=write, daemon=True).start()  # a bundle is larger than a pipe holds
    try:
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
