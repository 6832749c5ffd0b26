"""Keeping what is recorded about Agents, deleted ones too, to those that its reader may see."""

from typing import Any

from sqlalchemy import ColumnElement, Select, literal, or_, select

from clawplane.control.http.call import Call


async def is_readable(call: Call, agent_id: ColumnElement[str], *among: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on the rows that `among` picks. A deleted Agent shows to those who may read every Agent there."""
    iam, namespace_id = call.plane.drivers.iam, literal(call.namespace_id)
    if (filters := iam.row_filters(call.caller.principal_id, "read", "agent", agent_id, namespace_id)) is not None:
        return or_(*filters)
    named = await call.db.all(select(agent_id).where(*among).distinct())
    return agent_id.in_([id for (id,) in named if await call.may("read", call.resource("agent", id))])


async def readable_agents(call: Call, agent_ids: Select[*tuple[Any, ...]]) -> list[str]:
    (agent_id,) = agent_ids.subquery().c
    return [id for (id,) in await call.db.all(select(agent_id).where(await is_readable(call, agent_id)))]
