import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import func, text

from clawplane.contracts import NotReadyError
from clawplane.control.work import items
from clawplane.control.work.items import Work, enqueue
from clawplane.control.work.queue import LeaseLostError, Queue, backoff_ceiling
from clawplane.control.work.verdicts import judge
from clawplane.store.tables import namespaces, work
from clawplane.testing.waiting import until
from tests.support.plane import QUICK, SHORT_LEASE

NOW = timedelta(0)


async def add(db, *keys):
    """The letter that starts a key is its lane."""
    for key in keys:
        lane = {"id": key[0], "name": key[0], "status": "ready", "created_at": func.now()}
        if not await db.first(namespaces.select().filter_by(id=key[0])):
            await db.execute(namespaces.insert().values(lane))
        await enqueue(db, Work(idempotency_key=key, kind="namespace_ensure", namespace_id=key[0]))


async def expire(db):
    await db.execute(work.update().filter_by(state="claimed").values(lease_expires_at=func.now()))


async def test_a_lane_has_one_claim_at_a_time_oldest_first(db):
    queue = Queue(db)
    await add(db, "a1", "a2", "b1")
    first, second, third = [await queue.claim() for _ in range(3)]

    assert (first.key, second.key, third) == ("a1", "b1", None)
    await queue.succeed(first, "DONE")
    assert (await queue.claim()).key == "a2"


def test_a_deploy_waits_behind_one_batch_of_maintenance_and_not_behind_the_fleet(start_plane, monkeypatch):
    monkeypatch.setattr("clawplane.control.work.worker.MAINTENANCE_BATCH", 2)
    live = start_plane(worker=None)
    fleet, late = [live.api.new_agent(f"agent-{number}") for number in range(5)], live.api.new_agent("late")
    with live.working():
        for agent in fleet:
            live.api.deploy(agent)
        live.settle()
    live.compute.calls.clear()
    live.compute.maintenance_seconds, admitted = 3600, asyncio.Event()
    live.compute.before["activate_revision"] = lambda _: admitted.wait()

    with live.working(replace(QUICK, lanes=1)):
        until(lambda: live.compute.calls)
        live.api.deploy(late)
        live.loop.call_soon_threadsafe(admitted.set)
        until(lambda: all(("retire_revisions", agent["name"]) in live.compute.calls for agent in [*fleet, late]))
    steps = [step for step, _ in live.compute.calls]
    assert steps[:5] == [*["activate_revision", "retire_revisions"] * 2, "prepare_revision"]


async def test_racing_workers_never_share_a_lane(db):
    await add(db, *(f"{lane}{number}" for lane in "abc" for number in range(8)))
    busy, done = set(), []

    async def drain(queue):
        while len(done) < 24:
            if claim := await queue.claim():
                assert claim.namespace_id not in busy
                busy.add(claim.namespace_id)
                await queue.renew(claim)
                busy.remove(claim.namespace_id)
                await queue.succeed(claim, "DONE")
                done.append(claim.key)

    await asyncio.gather(*(drain(Queue(db, lease=timedelta(minutes=1))) for _ in range(6)))
    assert len(set(done)) == 24


async def test_enqueueing_again_restarts_only_a_finished_item(db):
    queue = Queue(db)
    await add(db, "a1")
    claim = await queue.claim()
    await add(db, "a1")
    await queue.succeed(claim, "DONE")
    assert await queue.claim() is None
    await add(db, "a1")
    assert (await queue.claim()).attempt == 1


async def test_a_stale_holder_can_write_nothing(db):
    queue = Queue(db)
    await add(db, "a1")
    stale = await queue.claim()
    await expire(db)

    async def assert_fenced():
        for write in (
            queue.renew(stale),
            queue.fence(stale),
            queue.succeed(stale, "X"),
            queue.defer(stale, "X", "x", NOW),
        ):
            with pytest.raises(LeaseLostError):
                await write

    await assert_fenced()
    assert await queue.recover() == 1
    fresh = await queue.claim()
    await assert_fenced()
    assert fresh.attempt == 2
    await queue.succeed(fresh, "DONE")


async def test_a_wait_refunds_its_attempt_and_a_retry_backs_off(db):
    queue = Queue(db, jitter=lambda: 0.5)
    await add(db, "a1")
    await queue.defer(await queue.claim(), "WAIT", "Waiting", NOW)
    claim = await queue.claim()

    assert claim.attempt == 1
    assert await queue.retry(replace(claim, attempt=8), "DOWN", "Down") == timedelta(seconds=64)
    assert await queue.claim() is None
    assert [backoff_ceiling(attempt) for attempt in (1, 2, 3, 9, 10, 5000)] == [1, 2, 4, 256, 300, 300]


