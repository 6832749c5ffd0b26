"""Which of a tenant's URLs the control plane may call, and a way to call only those."""

import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

_NAT64 = ip_network("64:ff9b::/96")


class EgressRefusedError(Exception):
    def __init__(self, host: str, reason: str) -> None:
        super().__init__(f"{host} {reason}")
        self.host = host


@dataclass(frozen=True)
class EgressPolicy:
    """Public HTTPS is always allowed."""

    allow_loopback: bool = False
    private_hosts: frozenset[str] = frozenset()
    """Names or addresses, as URLs spell them, that may be private and may use plain HTTP."""

    def check(self, scheme: str, host: str, address: str) -> None:
        """Raise `EgressRefusedError` unless `host`, having resolved to `address`, may be called."""
        if _canonical(host) in map(_canonical, self.private_hosts):
            return
        target = _unwrapped(ip_address(address))
        if target.is_loopback:
            if not self.allow_loopback:
                raise EgressRefusedError(host, "is a loopback address")
        elif not _is_public(target):
            raise EgressRefusedError(host, "is not a public address")
        elif scheme != "https":
            raise EgressRefusedError(host, "would be called without HTTPS")

    @asynccontextmanager
    async def request(self, method: str, url: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        """Make one request, with aiohttp's `options`. A redirect is returned, not followed."""
        async with self.pool() as pool, await pool.request(method, URL(url), **options) as response:
            yield response

    @asynccontextmanager
    async def pool(self, tls: ssl.SSLContext | None = None, **options: Any) -> AsyncIterator["EgressPool"]:
        """For many requests, with the `options` of aiohttp's sessions. It keeps connections, and no cookie."""
        async with AsyncExitStack() as stack:
            sessions = {}
            for scheme in "http", "https":  # a resolver is not told which it is asked for
                connector = aiohttp.TCPConnector(resolver=_Judging(self, scheme), ssl=tls or True, limit=0)
                session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), **options)
                sessions[scheme] = await stack.enter_async_context(session)
            yield EgressPool(self, sessions)


@dataclass(frozen=True)
class EgressPool:
    _policy: EgressPolicy
    _sessions: dict[str, aiohttp.ClientSession]

    async def request(self, method: str, url: URL, **options: Any) -> aiohttp.ClientResponse:
        """A redirect is returned, not followed. The caller releases the reply."""
        host = url.raw_host
        if url.scheme not in self._sessions or not host:
            raise aiohttp.InvalidURL(url)
        if ":" in host or host.replace(".", "").isdigit():  # aiohttp asks no resolver about these
            try:
                self._policy.check(url.scheme, host, host)
            except ValueError:
                raise aiohttp.InvalidURL(url) from None
        return await self._sessions[url.scheme].request(method, url, allow_redirects=False, **options)


class _Judging(aiohttp.ThreadedResolver):
    """A connection goes only to addresses that this has returned."""

    def __init__(self, policy: EgressPolicy, scheme: str) -> None:
        super().__init__()
        self._policy, self._scheme = policy, scheme

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        addresses = await super().resolve(host, port, family)
        for address in addresses:
            self._policy.check(self._scheme, host, address["host"])
        return addresses


def _canonical(host: str) -> str:
    return host.lower().strip("[]").removesuffix(".")


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        # These carry an IPv4 address, which a translator on the way would call.
        if carried := IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else address.sixtofour:
            return _is_public(carried)
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)
