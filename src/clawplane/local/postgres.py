"""A private PostgreSQL. It has no TCP port, and its socket lies in a folder that only its owner can enter."""

import asyncio
import os
import pwd
import re
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg

from clawplane.control.background import alongside
from clawplane.files import make_private_directory
from clawplane.local.errors import StartError

START_SECONDS = 120
_ROLE = "clawplane"
# A socket's path has about 100 bytes, and both ends read commas and spaces in it as separators.
_FIT_FOR_A_SOCKET = re.compile(r"[A-Za-z0-9_./-]{1,80}")


@asynccontextmanager
async def private_postgres(programs: Path, home: Path) -> AsyncIterator[str]:
    """Run the cluster that is kept in `home`, creating it first if need be, and yield its URL."""
    with socket_folder(make_private_directory(home)) as sockets:
        server = _Server(programs, home, sockets)
        await _clear_the_way(server.data, sockets)
        if not server.data.exists():
            await server.create()
        await asyncio.to_thread(_hand_over, server.data, sockets)
        async with alongside(server.keep_running(await server.start())):
            yield server.url


@dataclass(frozen=True)
class _Server:
    programs: Path
    home: Path
    sockets: Path

    @property
    def data(self) -> Path:
        return self.home / "data"

    @property
    def log(self) -> Path:
        return self.home / "postgres.log"

    @property
    def url(self) -> str:
        return f"postgresql://{_ROLE}@/postgres?host={quote(str(self.sockets))}&port=5432&sslmode=disable"

    async def create(self) -> None:
        """The cluster gets its real name only once it is whole."""
        _require_a_user_name()
        draft = Path(tempfile.mkdtemp(dir=self.home, prefix="draft-"))
        _hand_over(draft)
        options = ["--auth=trust", f"--username={_ROLE}", "--encoding=UTF8", "--locale=C", "--no-instructions"]
        process = await self._spawn("initdb", *options, f"--pgdata={draft}")
        try:
            if await process.wait() != 0:
                raise self._failure()
            await asyncio.to_thread(draft.rename, self.data)
        finally:
            await _stop(process)
            for abandoned in self.home.glob("draft-*"):
                shutil.rmtree(abandoned, ignore_errors=True)

    async def start(self) -> asyncio.subprocess.Process:
        settings = {
            "listen_addresses": "",
            "unix_socket_directories": self.sockets,
            "unix_socket_permissions": "0700",
            "random_page_cost": 1.1,
            # Errors can quote the row that caused them.
            "log_min_messages": "log",
            "log_min_error_statement": "panic",
            "log_checkpoints": "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        process = await self._spawn("postgres", "-D", str(self.data), *options)
        try:
            async with asyncio.timeout(START_SECONDS):
                while not await self._answers():
                    if process.returncode is not None:
                        raise self._failure()
                    await asyncio.sleep(0.05)
        except BaseException as error:
            await _stop(process)
            raise (self._failure() if isinstance(error, TimeoutError) else error) from None
        return process

    async def keep_running(self, process: asyncio.subprocess.Process) -> None:
        try:
            while True:
                await process.wait()
                await asyncio.sleep(1)
                with suppress(StartError):
                    process = await self.start()
        finally:
            await _stop(process)

    async def _answers(self) -> bool:
        try:
            await (await psycopg.AsyncConnection.connect(self.url)).close()
        except psycopg.OperationalError:
            return False
        return True

    async def _spawn(self, program: str, *arguments: str) -> asyncio.subprocess.Process:
        with self.log.open("ab") as log:
            return await asyncio.create_subprocess_exec(
                *_launcher(),
                self.programs / program,
                *arguments,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},
                start_new_session=True,  # Ctrl-C must not stop it before the Agents have drained
            )

    def _failure(self) -> StartError:
        last = self.log.read_text(errors="replace").strip().splitlines()[-3:]
        return StartError(f"PostgreSQL did not start. {self.log} ends: {' '.join(last)}")


def _require_a_user_name() -> None:
    try:
        pwd.getpwuid(os.geteuid())
    except KeyError:
        raise StartError(
            f"PostgreSQL needs user {os.geteuid()} to have a name. Add it to /etc/passwd, or set OCC_DATABASE_URL."
        ) from None


def _launcher() -> list[str]:
    """PostgreSQL refuses to be root. As nobody, it keeps just the right to reach its files under root's home."""
    setpriv = shutil.which("setpriv")
    if os.geteuid() != 0:
        return [setpriv, "--pdeathsig=INT"] if setpriv else []
    if setpriv is None:
        raise StartError("To run PostgreSQL, root needs setpriv. Install util-linux, or run as an ordinary user.")
    nobody = pwd.getpwnam("nobody")
    return [
        *(setpriv, f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups", "--pdeathsig=INT"),
        *("--securebits=+no_setuid_fixup", "--inh-caps=-all,+dac_override", "--ambient-caps=-all,+dac_override"),
    ]


def _hand_over(*folders: Path) -> None:
    """Give nobody what root made, or restored from a backup."""
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        for folder in folders:
            if folder.stat().st_uid != nobody.pw_uid:
                for path in (*folder.rglob("*"), folder):
                    os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)


@contextmanager
def socket_folder(home: Path) -> Iterator[Path]:
    if _FIT_FOR_A_SOCKET.fullmatch(str(home / "socket")):
        yield make_private_directory(home / "socket")
    else:
        with tempfile.TemporaryDirectory(prefix="clawplane-", dir="/tmp") as elsewhere:
            yield make_private_directory(Path(elsewhere) / "socket")


async def _clear_the_way(data: Path, sockets: Path) -> None:
    """A killed `up` may have left its server running, or only lock files whose pid is now someone else's."""
    lock = data / "postmaster.pid"
    if survivor := _server_in(lock):
        with suppress(psutil.NoSuchProcess):
            survivor.send_signal(signal.SIGINT)
        while _server_in(lock):  # noqa: ASYNC110 (it is no child of ours, so there is nothing to wait on)
            await asyncio.sleep(0.05)
    for stale in lock, sockets / ".s.PGSQL.5432.lock":
        stale.unlink(missing_ok=True)


def _server_in(lock: Path) -> psutil.Process | None:
    with suppress(OSError, ValueError, IndexError, psutil.Error):
        process = psutil.Process(int(lock.read_text().split()[0]))
        if process.cmdline()[1:3] == ["-D", str(lock.parent)]:
            return process
    return None


async def _stop(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.send_signal(signal.SIGINT)  # PostgreSQL's fast, clean shutdown
    await process.wait()
