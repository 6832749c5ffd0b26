"""What an Agent or a Namespace spends on models, and its budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from clawplane.client.errors import tolerate
from clawplane.client.transport import Transport, to_wire
from clawplane.schemas.usage import Budget, BudgetStatus, Period, Usage, UsageQuery


@dataclass(frozen=True)
class Spending:
    """It is `AgentClient.spending` and `NamespaceClient.spending`."""

    _transport: Transport
    _owner_path: str

    async def usage(self, per: Period = "day", *, since: date | None = None, until: date | None = None) -> Usage:
        query = to_wire(UsageQuery(per=per, since=since, until=until))
        return await self._transport.call("GET", f"{self._owner_path}/usage", Usage, query=query)

    async def budget(self) -> BudgetStatus | None:
        with tolerate(404):
            return await self._transport.call("GET", f"{self._owner_path}/budget", BudgetStatus)
        return None

    async def set_budget(self, body: Budget | Mapping[str, Any]) -> BudgetStatus:
        """It holds from the next model call, with no deploy."""
        return await self._transport.call("PUT", f"{self._owner_path}/budget", BudgetStatus, body)

    async def clear_budget(self) -> None:
        """Repeating it changes nothing."""
        await self._transport.call("DELETE", f"{self._owner_path}/budget", None)
