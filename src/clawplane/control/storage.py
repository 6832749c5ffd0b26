"""Keeps a storage Driver and the database in step, whether or not they share a transaction."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from clawplane.contracts import StorageDriver
from clawplane.control.errors import unavailable
from clawplane.control.logs import log
from clawplane.failures import cause_of
from clawplane.store.database import Database, Row

T = TypeVar("T")


def check_owner(driver: StorageDriver, row: Row) -> None:
    if row.driver_id != driver.id:
        raise unavailable(f"{row.id} is kept by the Driver {row.driver_id}, but {driver.id} is selected. Switch back.")


@asynccontextmanager
async def writing(
    db: Database, driver: StorageDriver, write: Callable[[], Awaitable[T]], undo: Callable[[T], Awaitable[None]]
) -> AsyncIterator[T]:
    """Run `write`, and the block in a transaction. If the block fails, the write does not stand either."""
    if driver.joins_transaction:
        async with db.transaction():
            yield await write()
        return
    written = await write()
    may_have_committed = False
    try:
        async with db.transaction():
            yield written
            may_have_committed = True
    except Exception:
        if not may_have_committed:
            await _tidy(undo(written))
        raise


@asynccontextmanager
async def removing(db: Database, driver: StorageDriver, remove: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run the block in a transaction. What the Driver keeps goes only once nothing can refer to it."""
    async with db.transaction():
        yield
        if driver.joins_transaction:
            await remove()
    if not driver.joins_transaction:
        await _tidy(remove())


async def _tidy(step: Awaitable[None]) -> None:
    """The request's outcome is already settled, and no reader can reach what a failure here leaves behind."""
    try:
        await step
    except Exception as error:
        log.warning("storage.cleanup-warning", cause=cause_of(error))
