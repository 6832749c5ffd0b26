"""The API, called within this process with the visitor's own cookie, origin and address."""

import asyncio
from typing import Any
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message

from clawplane.client.transport import Body, Transport, encode, refusal

# What belongs to the page's own request, and any credential but the cookie.
_NOT_PASSED_ON = {b"content-length", b"content-type", b"transfer-encoding", b"if-match", b"x-api-key", b"authorization"}


class VisitorApi(Transport):
    def __init__(self, app: ASGIApp, request: Request, origin: str) -> None:
        self.origin = origin
        self.cookies: list[str] = []
        """Those that the API has set, for the page to pass on."""
        self._app, self._scope = app, request.scope

    async def get(self, path: str, **query: str | int | None) -> Any:
        return await self.call("GET", path, Any, query=query)

    async def send(self, method: str, path: str, body: Body | None = None) -> Any:
        return await self.call(method, path, Any, body)

    async def _exchange(
        self, method: str, target: str, body: Body | None, if_match: str | None
    ) -> tuple[bytes | None, str | None]:
        content = b"" if body is None else encode(body)
        unread, answer = [{"type": "http.request", "body": content}], []

        async def receive() -> Message:
            return unread.pop() if unread else await asyncio.Future()

        async def send(message: Message) -> None:
            answer.append(message)

        await self._app(self._scope_for(method, target, content, if_match), receive, send)
        start, *parts = answer
        status, headers = start["status"], Headers(raw=start["headers"])
        raw = b"".join(part.get("body", b"") for part in parts)
        self.cookies += headers.getlist("set-cookie")
        if status >= 300:
            raise refusal(status, headers, raw)
        return None if status == 204 else raw, headers.get("etag")

    def _scope_for(self, method: str, target: str, content: bytes, if_match: str | None) -> dict[str, Any]:
        path, _, query = target.partition("?")
        headers = [(name, value) for name, value in self._scope["headers"] if name not in _NOT_PASSED_ON]
        if content:
            headers += [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
        if if_match:
            headers.append((b"if-match", if_match.encode()))
        same = {key: self._scope.get(key) for key in ("type", "asgi", "http_version", "scheme", "server", "client")}
        own = {"method": method, "path": unquote(path), "raw_path": path.encode(), "query_string": query.encode()}
        return same | own | {"headers": headers}
