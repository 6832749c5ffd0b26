"""Renews a worker's leases from a thread with its own connection, so that a busy event loop loses none.

The worker also times each lease by its own clock, so a pass ends with its lease even if the database never says so.
"""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

import psycopg

from clawplane.control.logs import log
from clawplane.control.work.queue import LeaseLostError
from clawplane.failures import cause_of
from clawplane.store.database import Database

# A row that its holder has locked is skipped: waiting for it would delay every other renewal.
_RENEW = """
    WITH renewable AS MATERIALIZED (
        SELECT idempotency_key FROM occ.controller_work
        WHERE claim_token = ANY(%(tokens)s) AND lease_expires_at > clock_timestamp()
        FOR NO KEY UPDATE SKIP LOCKED
    ), renewed AS (
        UPDATE occ.controller_work SET lease_expires_at = clock_timestamp() + %(lease)s
        WHERE idempotency_key IN (SELECT idempotency_key FROM renewable)
    )
    SELECT claim_token FROM occ.controller_work
    WHERE claim_token = ANY(%(tokens)s) AND lease_expires_at > clock_timestamp()
"""


@dataclass
class _Hold:
    task: asyncio.Task[Any] | None
    ends: float
    timer: asyncio.TimerHandle | None = None
    lost: bool = False

    def watch(self) -> None:
        if (left := self.ends - time.monotonic()) > 0:
            self.timer = asyncio.get_running_loop().call_later(left, self.watch)
        else:
            self.lose()

    def lose(self) -> None:
        """At once, and not by `asyncio.timeout`, which would let a step that has just been woken go on."""
        if self.task and not self.lost:
            self.lost = True
            self.task.cancel()


class Leases:
    def __init__(self, db: Database, lease: timedelta) -> None:
        self._db = db
        self._lease = lease
        self._holds: dict[UUID, _Hold] = {}
        self._stopping = threading.Event()

    @contextmanager
    def holding(self, token: UUID) -> Iterator[None]:
        """Keep the lease for the length of the block, which ends in `LeaseLostError` if the lease is lost."""
        hold = self._holds[token] = _Hold(asyncio.current_task(), time.monotonic() + self._lease.total_seconds())
        hold.watch()
        try:
            yield
        finally:
            del self._holds[token]
            if hold.timer:
                hold.timer.cancel()
            if hold.lost and hold.task and not hold.task.uncancel():
                raise LeaseLostError from None

    @contextmanager
    def renewing(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._renew_until_stopped, args=[loop], name="leases", daemon=True).start()
        try:
            yield
        finally:
            self._stopping.set()

    def _renew_until_stopped(self, loop: asyncio.AbstractEventLoop) -> None:
        connection: psycopg.Connection | None = None
        seconds = self._lease.total_seconds()
        while not self._stopping.wait(seconds / 3):
            holds, ends = self._holds.copy(), time.monotonic() + seconds
            if not holds:
                continue
            try:
                if connection is None or connection.closed:
                    connection = self._db.connect_blocking()
                held = connection.execute(_RENEW, {"tokens": list(holds), "lease": self._lease}).fetchall()
            except psycopg.Error as error:
                log.warning("worker.lease-warning", cause=cause_of(error))
                continue
            for (token,) in held:
                holds.pop(token).ends = ends
            if holds and not self._stopping.is_set():
                loop.call_soon_threadsafe(self._lose, list(holds))
        if connection:
            connection.close()

    def _lose(self, tokens: list[UUID]) -> None:
        for token in tokens:
            if hold := self._holds.get(token):
                hold.lose()
