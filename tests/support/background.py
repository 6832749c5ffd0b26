"""Runs an async context manager on a thread of its own, for tests that are not async themselves."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import contextmanager


@contextmanager
def in_background(manager):
    entered, leave, left = Future(), Future(), Future()

    async def hold():
        async with manager as value:
            entered.set_result(value)
            await asyncio.wrap_future(leave)

    def run():
        try:
            left.set_result(asyncio.run(hold()))
        except BaseException as error:
            (left if entered.done() else entered).set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    value = entered.result()
    try:
        yield value
    finally:
        leave.set_result(None)
        left.result()
