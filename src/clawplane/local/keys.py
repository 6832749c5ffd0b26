"""The files of the data directory that hold a list of keys."""

from pathlib import Path

from clawplane.drivers.secret.postgres import KeyFileError, read_keys
from clawplane.local.directory import generated
from clawplane.local.errors import StartError


def keys_in(path: Path) -> list[bytes]:
    """The first is made on first use."""
    if not path.exists():
        generated(path)
    try:
        return read_keys(path)
    except KeyFileError as error:
        raise StartError(f"{path} {error}. Correct it, or restore it from a backup.") from None
