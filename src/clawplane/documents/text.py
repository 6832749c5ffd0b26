"""The text of a file, in whatever encoding and with whatever line ends it was saved."""

import json
import re
import sys
from contextlib import nullcontext
from pathlib import Path

from clawplane.documents.parsed import DocumentError

MAX_BYTES = 2 * 1024 * 1024
STDIN = Path("-")


class UnusableFileError(DocumentError):
    """`reason` is for a caller that names the setting instead, since people paste a key in place of its path."""

    def __init__(self, where: object, reason: str) -> None:
        super().__init__(f"{where}: {reason}")
        self.reason = reason


def source_name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def read_text(path: Path, errors: str = "strict") -> str:
    """The text of a file, or of standard input for `-`, with no byte order mark and with Unix line ends."""
    source = source_name(path)
    if path == STDIN and sys.stdin is None:
        raise UnusableFileError(source, "is closed; name a file instead")
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UnusableFileError(source, f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(raw) > MAX_BYTES:
        raise UnusableFileError(source, f"is larger than {MAX_BYTES >> 20} MiB; split it")
    return decode_text(raw, source, errors)


def decode_text(raw: bytes, source: str, errors: str = "strict") -> str:
    try:
        text = raw.decode(json.detect_encoding(raw), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UnusableFileError(f"{source}, line {line}", "is not Unicode text; save it as UTF-8") from None
    # Files that `cat` has joined each keep their mark.
    return re.sub("(?m)^\ufeff+", "", text.replace("\r\n", "\n").replace("\r", "\n"))
