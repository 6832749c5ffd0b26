"""The OpenAPI document, drawn from the route table."""

import inspect
import warnings
from collections.abc import Iterable
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Path, Query
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.responses import JSONResponse, Response

from clawplane.control.auth.cookies import SESSION_COOKIE
from clawplane.control.http.route import ID_PATTERNS, MAX_PARAMETER_LENGTH, PUBLIC, Route
from clawplane.schemas.envelope import Failure, Success

_JSON = "application/json"
_HEADERS = {"x-request-id": {"required": True, "schema": {"type": "string"}}}
_SCHEMES = {
    "serviceKey": {"type": "apiKey", "in": "header", "name": "x-api-key"},
    "personalToken": {"type": "apiKey", "in": "header", "name": "x-api-key"},
    "session": {"type": "apiKey", "in": "cookie", "name": SESSION_COOKIE},
    "bearerKey": {"type": "http", "scheme": "bearer"},
}
_ACCEPTED = {
    "any": ["serviceKey", "personalToken", "session"],
    "person": ["personalToken", "session"],
    "cookie": ["session"],
    "bearer": list(_SCHEMES),
}


def openapi_document(routes: Iterable[Route]) -> dict[str, Any]:
    # FastAPI silences this warning about its own fields, but not for schemas that are built on first use.
    with warnings.catch_warnings(action="ignore", category=UnsupportedFieldAttributeWarning):
        document = get_openapi(title="Clawplane", version=version("clawplane"), routes=list(map(_described, routes)))
    document["components"]["securitySchemes"] = _SCHEMES
    return document


def _described(route: Route) -> APIRoute:
    """FastAPI describes the route, but does not serve it: its checks cannot be put in the contract's order."""

    def endpoint() -> None: ...

    endpoint.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
            for name, annotation in _inputs(route).items()
        ]
    )
    return APIRoute(
        route.path,
        endpoint,
        methods=[route.method],
        operation_id=route.action,
        summary=route.action,
        description=inspect.getdoc(route.handler),
        tags=[route.action.partition(".")[0]],
        status_code=route.status,
        response_model=Success[route.reply] if route.reply and route.enveloped else route.reply,  # type: ignore[name-defined]
        response_class=JSONResponse if _JSON in route.media_types else Response,
        responses=_replies(route),
        openapi_extra={
            "security": [] if route.access == PUBLIC else [{scheme: []} for scheme in _ACCEPTED[route.credential]],
            "x-permissions": [f"{need.kind}:{need.action}" for need in route.needs],
            **({"requestBody": {"required": True, "content": {route.upload: {}}}} if route.upload else {}),
        },
    )


def _replies(route: Route) -> dict[int | str, dict[str, Any]]:
    """FastAPI adds the JSON of a success."""
    others: dict[str, Any] = {each: {} for each in route.media_types if each != _JSON}
    replies: dict[int | str, dict[str, Any]] = {route.status: {"content": others} if others else {}}
    if route.also:
        status, data = route.also
        replies[status] = {"model": Success[data]} if data else {}  # type: ignore[valid-type]
    replies |= {"4XX": {"model": Failure}, "5XX": {"model": Failure}}
    return {status: reply | {"headers": _HEADERS} for status, reply in replies.items()}


def _inputs(route: Route) -> dict[str, Any]:
    found: dict[str, Any] = {
        name: Annotated[
            str,
            Path(pattern=ID_PATTERNS[name].pattern) if name in ID_PATTERNS else Path(max_length=MAX_PARAMETER_LENGTH),
        ]
        for name in route.parameters
    }
    if route.query:
        found["query"] = Annotated[route.query, Query()]
    if route.body:
        found["body"] = route.body
    return found
