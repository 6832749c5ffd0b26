"""A client of one OpenClaw gateway: its WebSocket RPC and its chat endpoint."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from ssl import SSLContext
from typing import Any

import aiohttp

from clawplane.openclaw.values import dig, items, text
from clawplane.schemas.base import Document

CALL_SECONDS = 30

_SCOPE = "operator.admin"
_CONNECT: Document = {
    "minProtocol": 3,
    "maxProtocol": 4,
    "role": "operator",
    "scopes": [_SCOPE],
    "client": {"id": "gateway-client", "mode": "backend", "version": "clawplane", "platform": "linux"},
}
_MAX_FRAME_BYTES = 25 * 1024 * 1024
_TURN_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10)  # a turn takes as long as its tools do
_NO_RIGHTS = "The gateway, or a proxy before it, did not grant the control plane an operator's rights."
_RESET = re.compile(rb"reset reason: (connection termination|remote reset|local reset|protocol error)")
_BROKEN = (aiohttp.ClientError, OSError, ValueError, RecursionError)


class GatewayError(Exception):
    """The message is our own. What a gateway says is the Agent's word, so it is not passed on."""


class GatewayUnavailableError(GatewayError):
    """Nothing was done, so it is safe to try again."""


class GatewayOutcomeUnknownError(GatewayError):
    """The request was sent and not answered."""


class WorkspaceFileChangedError(GatewayError):
    """The file is no longer what the caller last read."""


class Gateway:
    def __init__(
        self, session: aiohttp.ClientSession, url: str, token: str | None, headers: Mapping[str, str] = {}
    ) -> None:
        self._session = session
        self._url = url.rstrip("/")
        self._token = token
        self._headers = dict(headers)

    async def call(self, method: str, params: Document | None = None) -> Any:
        deadline = asyncio.get_running_loop().time() + CALL_SECONDS
        async with self._connect(deadline) as socket:
            try:
                async with asyncio.timeout_at(deadline):
                    reply = await _exchange(socket, method, params or {})
            except _BROKEN as error:
                raise GatewayOutcomeUnknownError(f"The gateway did not answer {method}.") from error
        if dig(reply, "ok") is True:
            return dig(reply, "payload")
        if dig(reply, "error", "details", "type") == "agent_file_conflict":
            raise WorkspaceFileChangedError("The file has changed since it was read.")
        if dig(reply, "error", "code") == "UNAVAILABLE" and dig(reply, "error", "retryable") is True:
            raise GatewayUnavailableError("The gateway is starting or draining.")
        raise GatewayError(f"The gateway refused {method}.")

    async def read_workspace_file(self, name: str, agent_id: str) -> str | None:
        file = dig(await self.call("agents.files.get", {"agentId": agent_id, "name": name}), "file")
        if dig(file, "missing"):
            return None
        if not isinstance(content := dig(file, "content"), str):
            raise GatewayError("The gateway sent no file.")
        return content

    async def write_workspace_file(
        self, name: str, content: str, agent_id: str, expected_content_sha256: str | None = None
    ) -> None:
        condition = {"expectedHash": expected_content_sha256} if expected_content_sha256 else {}
        await self.call("agents.files.set", {"agentId": agent_id, "name": name, "content": content, **condition})

    @asynccontextmanager
    async def chat(self, body: Document) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield the response unread. Its status may be an error: a provider's 401 or 402 comes through as it is."""
        bearer = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        try:
            response = await self._session.post(
                f"{self._url}/v1/chat/completions",
                json=body | {"model": "openclaw"},
                # On a kept connection that the gateway has just closed, "not sent" would look like "not answered".
                headers=self._headers | bearer | {"Connection": "close"},
                timeout=_TURN_TIMEOUT,
                middlewares=(refuse_redirects,),
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise GatewayUnavailableError("The gateway cannot be reached.") from error
        except _BROKEN as error:
            raise GatewayOutcomeUnknownError("The gateway did not answer the turn.") from error
        async with response:
            if response.status == 503:  # a provider's 5xx arrives as 502
                if await _was_cut_off(response):
                    raise GatewayOutcomeUnknownError("The gateway did not answer the turn.")
                raise GatewayUnavailableError("The gateway is starting or draining.")
            if response.status == 401 and response.content_type != "application/json":  # not the provider's 401
                raise GatewayError(_NO_RIGHTS)
            yield response

    @asynccontextmanager
    async def _connect(self, deadline: float) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        # `ws_connect` follows redirects unless its session has a middleware to stop it.
        async with aiohttp.ClientSession(
            connector=self._session.connector, connector_owner=False, middlewares=(refuse_redirects,)
        ) as session:
            socket = None
            try:
                try:
                    async with asyncio.timeout_at(deadline):
                        socket = await session.ws_connect(
                            self._url,
                            headers=self._headers,
                            max_msg_size=_MAX_FRAME_BYTES,
                            timeout=aiohttp.ClientWSTimeout(ws_close=1),
                        )
                        await _receive(socket)  # the challenge, which only a device has to sign
                        # Its config says which of the two it reads.
                        auth = {"token": self._token, "password": self._token} if self._token else {}
                        hello = await _exchange(socket, "connect", _CONNECT | {"auth": auth})
                except _BROKEN as error:
                    if isinstance(error, aiohttp.WSServerHandshakeError) and error.status in (401, 403):
                        raise GatewayError(_NO_RIGHTS) from None
                    raise GatewayUnavailableError("The gateway cannot be reached.") from error
                if text(hello, "error", "code") == "UNAVAILABLE":
                    raise GatewayUnavailableError("The gateway is starting or draining.")
                if _SCOPE not in items(hello, "payload", "auth", "scopes"):
                    raise GatewayError(_NO_RIGHTS)
                yield socket
            finally:
                if socket is not None:
                    await socket.close()


@asynccontextmanager
async def connected(
    url: str, token: str | None, headers: Mapping[str, str], tls: SSLContext | None
) -> AsyncIterator[Gateway]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls or True)) as session:
        yield Gateway(session, url, token, headers)


def unresolved_providers(status: Any) -> list[str]:
    """From the reply to `status`. A gateway reports itself ready even when it could not find a provider's key."""
    owners = items(status, "degradedSecretOwners")
    return [text(owner, "ownerId") for owner in owners if text(owner, "ownerKind") == "provider"]


async def _was_cut_off(response: aiohttp.ClientResponse) -> bool:
    """Envoy also answers 503 when it has passed a request on, and then lost the connection."""
    with suppress(*_BROKEN):
        return _RESET.search(await response.content.read(1024)) is not None
    return True


async def refuse_redirects(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise GatewayError("The gateway answered with a redirect.")
    return response


async def _exchange(socket: aiohttp.ClientWebSocketResponse, method: str, params: Document) -> Any:
    await socket.send_json({"type": "req", "id": method, "method": method, "params": params})
    while dig(frame := await _receive(socket), "id") != method:
        pass  # an event
    return frame


async def _receive(socket: aiohttp.ClientWebSocketResponse) -> Any:
    message = await socket.receive()
    if message.type is not aiohttp.WSMsgType.TEXT:
        raise ConnectionResetError("The gateway closed the connection.")
    return message.json()
