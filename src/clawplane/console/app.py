"""Serves the pages: who may ask, what a failure looks like, and the headers that confine the browser."""

import hashlib
import mimetypes
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from clawplane import client
from clawplane.console import views
from clawplane.console.api import VisitorApi
from clawplane.console.pages import PAGES
from clawplane.console.visit import Page, RefusalError, Visit, with_namespace, with_permissions
from clawplane.control.errors import ApiError
from clawplane.control.http import inputs, origins
from clawplane.control.http.replies import as_api_error
from clawplane.control.logs import log
from clawplane.control.plane import AuthSettings
from clawplane.failures import cause_of
from clawplane.schemas.auth import Session

# Percent-encoding may spend three bytes on each of a Secret's or a config's 64 KiB, and a config is indented.
MAX_FORM_BYTES = 1024 * 1024
MAX_FORM_FIELDS = 300

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-console": "true",  # tells the page's script that no proxy wrote this answer
    "x-content-type-options": "nosniff",
}


def console_routes(app: ASGIApp, auth: AuthSettings) -> list[Route]:
    """`app` is the API that the pages call."""
    pages = [*PAGES, Page("GET", "static/{name}", _asset, public=True)]
    by_path = groupby(sorted(pages, key=lambda page: page.path), key=lambda page: page.path)  # `{` sorts after letters
    return [
        *(Route(f"{views.ROOT}/{path}", _Endpoint(app, auth, {p.method: p for p in each})) for path, each in by_path),
        Route(views.ROOT, _Endpoint(app, auth, {"GET": Page("GET", "", _to_front_page, public=True)})),
        Route(views.ROOT + "/{unknown:path}", _Endpoint(app, auth, {})),
    ]


@dataclass(frozen=True)
class _Endpoint:
    app: ASGIApp
    auth: AuthSettings
    pages: Mapping[str, Page]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        api = VisitorApi(self.app, request, self.auth.base_url)
        visit = Visit(request=request, api=api, form={}, serves_native_ui=self.auth.native_admin is not None)
        response = await self._answer(visit)
        response.headers.update(_HEADERS)
        response.headers.setdefault("cache-control", "no-store")
        for cookie in api.cookies:
            response.headers.append("set-cookie", cookie)
        await response(scope, receive, send)

    async def _answer(self, visit: Visit) -> Response:
        request, api = visit.request, visit.api
        page = self.pages.get("GET" if request.method == "HEAD" else request.method)
        try:
            inputs.check_escapes(request)
            origins.check_peer(request, self.auth)
            if self._is_at_another_name(request):
                return RedirectResponse(self.auth.base_url + inputs.target_of(request))
            origins.check_same_origin(request, self.auth)
            if page is None or not page.public:
                if session := await api.call("GET", "/api/auth/session", Session | None):
                    visit = replace(visit, user=session.user)
                    visit = await with_namespace(visit, visit["namespace"])
                    visit = visit if _is_from_script(request) else await with_permissions(visit)
                elif page:
                    return _to_sign_in(request)
            if page is None:
                raise RefusalError(405 if self.pages else 404, "There is no such page.")
            return await page.handler(replace(visit, form=await _read_form(request)))
        except Exception as error:
            if visit.user and not (visit.chosen or _is_from_script(request)):  # it still has a way to its own
                with suppress(client.ClientError):
                    visit = await with_permissions(await with_namespace(visit, ""))
            return _failure(visit, error)

    def _is_at_another_name(self, request: Request) -> bool:
        """`localhost` for 127.0.0.1, from which no write would be taken. In production a proxy may rewrite Host."""
        if self.auth.mode != "development" or request.method != "GET":
            return False
        return urlsplit("//" + request.headers["host"]).hostname != urlsplit(self.auth.base_url).hostname


async def _read_form(request: Request) -> dict[str, str]:
    raw = await inputs.receive(request, MAX_FORM_BYTES)
    try:
        fields = parse_qsl(raw.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FORM_FIELDS)
    except ValueError:
        raise RefusalError(400, "The form cannot be read. Load the page again.") from None
    return {name: value.replace("\r\n", "\n") for name, value in fields}


def _is_from_script(request: Request) -> bool:
    return "x-console" in request.headers


def _to_sign_in(request: Request) -> Response:
    if _is_from_script(request):
        return Response(status_code=401, headers={"x-signed-out": "true"})
    way_back = inputs.target_of(request) if request.method == "GET" else None
    return RedirectResponse(views.link("login", next=way_back), 303)


def _failure(visit: Visit, error: Exception) -> Response:
    request_id = None
    match error:
        case client.ApiError(status=412):
            status, message = 412, "Someone else has changed this since you opened it. Copy your edit, and reload."
        case client.ApiError():
            status, message, request_id = error.status, error.message, error.request_id
        case client.ClientError():
            status, message = 400, str(error)
        case RefusalError():
            status, message = error.status, str(error)
        case _:
            known = as_api_error(error)
            status, message = known.status, known.message
            if status >= 500 and not isinstance(error, ApiError):
                log.error("console.unexpected_error", cause=cause_of(error))
                message = "Something went wrong. The server's log has the cause."
    template = "parts/problem" if _is_from_script(visit.request) else "problem"
    return visit.show(template, status, code=status, message=message, request_id=request_id)


async def _to_front_page(visit: Visit) -> Response:
    return RedirectResponse(views.link(""))


async def _asset(visit: Visit) -> Response:
    name = visit.request.path_params["name"]
    if name not in _assets():
        raise RefusalError(404, "There is no such file.")
    content, etag = _assets()[name]
    headers = {"etag": etag, "cache-control": "no-cache"}
    if visit.request.headers.get("if-none-match") == etag:
        return Response(status_code=304, headers=headers)
    return Response(content, media_type=mimetypes.MimeTypes().guess_type(name)[0], headers=headers)


@cache
def _assets() -> dict[str, tuple[bytes, str]]:
    files = {file.name: file.read_bytes() for file in Path(__file__).with_name("static").iterdir()}
    return {name: (content, f'"{hashlib.sha256(content).hexdigest()[:20]}"') for name, content in files.items()}
