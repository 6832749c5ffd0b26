"""Waiting for the worker. A caller that wants a deadline wraps the call in `asyncio.timeout`."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from clawplane.client.errors import ApiError, ClientError, tolerate
from clawplane.client.transport import Transport
from clawplane.schemas.deployments import Operation

T = TypeVar("T")

Progress = Callable[[str], None]
"""Hears a sentence for people each time the step under way changes."""

FIRST_PAUSE_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 0.3
MAX_OUTAGES = 30
"""How many 5xx answers in a row, a second apart, a wait sits out."""


async def until(read: Callable[[], Awaitable[T]], done: Callable[[T], bool]) -> T:
    """Call `read` again and again, and return the first reading that is `done`."""
    pause, outages = FIRST_PAUSE_SECONDS, 0
    while True:
        try:
            if done(reading := await read()):
                return reading
            pause, outages = min(2 * pause, LONGEST_PAUSE_SECONDS), 0
        except ApiError as error:
            pause, outages = error.retry_after or 1, outages + 1
            if error.status not in (502, 503, 504) or outages > MAX_OUTAGES:
                raise
        await asyncio.sleep(pause)


def in_progress(operation: Operation) -> bool:
    return operation.status in ("queued", "running")


async def until_done(transport: Transport, path: str) -> None:
    """Wait for the latest operation on the resource at `path`, and raise if it fails."""
    read = partial(transport.call, "GET", f"{path}/operation", Operation)
    if error := (await until(read, lambda operation: not in_progress(operation))).error:
        raise ClientError(f"{error.code}: {error.message}")


async def until_gone(transport: Transport, path: str) -> None:
    # The bindings on a resource go with it, so all but an administrator then get 403.
    with tolerate(403, 404):
        await until_done(transport, path)
