"""What was spent, by day or month and by Agent and model."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from itertools import islice
from typing import Any

from sqlalchemy import Date, DateTime, Text, any_, cast, func, literal, select, tuple_
from sqlalchemy.dialects.postgresql import ARRAY

from clawplane.control.agents import records as agent_records
from clawplane.control.agents.visibility import readable_agents
from clawplane.control.errors import invalid_field
from clawplane.control.http.call import Call
from clawplane.control.namespaces import service as namespaces
from clawplane.control.usage.book import COUNTS
from clawplane.control.usage.units import day_of, next_start, start_of, to_usd
from clawplane.schemas.usage import ModelSpend, Period, PeriodSpend, Spend, Usage, UsageQuery
from clawplane.store.database import Row
from clawplane.store.tables import agents, usage_days

MAX_PERIODS = 366


async def of_namespace(call: Call, query: UsageQuery) -> Usage:
    """Only the Agents that the caller may read count. Deleted ones do for a caller who may read them all."""
    await namespaces.get(call.db, call.namespace_id)
    since, until = _range(call, query)
    spenders = select(usage_days.c.agent_id).filter_by(namespace_id=call.namespace_id).distinct()
    visible = await readable_agents(call, spenders.where(usage_days.c.day.between(since, until)))
    return await _report(call, visible, query.per, since, until)


async def of_agent(call: Call, query: UsageQuery) -> Usage:
    return await _report(call, [(await agent_records.get(call)).id], query.per, *_range(call, query))


def _range(call: Call, query: UsageQuery) -> tuple[date, date]:
    until = query.until or day_of(call.plane.now())
    twelve_months = next_start("month", start_of("month", until) - timedelta(days=350))
    since = query.since or (start_of("month", until) if query.per == "day" else twelve_months)
    if since > until:
        raise invalid_field("since", "must not be after until, which is today by default")
    if next(islice(_starts(query.per, since, until), MAX_PERIODS, None), None):
        raise invalid_field("since", f"must be fewer than {MAX_PERIODS} {query.per}s before until")
    return since, until


def _starts(per: Period, since: date, until: date) -> Iterator[date]:
    start = start_of(per, since)
    while start <= until:
        yield start
        start = next_start(per, start)


async def _report(call: Call, agent_ids: list[str], per: Period, since: date, until: date) -> Usage:
    """In one statement, so that the periods and the models add up to the same."""
    used = usage_days.c
    start = cast(func.date_trunc(literal(per, literal_execute=True), cast(used.day, DateTime)), Date)
    sums = (
        select(start.label("start"), used.agent_id, used.model, func.max(used.agent_name).label("last_name"))
        .add_columns(*(func.sum(used[count]).label(count) for count in COUNTS))
        .where(used.namespace_id == call.namespace_id, used.day.between(since, until))
        .where(used.agent_id == any_(literal(agent_ids, ARRAY(Text))))
        .group_by(func.grouping_sets(tuple_(start), tuple_(used.agent_id, used.model)))
        .having(func.sum(used.calls) > 0)
        .subquery()
    )
    named = select(sums, agents.c.name).outerjoin(agents, agents.c.id == sums.c.agent_id)
    found = await call.db.all(named.order_by(sums.c.cost.desc(), agents.c.name, sums.c.model))
    periods = {row.start: [row] for row in found if row.start}
    return Usage(
        per=per,
        since=since,
        until=until,
        total=Spend(**_sum(row for row in found if row.start)),
        periods=[PeriodSpend(start=day, **_sum(periods.get(day, ()))) for day in _starts(per, since, until)],
        models=[_model_spend(row) for row in found if row.agent_id],
    )


def _model_spend(row: Row) -> ModelSpend:
    name = row.name or row.last_name or row.agent_id
    return ModelSpend(
        agent_id=row.agent_id, agent_name=name, agent_deleted=not row.name, model=row.model, **_sum([row])
    )


def _sum(rows: Iterable[Row]) -> Mapping[str, Any]:
    rows = list(rows)
    counts = {count: sum(int(getattr(row, count)) for row in rows) for count in COUNTS}
    return {"usd": to_usd(counts.pop("cost")), **counts}
