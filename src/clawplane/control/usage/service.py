"""The budget of an Agent or a Namespace. The proxy reads it for each call, so a change holds at once."""

from sqlalchemy import case, select
from sqlalchemy.dialects.postgresql import insert

from clawplane.control.agents import records as agents
from clawplane.control.errors import not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.namespaces import service as namespaces
from clawplane.control.usage import standings
from clawplane.control.usage.coverage import uncovered_agents
from clawplane.control.usage.units import day_of, end_of, to_nanos, to_usd
from clawplane.schemas.base import Document
from clawplane.schemas.usage import Budget, BudgetStatus
from clawplane.store.tables import budgets


async def read(call: Call) -> Reply[BudgetStatus]:
    """404 if none is set."""
    owner = call.agent_or_namespace
    budget = (await standings.read(call.db, [owner.id], day_of(call.plane.now()))).get(owner.id)
    if budget is None or budget.namespace_id != call.namespace_id:
        raise not_found(f"A budget for {owner.kind.title()} {owner.id}")
    status = BudgetStatus(
        usd=to_usd(budget.cap),
        per=budget.per,
        spent_usd=to_usd(budget.balance.spent),
        reserved_usd=to_usd(budget.balance.reserved),
        reached=budget.is_reached,
        resets_at=end_of(budget.per, budget.start),
        uncovered_agents=await uncovered_agents(call, call.agent_id),
    )
    return Reply(status, budget.version)


async def put(call: Call, body: Budget) -> Reply[BudgetStatus]:
    """What was spent earlier in the day or month counts against it."""
    owner, cap = call.agent_or_namespace, to_nanos(body.usd)
    no_more_room = (budgets.c.cap >= cap) & (budgets.c.per == body.per)
    new = insert(budgets).values(owner_id=owner.id, namespace_id=call.namespace_id, agent_id=call.agent_id)
    upsert = new.values(cap=cap, per=body.per).on_conflict_do_update(
        index_elements=[budgets.c.owner_id],
        set_={
            "cap": cap,
            "per": body.per,
            "version": budgets.c.version + 1,
            "reached_in": case((no_more_room, budgets.c.reached_in)),
        },
    )
    async with call.db.transaction():
        previous = await _lock(call)
        await call.db.execute(upsert)
        await call.record(owner, budget=body.model_dump(), previousBudget=previous)
    return await read(call)


async def delete(call: Call) -> None:
    """Repeating it changes nothing."""
    owner = call.agent_or_namespace
    async with call.db.transaction():
        if previous := await _lock(call):
            await call.db.execute(budgets.delete().filter_by(owner_id=owner.id))
            await call.record(owner, previousBudget=previous)


async def _lock(call: Call) -> Document | None:
    """Makes other editors wait, and returns the budget as it stands."""
    await (agents.get_writable(call, "edit") if call.agent_id else namespaces.get(call.db, call.namespace_id, "edit"))
    row = await call.db.first(select(budgets).filter_by(owner_id=call.agent_or_namespace.id))
    call.check_version(row.version if row else 0)
    return {"usd": to_usd(row.cap), "per": row.per} if row else None
