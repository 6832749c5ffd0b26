"""Reading and staging an Agent's state, each in a sandbox that shows nothing else."""

import asyncio
import socket
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

from clawplane.contracts import Revision
from clawplane.drivers.compute.local.host import Host
from clawplane.drivers.compute.local.sandbox import HOME, SYSTEM_PATH, Mount
from clawplane.drivers.compute.local.state import AgentFolder
from clawplane.drivers.compute.local.trees import remove_tree
from clawplane.drivers.compute.transfers import EMPTY_TAR, transferring
from clawplane.files import make_private_directory
from clawplane.openclaw.launcher import STATE_FOLDER
from clawplane.openclaw.transfer import NODE_ARGUMENTS, read_home, stage_home

_CHUNK_BYTES = 256 * 1024
_TIDY_SECONDS = 5


async def read_state(host: Host, folder: AgentFolder) -> AsyncGenerator[bytes, None]:
    home = Mount(folder.live_folder, HOME, writable=True)  # even a reader of a database writes beside it
    if not home.source.exists():
        yield EMPTY_TAR
        return
    with transferring():
        async with _node(host, home) as pipe, aclosing(read_home(pipe, host.sandbox.path(home))) as chunks:
            async for chunk in chunks:
                yield chunk


async def stage_state(host: Host, folder: AgentFolder, revision: Revision, archive: AsyncIterable[bytes]) -> None:
    if folder.has_staged(revision):
        return
    staging = Mount(make_private_directory(folder.staging(revision.id)), "/staging", writable=True)
    destination = f"{host.sandbox.path(Mount(folder.home, HOME))}/{STATE_FOLDER}"
    try:
        with transferring():
            async with _node(host, staging) as pipe:
                await stage_home(pipe, archive, host.sandbox.path(staging), destination=destination)
    except BaseException:
        await remove_tree(staging.source)
        raise


@dataclass(frozen=True)
class _Child:
    connection: socket.socket

    async def read(self) -> bytes:
        return await asyncio.get_running_loop().sock_recv(self.connection, _CHUNK_BYTES)

    async def write(self, data: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self.connection, data)

    async def close(self) -> None:
        self.connection.close()


@asynccontextmanager
async def _node(host: Host, mount: Mount) -> AsyncIterator[_Child]:
    sandbox, programs = host.sandbox, Mount(host.cache.programs, "/opt/programs")
    await asyncio.to_thread(sandbox.give, mount.source)
    command = sandbox.command([f"{sandbox.path(programs)}/bin/node", *NODE_ARGUMENTS], [mount, programs])
    ours, its = socket.socketpair()
    with ours:
        ours.setblocking(False)
        with its:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd="/",
                env={"PATH": SYSTEM_PATH},
                stdin=its.fileno(),
                stdout=its.fileno(),
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,
            )
        try:
            yield _Child(ours)
        finally:
            ours.close()  # at which the script tidies up and ends
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), _TIDY_SECONDS)
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
