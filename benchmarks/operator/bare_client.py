"""The least that a client of the API server can do: send ready bytes, and leave the replies unparsed."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import aiohttp
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.config import load_kube_config

from clawplane.kube.kinds import Key, Kind
from clawplane.kube.wire import encode
from clawplane.schemas.base import Document

CONNECTIONS = 16
MANAGER = "benchmark"

_APPLY = {"Content-Type": "application/apply-patch+yaml", "Accept": "application/json"}


class Request(NamedTuple):
    path: str
    body: bytes


def serialised(entry: tuple[Kind, Document]) -> Request:
    kind, document = entry
    return Request(f"{kind.path(*Key.of(document))}?fieldManager={MANAGER}&force=true", encode(document))


@dataclass(frozen=True)
class BareClient:
    session: aiohttp.ClientSession
    host: str

    async def apply(self, batches: Iterable[Sequence[Request]]) -> None:
        """Each connection takes a batch at a time, and applies it in order."""
        remaining = iter(batches)

        async def work() -> None:
            for batch in remaining:
                for request in batch:
                    await self._send("PATCH", request.path, data=request.body, headers=_APPLY)

        async with asyncio.TaskGroup() as workers:
            for _ in range(CONNECTIONS):
                workers.create_task(work())

    async def text(self, path: str) -> str:
        return (await self._send("GET", path)).decode()

    async def _send(self, method: str, path: str, **options: object) -> bytes:
        async with self.session.request(method, self.host + path, **options) as reply:
            body = await reply.read()
        if not reply.ok:
            raise RuntimeError(f"{method} {path} gave {reply.status}: {body[:500]!r}")
        return body


@asynccontextmanager
async def bare_client(kubeconfig: Path) -> AsyncIterator[BareClient]:
    """The test cluster knows its users by their certificates, so no request needs a token."""
    configuration = Configuration()
    await load_kube_config(str(kubeconfig), client_configuration=configuration, persist_config=False)
    async with RESTClientObject(configuration, maxsize=CONNECTIONS).pool_manager as session:
        yield BareClient(session, configuration.host)
