"""Questions put to a gateway that is starting or running."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from clawplane.drivers.compute.diagnostics import passes
from clawplane.drivers.compute.failures import failure, no_key_for
from clawplane.drivers.compute.local.process import Process
from clawplane.openclaw.gateway import (
    Gateway,
    GatewayError,
    GatewayOutcomeUnknownError,
    GatewayUnavailableError,
    unresolved_providers,
)

_HEALTH_CHECKS = 12


class PortTakenError(Exception):
    """Another program listens where the gateway was to."""


@dataclass(frozen=True)
class Listener:
    """One run of a gateway. Its port and token are new each time."""

    process: Process
    port: int
    token: str = field(repr=False)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    async def is_open(self) -> bool:
        """Whether anyone listens on the port."""
        try:
            _, writer = await asyncio.open_connection("127.0.0.1", self.port)
        except OSError:
            return False
        writer.close()
        return True

    async def is_ours(self) -> bool:
        """Other Agents share loopback, so nothing on it gets the token until the kernel says whose socket it is."""
        return await asyncio.to_thread(self.process.listens_on, self.port)

    async def passes(self, probe: str) -> bool:
        return await passes(self.url, probe)

    async def is_ready(self) -> bool:
        return await self.is_ours() and await self.passes("readyz")

    async def call(self, method: str) -> Any:
        if not await self.is_ours():
            raise GatewayUnavailableError("The gateway is not listening.")
        async with aiohttp.ClientSession() as session:
            return await Gateway(session, self.url, self.token).call(method)


async def is_up(listener: Listener, *, is_first_start: bool) -> bool:
    """Raises `PortTakenError`, or at a revision's first start `RevisionFailedError`."""
    if not await listener.is_open():
        return False
    if not await listener.is_ours():
        if await listener.is_open() and not await listener.is_ours():  # twice, as it may have just closed
            raise PortTakenError
        return False
    if not is_first_start:  # a key that has since gone bad is no reason to keep the rest down
        return await listener.passes("startupz") or await listener.passes("readyz")
    try:
        if not await listener.passes("readyz"):
            return False
        unresolved = unresolved_providers(await listener.call("status"))
    except (GatewayUnavailableError, GatewayOutcomeUnknownError):
        return False
    except GatewayError as error:
        raise failure("authorization", str(error), "AGENT_GATEWAY_UNAUTHORIZED") from error
    if unresolved:
        raise no_key_for(unresolved[0])
    return True


async def hangs(listener: Listener, seconds: float) -> bool:
    """Watch the gateway until it exits, or has not answered for that long."""
    misses = 0
    while misses < _HEALTH_CHECKS:  # counted, not timed, so that a laptop's sleep is not taken for a hang
        misses += 1
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds / _HEALTH_CHECKS):
                if await listener.passes("healthz"):
                    misses = 0
                await listener.process.wait()
                return False
    return True
