"""Command lines that run a program as an Agent: under bubblewrap, or plainly where that is not to be had."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clawplane.files import write_private

HOME = "/home/node"  # as in OpenClaw's own image, so that configs written for it work here
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

_UID = 65100  # in a range that no distribution gives to an account
_OWN_USER = ("--unshare-user", "--uid", str(_UID), "--gid", str(_UID))
# A user namespace would leave root the owner of /proc/sys and /dev, so under root the program really changes user.
_SETUID = ("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
_BECOME_AGENT = ("setpriv", f"--reuid={_UID}", f"--regid={_UID}", "--clear-groups", "--inh-caps=-all", "--")
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Much of /etc may hold a credential, so it is given piece by piece: DNS, CA certificates, and what tools need.
_ETC = (
    "resolv.conf", "hosts", "host.conf", "nsswitch.conf", "gai.conf", "services", "protocols",
    "ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates/extracted",
    "pki/ca-trust/extracted", "pki/tls/cert.pem", "pki/tls/certs/ca-bundle.crt", "pki/tls/openssl.cnf",
    "crypto-policies", "ld.so.cache", "alternatives", "localtime", "os-release", "mime.types", "fonts", "terminfo",
)  # fmt: skip
# bubblewrap would make these private to its own user.
_PARENTS = sorted(
    {"/home", "/opt", "/nix", *(str(parent) for name in _ETC for parent in Path("/etc", name).parents)} - {"/"}
)
_ACCOUNTS = {"passwd": f"node:x:{_UID}:{_UID}::{HOME}:/bin/sh\n", "group": f"node:x:{_UID}:\n"}


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    writable: bool = False


class Unconfined:
    """Runs programs with the user's own rights, on the real paths."""

    def path(self, mount: Mount) -> str:
        """Where a program finds `mount`."""
        return str(mount.source)

    def command(self, program: Sequence[str], mounts: Sequence[Mount]) -> list[str]:
        return list(program)

    def give(self, *paths: Path) -> None:
        """Let a program use these files and folders as its own."""


class Bubblewrap:
    """Shows a program the system's read-only parts and its own mounts. It shares only the network."""

    def __init__(self, bwrap: Path, accounts: Path, hidden: Sequence[Path]) -> None:
        self._as_root = os.geteuid() == 0
        self._command = [
            str(bwrap), "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
            "--cap-drop", "ALL", *(_SETUID if self._as_root else _OWN_USER), "--die-with-parent", "--new-session",
            "--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm",
            "--perms", "1777", "--tmpfs", "/tmp",
        ]  # fmt: skip
        for folder in _PARENTS:
            self._command += ["--dir", folder]
        self._command += [*_system_mounts(), *_masks([*hidden, Path.home()])]
        for name, content in _ACCOUNTS.items():
            write_private(accounts / name, content)
            self.give(accounts / name)
            self._command += ["--ro-bind", str(accounts / name), f"/etc/{name}"]

    def path(self, mount: Mount) -> str:
        return mount.target

    def command(self, program: Sequence[str], mounts: Sequence[Mount]) -> list[str]:
        command = list(self._command)
        for mount in mounts:
            command += ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]
        # A write anywhere else must fail, not vanish at the next restart.
        return [*command, "--remount-ro", "/", "--", *(_BECOME_AGENT if self._as_root else ()), *program]

    def give(self, *paths: Path) -> None:
        for path in paths:
            if self._as_root and path.stat().st_uid != _UID:  # new, or from a run that was not confined
                for folder, folders, files in os.walk(path):
                    for name in folders + files:
                        os.lchown(Path(folder, name), _UID, _UID)
                os.chown(path, _UID, _UID)


Sandbox = Bubblewrap | Unconfined


def _system_mounts() -> list[str]:
    options = []
    for folder in map(Path, _SYSTEM_FOLDERS):
        source = ["--symlink", str(folder.readlink())] if folder.is_symlink() else ["--ro-bind-try", str(folder)]
        options += [*source, str(folder)]
    for name in _ETC:
        options += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    return options


def _masks(paths: Sequence[Path]) -> list[str]:
    """Cover each path that a system mount would show."""
    shown = [*_SYSTEM_FOLDERS, *(f"/etc/{name}" for name in _ETC)]
    options = []
    for path in sorted({path.resolve() for path in paths}, reverse=True):  # children first, as covering hides them
        if path.exists() and any(Path(folder) in path.parents for folder in shown):
            options += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    return options
