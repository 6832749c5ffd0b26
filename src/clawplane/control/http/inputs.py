"""Reads a request's path, query and body, and refuses whatever the contract does not allow."""

import json
import re
from collections import Counter
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from clawplane.control.errors import ApiError, bad_request, invalid, invalid_field, not_found
from clawplane.control.http import screening
from clawplane.control.http.route import ID_PATTERNS, MAX_PARAMETER_LENGTH
from clawplane.schemas.problems import problems_in

_BAD_ESCAPE = re.compile(rb"%(?![0-9A-Fa-f]{2})")


def target_of(request: Request) -> str:
    """The path and query as they were sent. Unlike `request.url`, this takes nothing from the Host header."""
    path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else str(path)


def check_escapes(request: Request) -> None:
    target = request.scope["raw_path"] + b"?" + request.scope["query_string"]
    if b"%" in target:
        decoded = unquote_to_bytes(target)
        if _BAD_ESCAPE.search(target) or decoded.decode(errors="ignore").encode() != decoded:
            raise bad_request("The URL is not valid percent-encoded UTF-8.")
        # The router reads it as a plain slash, so an ID that held one would choose another route.
        if b"%2f" in request.scope["raw_path"].lower():
            raise not_found("That path")


def check_declared_length(request: Request, limit: int) -> None:
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)


def check_media_type(request: Request, wanted: str) -> None:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != wanted:
        raise ApiError(415, "UNSUPPORTED_MEDIA_TYPE", f"Send the body with Content-Type: {wanted}.")


def check_path(request: Request) -> None:
    for name, value in request.path_params.items():
        if pattern := ID_PATTERNS.get(name):
            if not pattern.fullmatch(value):
                prefix = pattern.pattern[1 : pattern.pattern.index("_") + 1]
                raise invalid_field(name, f"must be {prefix} and a lowercase UUID", "INVALID_FORMAT")
        elif len(value) > MAX_PARAMETER_LENGTH:
            raise invalid_field(name, f"must have at most {MAX_PARAMETER_LENGTH} characters", "TOO_LONG")
        else:
            screening.refuse_unsafe({name: value})


def read_query(request: Request, model: type[BaseModel] | None) -> BaseModel | None:
    fields = dict(request.query_params) if request.scope["query_string"] else {}
    if model is None:
        if fields:
            raise invalid_field(next(iter(fields)), "is not a query parameter of this route", "UNKNOWN_FIELD")
        return None
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if count > 1:
            raise invalid_field(name, "must be given once")
    screening.refuse_unsafe(fields)
    try:
        return model.model_validate(fields, by_alias=True, by_name=False)
    except ValidationError as error:
        raise invalid(problems_in(error, fields)) from None


async def read_body(request: Request, model: type[BaseModel] | None, limit: int) -> BaseModel | None:
    raw = await receive(request, limit) if has_body(request) else b""
    if model is None:
        if raw:
            raise bad_request("This route takes no body.")
        return None
    if not raw:
        raise invalid_field((), "is required: send a JSON object", "REQUIRED")
    check_media_type(request, "application/json")
    document = screening.parse(raw)
    try:
        return model.model_validate_json(json.dumps(document), strict=True, by_alias=True, by_name=False)
    except ValidationError as error:
        raise invalid(problems_in(error, document)) from None


def has_body(request: Request) -> bool:
    return "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > 0


async def receive(request: Request, limit: int) -> bytes:
    raw = bytearray()
    async for chunk in request.stream():
        raw += chunk
        if len(raw) > limit:
            raise _too_large(limit)
    return bytes(raw)


def _too_large(limit: int) -> ApiError:
    return ApiError(413, "PAYLOAD_TOO_LARGE", f"The body of this route may have at most {limit} bytes.")
