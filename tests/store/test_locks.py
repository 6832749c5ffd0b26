import asyncio

from sqlalchemy import text

from clawplane.testing.waiting import eventually

HELD = text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()")
WAITING = text("SELECT count(*) FROM pg_stat_activity WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")


async def test_an_inner_lock_leaves_the_outer_one_held(db):
    async with db.connection():
        async with db.exclusive("outer"):
            async with db.exclusive("inner"):
                assert await db.scalar(HELD) == 2
            assert await db.scalar(HELD) == 1
        assert await db.scalar(HELD) == 0


async def test_a_reader_holds_up_a_writer_and_no_other_reader(db):
    async def take(lock):
        async with lock("key"):
            pass

    async with db.shared("key"):
        await asyncio.wait_for(asyncio.create_task(take(db.shared)), 10)
        writer = asyncio.create_task(take(db.exclusive))
        await eventually(lambda: db.scalar(WAITING))
    await writer
