"""How a long-running process ends."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, suppress

import uvloop

from clawplane.control.background import alongside
from clawplane.server.memory import TRIM_SECONDS, keep_trimming, set_start_up_aside

# With the chart's pause of 5 s before the signal, these fit in its grace period of 330 s.
LINGER_SECONDS = 5
GRACE_SECONDS = 300


def serve_until_signalled(service: AbstractAsyncContextManager[object]) -> None:
    async def serve() -> None:
        async with service:
            set_start_up_aside()
            await asyncio.Future()

    run_until_signalled(serve())


def run_until_signalled(main: Coroutine[object, object, None], *further: signal.Signals) -> None:
    """The first signal ends `main` in good order, even while it starts. A second cuts that short."""

    async def run() -> None:
        running = asyncio.create_task(main)
        for number in signal.SIGINT, signal.SIGTERM, *further:
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        async with alongside(keep_trimming(TRIM_SECONDS)):
            with suppress(asyncio.CancelledError):
                await running

    uvloop.run(run())
