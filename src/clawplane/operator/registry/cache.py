"""Answers for tags at once, and lists them in the background, so that no registry stalls a reconcile."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Self

import structlog

from clawplane.operator.registry.logins import Login
from clawplane.operator.registry.repository import RegistryError
from clawplane.operator.registry.tags import list_tags, open_session

TAGS_SECONDS: float = 300
ERROR_SECONDS: float = 30

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


@dataclass
class _Slot:
    outcome: tuple[str, ...] | RegistryError | None = None
    waiting: dict[Callable[[], None], None] = field(default_factory=dict)  # a set that keeps its order


class TagCache:
    def __init__(self, plain_http: Collection[str] = ()) -> None:
        self._plain_http = plain_http
        # The login is part of the key, so that one tenant's credentials never answer for another.
        self._slots: dict[tuple[str, Login | None], _Slot] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._session = open_session()
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._session.close()

    def lookup(
        self, repository: str, login: Login | None, wake: Callable[[], None]
    ) -> tuple[str, ...] | RegistryError | None:
        """A recent outcome, or None while a fetch is under way, at whose end `wake` is called."""
        slot = self._slots.get((repository, login))
        if slot is None:
            slot = self._slots[repository, login] = _Slot()
            task = asyncio.create_task(self._fill_then_drop(repository, login, slot))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        if slot.outcome is None:
            slot.waiting[wake] = None
        return slot.outcome

    async def _fill_then_drop(self, repository: str, login: Login | None, slot: _Slot) -> None:
        slot.outcome = await self._fetch(repository, login)
        for wake in slot.waiting:
            try:
                wake()
            except Exception:
                log.exception("registry.wake_failed")
        slot.waiting.clear()
        await asyncio.sleep(ERROR_SECONDS if isinstance(slot.outcome, RegistryError) else TAGS_SECONDS)
        del self._slots[repository, login]

    async def _fetch(self, repository: str, login: Login | None) -> tuple[str, ...] | RegistryError:
        try:
            return await list_tags(self._session, repository, login, self._plain_http)
        except RegistryError as error:
            reason = str(error)  # without the traceback, which would keep its frames alive
        except Exception as error:
            reason = f"{repository}: listing its tags failed with {type(error).__name__}; report this as a bug"
        log.warning("registry.listing_failed", reason=reason)
        return RegistryError(reason)
