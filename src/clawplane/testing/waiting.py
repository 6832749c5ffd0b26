"""Waiting on a condition instead of on the clock."""

import asyncio
import inspect
import time

POLL_SECONDS = 0.04
SLOWEST_POLL_SECONDS = 1


async def eventually(condition, seconds=30, explain=None):
    """Return the first true value of `condition()`, which may be async. If time runs out, `explain()` says why."""
    began = time.monotonic()
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        waited = time.monotonic() - began
        if waited >= seconds:
            cause = explain() if explain else inspect.getsource(condition).strip()
            raise AssertionError(f"still false after {seconds} s: {cause}")
        # A long wait is for something that needs the CPU.
        await asyncio.sleep(min(max(POLL_SECONDS, waited / 20), SLOWEST_POLL_SECONDS))


def until(condition, seconds=30, explain=None):
    """`eventually`, for a test that is not async."""
    return asyncio.run(eventually(condition, seconds, explain))
