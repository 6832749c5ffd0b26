"""How a long-running process ends."""

import asyncio
import gc
import signal
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, suppress

import uvloop

# With the chart's pause of 5 s before the signal, these fit in its grace period of 330 s.
LINGER_SECONDS = 5
GRACE_SECONDS = 300


def serve_until_signalled(service: AbstractAsyncContextManager[object]) -> None:
    async def serve() -> None:
        async with service:
            _set_start_up_aside()
            await asyncio.Future()

    run_until_signalled(serve())


def _set_start_up_aside() -> None:
    """Or each full collection stalls every request to walk the modules, and comes so seldom that garbage piles up."""
    gc.freeze()
    gc.collect()  # Python spaces them by how many objects the last one kept


def run_until_signalled(main: Coroutine[object, object, None], *further: signal.Signals) -> None:
    """The first signal ends `main` in good order, even while it starts. A second cuts that short."""

    async def run() -> None:
        running = asyncio.create_task(main)
        for number in signal.SIGINT, signal.SIGTERM, *further:
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running

    uvloop.run(run())
