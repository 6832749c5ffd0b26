"""A load generator light enough to share two cores with the server and PostgreSQL."""

import asyncio
import re
import time
from dataclasses import dataclass

import uvloop


@dataclass(frozen=True)
class Target:
    port: int
    path: str
    key: str = ""


def requests_per_second(target: Target, *, requests: int, connections: int) -> float:
    async def everyone() -> float:
        started = time.monotonic()
        await asyncio.gather(*(_keep_asking(target, requests // connections) for _ in range(connections)))
        return requests / (time.monotonic() - started)

    return uvloop.run(everyone())


def milliseconds_each(target: Target, *, requests: int) -> float:
    return 1000 / requests_per_second(target, requests=requests, connections=1)


async def _keep_asking(target: Target, times: int) -> None:
    request = f"GET {target.path} HTTP/1.1\r\nhost: 127.0.0.1\r\nx-api-key: {target.key}\r\n\r\n".encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", target.port)
    for _ in range(times):
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", head)
        if length is None or not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(head.decode())
        await reader.readexactly(int(length[1]))
    writer.close()
