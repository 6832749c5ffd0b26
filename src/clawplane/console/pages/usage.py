"""What a Namespace, or one Agent, spends on models, and its budget."""

from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.responses import Response

from clawplane.client import InputError
from clawplane.client.usage import Spending
from clawplane.console.charts import Chart, Column, bar_chart
from clawplane.console.pages.agent import AGENT, at_agent
from clawplane.console.visit import Page, Visit, done
from clawplane.schemas.usage import NEARLY_SPENT, PeriodSpend, Usage, dollars

RANGES = {"": "This month", "last-month": "Last month", "year": "Twelve months"}
MODELS_ON_A_PAGE = 100


async def namespace_usage(visit: Visit) -> Response:
    return visit.show("usage", **await _account(visit, visit.namespace.spending))


async def agent_usage(visit: Visit) -> Response:
    at = await at_agent(visit)
    shared = await visit.namespace.spending.budget() if "namespace:read" in visit.may else None
    return await at.show("agent/usage", namespace_budget=shared, **await _account(visit, at.handle.spending))


async def set_budget(visit: Visit) -> Response:
    try:
        usd = float(visit["usd"])
    except ValueError:
        raise InputError("The budget must be a number of US dollars, such as 20 or 7.50.") from None
    budget = await Spending(visit.api, visit.owner_path).set_budget({"usd": usd, "per": visit["per"]})
    return done(f"The budget is {dollars(budget.usd)} a {budget.per}, from the next call on.")


async def clear_budget(visit: Visit) -> Response:
    await Spending(visit.api, visit.owner_path).clear_budget()
    return done("The budget is cleared. Usage is still counted.")


async def _account(visit: Visit, spending: Spending) -> dict[str, Any]:
    chosen = visit["range"] if visit["range"] in RANGES else ""
    last_month = datetime.now(UTC).date().replace(day=1) - timedelta(days=1)
    usage = await spending.usage(
        "month" if chosen == "year" else "day", until=last_month if chosen == "last-month" else None
    )
    return {
        "budget": await spending.budget(),
        "usage": usage,
        "ranges": RANGES,
        "chosen": chosen,
        "cost_chart": _cost_chart(usage),
        "token_chart": _token_chart(usage),
        "most_models": MODELS_ON_A_PAGE,
        "nearly_spent": NEARLY_SPENT,
        "dollars": dollars,
        "name_of": lambda period: _name(usage, period),
    }


def _cost_chart(usage: Usage) -> Chart:
    columns = [
        Column(_tick(usage, each), f"{_name(usage, each)}: {dollars(each.usd)}", {"cost": each.usd})
        for each in usage.periods
    ]
    return bar_chart(columns, lambda usd: dollars(usd).removesuffix(".00"))


def _token_chart(usage: Usage) -> Chart:
    def column(period: PeriodSpend) -> Column:
        tokens = {
            "cached": period.cache_read_tokens,
            "input": period.input_tokens + period.cache_write_tokens,
            "output": period.output_tokens,
        }
        counts = ", ".join(f"{count:,} {kind}" for kind, count in tokens.items())
        return Column(_tick(usage, period), f"{_name(usage, period)}: {counts}", tokens)

    return bar_chart([column(each) for each in usage.periods], _in_brief)


def _tick(usage: Usage, period: PeriodSpend) -> str:
    return f"{period.start:%b}" if usage.per == "month" else f"{period.start.day} {period.start:%b}"


def _name(usage: Usage, period: PeriodSpend) -> str:
    return f"{_tick(usage, period)} {period.start.year}"


def _in_brief(count: float) -> str:
    size, suffix = next((each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if count >= each[0]), (1, ""))
    return f"{count / size:g}{suffix}"


PAGES = [
    Page("GET", "usage", namespace_usage),
    Page("POST", "usage/budget", set_budget),
    Page("POST", "usage/budget/delete", clear_budget),
    Page("GET", AGENT + "/usage", agent_usage),
    Page("POST", AGENT + "/usage/budget", set_budget),
    Page("POST", AGENT + "/usage/budget/delete", clear_budget),
]
