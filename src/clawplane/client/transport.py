"""HTTP: the key, the envelope, paging and server-sent events."""

import asyncio
import json
import ssl
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast
from urllib.parse import quote, urlencode

import aiohttp
from pydantic import BaseModel, ValidationError
from yarl import URL

from clawplane.client.errors import ApiError, ClientError, InputError, UnreachableError
from clawplane.credential_files import trusting
from clawplane.documents import DocumentError
from clawplane.schemas.envelope import Error, Failure, Success
from clawplane.streams import own_errors

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

Body = BaseModel | Mapping[str, Any]
"""A request's schema, or JSON in the wire's spelling for the server to judge."""
Query = Mapping[str, str | int | bool | None]

MAX_EVENT_BYTES = 4 * 1024 * 1024
_KEEPALIVE_SECONDS = 2  # less than any server's, since a write on a connection that it has closed cannot be retried
_UPLOAD_STALL_SECONDS = 300
_NO_DATA = b'{"data": null, "meta": {"requestId": ""}}'


@dataclass(frozen=True)
class Reply(Generic[T]):
    data: T
    etag: str | None = None
    next_cursor: str | None = None


def segment(text: str) -> str:
    """One step of a path, which no ID can break out of."""
    if text in ("", ".", ".."):
        raise InputError(f"{text!r} is not an ID.")
    return quote(text, safe="", errors="replace")


def to_wire(model: BaseModel) -> dict[str, Any]:
    """The fields that were given and no others, so an update keeps what it omits and a reply reads as it came."""
    dumped = model.model_dump(mode="json", exclude_unset=True)
    _restore_unknown_fields(model, dumped)
    return dumped


def _restore_unknown_fields(value: Any, dumped: Any) -> None:
    """A closed schema can be made to read the fields of a later server, but never writes them."""
    if isinstance(value, BaseModel):
        dumped |= value.model_extra or {}
        value = {field.alias: getattr(value, name) for name, field in type(value).model_fields.items()}
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, BaseModel | dict | list) and (isinstance(step, int) or step in dumped):
            _restore_unknown_fields(item, dumped[step])


class Transport:
    def __init__(self, url: str, key: str | None, timeout_seconds: float, ca_bundle: Path | None) -> None:
        if key is not None and not (key and key.isascii() and key.isprintable()):
            raise InputError("The service key is empty, or has characters that no key has.")
        self.origin = origin_of(url)
        self._key = key
        self._timeout_seconds = timeout_seconds
        self._tls = _trusting(ca_bundle) if ca_bundle else True
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def request(
        self,
        method: str,
        path: str,
        shape: "TypeForm[T]",
        body: Body | None = None,
        *,
        query: Query | None = None,
        if_match: str | None = None,
    ) -> Reply[T]:
        raw, etag = await self._exchange(method, path + _query_string(query or {}), body, if_match)
        envelope = self._unwrap(_NO_DATA if raw is None else raw, shape, f"{method} {path}")
        return Reply(envelope.data, etag, envelope.meta.next_cursor)

    def _unwrap(self, raw: bytes, shape: "TypeForm[T]", request: str) -> Success[T]:
        try:
            # A later server may add fields. They are kept, so that `-o json` prints them.
            return _envelope(cast(Hashable, shape)).model_validate_json(raw, extra="allow")
        except ValidationError:
            raise ClientError(f"{self.origin} gave an answer to {request} that is not Clawplane's.") from None

    async def call(
        self,
        method: str,
        path: str,
        shape: "TypeForm[T]",
        body: Body | None = None,
        *,
        query: Query | None = None,
        if_match: str | None = None,
    ) -> T:
        """`request`, for a caller that needs neither the ETag nor the cursor."""
        return (await self.request(method, path, shape, body, query=query, if_match=if_match)).data

    async def pages(self, path: str, shape: "TypeForm[T]", query: Query) -> AsyncGenerator[T, None]:
        """Every item of a list, fetched a page at a time as it is consumed."""
        cursor = None
        while True:
            page = await self.request("GET", path, list[shape], query={**query, "cursor": cursor})  # type: ignore[valid-type]
            for item in page.data:
                yield item
            if not (cursor := page.next_cursor):
                return

    async def events(self, path: str, body: Body) -> AsyncGenerator[bytes, None]:
        """The data of each server-sent event. Only connecting is timed, because a turn can take minutes."""
        timeout = aiohttp.ClientTimeout(connect=self._timeout_seconds)
        async with self._send("POST", path, body, {}, None, timeout) as response:
            data: list[bytes] = []
            while line := await response.content.readline(max_line_length=MAX_EVENT_BYTES):
                if line.startswith(b"data:"):
                    data.append(line.removeprefix(b"data:").strip())
                elif data and not line.strip():
                    yield b"\n".join(data)
                    data.clear()

    async def _exchange(
        self, method: str, target: str, body: Body | None, if_match: str | None
    ) -> tuple[bytes | None, str | None]:
        """The answer's content, unless it is a 204, and its ETag."""
        timeout = aiohttp.ClientTimeout(total=self._timeout_seconds)
        async with self._send(method, target, body, {}, if_match, timeout) as response:
            return None if response.status == 204 else await response.read(), response.headers.get("etag")

    async def download(self, path: str, query: Query) -> AsyncGenerator[bytes, None]:
        """A file of any size, in pieces. Only a silence is timed."""
        timeout = aiohttp.ClientTimeout(connect=self._timeout_seconds, sock_read=self._timeout_seconds)
        async with self._send("GET", path, None, query, None, timeout) as response:
            async for piece in response.content.iter_any():
                yield piece

    async def upload(self, path: str, shape: "TypeForm[T]", pieces: AsyncIterable[bytes], media_type: str) -> T:
        """PUT a file of any size. Only the server's silence is timed, and an error in `pieces` is raised as it is."""
        limit = aiohttp.ClientTimeout(connect=self._timeout_seconds)
        with own_errors(pieces) as watched:
            try:
                async with asyncio.timeout(None) as patience:
                    body = aiohttp.AsyncIterablePayload(_paced(watched, patience), content_type=media_type)
                    async with self._send("PUT", path, body, {}, None, limit) as response:
                        return self._unwrap(await response.read(), shape, f"PUT {path}").data
            except TimeoutError:
                raise UnreachableError(f"{self.origin} took nothing more for {_UPLOAD_STALL_SECONDS} s.") from None

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        path: str,
        body: Body | aiohttp.Payload | None,
        query: Query,
        if_match: str | None,
        limit: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        # aiohttp reads no proxy and no .netrc unless it is asked to.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(keepalive_timeout=_KEEPALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["content-type"],
        )
        headers = {name: value for name, value in (("x-api-key", self._key), ("if-match", if_match)) if value}
        if body is not None:
            headers["content-type"] = body.content_type if isinstance(body, aiohttp.Payload) else "application/json"
        try:
            async with self._session.request(
                method,
                URL(f"{self.origin}{path}{_query_string(query)}", encoded=True),
                data=body if body is None or isinstance(body, aiohttp.Payload) else encode(body),
                headers=headers,
                allow_redirects=False,  # a redirect would carry the key to another host
                ssl=self._tls,
                timeout=limit,
            ) as response:
                if response.status >= 300:
                    raise refusal(response.status, response.headers, await response.read())
                yield response
        except TimeoutError:
            raise UnreachableError(f"{self.origin} did not answer within {self._timeout_seconds:g} s.") from None
        except aiohttp.ClientConnectorCertificateError as error:
            reason = getattr(error.certificate_error, "verify_message", "it is invalid")
            raise UnreachableError(f"Cannot trust the certificate of {self.origin}: {reason}.") from None
        except aiohttp.ClientConnectorError as error:
            raise UnreachableError(f"Cannot connect to {self.origin}: {error.strerror}. Is it running?") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            raise UnreachableError(f"The connection to {self.origin} broke before it had answered.") from None


