"""The operator's two listeners: probes and metrics."""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import hdrs, web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from clawplane.operator.telemetry.access import Create, MetricsAccess
from clawplane.operator.telemetry.certificate import self_signed_context
from clawplane.operator.telemetry.metrics import Metrics

_OFF = "0"
_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[\w:.%]+)\]|(?P<host>[\w.-]*)):(?P<port>\d{1,5})", re.ASCII)


class AddressError(Exception):
    """An address is malformed, or cannot be listened on."""


@asynccontextmanager
async def serving_health(address: str, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(text="ok") if is_ready() else web.Response(status=503, text="not ready")

    async with _listening("health probes", address, [web.get("/healthz", alive), web.get("/readyz", ready)]):
        yield


@asynccontextmanager
async def serving_metrics(address: str, metrics: Metrics, create: Create | None) -> AsyncIterator[None]:
    """Serve /metrics: to anyone over HTTP or, given `create`, over HTTPS to those whom the API server allows."""
    access = MetricsAccess(create) if create else None
    one_at_a_time = asyncio.Lock()

    async def scrape(request: web.Request) -> web.Response:
        if access:
            verdict = await access.verdict(request.headers.get(hdrs.AUTHORIZATION, ""))
            if verdict is not HTTPStatus.OK:
                return web.Response(status=verdict, text=verdict.phrase)
        # A large fleet has tens of thousands of series: neither stall the loop nor hold many copies of them.
        async with one_at_a_time:
            body = await asyncio.to_thread(generate_latest, metrics.registry)
        response = web.Response(body=body, headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_PLAIN_0_0_4})
        response.enable_compression()
        return response

    async with _listening("metrics", address, [web.get("/metrics", scrape)], self_signed_context() if access else None):
        yield


@asynccontextmanager
async def _listening(
    purpose: str, address: str, routes: list[web.RouteDef], tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    if address == _OFF:
        yield
        return
    problem = f"Cannot serve {purpose} on {address!r}"
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts["port"]) > 65535:
        raise AddressError(f"{problem}: write it as :8081, 127.0.0.1:8081 or [::1]:8081, or as 0 for none.")
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        site = web.TCPSite(runner, parts["ipv6"] or parts["host"] or None, int(parts["port"]), ssl_context=tls)
        try:
            await site.start()
        except (OSError, UnicodeError) as error:
            raise AddressError(f"{problem}: {_reason(error)}. Choose another address.") from error
        yield
    finally:
        await runner.cleanup()


def _reason(error: OSError | UnicodeError) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "no such host"
    return os.strerror(error.errno).lower() if error.errno else "this machine has no such address"
