"""One call: reserve its cost, make it with the real key, pass the reply on, and settle."""

import asyncio
import json
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from clawplane.control.usage.ledger import (
    LONGEST_CALL_SECONDS,
    Ledger,
    ModelCall,
    OverBudgetError,
    RefusedCallError,
    Reservation,
    Tokens,
)
from clawplane.egress import EgressPool
from clawplane.proxy.masking import mask, masked
from clawplane.proxy.models import headers
from clawplane.proxy.models.apis import Api
from clawplane.proxy.models.callers import Caller
from clawplane.proxy.models.meters import Meter
from clawplane.proxy.models.refusals import RefusedError, as_refusal, key_refused
from clawplane.proxy.models.requests import ModelRequest

MAX_ERROR_BYTES = 64 * 1024
SHORTEST_SECRET = 16
"""A shorter key is a local server's placeholder, such as "ollama", and is left alone in what the model says."""
REFUSAL_HEADER = "x-clawplane-refusal"


@dataclass(frozen=True, kw_only=True)
class Exchange:
    ledger: Ledger
    providers: EgressPool
    request: web.BaseRequest
    caller: Caller
    api: Api
    asked: ModelRequest

    async def run(self) -> web.StreamResponse:
        try:
            reservation = await self.ledger.reserve(self._call())
        except RefusedCallError as error:
            if not self.caller.serving and isinstance(error, OverBudgetError):
                await self._try_key_for_free()
            # OpenClaw shows no provider's error on a channel, so a turn is answered in the model's place. A call with
            # no tools may be one that sums up a conversation, and these words must not become the summary.
            if self.caller.serving and self.asked.offers_tools:
                return self._spoken(as_refusal(error))
            raise
        async with asyncio.timeout(LONGEST_CALL_SECONDS):
            return await self._forward(reservation)

    def _call(self) -> ModelCall:
        caller, asked = self.caller, self.asked
        return ModelCall(
            namespace_id=caller.namespace_id,
            agent_id=caller.agent_id,
            provider=caller.route.provider,
            base_url=caller.route.base_url,
            model=asked.model,
            bound=asked.bound.tokens,
            price=caller.route.prices.get(asked.model),
            options=asked.priced_options,
            unbounded=asked.bound.unbounded,
        )

    def _headers(self) -> dict[str, str]:
        caller = self.caller
        return headers.to_provider(self.request.headers, caller.headers, caller.key) | self.api.credential(caller.key)

    async def _forward(self, reservation: Reservation) -> web.StreamResponse:
        asked, url = self.asked, self.api.url(self.caller.route.base_url)
        meter = Meter(self.api.tokens, asked.bound.tokens, streamed=asked.streamed, hiding=asked.usage_added)
        try:
            try:
                reply = await self.providers.request("POST", url, headers=self._headers(), data=asked.content)
            except Exception as error:
                if not isinstance(error, aiohttp.SocketTimeoutError):  # in which case it may be at work on it
                    self.ledger.settle(reservation, Tokens())
                raise
            async with reply:  # which closes the connection if the reply is unfinished, and so cancels the call
                if reply.status < 300:
                    return await self._relay(reply, meter)
                self.ledger.settle(reservation, Tokens())
                return await self._failure(reply)
        finally:
            self.ledger.settle(reservation, meter.tokens, estimated=meter.is_estimate)

    async def _relay(self, reply: aiohttp.ClientResponse, meter: Meter) -> web.StreamResponse:
        key = self.caller.key if len(self.caller.key or "") >= SHORTEST_SECRET else None
        passed = headers.to_agent(reply.headers, key)
        if reply.content.is_eof():  # all of it is here, as it tends to be when this process is busy: one write will do
            whole = meter.feed(mask(reply.content.read_nowait(), key)) + meter.finish()
            return web.Response(status=reply.status, headers=passed, body=whole)
        response = web.StreamResponse(status=reply.status, headers=passed)
        await response.prepare(self.request)
        async for chunk in masked(reply.content.iter_any(), key):
            if chunk and (chunk := meter.feed(chunk)):
                await response.write(chunk)
        await response.write_eof(meter.finish())
        return response

    async def _failure(self, reply: aiohttp.ClientResponse) -> web.Response:
        if reply.status == 401:
            raise key_refused()
        if reply.status < 400:
            message = "The provider answered with a redirect, which is not followed. Check its baseUrl."
            raise RefusedError("CLAWPLANE_PROVIDER_REDIRECT", message)
        key = self.caller.key or ""
        try:
            content = await reply.content.readexactly(MAX_ERROR_BYTES + 2 * len(key))
        except asyncio.IncompleteReadError as short:
            content = short.partial
        for spelling in key, json.dumps(key)[1:-1].replace("/", r"\/"):
            content = mask(content, spelling)
        passed = headers.to_agent(reply.headers, key if len(key) >= SHORTEST_SECRET else None)
        return web.Response(status=reply.status, body=content[:MAX_ERROR_BYTES], headers=passed)

    async def _try_key_for_free(self) -> None:
        """So that a deploy at the cap neither spends anything nor replaces a good key with a bad one."""
        url = self.api.url(self.caller.route.base_url, "models")
        async with await self.providers.request("GET", url, headers=self._headers()) as reply:
            if reply.status == 401:  # a 403 may be for a key that can call models, but not list them
                raise key_refused()

    def _spoken(self, refusal: RefusedError) -> web.Response:
        return web.Response(
            text=self.api.own_reply(self.asked.model, refusal.message, self.asked.streamed),
            content_type="text/event-stream" if self.asked.streamed else "application/json",
            headers={REFUSAL_HEADER: refusal.code},
        )
