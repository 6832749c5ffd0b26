"""Serving the model proxy: inside another process, or as `serve proxy`."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import aiohttp
from aiohttp import web

from clawplane.control.background import alongside
from clawplane.control.logs import log
from clawplane.control.metrics import Metrics
from clawplane.control.plane import Drivers, Plane
from clawplane.control.usage.ledger import open_ledger
from clawplane.control.usage.prices import load_catalog
from clawplane.credential_files import trusting
from clawplane.proxy.models.door import Door
from clawplane.server.installation.drivers import open_secret_driver
from clawplane.server.lifetime import GRACE_SECONDS, LINGER_SECONDS, serve_until_signalled
from clawplane.server.listeners import listen
from clawplane.server.logs import log_as_json
from clawplane.server.memory import keep_collecting
from clawplane.server.metrics import serving_metrics
from clawplane.server.settings.services import ProxyProcess, read_proxy_process
from clawplane.server.startup import blaming, open_database, require_installation

# A model may think for minutes before its first word.
_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=15, sock_read=900)
COLLECT_SECONDS = 1


@asynccontextmanager
async def serving_model_proxy(
    plane: Plane,
    *listeners: socket.socket,
    tls: ssl.SSLContext | None = None,
    linger_seconds: float = 0,
    grace_seconds: float = 3,
) -> AsyncIterator[None]:
    """Serve for the length of the block, and then linger. The calls still under way have `grace_seconds` to finish.

    `tls` says which providers' certificates to trust. Of the Drivers, only the Secret Driver is used.
    """
    async with open_ledger(plane) as ledger, plane.egress.pool(tls, timeout=_TIMEOUT) as providers:
        door = Door(plane, ledger, providers)
        server = web.Server(door.answer, handler_cancellation=True, auto_decompress=False, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=grace_seconds / 2)  # which it waits for twice
        await runner.setup()
        try:
            for listener in listeners:
                await web.SockSite(runner, listener, backlog=2048).start()
            yield
        finally:
            door.draining = True
            await asyncio.sleep(linger_seconds)
            await runner.cleanup()


def serve_proxy(environment: Mapping[str, str]) -> None:
    serve_until_signalled(running_proxy(read_proxy_process(environment)))


@asynccontextmanager
async def running_proxy(settings: ProxyProcess) -> AsyncIterator[None]:
    log_as_json("model-proxy", settings.installation.log_level)
    async with AsyncExitStack() as stack:
        plane = await _open_plane(settings, stack)
        if plane.metrics and settings.metrics:
            listener = stack.enter_context(listen(settings.metrics))
            await stack.enter_async_context(serving_metrics(plane.metrics, listener, None))
        async with serving_model_proxy(
            plane,
            stack.enter_context(listen(settings.listener)),
            tls=trusting(settings.surroundings.extra_ca_path),
            linger_seconds=LINGER_SECONDS if settings.auth.mode == "production" else 0,  # for the Service to notice
            grace_seconds=GRACE_SECONDS,
        ):
            load_catalog()  # now, so that no collection has to walk it
            await stack.enter_async_context(alongside(keep_collecting(COLLECT_SECONDS)))
            log.info("model-proxy.started", host=str(settings.listener.host), port=settings.listener.port)
            try:
                yield
            finally:
                log.info("model-proxy.draining")


async def _open_plane(settings: ProxyProcess, stack: AsyncExitStack) -> Plane:
    installation, key_path = settings.installation, settings.surroundings.secret_key_path
    db = await stack.enter_async_context(
        open_database(settings.database, production=settings.auth.mode == "production")
    )
    with blaming(settings.database):
        found = await require_installation(db)
        secret = await stack.enter_async_context(open_secret_driver(installation, db, key_path))
    unopened: Any = None  # Agents can reach this process, so it has no way to their workloads or to policy
    return Plane(
        db=db,
        installation_id=found,
        drivers=Drivers(secret=secret, iam=unopened, configuration=unopened, compute=unopened),
        auth=settings.auth,
        egress=installation.egress,
        metrics=Metrics("model-proxy") if settings.metrics else None,
    )
