"""The Slack proxy. Every name resolves to a server of the test's own, so nothing leaves loopback."""

import asyncio
import json
import random
import socket
import ssl
import sys
from asyncio.subprocess import PIPE
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import aiohttp
import pytest
from aiohttp import web

from clawplane.egress import EgressPolicy
from clawplane.proxy.slack import Limits, SlackProxy
from clawplane.testing.waiting import eventually
from tests.support.certificates import self_signed

LOOPBACK = "127.0.0.1"
CONNECT = b"CONNECT slack.com:443 HTTP/1.1\r\nHost: slack.com:443\r\n\r\n"


@dataclass
class Bench:
    """An echo server in Slack's place, proxies before it, and clients before those."""

    stack: AsyncExitStack
    port: int = 0
    asked: list = field(default_factory=list)
    callers: list = field(default_factory=list)

    async def echo(self, reader, writer):
        self.callers.append(writer)
        while chunk := await reader.read(65_536):
            writer.write(chunk)
        writer.close()

    async def proxy(self, addresses=None, allow_loopback=True, **limits):
        async def resolve(host):
            self.asked.append(host)
            return await addresses() if callable(addresses) else addresses or [(LOOPBACK, self.port)]

        proxy = SlackProxy(Limits(**limits), EgressPolicy(allow_loopback=allow_loopback), resolve)
        return await self.stack.enter_async_context(proxy.serving(LOOPBACK, 0))

    async def ask(self, proxy, request=CONNECT, source=LOOPBACK):
        reader, writer = await asyncio.open_connection(LOOPBACK, proxy, local_addr=(source, 0))
        self.stack.callback(writer.close)
        writer.write(request)
        return int((await reader.readuntil(b"\r\n\r\n")).split()[1]), reader, writer

    async def status(self, *arguments, **options):
        return (await self.ask(*arguments, **options))[0]


@pytest.fixture
async def bench():
    async with AsyncExitStack() as stack:
        bench = Bench(stack)
        server = await asyncio.start_server(bench.echo, LOOPBACK, 0)
        stack.callback(server.close)
        bench.port = server.sockets[0].getsockname()[1]
        yield bench


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind((LOOPBACK, 0))
        yield held.getsockname()[1]


def connect(target):
    return f"CONNECT {target} HTTP/1.1\r\n\r\n".encode()


async def test_a_real_client_speaks_tls_through_it(bench, tmp_path):
    async def answer(request):
        return web.json_response({"ok": True, "path": request.path})

    certificate, key = self_signed(tmp_path, LOOPBACK)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    bench.stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, LOOPBACK, 0, ssl_context=context).start()
    proxy, trust = await bench.proxy(runner.addresses), ssl.create_default_context(cafile=certificate)

    async with aiohttp.ClientSession(proxy=f"http://{LOOPBACK}:{proxy}") as session:
        reply = await session.post("https://slack.com/api/auth.test", ssl=trust, server_hostname=LOOPBACK)
        assert await reply.json() == {"ok": True, "path": "/api/auth.test"}


async def test_every_byte_arrives_even_if_sent_early_or_before_a_half_close(bench):
    payload = random.Random(1).randbytes(8_000_000)
    _, reader, writer = await bench.ask(await bench.proxy(), CONNECT + b"early")
    writer.write(payload)
    writer.write_eof()

    assert await reader.read() == b"early" + payload


