"""Requests to the Kubernetes API. kubernetes_asyncio supplies credentials and the connection; objects stay dicts."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.config import load_incluster_config

from clawplane.documents import DocumentError
from clawplane.kube.execution import EXEC_PROTOCOL, Execution
from clawplane.kube.kinds import POD, Key, Kind
from clawplane.kube.kubeconfig import load_kubeconfig
from clawplane.kube.wire import decode, encode, lines
from clawplane.schemas.base import Document

_REQUEST_SECONDS = 30
_WATCH_SECONDS = 300
_PAGE_SIZE = 50  # every kind is listed at once, and a page of StatefulSets is large
_JSON = "application/json"


class ApiError(Exception):
    """What the API server refused, in its own words. The status is 0 if it gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_transient(self) -> bool:
        return self.status in (0, 401, 409, 429, 502, 503, 504)

    @property
    def is_refusal(self) -> bool:
        """Whether validation, a policy or a quota has turned the request down."""
        return self.status in (400, 403, 422)


class CredentialsError(Exception):
    """There is no way to reach a cluster."""


class Api:
    def __init__(self, configuration: Configuration, on_request: Callable[[str, int], None] | None = None) -> None:
        self._configuration = configuration
        configuration.trust_env = False  # or every request would look for a login in ~/.netrc
        self._transport = RESTClientObject(configuration, maxsize=0)  # each watch holds a connection
        self._on_request = on_request

    async def close(self) -> None:
        await self._transport.close()

    @property
    def verifies_tls(self) -> bool:
        return str(self._configuration.host).startswith("https://") and bool(self._configuration.verify_ssl)

    async def get(self, kind: Kind, key: Key, *, metadata_only: bool = False) -> Document | None:
        try:
            return await self.request("GET", kind.path(*key), accept=_accept(metadata_only))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def create(self, kind: Kind, document: Document, *, manager: str, dry_run: bool = False) -> Document:
        path = kind.path(Key.of(document).namespace)
        return await self.request("POST", path, document, query=_write_options(manager, dry_run))

    async def update(self, kind: Kind, document: Document, *, manager: str) -> Document:
        """Replace the object whole, if it is still at the document's resourceVersion."""
        return await self.request("PUT", kind.path(*Key.of(document)), document, _write_options(manager, False))

    async def apply(
        self, kind: Kind, document: Document, *, manager: str, dry_run: bool = False, metadata_only: bool = False
    ) -> Document:
        path, query = kind.path(*Key.of(document)), _write_options(manager, dry_run) | {"force": "true"}
        return await self.request(
            "PATCH", path, document, query, "application/apply-patch+yaml", _accept(metadata_only)
        )

    async def patch(self, kind: Kind, key: Key, patch: Document, *, manager: str, subresource: str = "") -> Document:
        """A JSON merge patch. With a resourceVersion or uid in its metadata, it is conditional."""
        path = kind.path(*key, subresource)
        return await self.request("PATCH", path, patch, {"fieldManager": manager}, "application/merge-patch+json")

    async def delete(self, kind: Kind, key: Key, *, uid: str, foreground: bool = False) -> None:
        """Delete that very object, if it is still there."""
        try:
            options = {"preconditions": {"uid": uid}, "propagationPolicy": "Foreground" if foreground else "Background"}
            await self.request("DELETE", kind.path(*key), options)
        except ApiError as error:
            if error.status != 404:
                raise

    async def pages(self, path: str, query: Mapping[str, str], *, metadata_only: bool) -> AsyncIterator[Document]:
        accept = _accept(metadata_only, "List")
        cursor = {"limit": str(_PAGE_SIZE)}
        while True:
            page = await self.request("GET", path, query={**query, **cursor}, accept=accept)
            yield page
            if not page["metadata"].get("continue"):
                return
            cursor["continue"] = page["metadata"]["continue"]

    async def select(self, kind: Kind, namespace: str, labels: str, *, metadata_only: bool = False) -> list[Document]:
        """Every object that the label selector matches."""
        pages = self.pages(kind.path(namespace), {"labelSelector": labels}, metadata_only=metadata_only)
        return [item async for page in pages for item in page["items"] or ()]

    async def log(self, pod: Key, query: Mapping[str, str]) -> bytes:
        async with self._exchange("GET", POD.path(*pod, "log"), None, query, {}, _REQUEST_SECONDS) as reply:
            return await reply.read()

    @asynccontextmanager
    async def exec(self, pod: Key, container: str, command: Sequence[str]) -> AsyncIterator[Execution]:
        """Run a program in a container. Its input is closed when the block ends."""
        query = [("container", container), *(("command", each) for each in command)]
        query += [(stream, "true") for stream in ("stdin", "stdout", "stderr")]
        path = POD.path(*pod, "exec")
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                socket = await self._transport.pool_manager.ws_connect(
                    **await self._addressed(path, {}), params=query, protocols=[EXEC_PROTOCOL]
                )
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(error.status, f"pods/exec in the pod {pod.name} got HTTP {error.status}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _no_answer(error) from None
        execution = Execution(socket)
        try:
            yield execution
        finally:
            await execution.close()

    async def watch(
        self, path: str, query: Mapping[str, str], *, since: str, metadata_only: bool
    ) -> AsyncIterator[tuple[str, Document]]:
        """Each change and bookmark, until the server ends the watch."""
        accept = _accept(metadata_only)
        options = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        query = {**query, **options, "resourceVersion": since}
        seconds = _WATCH_SECONDS + _REQUEST_SECONDS  # a peer that vanished sends nothing at all
        async with self._exchange("GET", path, None, query, {"Accept": accept}, seconds) as reply:
            async for line in lines(reply.content.iter_any()):
                event = decode(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                yield event["type"], event["object"]

    async def request(
        self,
        method: str,
        path: str,
        body: Document | Sequence[Document] | None = None,
        query: Mapping[str, str] | None = None,
        content_type: str = _JSON,
        accept: str = _JSON,
    ) -> Document:
        data = None if body is None else encode(body)
        headers = {"Accept": accept, "Content-Type": content_type}
        async with self._exchange(method, path, data, query or {}, headers, _REQUEST_SECONDS) as reply:
            return decode(await reply.read())

    @asynccontextmanager
    async def _exchange(
        self, method: str, path: str, data: bytes | None, query: Mapping[str, str], headers: Document, seconds: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._transport.pool_manager.request(
                method,
                **await self._addressed(path, headers),
                params=query,
                data=data,
                timeout=aiohttp.ClientTimeout(total=seconds, connect=_REQUEST_SECONDS),
            ) as reply:
                if self._on_request:
                    self._on_request(method, reply.status)
                if reply.status >= 400:
                    raise ApiError(reply.status, _message_in(await reply.text(errors="replace")))
                yield reply
        except (aiohttp.ClientError, TimeoutError, json.JSONDecodeError) as error:
            raise _no_answer(error) from None

    async def _addressed(self, path: str, headers: Document) -> Document:
        credentials: dict[str, Any] = await self._configuration.auth_settings()
        return {
            "url": str(self._configuration.host).rstrip("/") + path,
            "headers": {"User-Agent": "clawplane", **headers, **{c["key"]: c["value"] for c in credentials.values()}},
            "proxy": self._transport.proxy,
            "server_hostname": self._transport.server_hostname,
        }


@asynccontextmanager
async def connect(
    kubeconfig: Path | None, on_request: Callable[[str, int], None] | None = None, *, context: str | None = None
) -> AsyncIterator[Api]:
    """Use the file that was asked for, or else the pod's own ServiceAccount. Never a file that merely lies about."""
    configuration = Configuration()
    try:
        if kubeconfig is None:
            load_incluster_config(configuration)
        else:
            await load_kubeconfig(kubeconfig, context, configuration)
        api = Api(configuration, on_request)
    except DocumentError as error:
        raise CredentialsError(f"{error}.") from None
    except Exception as error:  # its loaders raise whatever they meet, and may quote the file
        if kubeconfig is None:
            raise CredentialsError("This is no pod with a ServiceAccount. Pass --kubeconfig FILE.") from None
        cause = type(error).__name__
        raise CredentialsError(f"{kubeconfig}: is no usable kubeconfig ({cause}); try it with kubectl.") from None
    try:
        yield api
    finally:
        await api.close()


def _no_answer(error: Exception) -> ApiError:
    return ApiError(0, f"the API server gave no answer ({type(error).__name__})")


def _accept(metadata_only: bool, suffix: str = "") -> str:
    return f"{_JSON};as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1" if metadata_only else _JSON


def _write_options(manager: str, dry_run: bool) -> dict[str, str]:
    return {"fieldManager": manager} | ({"dryRun": "All"} if dry_run else {})


def _message_in(body: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(body)["message"])
    return body.strip()[:200]
