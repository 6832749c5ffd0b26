"""A process that is frozen or cut off keeps no lock for long, and is told of an outage when it comes back."""

import asyncio

import pytest
from sqlalchemy import func, select, text

from clawplane.store import database
from clawplane.store.database import OUTAGES, Database
from clawplane.testing.waiting import eventually

LOCKS = text("""
    SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE locktype = 'advisory' AND datname = current_database()
""")


@pytest.fixture
async def hasty(cluster, monkeypatch):
    monkeypatch.setattr(database, "IDLE_IN_TRANSACTION_SECONDS", 0.5)
    monkeypatch.setattr(database, "IDLE_WITH_LOCK_SECONDS", 0.5)
    db = Database(cluster.new_database("template0"))
    yield db
    await db.close()


async def until_its_locks_are_gone(db):
    async def are_gone():
        return not await db.scalar(LOCKS)

    await asyncio.create_task(eventually(are_gone, 8))  # another task has another connection


async def test_a_silent_transaction_is_ended_and_that_counts_as_an_outage(hasty):
    async def frozen():
        async with hasty.transaction():
            await hasty.execute(select(func.pg_advisory_xact_lock(1)))
            await until_its_locks_are_gone(hasty)

    async with hasty.connection():
        with pytest.raises(OUTAGES):
            await frozen()
        with pytest.raises(OUTAGES):
            await hasty.scalar(select(1))
    assert await hasty.scalar(select(1)) == 1


async def test_a_silent_holder_of_a_lock_loses_it_and_can_write_no_more(hasty):
    async def frozen():
        async with hasty.exclusive("outer"):
            async with hasty.exclusive("inner"):
                pass
            await until_its_locks_are_gone(hasty)
            await hasty.scalar(select(1))

    with pytest.raises(OUTAGES):
        await frozen()


async def test_a_connection_may_idle_again_once_it_holds_no_lock(db):
    async with db.connection():
        async with db.exclusive("any"):
            assert await db.scalar(text("SHOW idle_session_timeout")) == "150s"
        assert await db.scalar(text("SHOW idle_session_timeout")) == "0"
