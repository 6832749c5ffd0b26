"""Keeping a long-running process's memory close to what it uses."""

import asyncio
import ctypes
import gc

TRIM_SECONDS = 10

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it


def set_start_up_aside() -> None:
    """Or each full collection stalls every request to walk the modules, and comes so seldom that garbage piles up."""
    gc.freeze()
    gc.collect()  # Python spaces them by how many objects the last one kept


async def keep_collecting(seconds: float) -> None:
    """Collect garbage by the clock, since a count of objects says nothing of their size.

    A low count has the calls under way walked many times. Under a high one, the bodies of failed calls pile up.
    """
    gc.disable()
    try:
        while True:
            await asyncio.sleep(seconds)
            gc.collect()
    finally:
        gc.enable()


async def keep_trimming(seconds: float) -> None:
    """By itself glibc gives back only the top of its heap, so a process would stay as large as its busiest moment."""
    while _malloc_trim:
        await asyncio.sleep(seconds)
        _malloc_trim(ctypes.c_size_t(0))
