"""One child process and its descendants: started in a session of their own, read line by line, and ended whole."""

import asyncio
import os
import signal
import socket
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import psutil

from clawplane.drivers.compute.local.sandbox import SYSTEM_PATH
from clawplane.openclaw.logs import MAX_LINE_BYTES

_KEPT_LINES = 200
_LAST_WORDS_SECONDS = 1
_CLOCK_SLACK_SECONDS = 2  # a start time is worked out from the boot time, which moves when the clock is set


@dataclass(frozen=True, kw_only=True)
class Command:
    arguments: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=lambda: {"PATH": SYSTEM_PATH})
    stdin: bytes = field(default=b"", repr=False)
    wrappers: int = 0
    """How many processes stand between the one that is started and the program itself."""


@dataclass(frozen=True)
class ProcessId:
    """Names a process even after its pid has been given to another."""

    pid: int
    started: float


class Process:
    def __init__(self, child: asyncio.subprocess.Process, stdin: socket.socket, wrappers: int) -> None:
        self._child = child
        self._stdin = stdin
        self._wrappers = wrappers
        self._program: psutil.Process | None = None
        self.id = ProcessId(child.pid, _start_time(child.pid))

    @property
    def running(self) -> bool:
        return self._child.returncode is None

    async def wait(self) -> int:
        """The exit code, with a signal given as a shell gives it."""
        code = await self._child.wait()
        return code if code >= 0 else 128 - code

    async def write(self, content: bytes) -> None:
        with suppress(OSError):
            self._stdin.setblocking(False)
            await asyncio.get_running_loop().sock_sendall(self._stdin, content)

    async def terminate(self, seconds: float) -> None:
        """Send SIGTERM to the program itself, since bubblewrap would die of it at once, and wait for the exit."""
        with suppress(psutil.Error, TimeoutError):
            self._find_program().terminate()
            async with asyncio.timeout(seconds):
                await self.wait()

    def listens_on(self, port: int) -> bool:
        with suppress(psutil.Error):
            sockets = self._find_program().net_connections("tcp4")
            return any(each.status == psutil.CONN_LISTEN and each.laddr == ("127.0.0.1", port) for each in sockets)
        return False

    def memory_bytes(self) -> int:
        with suppress(psutil.Error):
            return self._find_program().memory_info().rss
        return 0

    def _find_program(self) -> psutil.Process:
        if not self.running:
            raise psutil.NoSuchProcess(self.id.pid)
        if self._program is None:
            program = psutil.Process(self.id.pid)
            for _ in range(self._wrappers):
                if not (children := program.children()):
                    raise psutil.NoSuchProcess(self.id.pid)
                program = min(children, key=psutil.Process.create_time)  # the others are orphans that it adopted
            self._program = program
        return self._program


@asynccontextmanager
async def running(command: Command, on_line: Callable[[str], None]) -> AsyncIterator[Process]:
    """However the block ends, the process is dead afterwards, and `on_line` has had all its output."""
    # Sockets of our own, because asyncio would wait for its pipes to close, and a stray descendant can hold them.
    (our_input, its_input), (our_output, its_output) = socket.socketpair(), socket.socketpair()
    with our_input, our_output:
        with its_input, its_output:
            child = await asyncio.create_subprocess_exec(
                *command.arguments,
                cwd="/",
                env=command.environment,
                stdin=its_input.fileno(),
                stdout=its_output.fileno(),
                stderr=its_output.fileno(),
                start_new_session=True,  # Ctrl-C is for the supervisor, which drains first
            )
        process = Process(child, our_input, command.wrappers)
        streams = [
            asyncio.create_task(process.write(command.stdin)),
            asyncio.create_task(_read(our_output, on_line)),
        ]
        try:
            yield process
        finally:
            try:
                if process.running:
                    kill(process.id)
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)  # unconfined, children outlive their parent
                await child.wait()
                await asyncio.wait(streams, timeout=_LAST_WORDS_SECONDS)
            finally:
                for stream in streams:
                    stream.cancel()
                await asyncio.wait(streams)


async def run(command: Command) -> tuple[int, list[str]]:
    """The exit code, and the last lines of output."""
    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    async with running(command, lines.append) as process:
        code = await process.wait()
    return code, list(lines)


def kill(process_id: ProcessId) -> list[psutil.Process]:
    """Kill the process, if it still exists, and its descendants. Return them."""
    family = []
    with suppress(psutil.Error):
        process = psutil.Process(process_id.pid)
        if abs(process.create_time() - process_id.started) < _CLOCK_SLACK_SECONDS:
            family = [process, *process.children(recursive=True)]
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    return family


async def end_survivor(process_id: ProcessId) -> None:
    """End what an earlier supervisor left running."""
    for member in kill(process_id):
        with suppress(psutil.Error):
            while member.is_running() and member.status() != psutil.STATUS_ZOMBIE:  # noqa: ASYNC110 - not our child
                await asyncio.sleep(0.02)


def _start_time(pid: int) -> float:
    with suppress(psutil.Error):
        return psutil.Process(pid).create_time()
    return 0


async def _read(connection: socket.socket, on_line: Callable[[str], None]) -> None:
    connection.setblocking(False)
    pending = b""
    while chunk := await asyncio.get_running_loop().sock_recv(connection, MAX_LINE_BYTES):
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            on_line(line.decode(errors="replace"))
        pending = pending[: MAX_LINE_BYTES + 1]  # enough to show that the line is too long
        await asyncio.sleep(0)  # a flood of output must not starve the event loop
    if pending:
        on_line(pending.decode(errors="replace"))
