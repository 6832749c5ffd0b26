"""The worker: claims items as they fall due, and runs the lanes side by side."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

from clawplane.contracts import DriverError
from clawplane.control.background import repeat
from clawplane.control.errors import ApiError
from clawplane.control.logs import log
from clawplane.control.metrics import Outcome
from clawplane.control.plane import Plane
from clawplane.control.work import items, repairs
from clawplane.control.work.job import Handler, Job, WorkFailedError
from clawplane.control.work.leases import Leases
from clawplane.control.work.queue import Claim, LeaseLostError, Queue
from clawplane.control.work.verdicts import GiveUp, Retry, Wait, judge
from clawplane.failures import cause_of
from clawplane.schemas.deployments import DeploymentError
from clawplane.store.database import OUTAGES

HAND_BACK_SECONDS = 3
MAINTENANCE_BATCH = 100
BATCH_PATIENCE_SECONDS = 10
_OPERATIONS = {"agent_revision": "deploy", "agent_stop": "stop"}
_repeat = partial(repeat, failure_event="worker.error")


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    poll_interval: timedelta = timedelta(milliseconds=250)
    lease: timedelta = timedelta(seconds=5)
    max_attempts: int = 5
    convergence_timeout: timedelta = timedelta(minutes=15)
    lanes: int = 32
    readiness_file: Path | None = None
    liveness_file: Path | None = None


@dataclass(frozen=True)
class Chore:
    """Something that every worker does again and again, so it must be safe for several to do at once."""

    run: Callable[[Plane], Awaitable[None]]
    pause_seconds: float


class Worker:
    def __init__(
        self,
        plane: Plane,
        handlers: Mapping[items.Kind, Handler],
        settings: WorkerSettings,
        chores: Sequence[Chore] = (),
    ) -> None:
        self._plane = plane
        self._handlers = handlers
        self._chores = chores
        self._settings = settings
        self._queue = Queue(plane.db, settings.max_attempts, settings.lease)
        self._leases = Leases(plane.db, settings.lease)
        self._free_lanes = asyncio.Semaphore(settings.lanes)
        self._woken = asyncio.Event()
        self._caught_up = asyncio.Event()

    async def run(self) -> None:
        """Work until cancelled. Claims in hand then go back to the queue, with their attempts refunded."""
        poll_seconds = self._settings.poll_interval.total_seconds()
        log.info("worker.started")
        with self._leases.renewing():
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_repeat(self._listen, 1))
                tasks.create_task(_repeat(self._poll, poll_seconds))
                for chore in self._chores:
                    tasks.create_task(_repeat(partial(chore.run, self._plane), chore.pause_seconds))
                tasks.create_task(_repeat(self._maintain, 1))
                await _repeat(lambda: self._dispatch(tasks), poll_seconds)

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            await self._free_lanes.acquire()
            claim, caught_up = None, self._caught_up
            try:
                self._woken.clear()
                claim = await self._queue.claim()
            finally:
                if claim is None:
                    self._free_lanes.release()
            if claim:
                tasks.create_task(self._work(claim))
            else:
                caught_up.set()
                await self._woken.wait()

    async def _work(self, claim: Claim) -> None:
        job, started = Job(self._plane, self._queue, claim), time.monotonic()
        try:
            with self._leases.holding(claim.token):
                outcome, code = await self._pass(job)
        except LeaseLostError:
            log.warning("worker.lease-lost-warning", workId=claim.key)
            outcome, code = "claim_lost", None
        except asyncio.CancelledError:
            with suppress(Exception):  # failing that, the lease runs out
                async with asyncio.timeout(HAND_BACK_SECONDS):
                    await self._queue.defer(claim, "WORKER_STOPPED", "Waiting for a worker", timedelta(0))
            raise
        except Exception as error:
            log.error("worker.error", workId=claim.key, cause=cause_of(error))
            outcome, code = "error", None
        finally:
            self._free_lanes.release()
            self._woken.set()
        _report(job, outcome, code, time.monotonic() - started)
        agent_id = claim.lane if claim.kind == "agent_repair" else claim.agent_id  # a repair's call can be late too
        if agent_id and outcome in ("claim_lost", "error"):
            await self._request_repair(claim.namespace_id, agent_id)

    async def _request_repair(self, namespace_id: str, agent_id: str) -> None:
        while True:
            await asyncio.sleep(self._settings.lease.total_seconds())  # for a call that is still on its way
            try:
                if await repairs.request(self._plane.db, namespace_id, agent_id):
                    return
            except OUTAGES:
                continue  # the poll logs it
            except Exception as error:
                log.error("worker.error", agentId=agent_id, cause=cause_of(error))
                return

    async def _pass(self, job: Job) -> tuple[Outcome, str | None]:
        claim, handler = job.claim, self._handlers.get(job.claim.kind)
        if handler is None:  # a later release's, in a rolling upgrade
            await self._queue.defer(claim, "WORKER_OUTDATED", "Waiting for a newer worker", timedelta(seconds=1))
            return "pending", "WORKER_OUTDATED"
        try:
            if claim.error is None:
                await handler.run(job)
                return "success", None
            if handler.undo:
                await handler.undo(job)
            return await _fail(job, claim.error)
        except LeaseLostError:
            raise
        except Exception as error:
            if not isinstance(error, DriverError | WorkFailedError | ApiError):
                log.error("worker.error", workId=claim.key, attempt=claim.attempt, cause=cause_of(error))
            return await self._settle(job, handler, error)

    async def _settle(self, job: Job, handler: Handler, error: Exception) -> tuple[Outcome, str]:
        claim = job.claim
        timeout = timedelta.max if handler.open_ended else self._settings.convergence_timeout
        match judge(error, claim, self._settings.max_attempts, timeout):
            case Wait(code, reason, delay):
                await self._queue.defer(claim, code, reason, delay)
                self._wake_after(delay)
                return "pending", code
            case Retry(code, reason):
                self._wake_after(await self._queue.retry(claim, code, reason))
                return "retry", code
            case GiveUp(failure) if claim.error:
                message = f"{claim.error.message} Undoing it failed too: {failure.message}"
                return await _fail(job, claim.error.model_copy(update={"message": message}))
            case GiveUp(failure) if handler.undo:
                await self._queue.begin_undo(claim, failure)
                return "pending", failure.code
            case GiveUp(failure):
                return await _fail(job, failure)

    def _wake_after(self, delay: timedelta) -> None:
        # Timers round to the millisecond, and one that is early finds nothing due.
        asyncio.get_running_loop().call_later(delay.total_seconds() + 0.002, self._woken.set)

    async def _listen(self) -> None:
        async with await self._plane.db.connect() as connection:
            await connection.execute(f"LISTEN {items.CHANNEL}")
            self._woken.set()
            async for _ in connection.notifies():
                self._woken.set()

    async def _poll(self) -> None:
        """Finds what no notification announces: the expired claims and the timers of other workers."""
        try:
            await self._queue.recover()
            self._woken.set()
            _touch(self._settings.readiness_file)
            log.debug("worker.health")
        finally:  # a restart does not cure a database that is down
            _touch(self._settings.liveness_file)

    async def _maintain(self) -> None:
        interval = self._plane.drivers.compute.maintenance_seconds
        recent = timedelta(0)  # at start, every Agent is due: its workload may have ended with the last worker
        while interval:
            await repairs.repeat_all(self._plane.db, recent)
            await self._maintain_each(recent)
            recent = timedelta(seconds=interval / 2)
            await asyncio.sleep(interval)
        await asyncio.Future()

    async def _maintain_each(self, unless_done_within: timedelta) -> None:
        """The next batch is queued once nothing else is due, so a deploy waits behind one, and not behind the fleet."""
        began, after = time.monotonic(), ""
        while True:
            recent = unless_done_within + timedelta(seconds=time.monotonic() - began)
            last = await items.enqueue_maintenance(self._plane.db, after, MAINTENANCE_BATCH, recent)
            if last is None:
                return
            after = last
            self._caught_up = asyncio.Event()  # a new one, since a claim that is under way has not seen this batch
            self._woken.set()
            with suppress(TimeoutError):  # a queue that never catches up must not starve maintenance
                await asyncio.wait_for(self._caught_up.wait(), BATCH_PATIENCE_SECONDS)


async def _fail(job: Job, error: DeploymentError) -> tuple[Outcome, str]:
    await job.fail(error)
    return "permanent", error.code


def _report(job: Job, outcome: Outcome, code: str | None, seconds: float) -> None:
    claim, metrics = job.claim, job.plane.metrics
    elapsed = claim.age.total_seconds() + seconds
    if metrics:
        metrics.count_pass(claim.kind, outcome, seconds)
        if outcome == "success" and claim.kind in _OPERATIONS:
            metrics.count_operation(_OPERATIONS[claim.kind], elapsed)
    routine = outcome == "pending" or (outcome == "success" and claim.kind in items.ROUTINE)
    write = log.warning if outcome == "permanent" else log.debug if routine else log.info
    fields = {
        "workId": claim.key,
        "operation": claim.kind,
        "attempt": claim.attempt,
        "outcome": outcome,
        "code": code,
        "namespaceId": claim.namespace_id,
        "agentId": claim.agent_id,
        "revisionId": claim.revision_id,
        "durationMs": round(seconds * 1000),
        "elapsedMs": round(elapsed * 1000),
    }
    write("worker.completed", **{name: value for name, value in fields.items() if value is not None})


def _touch(file: Path | None) -> None:
    if file:
        file.touch()
