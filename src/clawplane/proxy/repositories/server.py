"""Serving Agents' requests, and revoking the tokens of sessions that have ended."""

import asyncio
import socket
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import aiohttp
from aiohttp import web
from aiohttp.http import HttpProcessingError

from clawplane.control.logs import log
from clawplane.control.repositories.sessions import Holder, holder_of, still_serving
from clawplane.drivers.github.app import MintError
from clawplane.failures import cause_of
from clawplane.proxy.repositories import api, git
from clawplane.proxy.repositories.exchange import Broker, Exchange, RefusedError
from clawplane.proxy.repositories.tokens import Purpose
from clawplane.store.database import OUTAGES

SWEEP_SECONDS = 15
GRACE_SECONDS = 15  # with the pause before it and the revoking after, this fits in a pod's 30 s
_LAST_REVOKING_SECONDS = 5
_PARTS = {"/git/": git.serve, "/api/": api.serve}


@asynccontextmanager
async def serving(broker: Broker, listener: socket.socket, tls: ssl.SSLContext) -> AsyncIterator[None]:
    server = web.Server(_Door(broker).answer, access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=GRACE_SECONDS / 2)  # which it waits for twice
    await runner.setup()
    await web.SockSite(runner, listener, ssl_context=tls).start()
    sweeping = asyncio.create_task(_keep_sweeping(broker))
    try:
        yield
    finally:
        sweeping.cancel()
        await asyncio.wait([sweeping])
        await runner.cleanup()
        with suppress(TimeoutError):
            await asyncio.wait_for(broker.tokens.revoke(lambda _: True), _LAST_REVOKING_SECONDS)


async def _keep_sweeping(broker: Broker) -> None:
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        try:
            await sweep(broker)
        except Exception as error:
            log.warning("repositories.sweep-failed", cause=cause_of(error))


async def sweep(broker: Broker) -> None:
    def has_ended(purpose: Purpose) -> bool:
        today = registry.allowance(purpose.namespace_id, purpose.granted.repository_ref, purpose.granted.profile)
        return purpose.revision_id in retired or today is None or today.granted != purpose.granted

    if holding := broker.tokens.revision_ids:
        retired, registry = holding - await still_serving(broker.db, holding), broker.registry.current()
        await broker.tokens.revoke(has_ended)


class _Door:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._under_way: Counter[str] = Counter()

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        started, holder, code = time.monotonic(), None, None
        part, target = request.raw_path[:5], request.raw_path[4:]
        try:
            holder = await self._authenticate(request)
            if part not in _PARTS:
                raise RefusedError(404, "NOT_SERVED", "The broker serves /git/ and /api/.")
            with self._admitting(holder):
                exchange = Exchange(self._broker, self._broker.registry.current(), holder, request)
                async with asyncio.timeout(self._broker.limits.exchange_ms / 1000):
                    response = await _PARTS[part](exchange, target)
        except Exception as error:
            connected = request.transport and not request.transport.is_closing()
            refusal = _as_refusal(error) if connected else RefusedError(499, "HUNG_UP", "The Agent hung up.")
            response, code = _spoken(refusal, as_json=part == "/api/"), refusal.code
            del refusal  # or its traceback would keep the bodies alive
            if request.writer.output_size and request.transport:
                request.transport.abort()  # or half a reply would look whole
        log.info(
            "repositories.completed",
            agentId=holder and holder.agent_id,
            revisionId=holder and holder.revision_id,
            method=request.method,
            route=part if part in _PARTS else "unmatched",
            status=response.status,
            code=code,
            durationMs=round((time.monotonic() - started) * 1000),
        )
        return response

    async def _authenticate(self, request: web.BaseRequest) -> Holder:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (holder := await holder_of(self._broker.db, bearer)):
            return holder
        raise RefusedError(403, "SESSION_ENDED", "This Agent's session has ended: it was stopped, deleted or replaced.")

    @contextmanager
    def _admitting(self, holder: Holder) -> Iterator[None]:
        limits, own = self._broker.limits, Counter([holder.revision_id])
        if (
            self._under_way[holder.revision_id] >= limits.exchanges_per_session
            or self._under_way.total() >= limits.exchanges
        ):
            raise RefusedError(429, "BUSY", "Too many requests are under way at the broker. Try again.", retry_after=1)
        self._under_way += own
        try:
            yield
        finally:
            self._under_way -= own


def _as_refusal(error: Exception) -> RefusedError:
    match error:
        case RefusedError():
            return error
        case MintError():
            log.warning("repositories.mint-failed", message=error.message)
            return RefusedError(
                429 if error.retry_after else 502, "NO_TOKEN", error.message, retry_after=error.retry_after
            )
        case web.RequestPayloadError() | HttpProcessingError():
            return RefusedError(400, "BROKEN_REQUEST", "The request's encoding is damaged.")
        case aiohttp.ClientError() | TimeoutError():
            message = "GitHub cannot be reached, or broke off. Check whether a change was made before repeating it."
            return RefusedError(502, "GITHUB_UNAVAILABLE", message)
        case _ if isinstance(error, OUTAGES):
            return RefusedError(503, "DATABASE_UNAVAILABLE", "The broker cannot reach its database. Try again.")
        case _:
            log.error("repositories.unexpected-error", cause=cause_of(error))
            return RefusedError(500, "INTERNAL_ERROR", "Something went wrong. The broker's log may say more.")


def _spoken(refusal: RefusedError, *, as_json: bool) -> web.Response:
    """In the form that each tool prints: gh a JSON message, and git plain text."""
    headers = {"retry-after": str(refusal.retry_after)} if refusal.retry_after else {}
    if as_json:
        return web.json_response({"message": refusal.message}, status=refusal.status, headers=headers)
    return web.Response(text=f"{refusal.message}\n", status=refusal.status, headers=headers)
