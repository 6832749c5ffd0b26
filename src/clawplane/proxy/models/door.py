"""Answering a request: who sent it, whether there is room for it, and what to say if it goes no further."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from sqlalchemy import select

from clawplane.control.logs import log
from clawplane.control.plane import Plane
from clawplane.control.usage.ledger import Ledger
from clawplane.egress import EgressPool
from clawplane.proxy.models.apis import APIS
from clawplane.proxy.models.callers import Caller, Callers
from clawplane.proxy.models.exchange import REFUSAL_HEADER, Exchange
from clawplane.proxy.models.headers import token_in
from clawplane.proxy.models.refusals import RefusedError, as_refusal, invalid
from clawplane.proxy.models.requests import read_request

MIB = 1024 * 1024
MAX_BODY_BYTES = 32 * MIB  # Anthropic's own
BODY_SECONDS = 60
READY_SECONDS = 5
ROOM_BYTES = 256 * MIB
"""For one Agent's calls under way, each of which counts as `LEAST_WEIGHT` or more."""
LEAST_WEIGHT = MIB // 2

_HUNG_UP = 499
_MODELS = "/v1/models"
_ROUTES = {_MODELS, *(api.path for api in APIS.values())}
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error"}


class Door:
    def __init__(self, plane: Plane, ledger: Ledger, providers: EgressPool) -> None:
        self._plane, self._ledger, self._providers = plane, ledger, providers
        self._callers = Callers(plane)
        self._under_way: Counter[str] = Counter()
        self._log = log.bind()  # or it is built anew for each line
        self.draining = False
        """Each connection then ends with its next reply."""

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path in ("/healthz", "/readyz"):
            return await self._health(request)
        started, caller, status, code = time.monotonic(), None, _HUNG_UP, None
        try:
            caller = await self._callers.holder_of(token_in(request.headers))
            response = await self._serve(request, caller)
            status, code = response.status, response.headers.get(REFUSAL_HEADER)
        except Exception as error:
            response = _as_error(as_refusal(error))  # in a variable, the refusal's traceback would keep the body alive
            if request.transport and not request.transport.is_closing():
                status, code = response.status, response.headers[REFUSAL_HEADER]
                if request.writer.output_size:
                    request.transport.close()  # or half a reply would look whole
        finally:
            self._record(request, caller, status, code, time.monotonic() - started)
        if self.draining:
            response.force_close()
        return response

    async def _serve(self, request: web.BaseRequest, caller: Caller) -> web.StreamResponse:
        api = APIS[caller.route.api]
        if (request.method, request.path) == ("GET", _MODELS):
            models = [{"id": id, "object": "model", "owned_by": caller.route.provider} for id in caller.route.models]
            return web.json_response({"object": "list", "data": models})
        if (request.method, request.path) != ("POST", api.path):
            raise RefusedError("CLAWPLANE_NOT_SERVED", f"For this Agent, the proxy serves POST {api.path}.", 404)
        with self._making_room(caller.agent_id, request.content_length or MAX_BODY_BYTES):
            asked = read_request(await _read(request), api, caller.route.models)
            exchange = Exchange(
                ledger=self._ledger, providers=self._providers, request=request, caller=caller, api=api, asked=asked
            )
            return await exchange.run()

    @contextmanager
    def _making_room(self, agent_id: str, size: int) -> Iterator[None]:
        if size > MAX_BODY_BYTES:
            raise _too_large()
        weight = max(size, LEAST_WEIGHT)
        if self._under_way[agent_id] + weight > ROOM_BYTES:
            raise RefusedError("CLAWPLANE_BUSY", "This Agent has too many calls under way. Try again.", 429)
        self._under_way[agent_id] += weight
        try:
            yield
        finally:
            self._under_way[agent_id] -= weight
            if not self._under_way[agent_id]:
                del self._under_way[agent_id]

    async def _health(self, request: web.BaseRequest) -> web.Response:
        if request.path == "/readyz":
            try:
                await asyncio.wait_for(self._plane.db.execute(select(1)), READY_SECONDS)
            except Exception:
                return web.json_response({"status": "unavailable"}, status=503)
        return web.json_response({"status": "ok"})

    def _record(
        self, request: web.BaseRequest, caller: Caller | None, status: int, code: str | None, seconds: float
    ) -> None:
        route = request.path if request.path in _ROUTES else "unmatched"
        if self._plane.metrics:
            self._plane.metrics.count_request(route, request.method, status, seconds)
        self._log.info(
            "model-proxy.completed",
            agentId=caller and caller.agent_id,
            revisionId=caller and caller.revision_id,
            route=route,
            status=status,
            code=code,
            durationMs=round(seconds * 1000),
        )


async def _read(request: web.BaseRequest) -> bytes:
    if "content-encoding" in request.headers:
        raise invalid("The body must not be compressed.")
    if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    chunks = []
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while chunk := await request.content.readany():
                chunks.append(chunk)
                if request.content.total_bytes > MAX_BODY_BYTES:
                    raise _too_large()
    except TimeoutError:
        raise invalid(f"The body did not arrive in {BODY_SECONDS} s.") from None
    return b"".join(chunks)


def _too_large() -> RefusedError:
    return RefusedError("CLAWPLANE_TOO_LARGE", f"The request is over the limit of {MAX_BODY_BYTES // MIB} MiB.", 413)


def _as_error(refusal: RefusedError) -> web.Response:
    """A shape that the clients of both OpenAI and Anthropic read."""
    kind = _ERROR_TYPES.get(refusal.status, "invalid_request_error" if refusal.status < 500 else "api_error")
    error = {"type": kind, "code": refusal.code, "message": refusal.message}
    return web.json_response(
        {"type": "error", "error": error}, status=refusal.status, headers={REFUSAL_HEADER: refusal.code}
    )
