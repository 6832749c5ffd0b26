"""Reserving the most that a model call can cost before it is made, and settling what it did cost afterwards.

One task per process writes the ledger. Whatever was asked while its last transaction ran goes into the next, so the
cost of a commit is shared by as many calls as are waiting.
"""

import asyncio
import itertools
import secrets
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from clawplane.control.background import alongside
from clawplane.control.logs import log
from clawplane.control.plane import Plane
from clawplane.control.usage import book, refusals, standings
from clawplane.control.usage.book import Charge, Hold, Postings
from clawplane.control.usage.prices import PRICED_OPTIONS, Tariff, Tokens, tariff_of
from clawplane.control.usage.reached import report_reached
from clawplane.control.usage.refusals import OverBudgetError, RefusedCallError, UnboundedCallError, UnpricedModelError
from clawplane.control.usage.standings import Standing
from clawplane.control.usage.units import day_of
from clawplane.failures import cause_of
from clawplane.schemas.usage import Price

__all__ = [
    "PRICED_OPTIONS",
    "Ledger",
    "LedgerUnavailableError",
    "ModelCall",
    "OverBudgetError",
    "Patience",
    "RefusedCallError",
    "Reservation",
    "Tokens",
    "UnboundedCallError",
    "UnpricedModelError",
    "open_ledger",
]

MAX_TOKENS = 10**9  # of one kind in one call; it keeps a provider's wild count from overflowing a sum
LONGEST_CALL_SECONDS = 3600
GATHER_SECONDS = 0.002  # nothing beside a model's own time, and calls that come close together share a statement
RECHECK_SECONDS = 0.1
RETRY_SECONDS = 0.25


@dataclass(frozen=True, kw_only=True)
class Patience:
    lease_seconds: float = 60
    """A reservation that is not renewed for this long is charged in full."""
    room_seconds: float = 20
    """How long a call waits for others to settle, if it would then fit."""
    outage_seconds: float = 10
    """How long a call, or a process that is stopping, waits for the database."""


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    namespace_id: str
    agent_id: str
    provider: str
    base_url: str
    model: str
    bound: Tokens
    """The most that it can use. The prompt is priced as the dearest kind of input, wherever it is put."""
    price: Price | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    """The request's values for `PRICED_OPTIONS`."""
    unbounded: str | None = None
    """Why `bound` may not hold. Such a call is refused under a budget."""


@dataclass(frozen=True, kw_only=True)
class Reservation:
    id: str
    call: ModelCall
    tariff: Tariff | None
    ceiling: int
    asked_at: float


class LedgerUnavailableError(Exception):
    """The database did not answer, so the call may not be made. Nothing is charged."""


@dataclass(frozen=True)
class _Settlement:
    namespace_id: str
    charge: Charge | None


_Asks = dict[str, tuple[Reservation, asyncio.Future[None]]]


@dataclass
class _Verdicts:
    """A call with no verdict waits for room."""

    admitted: list[str] = field(default_factory=list)
    refused: dict[str, RefusedCallError] = field(default_factory=dict)
    reached: dict[str, Standing] = field(default_factory=dict)


