"""The model proxy's baseline and its provider, each run as a process: `ROLE LISTENER_FD [PROVIDER_URL]`."""

import asyncio
import json
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import aiohttp
import uvloop
from aiohttp import web

WORDS = 50
SLOWLY = b"slowly"
"""In a request, this makes the provider take `SLOW_REPLY_SECONDS` over its reply."""
SLOW_REPLY_SECONDS = 2

_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def _event(**fields: object) -> bytes:
    chunk = {"id": "chatcmpl-" + "0" * 29, "object": "chat.completion.chunk", "created": 1, "model": "m1", **fields}
    return b"data: %s\n\n" % json.dumps(chunk).encode()


async def provider(listener: socket.socket) -> None:
    """Light enough to share two cores with what is measured."""
    word = _event(choices=[{"index": 0, "delta": {"content": " word"}, "finish_reason": None}], usage=None)
    usage = _event(choices=[], usage={"prompt_tokens": 13_000, "completion_tokens": WORDS})
    chunks = [b"%x\r\n%s\r\n" % (len(each), each) for each in (*[word] * WORDS, usage, b"data: [DONE]\n\n", b"")]

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while length := re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                body = await reader.readexactly(int(length[1]))
                writer.write(_HEAD)
                for chunk in chunks:
                    writer.write(chunk)
                    if SLOWLY in body[-100:]:
                        await asyncio.sleep(SLOW_REPLY_SECONDS / len(chunks))

    await (await asyncio.start_server(answer, sock=listener)).serve_forever()


async def pass_through(listener: socket.socket, provider_url: str) -> None:
    """Knows nothing of tokens, JSON or a database."""

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        headers = {"content-type": "application/json", "authorization": "Bearer key"}
        async with session.post(provider_url + request.path, data=await request.read(), headers=headers) as reply:
            response = web.StreamResponse(status=reply.status, headers={"content-type": reply.content_type})
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
            await response.write_eof()
            return response

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        runner = web.ServerRunner(web.Server(answer, access_log=None))
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await asyncio.Future()


@contextmanager
def running(role: str, *arguments: str) -> Iterator[str]:
    """Yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "benchmarks.proxy_parts", role, str(listener.fileno()), *arguments]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.terminate()


if __name__ == "__main__":
    given = socket.socket(fileno=int(sys.argv[2]))
    uvloop.run(provider(given) if sys.argv[1] == "provider" else pass_through(given, sys.argv[3]))
