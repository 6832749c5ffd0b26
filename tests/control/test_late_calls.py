"""A worker that has lost its lease makes no more Driver calls, and what one that was on its way did is undone."""

import asyncio
import threading
import time
from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import psycopg
import pytest

from clawplane.control.work import repairs
from clawplane.control.work.leases import Leases
from clawplane.control.work.queue import LeaseLostError, Queue
from clawplane.testing.waiting import until
from tests.support.plane import SHORT_LEASE

EXPIRE = "UPDATE occ.controller_work SET lease_expires_at = now() WHERE state = 'claimed'"


async def test_a_pass_ends_with_its_lease_though_the_database_says_nothing():
    over = threading.Event()

    def connect_into_the_void():
        over.wait(30)
        raise psycopg.OperationalError

    leases = Leases(SimpleNamespace(connect_blocking=connect_into_the_void), timedelta(seconds=0.1))
    with leases.renewing(), pytest.raises(LeaseLostError), leases.holding(uuid4()):
        await asyncio.wait_for(asyncio.Future(), 10)
    over.set()


async def test_a_step_that_wakes_after_its_lease_goes_no_further():
    went_on = []

    async def step():
        with Leases(None, timedelta(seconds=0.05)).holding(uuid4()):
            asyncio.get_running_loop().call_soon(time.sleep, 0.1)  # the freeze
            await asyncio.sleep(0.01)
            went_on.append(True)

    with pytest.raises(LeaseLostError):
        await step()
    assert (went_on, asyncio.current_task().cancelling()) == ([], 0)


def change(live, agent, action):
    """Returns the revision that should serve afterwards."""
    path = f"agents/{agent['id']}"
    assert (live.api.delete(path) if action == "delete" else live.api.post(f"{path}/{action}")).status == 202
    live.settle()
    return live.compute.serving.get(agent["id"])


def test_the_loser_of_a_lease_has_its_late_call_undone(start_plane):
    live = start_plane(worker=SHORT_LEASE)
    agent, thaw, landed = live.api.new_agent(), threading.Event(), threading.Event()

    async def frozen(revision):
        del live.compute.before["activate_revision"]
        live.sql(EXPIRE)
        try:
            await asyncio.Future()
        finally:
            await asyncio.to_thread(thaw.wait, 60)
            live.compute.serving[agent["id"]] = revision
            landed.set()

    live.compute.before["activate_revision"] = frozen
    live.api.deployed(agent)
    assert change(live, agent, "delete") is None
    thaw.set()

    assert landed.wait(30)
    until(lambda: not live.compute.serving)


def test_so_has_a_repair_that_loses_its_own_lease(start_plane):
    live = start_plane(worker=SHORT_LEASE)
    agent, sent, thaw, landed = live.api.new_agent(), threading.Event(), threading.Event(), threading.Event()

    async def frozen(_):
        del live.compute.before["stop_agent"]
        live.sql(EXPIRE)
        sent.set()
        try:
            await asyncio.Future()
        finally:
            await asyncio.to_thread(thaw.wait, 60)
            del live.compute.serving[agent["id"]]
            landed.set()

    live.compute.before["stop_agent"] = frozen
    live.run(repairs.request(live.plane.db, agent["namespaceId"], agent["id"]))
    assert sent.wait(30)
    revision = change(live, agent, "deploy")
    thaw.set()

    assert landed.wait(30)
    until(lambda: live.compute.serving == {agent["id"]: revision})


def test_a_round_of_maintenance_does_so_if_the_loser_has_died(start_plane):
    live = start_plane(worker=None)
    agents, queue = (
        {action: live.api.new_agent(action) for action in ("stop", "delete", "deploy")},
        Queue(live.plane.db),
    )
    for agent in agents.values():
        live.api.deploy(agent)
        live.run(queue.claim())
    live.sql(EXPIRE)
    with live.working():
        live.settle()
        late = dict(live.compute.serving)
        wanted = {agent["id"]: change(live, agent, action) for action, agent in agents.items()}
    live.compute.serving = late

    live.compute.maintenance_seconds = 3600
    with live.working():
        until(lambda: live.compute.serving == {key: revision for key, revision in wanted.items() if revision})
        live.settle()

    live.sql("UPDATE occ.controller_work SET created_at = created_at - interval '25 hours'")
    live.run(repairs.repeat_all(live.plane.db, timedelta(0)))
    assert live.sql("SELECT FROM occ.controller_work WHERE kind = 'agent_repair'") == []