class Ledger:
    def __init__(self, plane: Plane, patience: Patience) -> None:
        self._plane = plane
        self._patience = patience
        self._lease = timedelta(seconds=patience.lease_seconds)
        self._ids = map(f"{secrets.token_hex(12)}-{{}}".format, itertools.count())
        self._asks: _Asks = {}
        self._open: dict[str, Reservation] = {}
        self._settlements: dict[str, _Settlement] = {}
        self._wake = asyncio.Event()
        self._written = asyncio.Event()
        self._written.set()

    async def reserve(self, call: ModelCall) -> Reservation:
        """Raises `RefusedCallError` or `LedgerUnavailableError`. Whatever it returns must be settled."""
        tariff = tariff_of(call.provider, call.base_url, call.model, call.price, call.options, self._plane.now())
        ceiling = tariff.ceiling(_plausible(call.bound)) if tariff else 0
        asked = Reservation(id=next(self._ids), call=call, tariff=tariff, ceiling=ceiling, asked_at=time.monotonic())
        verdict = asyncio.get_running_loop().create_future()
        self._asks[asked.id] = asked, verdict
        self._wake.set()
        try:
            async with asyncio.timeout(self._patience.room_seconds + self._patience.outage_seconds):
                await verdict
        except RefusedCallError:
            raise
        except BaseException as error:
            self._queue(asked, None)  # it may be in a transaction that is yet to commit
            if isinstance(error, TimeoutError):
                raise LedgerUnavailableError from None
            raise
        finally:
            del self._asks[asked.id], verdict  # or it, its error and the callers' frames would hold one another
        self._open[asked.id] = asked
        return asked

    def settle(self, reservation: Reservation, tokens: Tokens, *, estimated: bool = False) -> None:
        """`Tokens()` says that nothing was used.

        It neither waits nor fails, so it is safe in a task that is being cancelled. Only the first one counts.
        """
        if self._open.pop(reservation.id, None) is None:
            return
        tokens, tariff = _plausible(tokens), reservation.tariff
        charge = Charge(tokens, tariff.cost(tokens) if tariff else 0, estimated)
        self._queue(reservation, charge if tokens.prompt or tokens.output else None)

    async def flush(self) -> None:
        """Return once every settlement so far is in the database."""
        await self._written.wait()

    def _queue(self, reservation: Reservation, charge: Charge | None) -> None:
        self._settlements[reservation.id] = _Settlement(reservation.call.namespace_id, charge)
        self._written.clear()
        self._wake.set()

    async def _keep_writing(self) -> None:
        while True:
            with suppress(TimeoutError):  # another process may make room, or raise a budget
                async with asyncio.timeout(RECHECK_SECONDS if self._asks else None):
                    await self._wake.wait()
            await asyncio.sleep(GATHER_SECONDS)
            self._wake.clear()
            asks = {id: ask for id, ask in self._asks.items() if not ask[1].done()}
            settlements, self._settlements = self._settlements, {}
            if not (asks or settlements):
                continue
            try:
                verdicts = await self._commit([asked for asked, _ in asks.values()], settlements)
            except Exception as error:
                log.error("ledger_write_failed", cause=cause_of(error))
                self._settlements = settlements | self._settlements
                self._undo(asks)
                await asyncio.sleep(RETRY_SECONDS)
                self._wake.set()
            else:
                await self._answer(asks, verdicts)
                if not self._settlements:
                    self._written.set()

    async def _commit(self, asks: Sequence[Reservation], settlements: Mapping[str, _Settlement]) -> _Verdicts:
        db, postings, verdicts = self._plane.db, Postings(), _Verdicts()
        asking = {asked.call.namespace_id for asked in asks}
        async with db.transaction():
            await book.lock(db, asking | {each.namespace_id for each in settlements.values()})
            for row in await book.take(db, settlements):
                hold = Hold.of(row)
                if row.charged:
                    postings.charge(hold, hold.in_full, times=-1)
                else:
                    postings.release(hold)
                if charge := settlements[hold.id].charge:
                    postings.charge(hold, charge)
            today = day_of(self._plane.now())
            budgets = await standings.read(db, asking | {asked.call.agent_id for asked in asks}, today)
            for asked in asks:
                covering = [budgets[id] for id in (asked.call.agent_id, asked.call.namespace_id) if id in budgets]
                self._judge(asked, _hold(asked, today), covering, postings, verdicts)
            await book.write(db, postings, self._lease)
        return verdicts

    def _judge(
        self, asked: Reservation, hold: Hold, budgets: Sequence[Standing], postings: Postings, verdicts: _Verdicts
    ) -> None:
        crowded = None
        for budget in budgets:
            balance = budget.balance_after(postings)
            if asked.tariff is None:
                verdicts.refused[hold.id] = refusals.unpriced(budget, hold.model)
            elif doubt := asked.call.unbounded or asked.tariff.doubt:
                verdicts.refused[hold.id] = refusals.unbounded(budget, doubt)
            elif hold.cost and balance.spent + hold.cost > budget.cap:
                verdicts.refused[hold.id] = refusals.over_budget(budget, balance.spent, hold.cost)
                verdicts.reached[budget.owner_id] = replace(budget, balance=balance)
            elif hold.cost and balance.spent + balance.reserved + hold.cost > budget.cap:
                crowded = budget
            if hold.id in verdicts.refused:
                return
        if crowded is None:
            postings.open(hold)
            verdicts.admitted.append(hold.id)
        elif time.monotonic() - asked.asked_at >= self._patience.room_seconds:
            verdicts.refused[hold.id] = refusals.all_reserved(crowded)

    async def _answer(self, asks: _Asks, verdicts: _Verdicts) -> None:
        for id in verdicts.admitted:
            _decide(asks[id][1], None)
        for budget in verdicts.reached.values():
            try:
                await report_reached(self._plane, budget)
            except Exception as error:  # the next refusal reports it
                log.error("budget_report_failed", cause=cause_of(error))
        for id, refusal in verdicts.refused.items():
            _decide(asks[id][1], refusal)

    def _undo(self, asks: _Asks) -> None:
        """A commit whose answer was lost may have been made, so the next one begins by releasing these."""
        for asked, verdict in asks.values():
            self._queue(asked, None)
            if time.monotonic() - asked.asked_at >= self._patience.outage_seconds:
                _decide(verdict, LedgerUnavailableError())

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(self._patience.lease_seconds / 4)
            oldest = time.monotonic() - LONGEST_CALL_SECONDS
            if live := [each.id for each in self._open.values() if each.asked_at > oldest]:
                try:
                    await book.renew(self._plane.db, live, self._lease)
                except Exception as error:
                    log.error("ledger_renewal_failed", cause=cause_of(error))


@asynccontextmanager
async def open_ledger(plane: Plane, patience: Patience | None = None) -> AsyncIterator[Ledger]:
    """What is still unwritten when it closes is left to its lease, as after a crash."""
    patience = patience or Patience()
    ledger = Ledger(plane, patience)
    async with alongside(ledger._keep_writing()), alongside(ledger._keep_renewing()):
        try:
            yield ledger
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(ledger.flush(), patience.outage_seconds)


def _decide(verdict: asyncio.Future[None], error: Exception | None) -> None:
    if verdict.done():  # its caller has left
        return
    if error:
        verdict.set_exception(error)
    else:
        verdict.set_result(None)


def _plausible(tokens: Tokens) -> Tokens:
    counts = vars(tokens)
    if 0 <= min(counts.values()) <= max(counts.values()) <= MAX_TOKENS:
        return tokens
    return Tokens(**{kind: min(max(count, 0), MAX_TOKENS) for kind, count in counts.items()})


def _hold(reservation: Reservation, day: date) -> Hold:
    call, bound = reservation.call, _plausible(reservation.call.bound)
    model = f"{call.provider}/{call.model}"[:300]
    return Hold(
        id=reservation.id,
        namespace_id=call.namespace_id,
        agent_id=call.agent_id,
        # One name that PostgreSQL cannot store would fail the commit for everyone.
        model=model if model.isprintable() else ascii(model),
        day=day,
        cost=reservation.ceiling,
        priced=reservation.tariff is not None,
        input_tokens=bound.prompt,
        output_tokens=bound.output,
    )
