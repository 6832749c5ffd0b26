"""The data directory: everything that one local Installation keeps."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from clawplane.documents import DocumentError, read_text
from clawplane.files import make_private_directory, write_private
from clawplane.local.errors import StartError

FORMAT = "1"


@dataclass(frozen=True)
class DataDirectory:
    root: Path

    @property
    def format_marker(self) -> Path:
        return self.root / "clawplane-format"

    @property
    def postgres(self) -> Path:
        return self.root / "postgres"

    @property
    def compute(self) -> Path:
        return self.root / "compute"

    @property
    def console(self) -> Path:
        return self.root / "console"

    @property
    def service_key(self) -> Path:
        return self.root / "service-key.json"

    @property
    def admin_password(self) -> Path:
        return self.root / "admin-password"

    @property
    def secret_key(self) -> Path:
        """Opens the Secrets in the database."""
        return self.root / "secret.key"

    @property
    def snapshots(self) -> Path:
        return self.root / "snapshots"

    @property
    def snapshot_key(self) -> Path:
        return self.root / "snapshot.key"

    @property
    def auth_secret(self) -> Path:
        """Signs sessions and cursors."""
        return self.root / "auth.key"

    @property
    def model_proxy_port(self) -> Path:
        return self.root / "model-proxy-port"

    @property
    def starter_pending(self) -> Path:
        """Exists from the first start until the starter Agent has been created."""
        return self.root / "starter-pending"


def generated(path: Path) -> bytes:
    """The 32 random bytes that `path` holds in hex, made on first use."""
    if not path.exists():
        write_private(path, secrets.token_hex(32) + "\n")
    try:
        key = bytes.fromhex(read_text(path))
    except (DocumentError, ValueError):
        key = b""
    if len(key) != 32:
        raise StartError(f"{path} must hold 64 hex digits. Restore it from a backup.")
    return key


@contextmanager
def owning(root: Path) -> Iterator[DataDirectory]:
    """Be the directory's only user. The kernel drops the lock with the process, however that ends."""
    directory = DataDirectory(make_private_directory(root))
    require_usable(directory)
    lock = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartError(f"Clawplane is already running on {root}. Stop it, or choose another --dir.") from None
        if not directory.format_marker.exists():
            write_private(directory.format_marker, FORMAT + "\n")
        yield directory
    finally:
        os.close(lock)


def require_usable(directory: DataDirectory) -> None:
    """Refuse what another program, another user or a later release has made. It writes nothing."""
    marker = directory.format_marker
    if not marker.exists():
        for path in (directory.postgres, directory.compute, directory.service_key, directory.admin_password):
            if path.exists():
                raise StartError(f"{path} was not made by Clawplane. Choose an empty --dir.")
    elif marker.stat().st_uid != os.geteuid():
        raise StartError(f"{directory.root} belongs to another user. Run as that user, or choose another --dir.")
    elif marker.read_bytes().strip() != FORMAT.encode():
        raise StartError(f"{directory.root} was written by a later release of Clawplane. Upgrade to it.")
