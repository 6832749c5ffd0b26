"""Leader election on a Lease, by the rules of Go's client, so that either kind of holder shuts the other out."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from clawplane.kube.api import Api, ApiError
from clawplane.kube.kinds import LEASE, Key
from clawplane.schemas.base import Document

log = structlog.get_logger()


class LeaseLostError(Exception):
    """Another process may be leading by now."""


@dataclass(frozen=True)
class Timing:
    duration: int = 30
    """How long others wait after the last renewal that they saw."""
    renew_within: float = 20
    retry: float = 2
    release_within: float = 2


class Lease:
    def __init__(self, api: Api, key: Key, identity: str, timing: Timing | None = None) -> None:
        self._api, self._key, self._identity, self._timing = api, key, identity, timing or Timing()
        self._seen: Document | None = None
        self._seen_at = 0.0

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Wait to lead. If the lead is lost, the body is cancelled and `LeaseLostError` raised."""
        while not (claimed_at := await self._claim()):  # noqa: ASYNC110 - nothing announces an expiry
            await asyncio.sleep(self._timing.retry)
        try:
            async with asyncio.timeout(self._left_since(claimed_at)) as deadline:
                renewing = asyncio.create_task(self._renew(deadline))
                try:
                    yield
                finally:
                    renewing.cancel()
                    await asyncio.wait([renewing])
        except TimeoutError:
            if not deadline.expired():
                raise  # the body's own
            raise LeaseLostError(f"The Lease {self._key.name} could not be renewed.") from None
        finally:
            await self._release()

    async def _renew(self, deadline: asyncio.Timeout) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await asyncio.sleep(self._timing.retry)
            if claimed_at := await self._claim():
                deadline.reschedule(loop.time() + self._left_since(claimed_at))
            elif self._holder() not in (self._identity, ""):
                return deadline.reschedule(loop.time())

    def _left_since(self, claimed_at: float) -> float:
        return claimed_at + self._timing.renew_within - time.monotonic()

    def _holder(self) -> str:
        return str((self._seen or {}).get("spec", {}).get("holderIdentity") or "")

    async def _claim(self) -> float | None:
        """Take or renew the Lease, and give the moment from which that counts."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._timing.renew_within / 2):
                self._observe(await self._api.get(LEASE, self._key))
                if self._holder() not in (self._identity, "") and not self._has_expired():
                    return None
                await self._write(self._identity)
                return started
        except (ApiError, TimeoutError) as error:
            if getattr(error, "status", None) != 409:
                log.warning("lease not written", cause=str(error) or "timed out")
            return None

    def _observe(self, lease: Document | None) -> None:
        if lease != self._seen:
            self._seen, self._seen_at = lease, time.monotonic()

    def _has_expired(self) -> bool:
        """Judged on our own clock, since the holder's may be anywhere."""
        duration: int = (self._seen or {})["spec"].get("leaseDurationSeconds", self._timing.duration)
        return time.monotonic() - self._seen_at > duration

    async def _write(self, holder: str) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = self._seen or LEASE.document(self._key._asdict())
        spec = lease.get("spec", {}) | {"holderIdentity": holder, "renewTime": now}
        spec["leaseDurationSeconds"] = self._timing.duration if holder else 1
        if holder and holder != self._holder():
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        method, path = ("PUT", LEASE.path(*self._key)) if self._seen else ("POST", LEASE.path(self._key.namespace))
        self._observe(await self._api.request(method, path, lease | {"spec": spec}))

    async def _release(self) -> None:
        """Spare the next leader its wait."""
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(self._timing.release_within):
                try:
                    await self._give_up()
                except ApiError:  # a renewal that was cancelled may have landed between the read and the write
                    await self._give_up()

    async def _give_up(self) -> None:
        self._observe(await self._api.get(LEASE, self._key))
        if self._holder() == self._identity:
            await self._write("")
