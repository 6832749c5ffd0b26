"""Work that goes on beside a block of code."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager

from clawplane.control.logs import log
from clawplane.failures import cause_of


@asynccontextmanager
async def alongside(work: Coroutine[object, object, None]) -> AsyncIterator[None]:
    """When the block ends, `work` is cancelled, and its clean-up is waited for."""
    running = asyncio.create_task(work)
    try:
        yield
    finally:
        running.cancel()
        await asyncio.wait([running])


async def repeat(step: Callable[[], Awaitable[None]], pause_seconds: float, *, failure_event: str) -> None:
    """Outlast any error, such as a restart of the database, and log each outage once."""
    last_cause = None
    while True:
        try:
            await step()
            last_cause = None
        except Exception as error:
            if (cause := cause_of(error)) != last_cause:
                log.error(failure_event, cause=cause)
                last_cause = cause
        await asyncio.sleep(pause_seconds)
