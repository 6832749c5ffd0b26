"""Reserving and settling, through parallel calls, crashes and outages."""

import asyncio
import random
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from sqlalchemy import func, select

from clawplane.control.usage import ledger as ledgers
from clawplane.control.usage.ledger import (
    LedgerUnavailableError,
    OverBudgetError,
    Tokens,
    UnboundedCallError,
    UnpricedModelError,
)
from clawplane.control.usage.work import sweep
from clawplane.schemas.usage import Price
from clawplane.testing.waiting import eventually
from tests.client.shared_plane import live_plane, shared_plane
from tests.support.ledger import call_of, replica, spend

__all__ = ["live_plane", "shared_plane"]


@pytest.fixture
def agent(api):
    return api.new_agent()


@pytest.fixture
async def ledger(live_plane, monkeypatch):
    monkeypatch.setattr(ledgers, "RETRY_SECONDS", 0.01)
    async with replica(live_plane) as (ledger, _):
        yield ledger


def balance(api, path="budget"):
    budget = api.get(path).data
    return budget["spentUsd"], budget["reservedUsd"]


def total(api, *fields):
    usage = api.get("usage?per=month").data["total"]
    return tuple(usage[field] for field in fields)


def lapse(live):
    live.sql("UPDATE occ.usage_reservations SET expires_at = now() WHERE namespace_id = %s", live.namespace_id)


async def test_parallel_calls_on_several_replicas_pass_no_budget(live_plane, api):
    other = await asyncio.to_thread(api.new_namespace, "parallel")
    agents = [api.new_agent("capped"), api.new_agent("free"), other.new_agent()]
    api.put(f"agents/{agents[0]['id']}/budget", {"usd": 3, "per": "day"})
    api.put("budget", {"usd": 10})
    other.put("budget", {"usd": 5})
    billed, chance = [0, 0, 0], random.Random(1)

    async def chat(ledger, which, cents):
        with suppress(OverBudgetError):
            reservation = await ledger.reserve(call_of(agents[which], 50))
            billed[which] += cents
            ledger.settle(reservation, Tokens(output=cents))

    async with replica(live_plane) as (one, _), replica(live_plane) as (two, _), replica(live_plane) as (three, _):
        calls = [(chance.choice([one, two, three]), chance.randrange(3), chance.randint(20, 50)) for _ in range(300)]
        await asyncio.gather(*(chat(*each) for each in calls))

    assert billed[0] <= 300
    assert 950 < billed[0] + billed[1] <= 1000
    assert 450 < billed[2] <= 500
    assert balance(api, f"agents/{agents[0]['id']}/budget") == (billed[0] / 100, 0)
    assert (balance(api), balance(other)) == (((billed[0] + billed[1]) / 100, 0), (billed[2] / 100, 0))
    assert total(api, "outputTokens") == (billed[0] + billed[1],)


async def test_a_call_waits_for_room_that_another_replica_makes(live_plane, api, agent, ledger):
    api.put("budget", {"usd": 1.5})
    first = await ledger.reserve(call_of(agent))
    async with replica(live_plane, room_seconds=0) as (hasty, _), replica(live_plane) as (patient, _):
        second = asyncio.create_task(patient.reserve(call_of(agent)))
        with pytest.raises(OverBudgetError, match="set aside for calls under way"):
            await hasty.reserve(call_of(agent))
        assert (second.done(), api.get("budget").data["reached"]) == (False, False)
        ledger.settle(first, Tokens(output=10))
        await second
        assert balance(api) == (0.1, 1)


async def test_a_budget_counts_earlier_spend_and_raising_it_works_at_once(live_plane, api, agent, ledger):
    path = f"agents/{agent['id']}/budget"
    await spend(ledger, agent, 150)
    for usd, why in (1.5, "is spent"), (2, r"has \$0.50 left, and this call could cost up to \$1.00"):
        api.put(path, {"usd": usd})
        with pytest.raises(OverBudgetError, match=rf"^The budget of Agent helper, \${usd:.2f} a month, {why}") as error:
            await ledger.reserve(call_of(agent))
    assert str(error.value).endswith(f"clawplane budget set USD --agent helper --namespace {api.get('').data['name']}")
    with pytest.raises(OverBudgetError, match=r"is too small: this call could cost up to \$3.00.*maxTokens"):
        await ledger.reserve(call_of(agent, 300))
    await spend(ledger, agent, 100, price=Price(input=0, output=0))

    api.put(path, {"usd": 2.5})
    await spend(ledger, agent, 100)
    assert balance(api, path) == (2.5, 0)


