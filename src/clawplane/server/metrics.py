"""The metrics listener, and the gauges that the worker reads from the database."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import hdrs, web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sqlalchemy import ColumnElement, case, exists, func, select, true
from sqlalchemy.exc import SQLAlchemyError

from clawplane.control.metrics import Metrics
from clawplane.control.plane import system_clock
from clawplane.control.snapshots.gauges import snapshot_gauges
from clawplane.control.usage.gauges import usage_gauges
from clawplane.control.work.items import NOW, ROUTINE, UNFINISHED, Kind
from clawplane.store.database import Database
from clawplane.store.tables import agents, work

Refresh = Callable[[], Awaitable[None]]

QUERY_SECONDS = 5
STATES = ("draft", "deploying", "running", "stopping", "stopped", "failed")


@asynccontextmanager
async def serving_metrics(metrics: Metrics, listener: socket.socket, refresh: Refresh | None) -> AsyncIterator[None]:
    # Scrapers need no credential, so together they get one connection of the pool.
    one_at_a_time = asyncio.Lock()

    async def scrape(_: web.Request) -> web.Response:
        try:
            if refresh:
                async with asyncio.timeout(QUERY_SECONDS), one_at_a_time:
                    await refresh()
        except (SQLAlchemyError, TimeoutError):
            return web.Response(status=503, text="The database is unavailable.")
        return web.Response(body=generate_latest(metrics), headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.router.add_get("/metrics", scrape)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


def fleet_gauges(metrics: Metrics, db: Database) -> Refresh:
    by_state = metrics.gauge("occ_agents", "Agents in each state.", "lifecycle_state")
    pending = metrics.gauge("occ_work_pending", "Unfinished work items, maintenance aside.")
    oldest = metrics.gauge("occ_work_oldest_pending_age_seconds", "The age of the oldest of them.")

    refresh_usage = usage_gauges(metrics, db, system_clock)
    refresh_snapshots = snapshot_gauges(metrics, db)

    states = select(_lifecycle_state().label("state")).select_from(agents).subquery()
    counts = select(*(func.count().filter(states.c.state == state).label(state) for state in STATES)).subquery()
    age = func.coalesce(func.extract("epoch", NOW - func.min(work.c.created_at)), 0)
    backlog = select(func.count().label("pending"), age.label("age")).where(UNFINISHED, work.c.kind.not_in(ROUTINE))
    query = select(counts.join(backlog.subquery(), true()))

    async def refresh() -> None:
        row = await db.one(query)
        for state in STATES:
            by_state.labels(state).set(getattr(row, state))
        pending.set(row.pending)
        oldest.set(row.age)
        await refresh_usage()
        await refresh_snapshots()

    return refresh


def _lifecycle_state() -> ColumnElement[str]:
    """An Agent whose last deploy failed is `running` if its earlier revision still serves."""

    def awaits(*kinds: Kind) -> ColumnElement[bool]:
        return exists().where(work.c.agent_id == agents.c.id, work.c.kind.in_(kinds), UNFINISHED)

    stopped = agents.c.desired_runtime_state == "stopped"
    return case(
        (stopped & awaits("agent_stop", "agent_delete"), "stopping"),
        (agents.c.revision_count == 0, "draft"),
        (stopped, "stopped"),
        (awaits("agent_revision"), "deploying"),
        (agents.c.active_revision_id.is_not(None), "running"),
        else_="failed",
    )
