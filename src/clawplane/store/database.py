"""Connections and transactions.

A statement runs in the transaction that its task has open, or else commits by itself. That is how a change, its
audit event, its work item and a PostgreSQL Driver's write become one commit without passing a handle around.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import CursorResult, Executable, Text, bindparam, event, exc, func, select, text
from sqlalchemy import Row as _Row
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

Row = _Row[*tuple[Any, ...]]
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
Password = Callable[[], str]
"""Gives the password for a new connection. It may block, and fails with `psycopg.OperationalError`."""

OUTAGES = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.TimeoutError,
    psycopg.OperationalError,
    exc.PendingRollbackError,  # a further statement on a connection that has been lost
)
# After so long a silence PostgreSQL ends the session, which frees the locks of a process that is frozen or cut off.
# A transaction waits for nothing outside the database. The holder of a named lock may wait a minute for a Driver.
IDLE_IN_TRANSACTION_SECONDS = 10.0
IDLE_WITH_LOCK_SECONDS = 150.0

_KEY = func.hashtextextended(bindparam("name", type_=Text), 0)
_IDLE_LIMIT = func.set_config("idle_session_timeout", bindparam("idle", type_=Text), False)
_EXCLUSIVE = [select(step(_KEY), _IDLE_LIMIT) for step in (func.pg_advisory_lock, func.pg_advisory_unlock)]
_SHARED = [select(step(_KEY), _IDLE_LIMIT) for step in (func.pg_advisory_lock_shared, func.pg_advisory_unlock_shared)]


@dataclass
class _Held:
    connection: AsyncConnection
    task: asyncio.Task[Any] | None
    in_transaction: bool = False
    locks: int = 0


class Database:
    def __init__(
        self, url: str, *, password: Password | None = None, connections: int = 20, timeout_seconds: float = 60
    ) -> None:
        self.conninfo = _with_timeouts(url, timeout_seconds)
        self._password = password
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            async_creator=self.connect,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=connections,
            max_overflow=0,
            pool_timeout=timeout_seconds,
            pool_use_lifo=True,
            pool_reset_on_return=None,
        )
        event.listen(self._engine.sync_engine, "handle_error", _as_outage, retval=True)
        self._held: ContextVar[_Held | None] = ContextVar("held", default=None)

    async def close(self) -> None:
        await self._engine.dispose()

    async def connect(self) -> psycopg.AsyncConnection:
        """A connection outside the pool, for the caller to close."""
        password = await asyncio.to_thread(self._password) if self._password else None
        return await psycopg.AsyncConnection.connect(self.conninfo, password=password, autocommit=True)

    def connect_blocking(self) -> psycopg.Connection:
        return psycopg.connect(self.conninfo, password=self._password() if self._password else None, autocommit=True)

    async def execute(self, statement: Executable, parameters: Parameters = None) -> CursorResult[*tuple[Any, ...]]:
        if held := self._own():
            return await held.connection.execute(statement, parameters)
        async with self._engine.connect() as connection:
            return await connection.execute(statement, parameters)

    async def all(self, statement: Executable, parameters: Parameters = None) -> Sequence[Row]:
        return (await self.execute(statement, parameters)).all()

    async def first(self, statement: Executable, parameters: Parameters = None) -> Row | None:
        return (await self.execute(statement, parameters)).first()

    async def one(self, statement: Executable, parameters: Parameters = None) -> Row:
        return (await self.execute(statement, parameters)).one()

    async def scalar(self, statement: Executable, parameters: Parameters = None) -> Any:
        return (await self.execute(statement, parameters)).scalar()

    @property
    def in_transaction(self) -> bool:
        held = self._own()
        return held is not None and held.in_transaction

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[_Held]:
        """Keep one connection for a run of statements, which saves a trip to the pool for each."""
        if held := self._own():
            yield held
            return
        async with self._engine.connect() as connection:
            held = _Held(connection, asyncio.current_task())
            token = self._held.set(held)
            try:
                yield held
            finally:
                self._held.reset(token)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """Commit on the way out, or roll back on an error. Inside another transaction, join it."""
        if self.in_transaction:
            yield
            return
        async with self.connection() as held:
            held.in_transaction = True
            try:
                await held.connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
                yield
                await held.connection.exec_driver_sql("COMMIT")
            except BaseException:
                await _release(held.connection, text("ROLLBACK"))
                raise
            finally:
                held.in_transaction = False

    def exclusive(self, name: str) -> AbstractAsyncContextManager[None]:
        """Shut out every other holder of `name`, in any process, without opening a transaction."""
        return self._locking(name, *_EXCLUSIVE)

    def shared(self, name: str) -> AbstractAsyncContextManager[None]:
        """Shut out only `exclusive`, so that a reader who is slow or frozen holds up no other reader."""
        return self._locking(name, *_SHARED)

    async def take_turn(self, name: str) -> None:
        """Wait for every other transaction that has asked for `name`, and keep them waiting until this one ends."""
        await self.execute(select(func.pg_advisory_xact_lock(_KEY)), {"name": name})

    @asynccontextmanager
    async def _locking(self, name: str, lock: Executable, unlock: Executable) -> AsyncIterator[None]:
        async with self.connection() as held:
            held.locks += 1
            try:
                await held.connection.execute(lock, {"name": name, "idle": _idle_limit(held)})
                yield
            finally:
                held.locks -= 1
                await _release(held.connection, unlock, {"name": name, "idle": _idle_limit(held)})

    def _own(self) -> _Held | None:
        # A task inherits its parent's context, but must not share its connection.
        held = self._held.get()
        return held if held and held.task is asyncio.current_task() else None


def _idle_limit(held: _Held) -> str:
    return f"{IDLE_WITH_LOCK_SECONDS if held.locks else 0}s"


def _as_outage(context: ExceptionContext) -> Exception | None:
    """psycopg calls it an internal error when the server ends a session for idling in a transaction."""
    if context.is_disconnect and isinstance(context.sqlalchemy_exception, exc.InternalError):
        return exc.OperationalError(None, None, context.original_exception, connection_invalidated=True)
    return None


async def _release(connection: AsyncConnection, statement: Executable, parameters: Parameters = None) -> None:
    """A connection that may still hold locks is closed, which frees them, and never returns to the pool."""
    if connection.invalidated:
        return
    try:
        await connection.execute(statement, parameters)
    except BaseException:
        await connection.invalidate()
        raise


def _with_timeouts(url: str, seconds: float) -> str:
    """JIT compiling costs more than any query here takes."""
    given = conninfo_to_dict(url)
    limit, idle = int(seconds * 1000), int(min(seconds, IDLE_IN_TRANSACTION_SECONDS) * 1000)
    options = f"-c statement_timeout={limit} -c idle_in_transaction_session_timeout={idle} -c jit=off"
    return make_conninfo(
        url,
        options=f"{options} {given.get('options', '')}",
        connect_timeout=given.get("connect_timeout", max(2, int(seconds))),
        client_encoding="UTF8",
        # A server that has vanished enforces no timeout.
        keepalives_idle=given.get("keepalives_idle", max(1, min(int(seconds / 2), 30))),
        keepalives_interval=given.get("keepalives_interval", 5),
        tcp_user_timeout=given.get("tcp_user_timeout", limit),
    )
