"""Work by key: each key is handled by one worker at a time, and any number of requests for it count as one."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

import structlog

from clawplane.failures import cause_of

K = TypeVar("K", bound=Hashable)

log = structlog.get_logger()

_FIRST_RETRY, _LONGEST_RETRY = 0.2, 300


@dataclass(frozen=True)
class Again:
    """Come back after `seconds`, or with no `seconds` after a pause that doubles with each failure."""

    seconds: float | None = None


class WorkQueue(Generic[K]):
    def __init__(self) -> None:
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._running: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._pauses: dict[K, float] = {}

    def depth(self) -> int:
        return len(self._wanted)

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._running:
                self._ready.put_nowait(key)

    async def run(self, handle: Callable[[K], Awaitable[Again | None]], workers: int) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(workers):
                    tasks.create_task(self._work(handle))
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _work(self, handle: Callable[[K], Awaitable[Again | None]]) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.remove(key)
            self._running.add(key)
            try:
                self._schedule(key, await handle(key))
            except Exception as error:  # one key must not end the process that serves the rest
                log.error("work failed", key=key, cause=cause_of(error))
                self._schedule(key, Again())
            self._running.remove(key)
            if key in self._wanted:
                self._ready.put_nowait(key)
            await asyncio.sleep(0)  # passes that need no request must not starve the watches and the Lease

    def _schedule(self, key: K, again: Again | None) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        pause = self._pauses.pop(key, _FIRST_RETRY / 2)
        if again is None:
            return
        if (seconds := again.seconds) is None:
            seconds = self._pauses[key] = min(2 * pause, _LONGEST_RETRY)
        self._timers[key] = asyncio.get_running_loop().call_later(seconds * random.uniform(1, 1.1), self.add, key)
