"""A local copy of one kind's objects, kept current by watching, and cut down to what its reader needs."""

import asyncio
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import structlog

from clawplane.failures import cause_of
from clawplane.kube.api import Api, ApiError
from clawplane.kube.kinds import Key, Kind
from clawplane.schemas.base import Document

T = TypeVar("T")

log = structlog.get_logger()

_LONGEST_PAUSE = 15


@dataclass(frozen=True)
class Watched(Generic[T]):
    kind: Kind
    keep: Callable[[Document], T]
    """Reduces an object to what is worth holding."""
    changed: Callable[[Key, T | None, T | None], None]
    """Told the old and the new value whenever they differ."""
    metadata_only: bool = False
    selector: str = ""
    appeared: Callable[[], None] = lambda: None
    """Told when an optional kind begins to be served."""


class Cache(Generic[T]):
    def __init__(self, api: Api, watched: Watched[T], namespaces: Sequence[str] = ()) -> None:
        self._api = api
        self.watched = watched
        self._query = {"labelSelector": watched.selector} if watched.selector else {}
        self._entries: dict[Key, tuple[int, T]] = {}
        self._listed = {namespace: asyncio.Event() for namespace in namespaces or [""]}
        self._progress = dict.fromkeys(self._listed, 0)
        self._unserved: set[str] = set()

    def get(self, key: Key) -> T | None:
        entry = self._entries.get(key)
        return entry and entry[1]

    def __iter__(self) -> Iterator[Key]:
        return iter(list(self._entries))

    def is_served(self, namespace: str) -> bool:
        """False for an optional kind that the cluster lacks, or hides from us."""
        return not self._unserved & {namespace, ""}

    async def filled(self) -> None:
        for listed in self._listed.values():
            await listed.wait()

    def note(self, document: Document) -> None:
        """Take in the reply to a write, so that its writer need not wait for the watch."""
        key = Key.of(document)
        # Once the watch has passed this version, the object may be gone again.
        if _version(document) > self._progress.get(key.namespace, self._progress.get("", 0)):
            self._store(document)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for namespace in self._listed:
                tasks.create_task(self._follow(namespace))

    async def _follow(self, namespace: str) -> None:
        kind, must_list, pause = self.watched.kind, True, 0.25
        while True:
            try:
                if must_list:
                    await self._list(namespace)
                    must_list, pause = False, 0.25
                await self._watch(namespace)
                pause = 0.25
            except ApiError as error:
                must_list = must_list or error.status not in (0, 429)
                if kind.optional and error.status in (403, 404):
                    self._unserved.add(namespace)
                    self._listed[namespace].set()
                elif error.status != 410:
                    log.warning("watch failed", kind=kind.name, namespace=namespace, cause=str(error))
                pause = min(2 * pause, _LONGEST_PAUSE)
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def _list(self, namespace: str) -> None:
        present, version = set(), 0
        path = self.watched.kind.path(namespace)
        async for page in self._api.pages(path, self._query, metadata_only=self.watched.metadata_only):
            version = _version(page)
            if version < self._progress[namespace]:  # a cluster restored from a backup: nothing held is newer
                self._entries |= {key: (0, self._entries[key][1]) for key in self._keys_in(namespace)}
                self._progress[namespace] = 0
            for document in page.get("items") or ():
                present.add(Key.of(document))
                self._store(document)
        for key in self._keys_in(namespace) - present:
            self._drop(key, version)
        self._progress[namespace] = version
        self._listed[namespace].set()
        if namespace in self._unserved:
            self._unserved.remove(namespace)
            self.watched.appeared()

    async def _watch(self, namespace: str) -> None:
        path, since = self.watched.kind.path(namespace), str(self._progress[namespace])
        changes = self._api.watch(path, self._query, since=since, metadata_only=self.watched.metadata_only)
        async for change, document in changes:
            self._progress[namespace] = _version(document)
            if change == "DELETED":
                self._drop(Key.of(document), _version(document))
            elif change != "BOOKMARK":
                self._store(document)

    def _keys_in(self, namespace: str) -> set[Key]:
        return {key for key in self._entries if namespace in ("", key.namespace)}

    def _store(self, document: Document) -> None:
        key, version = Key.of(document), _version(document)
        held, old = self._entries.get(key, (0, None))
        if version <= held:
            return
        try:
            new = self.watched.keep(document)
            differs = new != old
        except Exception as error:  # one odd object must not hide all that come after it
            log.error("object not understood", kind=self.watched.kind.name, key=key, cause=cause_of(error))
            return
        self._entries[key] = version, new
        if differs:
            self.watched.changed(key, old, new)

    def _drop(self, key: Key, version: int) -> None:
        if key in self._entries and self._entries[key][0] <= version:
            self.watched.changed(key, self._entries.pop(key)[1], None)


def _version(document: Mapping[str, Document]) -> int:
    """Within one kind, the API server's versions compare as numbers."""
    return int(document["metadata"]["resourceVersion"])