async def test_rechecks_slow_from_half_a_second_to_five(db):
    await add(db, "a1")
    claim, ages = await Queue(db).claim(), [timedelta(seconds=each) for each in (0, 40, 600)]
    verdicts = [judge(NotReadyError("Starting"), replace(claim, age=age), 5, timedelta(minutes=15)) for age in ages]
    assert [verdict.delay.total_seconds() for verdict in verdicts] == [0.5, 2, 5]


async def test_recovery_is_bounded(db):
    queue = Queue(db)
    await add(db, "a1", "b1", "c1")
    for _ in range(3):
        await queue.claim()
    await expire(db)

    assert [await queue.recover(2) for _ in range(3)] == [2, 1, 0]
    with pytest.raises(ValueError, match="1000"):
        await queue.recover(1001)


async def test_an_item_with_no_attempt_left_is_undone_and_then_fails(db):
    queue = Queue(db, max_attempts=1, jitter=lambda: 0)
    await add(db, "a1")
    await queue.retry(await queue.claim(), "DOWN", "Down")
    assert await queue.claim() is None

    await queue.recover()
    assert (await queue.claim()).error.code == "MAX_ATTEMPTS_EXHAUSTED"
    await expire(db)
    await queue.recover()
    assert (await items.find(db, "a1")).state == "failed_permanent"


async def test_work_that_is_rolled_back_is_never_seen(db):
    async def change_that_fails():
        async with db.transaction():
            await add(db, "a1")
            assert await asyncio.create_task(Queue(db).claim()) is None  # another task has another connection
            await db.execute(text("SELECT 1 / 0"))

    with pytest.raises(Exception, match="division by zero"):
        await change_that_fails()
    assert await items.find(db, "a1") is None


def test_a_notification_wakes_the_worker_and_lanes_run_side_by_side(start_plane):
    live = start_plane(worker=replace(QUICK, poll_interval=timedelta(hours=1)))
    everyone = asyncio.Barrier(8)
    live.compute.before["prepare_revision"] = lambda _: everyone.wait()

    revisions = [live.api.deploy(live.api.new_agent(f"a{number}")) for number in range(8)]
    assert {live.api.finished(revision)["status"] for revision in revisions} == {"succeeded"}


def test_a_blocked_event_loop_keeps_its_leases(start_plane):
    live = start_plane(worker=SHORT_LEASE)
    release = threading.Event()
    live.compute.before["prepare_revision"] = lambda _: release.wait(60)  # blocks the whole loop
    agent = live.api.new_agent()
    with ThreadPoolExecutor() as pool:
        deploying = pool.submit(live.api.deploy, agent)
        [(first,)] = until(lambda: live.sql("SELECT lease_expires_at FROM occ.controller_work WHERE state = 'claimed'"))
        until(lambda: live.sql("SELECT WHERE now() > %s + interval '1 second'", first))
        release.set()

    assert live.api.finished(deploying.result())["status"] == "succeeded"
    assert live.compute.calls.count(("prepare_revision", 1)) == 1


def test_losing_a_lease_aborts_the_drivers_call(start_plane):
    live, aborted = start_plane(worker=SHORT_LEASE), threading.Event()

    async def hang(_):
        del live.compute.before["prepare_revision"]
        live.sql("UPDATE occ.controller_work SET lease_expires_at = now() WHERE state = 'claimed'")
        try:
            await asyncio.Future()
        finally:
            aborted.set()

    live.compute.before["prepare_revision"] = hang
    assert live.api.deployed(live.api.new_agent())
    assert aborted.wait(30)


def test_a_worker_that_stops_hands_back_its_claims(start_plane):
    live = start_plane(worker=None)
    live.compute.before["prepare_revision"] = lambda _: asyncio.Future()
    revision = live.api.deploy(live.api.new_agent())
    assert live.api.deployment(revision)["status"] == "queued"
    with live.working():
        until(lambda: ("prepare_revision", 1) in live.compute.calls)
        assert live.api.deployment(revision)["status"] == "running"

    unfinished = "SELECT state, attempt_count FROM occ.controller_work WHERE completed_at IS NULL"
    assert live.sql(unfinished) == [("queued", 0)]