async def test_a_budget_is_announced_once_a_period_and_again_after_a_raise(live_plane, api, agent, ledger, monkeypatch):
    monkeypatch.setattr("clawplane.control.usage.reached.announce", recorded := Recorder())

    async def announcements(**budget):
        assert api.put("budget", {"per": "day", **budget}).status == 200
        await asyncio.gather(*(ledger.reserve(call_of(agent)) for _ in range(5)), return_exceptions=True)
        assert api.get("budget").data["reached"]
        return len(recorded)

    assert [await announcements(usd=usd) for usd in (0.5, 0.5, 0.2, 0.6)] == [1, 1, 1, 2]
    monkeypatch.setattr(live_plane.clock, "ahead", timedelta(days=1))
    assert await announcements(usd=0.6) == 3
    assert recorded[-1].keys() == {"usd", "per", "spentUsd", "resetsAt", "message"}


class Recorder(list):
    async def __call__(self, plane, event_type, namespace_id, data):
        assert (event_type, plane.db.in_transaction) == ("budget.reached", True)
        self.append(data)


async def test_a_call_is_charged_to_the_day_on_which_it_began(live_plane, api, agent, ledger, monkeypatch):
    def move_to(*moment):
        monkeypatch.setattr(live_plane.clock, "ahead", datetime(*moment, tzinfo=UTC) - datetime.now(UTC))

    daily = f"agents/{agent['id']}/budget"
    api.put(daily, {"usd": 1, "per": "day"})
    api.put("budget", {"usd": 2})
    move_to(2024, 2, 28, 23, 58)
    late = await ledger.reserve(call_of(agent))
    move_to(2024, 2, 29, 0, 1)
    ledger.settle(late, Tokens(output=100))
    await spend(ledger, agent, 100)
    assert (balance(api, daily), balance(api)) == ((1, 0), (2, 0))
    assert api.get("budget").data["resetsAt"] == "2024-03-01T00:00:00.000Z"
    assert [day["usd"] for day in api.get("usage").data["periods"][-3:]] == [0, 1, 1]
    move_to(2024, 3, 1, 0, 1)
    await spend(ledger, agent, 100)
    assert balance(api) == (1, 0)


async def test_what_cannot_be_priced_is_counted_and_under_a_budget_refused(api, agent, ledger):
    await spend(ledger, agent, 7, price=None, model="odd\0\ud800", unbounded="it uses a provider's tool")
    assert total(api, "usd", "outputTokens", "unpricedCalls") == (0, 7, 1)
    api.put("budget", {"usd": 100})
    with pytest.raises(UnpricedModelError, match=r"acme/large has no known price.*model\.price"):
        await ledger.reserve(call_of(agent, price=None))
    with pytest.raises(UnboundedCallError, match="no limit: it uses a provider's tool"):
        await ledger.reserve(call_of(agent, unbounded="it uses a provider's tool"))
    listed = {"provider": "openai", "model": "gpt-5.4"}
    await spend(ledger, agent, 1, options={"service_tier": "priority", "speed": "standard"}, **listed)
    with pytest.raises(UnboundedCallError, match="no price is known for its speed"):
        await ledger.reserve(call_of(agent, options={"service_tier": "priority", "speed": "fast"}, **listed))


async def test_each_kind_of_report_settles_once(api, agent, ledger):
    api.put("budget", {"usd": 100})
    for tokens in Tokens(), Tokens(output=100), Tokens(input=-5, cache_read=10, output=200):
        reservation = await ledger.reserve(call_of(agent))
        ledger.settle(reservation, tokens, estimated=not tokens.cache_read)
        ledger.settle(reservation, Tokens(output=1))
    await ledger.flush()
    assert (balance(api), total(api, "calls", "estimatedCalls")) == ((3.01, 0), (2, 1))

    ledger.settle(await ledger.reserve(call_of(agent)), Tokens(output=10**40))
    await ledger.flush()
    assert api.get("budget").data["reached"]


