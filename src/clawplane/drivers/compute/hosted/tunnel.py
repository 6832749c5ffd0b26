"""A loopback port of our own that leads to a gateway, through a relay that runs beside it.

So no gateway's port is open to a network, and the way in is the one that the Driver has anyway.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from clawplane.contracts import DriverError, GatewayEndpoint, NotReadyError, Revision
from clawplane.drivers.compute.diagnostics import passes
from clawplane.drivers.compute.hosted.berth import Berth, Sighting
from clawplane.drivers.compute.hosted.status import credential_of
from clawplane.drivers.compute.progress import not_serving
from clawplane.openclaw.pipes import Pipe

_GREETING = b"clawplane-relay\n"
_GREETING_SECONDS = 20
_MAX_NOISE_BYTES = 64 * 1024
_CHUNK_BYTES = 64 * 1024


OpenRelay = Callable[[], Awaitable[Pipe]]


@asynccontextmanager
async def way_in(berth: Berth, folder: Revision, seen: Sighting) -> AsyncIterator[GatewayEndpoint]:
    if (credential := credential_of(seen)) is None:
        raise not_serving()
    async with _tunnel(lambda: berth.open_relay(folder)) as url:
        yield GatewayEndpoint(url=url, token=credential)


async def answers(berth: Berth, folder: Revision, seen: Sighting, probe: str) -> bool:
    with suppress(NotReadyError):
        async with way_in(berth, folder, seen) as endpoint:
            return await passes(endpoint.url, probe)
    return False


@asynccontextmanager
async def _tunnel(open_relay: OpenRelay) -> AsyncIterator[str]:
    """Yields a URL. The first relay is opened beforehand, so that `NotReadyError` means that nothing was sent."""
    spare = [await _connect(open_relay)]
    carriers: set[asyncio.Task[None]] = set()

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(DriverError, OSError):  # the client sees its connection close
                await _join(spare.pop() if spare else await _connect(open_relay), reader, writer)
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        carriers.add(task := asyncio.create_task(carry(reader, writer)))
        task.add_done_callback(carriers.discard)

    try:
        server = await asyncio.start_server(accept, "127.0.0.1", 0)
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()
    finally:
        await _cancel(*carriers)
        for pipe in spare:
            await pipe.close()


async def _connect(open_relay: OpenRelay) -> Pipe:
    pipe, heard = await open_relay(), b""
    try:
        with suppress(OSError):
            async with asyncio.timeout(_GREETING_SECONDS):
                while len(heard) < _MAX_NOISE_BYTES and (data := await pipe.read()):
                    if (heard := heard + data).endswith(_GREETING):  # a login script may have spoken first
                        return pipe
        raise not_serving()
    except BaseException:
        await pipe.close()
        raise


async def _join(pipe: Pipe, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def send() -> None:
        while data := await reader.read(_CHUNK_BYTES):
            await pipe.write(data)

    async def receive() -> None:
        while data := await pipe.read():
            writer.write(data)
            await writer.drain()

    ways = [asyncio.create_task(send()), asyncio.create_task(receive())]
    try:
        await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await _cancel(*ways)
        await pipe.close()


async def _cancel(*tasks: asyncio.Task[None]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
