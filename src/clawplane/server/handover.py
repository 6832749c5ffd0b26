"""Writes the first administrator's credentials where only the person who installed them can look."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import psutil

from clawplane.files import sync_directory
from clawplane.server.settings import SettingError


def hand_over(files: Mapping[str, Path], texts: Mapping[str, str]) -> None:
    """Both are keyed by variable. On return every file is on disk; on an error, none that this call made is left."""
    if problems := [f"{name} {problem}." for name, path in files.items() for problem in _obstacles(path)]:
        raise SettingError(*problems)
    with ExitStack() as undo:
        for name, path in files.items():
            try:
                _create(path, texts[name], undo)
            except OSError as error:
                raise SettingError(f"{name} cannot be written: {os.strerror(error.errno or 0).lower()}.") from None
        undo.pop_all()


def _obstacles(path: Path) -> Iterator[str]:
    if os.path.lexists(path):
        yield (
            "names a file that exists, though this database has no Installation. "
            "It is another database's, or a failed bootstrap's: move it away"
        )
    elif not os.access(path.parent, os.W_OK | os.X_OK):
        yield "must be in a directory that exists, and that this process can write to"
    elif not _is_private(path.parent):
        yield "must be in a private directory: one with mode 0700, or the root of a volume of its own"


def _is_private(directory: Path) -> bool:
    """A fresh volume's root is root's, with a mode that a Pod cannot change. Who may mount it keeps it private."""
    status = directory.stat()
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & stat.S_ISVTX:  # sticky, like /tmp, means shared
        return False
    # A Pod's fsGroup opens each directory of a volume to that group, and marks it setgid.
    strangers = stat.S_IRWXO if status.st_mode & stat.S_ISGID else stat.S_IRWXO | stat.S_IRWXG
    volumes = {mount.mountpoint for mount in psutil.disk_partitions(all=True)} - {"/"}
    return not status.st_mode & strangers or str(directory.resolve()) in volumes


def _create(path: Path, text: str, undo: ExitStack) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:  # noqa: PTH123
        undo.callback(path.unlink)
        os.fchmod(file.fileno(), 0o600)  # whatever the umask or a default ACL says
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    sync_directory(path.parent)
