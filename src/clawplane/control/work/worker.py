"""The worker: claims items as they fall due, and runs the lanes side by side."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import psycopg

from clawplane.contracts import DriverError
from clawplane.control.logs import log
from clawplane.control.plane import Plane
from clawplane.control.work import items
from clawplane.control.work.job import Handler, Job, WorkFailedError
from clawplane.control.work.leases import Leases
from clawplane.control.work.queue import Claim, LeaseLostError, Queue
from clawplane.control.work.verdicts import GiveUp, Retry, Wait, judge
from clawplane.failures import cause_of
from clawplane.schemas.deployments import DeploymentError
from clawplane.store.tables import rate_limits, sessions

SWEEP_SECONDS = 600


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    poll_interval: timedelta = timedelta(milliseconds=250)
    lease: timedelta = timedelta(seconds=5)
    max_attempts: int = 5
    convergence_timeout: timedelta = timedelta(minutes=15)
    lanes: int = 32


class Worker:
    def __init__(self, plane: Plane, handlers: Mapping[items.Kind, Handler], settings: WorkerSettings) -> None:
        self._plane = plane
        self._handlers = handlers
        self._settings = settings
        self._queue = Queue(plane.db, settings.max_attempts, settings.lease)
        self._leases = Leases(plane.db.conninfo, settings.lease)
        self._free_lanes = asyncio.Semaphore(settings.lanes)
        self._woken = asyncio.Event()

    async def run(self) -> None:
        """Work until cancelled. Claims in hand then go back to the queue, with their attempts refunded."""
        poll_seconds = self._settings.poll_interval.total_seconds()
        log.info("worker.started")
        with self._leases.renewing():
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_repeat(self._listen, 1))
                tasks.create_task(_repeat(self._poll, poll_seconds))
                tasks.create_task(_repeat(self._sweep, SWEEP_SECONDS))
                tasks.create_task(_repeat(self._maintain, 1))
                await _repeat(lambda: self._dispatch(tasks), poll_seconds)

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            await self._free_lanes.acquire()
            claim = None
            try:
                self._woken.clear()
                claim = await self._queue.claim()
            finally:
                if claim is None:
                    self._free_lanes.release()
            if claim:
                tasks.create_task(self._work(claim))
            else:
                await self._woken.wait()

    async def _work(self, claim: Claim) -> None:
        job = Job(self._plane, self._queue, claim)
        try:
            async with self._leases.holding(claim.token):
                await self._pass(job)
        except (LeaseLostError, TimeoutError):
            log.warning("worker.lease-lost-warning", workId=claim.key)
        except asyncio.CancelledError:
            with suppress(Exception):  # failing that, the lease runs out
                await self._queue.defer(claim, "WORKER_STOPPED", "Waiting for a worker", timedelta(0))
            raise
        except Exception as error:
            log.error("worker.error", workId=claim.key, cause=cause_of(error))
        finally:
            self._free_lanes.release()
            self._woken.set()

    async def _pass(self, job: Job) -> None:
        claim, handler = job.claim, self._handlers[job.claim.kind]
        try:
            if claim.error is None:
                await handler.run(job)
                log.debug("worker.completed", workId=claim.key, attempt=claim.attempt)
            else:
                if handler.undo:
                    await handler.undo(job)
                await _fail(job, claim.error)
        except LeaseLostError:
            raise
        except Exception as error:
            if not isinstance(error, DriverError | WorkFailedError):
                log.error("worker.error", workId=claim.key, attempt=claim.attempt, cause=cause_of(error))
            await self._settle(job, handler, error)

    async def _settle(self, job: Job, handler: Handler, error: Exception) -> None:
        claim = job.claim
        match judge(error, claim, self._settings.max_attempts, self._settings.convergence_timeout):
            case Wait(code, reason, delay):
                await self._queue.defer(claim, code, reason, delay)
                self._wake_after(delay)
            case Retry(code, reason):
                self._wake_after(await self._queue.retry(claim, code, reason))
            case GiveUp(failure) if claim.error:
                message = f"{claim.error.message} Undoing it failed too: {failure.message}"
                await _fail(job, claim.error.model_copy(update={"message": message}))
            case GiveUp(failure) if handler.undo:
                await self._queue.begin_undo(claim, failure)
            case GiveUp(failure):
                await _fail(job, failure)

    def _wake_after(self, delay: timedelta) -> None:
        # Timers round to the millisecond, and one that is early finds nothing due.
        asyncio.get_running_loop().call_later(delay.total_seconds() + 0.002, self._woken.set)

    async def _listen(self) -> None:
        async with await psycopg.AsyncConnection.connect(self._plane.db.conninfo, autocommit=True) as connection:
            await connection.execute(f"LISTEN {items.CHANNEL}")
            self._woken.set()
            async for _ in connection.notifies():
                self._woken.set()

    async def _poll(self) -> None:
        """Finds what no notification announces: the expired claims and the timers of other workers."""
        await self._queue.recover()
        self._woken.set()

    async def _maintain(self) -> None:
        interval = self._plane.drivers.compute.maintenance_seconds
        recent = timedelta(0)  # at start, every Agent is due: its workload may have ended with the last worker
        while interval:
            await items.enqueue_all_maintenance(self._plane.db, recent)
            self._woken.set()
            recent = timedelta(seconds=interval / 2)
            await asyncio.sleep(interval)
        await asyncio.Future()

    async def _sweep(self) -> None:
        now = self._plane.now()
        await self._plane.db.execute(sessions.delete().where(sessions.c.expires_at < now))
        await self._plane.db.execute(rate_limits.delete().where(rate_limits.c.resets_at < now))


async def _fail(job: Job, error: DeploymentError) -> None:
    await job.fail(error)
    log.warning("worker.completed", workId=job.claim.key, outcome="permanent", code=error.code)


async def _repeat(step: Callable[[], Awaitable[None]], pause_seconds: float) -> None:
    """Outlast any error, such as a restart of the database, and log each outage once."""
    last_cause = None
    while True:
        try:
            await step()
            last_cause = None
        except Exception as error:
            if (cause := cause_of(error)) != last_cause:
                log.error("worker.error", cause=cause)
                last_cause = cause
        await asyncio.sleep(pause_seconds)
