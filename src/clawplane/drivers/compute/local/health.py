"""Questions put to a gateway that is starting or running."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from clawplane.drivers.compute.diagnostics import passes
from clawplane.drivers.compute.local.process import Process
from clawplane.openclaw.gateway import Gateway, GatewayUnavailableError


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
