"""How the client reads faults. The Compute conformance suite runs it against real OpenClaw."""

from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from clawplane.openclaw.gateway import Gateway, GatewayError, GatewayOutcomeUnknownError, GatewayUnavailableError
from tests.support.network import free_port


@asynccontextmanager
async def gateway_that(answer):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(app) as server, aiohttp.ClientSession() as session:
        yield Gateway(session, str(server.make_url("/")), "token")


async def call(gateway):
    await gateway.call("status")


async def chat(gateway):
    async with gateway.chat({"messages": []}):
        pass


either = pytest.mark.parametrize("ask", [call, chat])


@either
async def test_a_closed_port_is_safe_to_try_again(ask):
    async with aiohttp.ClientSession() as session:
        with pytest.raises(GatewayUnavailableError):
            await ask(Gateway(session, f"http://127.0.0.1:{free_port()}", "token"))


@either
async def test_a_draining_gateway_is_safe_to_try_again(ask):
    async def draining(request):
        return web.Response(status=503)

    async with gateway_that(draining) as gateway:
        with pytest.raises(GatewayUnavailableError):
            await ask(gateway)


@either
async def test_a_redirect_is_not_followed(ask):
    asked = []

    async def redirect(request):
        asked.append(request.path)
        raise web.HTTPTemporaryRedirect("/elsewhere")

    async with gateway_that(redirect) as gateway:
        with pytest.raises(GatewayError, match="redirect"):
            await ask(gateway)
    assert len(asked) == 1


@pytest.mark.parametrize("last_word", [None, "[" * 100_000], ids=["none", "too deep to read"])
async def test_a_call_that_is_sent_and_not_answered_has_an_unknown_outcome(last_word):
    async def hang_up(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "event", "event": "connect.challenge"})
        hello = {"ok": True, "payload": {"auth": {"scopes": ["operator.admin"]}}}
        await socket.send_json(hello | {"id": (await socket.receive_json())["id"]})
        await socket.receive()
        if last_word:
            await socket.send_str(last_word)
        return socket

    async with gateway_that(hang_up) as gateway:
        with pytest.raises(GatewayOutcomeUnknownError):
            await call(gateway)


@pytest.mark.parametrize(
    ("reason", "error"),
    [("connection termination", GatewayOutcomeUnknownError), ("remote connection failure", GatewayUnavailableError)],
)
async def test_a_turn_that_envoy_passed_on_is_not_safe_to_send_again(reason, error):
    async def envoy(request):
        text = f"upstream connect error or disconnect/reset before headers. reset reason: {reason}"
        return web.Response(status=503, text=text)

    async with gateway_that(envoy) as gateway:
        with pytest.raises(error):
            await chat(gateway)
