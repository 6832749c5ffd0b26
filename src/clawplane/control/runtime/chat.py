"""Chat turns, relayed to the Agent's gateway. The caller's headers stay here, and so does the gateway's token."""

import asyncio
import hashlib
import json
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress

import aiohttp
from sqlalchemy import exists, select
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from clawplane.contracts import TransientDependencyError
from clawplane.control.agents import records as agents
from clawplane.control.errors import ApiError, bad_request, conflict, unavailable
from clawplane.control.http.call import Call
from clawplane.control.http.replies import JSON
from clawplane.control.runtime.gateway import open_gateway
from clawplane.control.runtime.status import revision_of
from clawplane.control.snapshots.identities import former_ids
from clawplane.control.work.items import UNFINISHED
from clawplane.openclaw.gateway import GatewayError, GatewayUnavailableError
from clawplane.schemas.base import Document
from clawplane.schemas.chat import ChatRequest
from clawplane.store.database import Row
from clawplane.store.tables import work
from clawplane.streams import read_at_most

START_WAIT_SECONDS = 120
RECHECK_SECONDS = 0.25
MAX_WHOLE_REPLY_BYTES = 16 * 1024 * 1024

_CUT_OFF = "The gateway went away during the turn. It may finish the turn when it is back."
_PROVIDER_FAULTS = {
    401: "The model provider refused the Agent's key. Deploy it with one that works.",
    402: "The model provider wants payment. OpenClaw waits ten minutes before it asks again.",
    403: "The gateway or its model provider refused the turn. The deployment's diagnostics tell which.",
    429: "The model provider is limiting the Agent's rate. Try again later.",
}


async def complete(call: Call, body: ChatRequest) -> Response:
    """Run one turn, and answer as OpenAI's Chat Completions does, with server-sent events if `stream` is true.

    While the gateway starts or is replaced, the turn waits for up to two minutes.
    """
    request = body.model_dump(exclude={"user"}, exclude_none=True)
    agent = await _expected_to_serve(call)
    if body.user is not None:
        request["user"] = await conversation_key(call, body.user)
    await call.record(call.resource("agent", agent.id), kind="access")

    async with AsyncExitStack() as stack:
        try:
            answer = await _start_turn(call, request, stack)
            if answer.status != 200:
                raise _refusal(answer.status)
            if answer.content_type == "text/event-stream":
                return _Relay(answer, stack.pop_all())
            return Response(await _whole(answer), media_type=JSON)
        except GatewayError as error:
            raise _not_to_be_repeated(str(error)) from None
        except aiohttp.ClientError:
            raise _not_to_be_repeated(_CUT_OFF, "UNKNOWN_OUTCOME") from None


async def conversation_key(call: Call, name: str) -> str:
    """No name that one caller chooses can reach the conversation of another."""
    caller_id = call.caller.principal_id
    known_as = (await former_ids(call.db, call["agentId"])).get(caller_id, caller_id)
    return hashlib.sha256(f"{known_as}\0{name}".encode()).hexdigest()[:32]


async def _expected_to_serve(call: Call) -> Row:
    # Asked first, so that a deploy which ends between the two reads is seen in one of them.
    busy = await call.db.scalar(select(exists().where(work.c.agent_id == call["agentId"], UNFINISHED)))
    agent = await agents.get_writable(call)
    if agent.desired_runtime_state == "stopped":
        raise conflict("The Agent is stopped. Deploy it first.")
    if not (agent.active_revision_id or busy):
        raise _not_to_be_repeated("The Agent's deployment failed, so nothing serves. Its status has the cause.")
    return agent


async def _start_turn(call: Call, request: Document, stack: AsyncExitStack) -> aiohttp.ClientResponse:
    """Tries again only while it is certain that no gateway has taken the turn."""
    deadline = time.monotonic() + START_WAIT_SECONDS
    while time.monotonic() < deadline and not await call.request.is_disconnected():
        agent = await _expected_to_serve(call)
        if agent.active_revision_id:
            revision = await revision_of(call, agent, agent.active_revision_id)
            async with AsyncExitStack() as attempt:
                with suppress(TransientDependencyError, GatewayUnavailableError):
                    gateway = await attempt.enter_async_context(open_gateway(call, revision))
                    answer = await attempt.enter_async_context(gateway.chat(request))
                    stack.push_async_exit(attempt.pop_all())
                    return answer
        await asyncio.sleep(RECHECK_SECONDS)
    raise unavailable(f"The Agent's gateway was not ready after {START_WAIT_SECONDS} s. Its status has the cause.")


async def _whole(answer: aiohttp.ClientResponse) -> bytes:
    if (reply := await read_at_most(answer.content.iter_any(), MAX_WHOLE_REPLY_BYTES)) is None:
        raise _not_to_be_repeated(
            f"The reply is larger than {MAX_WHOLE_REPLY_BYTES >> 20} MiB. Ask for it as a stream."
        )
    return reply


def _refusal(status: int) -> ApiError:
    """The gateway's own words may quote the provider, and a 401 from it is not about the caller."""
    if status == 400:
        return bad_request(
            "The gateway or its provider refused the turn. If messages has a user message, see the Agent's logs."
        )
    return _not_to_be_repeated(_PROVIDER_FAULTS.get(status, f"The turn failed with {status}. See the Agent's logs."))


def _not_to_be_repeated(message: str, code: str = "DEPENDENCY_UNAVAILABLE") -> ApiError:
    """OpenAI's clients retry a 503 unless this header says not to, and a turn can have side effects."""
    return ApiError(503, code, message, headers={"x-should-retry": "false"})


class _Relay(StreamingResponse):
    """Owns the connection to the gateway until the last event is sent, or the caller leaves."""

    def __init__(self, answer: aiohttp.ClientResponse, connection: AsyncExitStack) -> None:
        super().__init__(_events(answer), media_type="text/event-stream")
        self._connection = connection

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._connection:
            await super().__call__(scope, receive, send)


async def _events(answer: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for chunk in answer.content.iter_any():
            yield chunk
    except aiohttp.ClientError:
        yield b"\n\ndata: %s\n\n" % json.dumps({"error": {"code": "UNKNOWN_OUTCOME", "message": _CUT_OFF}}).encode()
