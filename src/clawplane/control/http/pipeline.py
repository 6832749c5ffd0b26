"""The checks that every request passes, in the contract's order. The first failure is the answer."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from clawplane.control.auth.credentials import authenticate, identify
from clawplane.control.errors import ApiError, not_found
from clawplane.control.http import inputs, origins, replies
from clawplane.control.http.call import Call, Visit
from clawplane.control.http.route import PUBLIC, Route
from clawplane.control.logs import log
from clawplane.control.plane import Plane


@dataclass(frozen=True)
class Endpoint:
    """The ASGI application of one path. With no routes, it is the answer to an unknown path."""

    plane: Plane
    routes: Mapping[str, Route]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        started = time.monotonic()
        visit = Visit(plane=self.plane, request=Request(scope, receive), request_id=self.plane.new_id("req"))
        route = self.routes.get("GET" if scope["method"] == "HEAD" else scope["method"])
        try:
            inputs.check_escapes(visit.request)
            if route is None:
                raise self._no_route()
            response = replies.success(route, await _handle(route, visit), visit.request_id)
        except Exception as error:
            response = replies.failure(error, visit.request_id)
        await replies.stamped(response, visit.request_id)(scope, receive, send)
        template, seconds = route.path if route else "unmatched", time.monotonic() - started
        if self.plane.metrics:
            self.plane.metrics.count_request(template, scope["method"], response.status_code, seconds)
        log.info(
            "http.completed",
            requestId=visit.request_id,
            method=scope["method"],
            route=template,
            status=response.status_code,
            durationMs=round(seconds * 1000),
        )

    def _no_route(self) -> ApiError:
        if not self.routes:
            return not_found("That path")
        allowed = ", ".join(self.routes)
        return ApiError(405, "METHOD_NOT_ALLOWED", f"This path takes {allowed}.", headers={"allow": allowed})


async def _handle(route: Route, visit: Visit) -> Any:
    plane, request = visit.plane, visit.request
    limit = plane.body_limit or route.max_body
    if not route.upload:
        inputs.check_declared_length(request, limit)
    query = inputs.read_query(request, route.query)
    inputs.check_path(request)
    origins.check_peer(request, plane.auth)
    if route.access == PUBLIC:
        return await _run(route, visit, query=query, body=await inputs.read_body(request, route.body, limit))

    waits = route.slow or route.method != "GET" or inputs.has_body(request)
    async with nullcontext() if waits else plane.db.connection():
        credential = await authenticate(route, visit)
        body = None if route.upload else await inputs.read_body(request, route.body, limit)
        call = await identify(credential, visit, f"openclaw.{route.action}")
        for need in route.needs:
            await call.require(need.action, need.resource(plane.installation_id, request.path_params))
        return await _run(route, call, query=query, body=body)


async def _run(route: Route, call: Visit | Call, **parts: object) -> Any:
    return await route.handler(call, **{name: part for name, part in parts.items() if part is not None})
