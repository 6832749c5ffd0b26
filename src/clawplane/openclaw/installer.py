"""Fetches PostgreSQL, Node, bubblewrap and OpenClaw releases into the user's cache.

Each part is installed under a file lock and gets its marker last, so a folder with no marker is the remains of an
interrupted install, and is made afresh.
"""

import asyncio
import fcntl
import json
import os
import re
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from clawplane.files import write_private

DEFAULT_OPENCLAW_VERSION = "2026.9.6"
ENTRY_POINT = "node_modules/openclaw/openclaw.mjs"

_PROGRAMS = ("postgresql 18.*", "nodejs >=24.16,<25", *(["bubblewrap >=0.11"] if sys.platform == "linux" else []))
_MARKER = ".installed"
_LOCK_POLL_SECONDS = 0.1
# To npm, anything but an exact version is a range, a tag, an alias, a path or a URL.
_EXACT_VERSION = re.compile(r"[0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4}(-[0-9a-z]{1,12}(\.[0-9]{1,4})?)?")


class InstallError(Exception):
    """One line that says what to do."""


class UnknownVersionError(InstallError):
    """Trying again will not help."""


class RuntimeCache:
    def __init__(self, root: Path | None = None) -> None:
        self.root = Path(root or os.environ.get("CLAWPLANE_CACHE_DIR") or user_cache_path("clawplane")).resolve()
        # Named for the major versions: a data directory needs the PostgreSQL that made it.
        self.programs = self.root / "postgresql-18-node-24"
        self.bin = self.programs / "bin"

    def has_programs(self) -> bool:
        return (self.programs / _MARKER).exists()

    def has_openclaw(self, version: str) -> bool:
        return is_exact_version(version) and (self.release(version) / _MARKER).exists()

    def release(self, version: str) -> Path:
        """The folder that holds one OpenClaw release and its dependencies."""
        if not is_exact_version(version):
            raise UnknownVersionError(f"An OpenClaw version must be exact, such as {DEFAULT_OPENCLAW_VERSION}.")
        return self.root / f"openclaw-{version}"

    def openclaw(self, version: str) -> Path:
        return self.release(version) / ENTRY_POINT

    async def install_programs(self, progress: Progress | None = None) -> None:
        if self.has_programs():
            return
        with _step(progress, "PostgreSQL and Node"):
            async with _installing(self.programs) as lock:
                if lock:
                    await self._fetch_programs()

    async def install_openclaw(self, version: str, progress: Progress | None = None) -> None:
        if self.has_openclaw(version):
            return
        folder = self.release(version)
        await self.install_programs(progress)
        with _step(progress, f"OpenClaw {version}"):
            async with _installing(folder) as lock:
                if lock:
                    await self._fetch_openclaw(version, lock)

    async def _fetch_programs(self) -> None:
        import rattler  # a large native library, which only a first run needs

        try:
            records = await rattler.solve(
                ["conda-forge"],
                _PROGRAMS,
                gateway=rattler.Gateway(cache_dir=self.root / "downloads/index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, self.programs, cache_dir=self.root / "downloads/conda", show_progress=False)
        except Exception as error:  # rattler's errors share no base class
            raise InstallError(
                f"Could not fetch PostgreSQL and Node from conda-forge: {_one_line(str(error))}. "
                "Check the network and the free disk space, then try again."
            ) from error

    async def _fetch_openclaw(self, version: str, lock: IO[bytes]) -> None:
        folder, path = self.release(version), f"{self.bin}{os.pathsep}{os.defpath}"
        # npm keeps the user's environment, which holds their registry and proxy settings; it runs no package's code.
        status, output = await _run(
            [self.bin / "npm", "install", "--prefix", folder, "--json", "--loglevel=silent", "--ignore-scripts",
             "--no-audit", "--no-fund", "--no-update-notifier", "--save-exact", "--", f"openclaw@{version}"],
            {**os.environ, "PATH": path},
            folder,
            keep_open=[lock.fileno()],  # if we are killed and npm lives on, the next install waits for it
        )  # fmt: skip
        if status:
            raise _npm_error(version, output)
        # The first run writes into the package, which a gateway sees read-only.
        scratch = folder / "first-run"
        scratch.mkdir()
        status, output = await _run(
            [self.bin / "node", self.openclaw(version), "--version"],
            {"PATH": path, "HOME": str(scratch), "TMPDIR": str(scratch), "OPENCLAW_NO_AUTO_UPDATE": "1"},
            scratch,
        )
        shutil.rmtree(scratch)
        if status:
            raise UnknownVersionError(
                f"OpenClaw {version} does not run here: {_one_line(output)}. Pin another version."
            )


async def install_runtime(cache: RuntimeCache, versions: Sequence[str] = (DEFAULT_OPENCLAW_VERSION,)) -> None:
    """Install whatever is missing, and show progress on stderr."""
    if cache.has_programs() and all(map(cache.has_openclaw, versions)):
        return
    for version in versions:
        cache.release(version)  # refuses what is no version, before anything is fetched
    console = Console(stderr=True)
    columns = TextColumn("Installing {task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        await cache.install_programs(progress)
        for version in versions:
            await cache.install_openclaw(version, progress)


def is_exact_version(version: str) -> bool:
    return _EXACT_VERSION.fullmatch(version) is not None


@contextmanager
def _step(progress: Progress | None, name: str) -> Iterator[None]:
    if progress is None:
        yield
        return
    if progress.disable:
        progress.console.print(f"Installing {name}...", highlight=False)
    task = progress.add_task(name, total=None)
    yield
    progress.update(task, total=1, completed=1)


@asynccontextmanager
async def _installing(folder: Path) -> AsyncIterator[IO[bytes] | None]:
    """Yield the held lock if `folder`, now empty, is to be filled; another process may have done it while we waited."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("ab") as lock:
            await _acquire(lock)
            if (folder / _MARKER).exists():
                yield None
                return
            await asyncio.to_thread(_empty, folder)
            try:
                yield lock
            except InstallError:
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
                raise
            # Whatever the umask: under root, PostgreSQL and the gateways run as other users.
            await _run(["chmod", "-R", "a+rX", folder], {"PATH": os.defpath}, folder)
            write_private(folder / _MARKER, "")
    except OSError as error:
        raise InstallError(
            f"Could not install into {folder.parent}: {error.strerror}. Set CLAWPLANE_CACHE_DIR to a folder that you "
            "can write, with 2 GB free."
        ) from error


async def _acquire(lock: IO[bytes]) -> None:
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        await asyncio.sleep(_LOCK_POLL_SECONDS)


def _empty(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()


async def _run(
    command: Sequence[str | Path], environment: dict[str, str], folder: Path, keep_open: Sequence[int] = ()
) -> tuple[int, str]:
    process = await asyncio.create_subprocess_exec(
        *command,
        env=environment,
        cwd=folder,
        pass_fds=keep_open,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:  # cancelled: npm must not go on writing once the lock is released
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
            await process.wait()
    return await process.wait(), output.decode(errors="replace")


def _npm_error(version: str, output: str) -> InstallError:
    try:
        error = json.loads(output)["error"]
        code, summary = error["code"], error["summary"]
    except (ValueError, LookupError):
        code, summary = None, output
    if code == "ETARGET" and f"openclaw@{version}" in summary:
        return UnknownVersionError(
            f"OpenClaw {version} does not exist. Pin a published version, such as {DEFAULT_OPENCLAW_VERSION}."
        )
    return InstallError(
        f"npm could not install OpenClaw {version} ({code or _one_line(summary)}). "
        "Check the network and the free disk space, then try again."
    )


def _one_line(text: str) -> str:
    return " ".join(text.split())[:200].rstrip(".")
