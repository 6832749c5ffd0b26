"""Turns what a handler returned or raised into a response."""

import json
from typing import Any

from sqlalchemy.exc import IntegrityError
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from clawplane import contracts
from clawplane.control import errors
from clawplane.control.errors import ApiError
from clawplane.control.http.call import Reply
from clawplane.control.http.route import Route
from clawplane.control.logs import log
from clawplane.failures import cause_of
from clawplane.schemas.envelope import Error, ErrorDetail, Failure, Meta
from clawplane.store.database import OUTAGES

JSON = "application/json; charset=utf-8"
MAX_PROBLEMS = 32
_ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


def success(route: Route, result: Any, request_id: str) -> Response:
    if isinstance(result, Response):
        return result
    if route.status == 204:
        return Response(status_code=204)
    reply = result if isinstance(result, Reply) else Reply(result)
    content = route.reply_adapter.dump_json(reply.data)
    if route.enveloped:
        meta = {"requestId": request_id, **reply.meta} | (
            {"nextCursor": reply.next_cursor} if reply.next_cursor else {}
        )
        content = b'{"data":%s,"meta":%s}' % (content, json.dumps(meta, separators=(",", ":")).encode())
    response = Response(content, route.status, media_type=JSON)
    if reply.version is not None:
        response.headers["etag"] = f'"{reply.version}"'
    for cookie in reply.cookies:
        response.headers.append("set-cookie", cookie)
    return response


def failure(raised: Exception, request_id: str) -> Response:
    error = as_api_error(raised)
    if error.status >= 500 and error is not raised and not isinstance(raised, contracts.DriverError):
        log.error("http.unexpected_error", requestId=request_id, cause=cause_of(raised))
    details = [ErrorDetail(path=_fit(each.pointer, 512), code=each.code) for each in error.problems[:MAX_PROBLEMS]]
    body = Failure(
        error=Error(code=error.code, message=_fit(error.message, 256), details=details or None),
        meta=Meta(request_id=request_id),
    )
    return Response(body.model_dump_json(), error.status, error.headers, media_type=JSON)


def stamped(response: Response, request_id: str) -> Response:
    response.raw_headers += [*_ALWAYS, (b"x-request-id", request_id.encode())]
    return response


def as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case contracts.ScopeViolationError():
            return errors.bad_request(error.message)
        case contracts.ResourceConflictError():
            return errors.conflict(error.message)
        case contracts.NotSupportedError():
            return errors.not_implemented(error.message)
        case contracts.DriverError():
            return errors.unavailable(error.message)
        case IntegrityError():
            return errors.conflict("Another request changed a related resource at the same time. Try again.")
        case ClientDisconnect():
            return errors.bad_request("The body ended early.")
        case _ if isinstance(error, OUTAGES):
            return errors.unavailable(
                "The database is unavailable. Check whether a change was made before repeating it."
            )
        case _:
            return ApiError(500, "INTERNAL_ERROR", "Something went wrong. The server's log has this request's ID.")


def _fit(text: str, limit: int) -> str:
    """The text may name a key that was refused for being unprintable."""
    text = text.replace("\0", "?").encode(errors="replace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"