@pytest.mark.parametrize("host", ["slack.com", "WSS-primary.Slack.com", "files.slack.com.", "a.slack-edge.com"])
async def test_slacks_hosts_are_allowed(bench, host):
    assert await bench.status(await bench.proxy(), connect(f"{host}:443")) == 200
    assert bench.asked == [host.lower().removesuffix(".")]


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        *(
            (connect(target), 403)
            for target in (
                *("example.test:443", "notslack.com:443", "slack.com.example.test:443", "a..slack.com:443"),
                *("slack.com:80", "slack.com:4430", "slack.com", "example.test/.slack.com:443", "me@slack.com:443"),
                f"{'a' * 64}.slack.com:443",
            )
        ),
        (b"GET http://slack.com/ HTTP/1.1\r\n\r\n", 405),
        (b"\x16\x03\x01\r\n\r\n", 400),
        (connect("slåck.com:443"), 400),
        (CONNECT.replace(b"Host", b"x" * 9000), 431),
    ],
    ids=lambda value: repr(value)[:50],
)
async def test_anything_else_is_refused_before_a_lookup(bench, request_, status):
    answered, reader, _ = await bench.ask(await bench.proxy(), request_)

    assert (answered, bench.asked) == (status, [])
    assert (await reader.read()).endswith(b".\n")


@pytest.mark.parametrize("address", [LOOPBACK, f"::ffff:{LOOPBACK}"])
async def test_a_name_that_resolves_to_no_public_address_is_not_called(bench, address):
    proxy = await bench.proxy([(address, bench.port)], allow_loopback=False)

    assert (await bench.status(proxy), bench.callers) == (403, [])


async def test_it_tries_each_address_and_says_when_none_answers(bench, closed_port):
    async def unknown():
        raise socket.gaierror

    assert await bench.status(await bench.proxy([(LOOPBACK, closed_port), (LOOPBACK, bench.port)])) == 200
    assert await bench.status(await bench.proxy([(LOOPBACK, closed_port)])) == 502
    assert await bench.status(await bench.proxy(unknown)) == 502
    assert await bench.status(await bench.proxy(asyncio.Event().wait, handshake_seconds=3)) == 502


async def test_silence_ends_a_request_and_a_tunnel(bench):
    assert await bench.status(await bench.proxy(handshake_seconds=0.05), CONNECT[:-2]) == 408

    status, reader, _ = await bench.ask(await bench.proxy(idle_seconds=0.05))
    assert (status, await reader.read()) == (200, b"")
    await eventually(lambda: bench.callers and bench.callers[0].is_closing())


async def test_traffic_keeps_a_tunnel_open_past_the_idle_limit(bench):
    _, reader, writer = await bench.ask(await bench.proxy(idle_seconds=4))
    clock = asyncio.get_running_loop().time
    end = clock() + 4.3

    async def pinged_past_the_limit():
        writer.write(b"ping")
        assert await reader.readexactly(4) == b"ping"
        return clock() > end

    await eventually(pinged_past_the_limit)


async def test_one_client_cannot_fill_it_and_a_closed_tunnel_frees_its_place(bench):
    proxy = await bench.proxy(connections=2, connections_per_client=1)
    _, _, first = await bench.ask(proxy)

    assert [await bench.status(proxy, b""), await bench.status(proxy, source="127.0.0.2")] == [429, 200]
    assert await bench.status(proxy, b"", source="127.0.0.3") == 503

    async def admitted():
        try:
            return await bench.status(proxy) == 200
        except ConnectionResetError:
            return False

    first.transport.abort()
    await eventually(admitted)


async def start(port):
    command = (sys.executable, "-m", "clawplane.proxy.slack", f"--host={LOOPBACK}", f"--port={port}")
    return await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=PIPE)


async def test_the_program_serves_logs_no_request_and_stops_on_a_signal(bench):
    process = await start(0)
    try:
        port = json.loads(await process.stdout.readline())["port"]
        (await asyncio.open_connection(LOOPBACK, port))[1].close()  # as a probe does
        status = await bench.status(port, connect(f"xoxb-secret@{LOOPBACK}:{bench.port}"))
    finally:
        process.terminate()
    log, errors = await process.communicate()

    assert (status, process.returncode, errors, bench.callers) == (403, 0, b"", [])
    assert json.loads(log)["event"] == "slack-proxy.refused"
    assert b"xoxb" not in log


async def test_the_program_names_a_port_that_is_taken(bench):
    process = await start(bench.port)

    assert (await process.communicate())[1] == b"--host and --port cannot be listened on: address already in use.\n"
    assert process.returncode == 1