async def test_a_caller_who_leaves_at_any_moment_holds_nothing(api, agent, ledger):
    api.put("budget", {"usd": 1000})
    for turns in range(40):
        asking = asyncio.create_task(ledger.reserve(call_of(agent)))
        for _ in range(turns**2):
            await asyncio.sleep(0)
        asking.cancel()
        with suppress(asyncio.CancelledError):
            ledger.settle(await asking, Tokens())
        await ledger.flush()
    assert balance(api) == (0, 0)


async def test_a_lapsed_lease_is_charged_in_full_and_a_late_report_corrects_it(live_plane, api, agent):
    api.put("budget", {"usd": 100})
    async with replica(live_plane) as (ledger, plane):
        late, lost = await ledger.reserve(call_of(agent)), await ledger.reserve(call_of(agent))
        await sweep(plane)
        assert balance(api) == (0, 2)
        lapse(live_plane)
        await asyncio.gather(sweep(plane), sweep(plane))
        assert (balance(api), total(api, "calls", "estimatedCalls")) == ((2, 0), (2, 2))

        ledger.settle(late, Tokens(output=30))
        await ledger.flush()
        live_plane.sql("UPDATE occ.usage_reservations SET expires_at = '2020-01-01' WHERE id = %s", lost.id)
        await sweep(plane)
    assert (balance(api), total(api, "calls", "estimatedCalls", "outputTokens")) == ((1.3, 0), (2, 1, 130))
    assert live_plane.sql("SELECT FROM occ.usage_reservations WHERE agent_id = %s", agent["id"]) == []


async def test_a_lease_is_renewed_while_its_call_lasts(live_plane, agent):
    async with replica(live_plane, lease_seconds=0.4) as (ledger, _):
        reservation = await ledger.reserve(call_of(agent))
        expiry = "SELECT expires_at FROM occ.usage_reservations WHERE id = %s"
        first = live_plane.sql(expiry, reservation.id)
        await eventually(lambda: live_plane.sql(expiry, reservation.id) > first)


@pytest.mark.parametrize("committed", [False, True])
async def test_a_commit_that_fails_or_whose_answer_is_lost_counts_once(live_plane, api, agent, committed, monkeypatch):
    monkeypatch.setattr(ledgers, "RETRY_SECONDS", 0.01)
    api.put("budget", {"usd": 1})
    async with replica(live_plane) as (ledger, plane):
        transaction, faults = plane.db.transaction, iter([True, True, False] * 2)

        @asynccontextmanager
        async def unreliable():
            fails = next(faults)
            async with transaction():
                yield
                if fails and not committed:
                    raise psycopg.OperationalError
            if fails:
                raise psycopg.OperationalError

        monkeypatch.setattr(plane.db, "transaction", unreliable)
        reservation = await ledger.reserve(call_of(agent))
        assert balance(api) == (0, 1)
        ledger.settle(reservation, Tokens(output=40))
    assert (balance(api), total(api, "calls")) == ((0.4, 0), (1,))


async def test_no_call_is_made_and_no_charge_lost_while_the_database_is_away(live_plane, api, agent, monkeypatch):
    monkeypatch.setattr(ledgers, "RETRY_SECONDS", 0.01)
    api.put("budget", {"usd": 10})
    async with replica(live_plane, outage_seconds=0.1) as (ledger, plane):
        reservation, backend = (
            await ledger.reserve(call_of(agent)),
            await plane.db.scalar(select(func.pg_backend_pid())),
        )
        with monkeypatch.context() as outage:
            outage.setattr(plane.db, "conninfo", f"{plane.db.conninfo} dbname=gone")
            live_plane.sql("SELECT pg_terminate_backend(%s, 5000)", backend)
            ledger.settle(reservation, Tokens(output=40))
            with pytest.raises(LedgerUnavailableError):
                await ledger.reserve(call_of(agent))
        await ledger.flush()
    assert balance(api) == (0.4, 0)