async def _paced(pieces: AsyncIterable[bytes], patience: asyncio.Timeout) -> AsyncIterator[bytes]:
    loop = asyncio.get_running_loop()
    async for piece in pieces:
        patience.reschedule(loop.time() + _UPLOAD_STALL_SECONDS)
        yield piece
        patience.reschedule(None)
    patience.reschedule(loop.time() + _UPLOAD_STALL_SECONDS)


@cache
def _envelope(shape: Any) -> type[Success[Any]]:
    """Not in a TypeAdapter, which would ignore the schema's `cache_strings`."""
    return Success[shape]


def origin_of(url: str) -> str:
    try:
        parsed = URL(url)
        if parsed.scheme in ("http", "https") and parsed.raw_path_qs == "/" and "@" not in url and "#" not in url:
            return str(parsed.origin())
    except ValueError:
        pass
    raise InputError("The URL must be a bare origin, such as https://occ.example.com, with no path or user name.")


def _trusting(ca_bundle: Path) -> ssl.SSLContext:
    try:
        return trusting(Path(ca_bundle))
    except DocumentError:
        raise InputError(f"{ca_bundle}: cannot be read as a CA bundle; it must hold PEM certificates") from None


def _query_string(query: Query) -> str:
    given = {name: "true" if value is True else value for name, value in query.items() if value}
    return "?" + urlencode(given, quote_via=quote, errors="replace") if given else ""


def encode(body: Body) -> bytes:
    document = to_wire(body) if isinstance(body, BaseModel) else body
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def refusal(status: int, headers: Mapping[str, str], content: bytes) -> ApiError:
    try:
        error = Failure.model_validate_json(content, extra="ignore").error
    except ValidationError:
        hint = "It is a redirect, which is never followed." if status < 400 else "A proxy may have sent it."
        error = Error(code="UNEXPECTED_RESPONSE", message=f"The answer is not Clawplane's. {hint}")
    wait = headers.get("retry-after", "")
    retry_after = min(int(wait[:9]), 3600) if wait.isdecimal() else None
    return ApiError(status, error, headers.get("x-request-id"), retry_after)
