"""The checks that every Compute Driver makes of a running gateway."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from typing import Any

import aiohttp

from clawplane.contracts import DependencyUnavailableError, GatewayEndpoint
from clawplane.openclaw.channels import only_channels_fail
from clawplane.openclaw.gateway import (
    GatewayError,
    GatewayOutcomeUnknownError,
    GatewayUnavailableError,
    connected,
    unresolved_providers,
)
from clawplane.openclaw.values import dig
from clawplane.schemas.runtime import Check

_PATIENCE_SECONDS = 8
_MAX_REPLY_BYTES = 65_536
_PROBE_TIMEOUT = aiohttp.ClientTimeout(total=5)

Call = Callable[[str], Awaitable[Any]]
"""Makes one RPC."""


def caller(way_in: Callable[[], AbstractAsyncContextManager[GatewayEndpoint]]) -> Call:
    async def call(method: str) -> Any:
        async with way_in() as at, connected(at.url, at.token, at.headers, at.tls) as gateway:
            return await gateway.call(method)

    return call


async def passes(url: str, probe: str) -> bool:
    """`probe` is healthz (alive), startupz (serving) or readyz (serving, and nothing but a channel has failed)."""
    try:
        async with aiohttp.request("GET", f"{url}/{probe}", allow_redirects=False, timeout=_PROBE_TIMEOUT) as response:
            if response.status == 503 and 0 < (response.content_length or 0) < _MAX_REPLY_BYTES:
                return only_channels_fail(await response.json())
            # With the Control UI on, a path that the release does not know gets a web page.
            return response.status == 200 and response.content_type == "application/json"
    except (aiohttp.ClientError, OSError, ValueError, RecursionError):
        return False


def check(name: str, code: str, passed: bool | None, *, component: str = "gateway") -> Check:
    if passed is None:
        return Check(component=component, check=name, state="unknown", checked_at=None)
    if passed:
        return Check(component=component, check=name, state="succeeded", checked_at=datetime.now(UTC))
    return Check(component=component, check=name, state="failed", checked_at=datetime.now(UTC), code=code)


async def ask_gateway(call: Call | None) -> list[Check]:
    """`call` is None if there is no gateway to ask."""
    admitted = has_keys = valid = None
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            if call:
                admitted, has_keys = True, not unresolved_providers(await call("status"))
                valid = dig(await call("config.get"), "valid")
    except (GatewayUnavailableError, GatewayOutcomeUnknownError, DependencyUnavailableError, TimeoutError):
        pass
    except GatewayError:
        admitted = False
    return [
        check("credentials", "RUNTIME_AUTHENTICATION_FAILED", has_keys),
        check("configuration", "CONFIGURATION_INVALID", valid),
        check("authorization", "AGENT_GATEWAY_UNAUTHORIZED", admitted),
    ]
