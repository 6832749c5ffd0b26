"""Answers for packs at once, and fetches them in the background, so that GitHub stalls no reconcile."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self
from weakref import WeakValueDictionary

import structlog

from clawplane.operator.packs.api import GitHub
from clawplane.operator.packs.github import Blob, PackFetcher
from clawplane.operator.packs.model import Pack, PackError, parse_reference

FRESH_SECONDS = 300
FIRST_RETRY_SECONDS = 15
MAX_RETRY_SECONDS = 600
IDLE_SECONDS = 3600

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


@dataclass
class _Slot:
    fetcher: PackFetcher
    asked_at: float
    due_at: float
    outcome: Pack | PackError | None = None
    retry_seconds: float = FIRST_RETRY_SECONDS
    fetching: bool = False
    waiting: list[Callable[[], None]] = field(default_factory=list)


class PackCache:
    def __init__(
        self,
        base_url: str = "https://api.github.com",
        token: str | None = None,
        *,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._base_url = base_url
        self._token = token
        self._clock = clock
        self._slots: OrderedDict[str, _Slot] = OrderedDict()  # the longest idle comes first
        self._blobs: WeakValueDictionary[str, Blob] = WeakValueDictionary()
        self._tasks: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._github = GitHub(self._base_url, self._token, self._clock)
        self._tasks.add(asyncio.create_task(self._sweep()))
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._github.close()

    def lookup(self, entry: str, wake: Callable[[], None]) -> Pack | PackError | None:
        """The latest outcome, or None during the first fetch.

        If a fetch is under way when this returns, and changes the outcome, `wake` is called. Only a lookup starts
        a refresh or a retry, so callers ask again from time to time.
        """
        self._drop_idle()
        now = self._clock()
        if entry not in self._slots:
            try:
                reference = parse_reference(entry)
            except PackError as error:
                return error
            self._slots[entry] = _Slot(PackFetcher(self._github, reference, self._blobs), now, now)
        self._slots.move_to_end(entry)
        slot = self._slots[entry]
        slot.asked_at = now
        if not slot.fetching and now >= slot.due_at:
            slot.fetching = True
            task = asyncio.create_task(self._refresh(entry, slot))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        if slot.fetching and wake not in slot.waiting:
            slot.waiting.append(wake)
        return slot.outcome

    async def _refresh(self, entry: str, slot: _Slot) -> None:
        before, outcome = slot.outcome, await _outcome_of(entry, slot.fetcher)
        if isinstance(outcome, Pack):
            slot.due_at, slot.retry_seconds = self._clock() + FRESH_SECONDS, FIRST_RETRY_SECONDS
        else:
            slot.due_at = max(self._clock() + slot.retry_seconds, self._github.paused_until)
            slot.retry_seconds = min(2 * slot.retry_seconds, MAX_RETRY_SECONDS)
            log.warning("pack.fetch_failed", reason=str(outcome), serving_stale=isinstance(before, Pack))
        waiting, slot.waiting, slot.fetching = slot.waiting, [], False
        if not _replaces(outcome, before):
            return
        slot.outcome = outcome
        for wake in waiting:
            try:
                wake()
            except Exception:
                log.exception("pack.wake_failed", pack=entry)

    async def _sweep(self) -> None:
        """Frees the last packs too, after which no lookup comes."""
        while True:
            await asyncio.sleep(FRESH_SECONDS)
            self._drop_idle()

    def _drop_idle(self) -> None:
        while self._slots and next(iter(self._slots.values())).asked_at + IDLE_SECONDS <= self._clock():
            self._slots.popitem(last=False)


async def _outcome_of(entry: str, fetcher: PackFetcher) -> Pack | PackError:
    try:
        return await fetcher.fetch()
    except PackError as error:
        return PackError(str(error))  # without the traceback, which would keep its frames alive
    except Exception as error:
        return PackError(f"{entry}: fetching it failed with {type(error).__name__}; report this as a bug")


def _replaces(outcome: Pack | PackError, before: Pack | PackError | None) -> bool:
    if isinstance(outcome, Pack):
        return outcome != before
    return not isinstance(before, Pack) and str(outcome) != str(before)
