"""Copying and removing folders that an Agent has filled, and so may hold any link, mode or depth."""

import asyncio
import os
import shutil
from pathlib import Path

from clawplane.contracts import DependencyUnavailableError, RevisionFailedError
from clawplane.drivers.compute.local.process import Command, run
from clawplane.drivers.compute.local.sandbox import HOME, Mount, Sandbox

_SPARE_BYTES = 200 * 1000 * 1000  # the new release must still have room to migrate


async def remove_tree(path: Path) -> None:
    """Neither program follows a link, and both cope with any depth."""
    if not await asyncio.to_thread(path.exists):
        return
    await run(Command(arguments=["chmod", "-R", "u+rwX", str(path)]))
    code, _ = await run(Command(arguments=["rm", "-rf", str(path)]))
    if code:
        raise DependencyUnavailableError("The Agent's files could not be removed. Check the data directory's disk.")


async def copy_state(source: Path, target: Path, sandbox: Sandbox) -> None:
    """A copy that fails is removed, as it may have filled the disk."""
    try:
        await _copy(source, target, sandbox)
    except RevisionFailedError:
        await remove_tree(target)
        raise


async def _copy(source: Path, target: Path, sandbox: Sandbox) -> None:
    mounts = Mount(source, HOME, writable=True), Mount(target, "/copy", writable=True)
    sandbox.give(source, target)
    inside, copy = map(sandbox.path, mounts)

    async def as_the_agent(*program: str) -> list[str]:
        code, output = await run(Command(arguments=sandbox.command(program, mounts)))
        if code:
            raise RevisionFailedError(
                f"The Agent's state could not be copied before the version change ({program[0]} failed). "
                "Check the data directory's disk, then deploy again.",
                code="STATE_COPY_FAILED",
            )
        return output

    await as_the_agent("chmod", "-R", "u+rX", inside)
    needed = int((await as_the_agent("du", "-sk", inside))[-1].split()[0]) * 1024 + _SPARE_BYTES
    if (free := shutil.disk_usage(target).free) < needed:
        raise RevisionFailedError(
            f"A version change copies the Agent's state, which needs {needed // 10**6} MB of disk, and "
            f"{free // 10**6} MB is free. Free some space, then deploy again.",
            code="INSUFFICIENT_DISK",
        )
    await as_the_agent("cp", "-a", f"{inside}/.", copy)
    await asyncio.to_thread(os.sync)
