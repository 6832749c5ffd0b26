"""Planning, starting, following and cancelling an upgrade."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, select

from clawplane.contracts import Resource
from clawplane.control import rows
from clawplane.control.agents.labels import labelled
from clawplane.control.errors import conflict, not_found
from clawplane.control.http.call import Call, Reply
from clawplane.control.namespaces import service as namespaces
from clawplane.control.upgrades import decisions, records, ways
from clawplane.control.work.items import UNFINISHED, Work, enqueue
from clawplane.schemas.envelope import PageQuery
from clawplane.schemas.upgrades import Upgrade, UpgradeCreate, UpgradeMember, UpgradePlan
from clawplane.store.database import Row
from clawplane.store.tables import agents, upgrades, work
from clawplane.store.tables import upgrade_members as members

MAX_AGENTS = 5000
REHEARSAL_SECONDS = 15
"""A client waits for 30."""


async def plan(call: Call, body: UpgradeCreate) -> UpgradePlan:
    """What starting this upgrade would do. An Agent whose deploy would be refused is `failed`. Nothing changes."""
    deadline = time.monotonic() + REHEARSAL_SECONDS
    planned, chosen = await _planned(call, body)
    foreseen = []
    for member, agent in zip(planned.agents, chosen, strict=True):
        news = {}
        if member.state == "waiting" and not agent.is_deploying:
            if time.monotonic() > deadline:
                news = {"message": "There was no time to check its deploy. Plan for a narrower selector."}
            elif refusal := await ways.foreseen_refusal(call, agent, planned.version):
                news = {"state": "failed", "message": f"Its deploy would be refused, and halt the upgrade. {refusal}"}
        foreseen.append(member.model_copy(update=news))
    return planned.model_copy(update={"agents": foreseen})


async def _planned(call: Call, body: UpgradeCreate) -> tuple[UpgradePlan, list[Row]]:
    await namespaces.require_status(call, namespaces.READY)
    compute = call.plane.drivers.compute
    version = decisions.offered_version(compute, body.version)
    chosen = await _selected(call, body.selector)
    for agent in chosen:
        await call.require("deploy", call.resource("agent", agent.id))
    await _require_free(call, [agent.id for agent in chosen])

    waves, planned = decisions.waves(after=0, upgraded=0, canary=body.canary, size=body.wave_size), []
    for agent in chosen:
        reason = decisions.reason_to_skip(agent, version)
        planned.append(
            UpgradeMember(
                agent_id=agent.id,
                name=agent.name,
                state="skipped" if reason else "waiting",
                wave=None if reason else next(waves),
                from_version=agent.present_version,
                message=reason,
            )
        )
    settled = {"version": version, "warning": decisions.warning_for(compute), "agents": planned}
    return UpgradePlan.model_validate(dict(body) | settled), chosen


async def create(call: Call, body: UpgradeCreate) -> Upgrade:
    """The worker deploys each Agent's active revision again with the new version, as you."""
    upgrade_id, caller = call.plane.new_id("upg"), call.caller
    owner = {"namespace_id": call.namespace_id, "actor_id": caller.principal_id}
    async with call.db.exclusive(f"{call.namespace_id}:upgrades"):
        planned, _ = await _planned(call, body)
        async with call.db.transaction():
            await namespaces.require_status(call, namespaces.READY)
            await enqueue(call.db, Work(idempotency_key=upgrade_id, kind="upgrade", lane=upgrade_id, **owner))
            await call.db.execute(
                upgrades.insert()
                .values(id=upgrade_id, request_id=call.request_id, created_at=call.plane.now(), **owner)
                .values(dict(body) | {"version": planned.version, "credential": caller.credential})
            )
            listed = [
                dict(member) | {"upgrade_id": upgrade_id, "position": position, "wave": None}
                for position, member in enumerate(planned.agents)
            ]
            await call.db.execute(members.insert(), listed)
            await _record(call, upgrade_id, version=planned.version, selector=body.selector, agents=len(listed))
    return await _in_full(call, await _get(call, upgrade_id))


async def list_all(call: Call, query: PageQuery) -> Reply[list[Upgrade]]:
    """The newest first."""
    await namespaces.get(call.db, call.namespace_id)
    render = partial(records.render, call.plane)
    return await rows.page(call, upgrades, query, render, select_from=records.SHOWN, newest_first=True)


async def read(call: Call) -> Upgrade:
    return await _in_full(call, await _get(call, call["upgradeId"]))


async def cancel(call: Call) -> Upgrade:
    """No further Agent begins. Deploys under way are seen through, and no Agent that serves is moved back."""
    upgrade = await _find(call, call["upgradeId"])
    if upgrade is None:
        await call.require("deploy", _every_agent(call))
        raise not_found("That upgrade")
    if upgrade.completed_at:
        raise conflict("The upgrade has already ended.")
    if not await _oversees(call, upgrade):
        left = [each for each in await records.members_of(call.db, upgrade.id) if each.state in records.UNSETTLED]
        for agent in [call.resource("agent", each.agent_id) for each in left] or [_every_agent(call)]:
            await call.require("deploy", agent)
    async with call.db.transaction():
        await call.db.execute(upgrades.update().filter_by(id=upgrade.id).values(cancelled=True))
        await _record(call, upgrade.id)
    return await read(call)


async def _selected(call: Call, selector: str | None) -> list[Row]:
    chosen = await _readable_agents(call, *labelled(selector))
    if not chosen:
        if not await call.may("deploy", _every_agent(call)):
            await call.deny(_every_agent(call), "No Agent that you may deploy is selected.")
        raise conflict("No Agent is selected. `clawplane agent label` gives an Agent labels.", "NO_AGENT_SELECTED")
    if len(chosen) > MAX_AGENTS:
        raise conflict(f"An upgrade takes up to {MAX_AGENTS} Agents. Narrow the selector.")
    return sorted(chosen, key=lambda agent: agent.name)


async def _readable_agents(call: Call, *where: ColumnElement[bool]) -> list[Row]:
    found = await rows.page(call, agents, PageQuery(), lambda row: row, *where, select_from=records.CANDIDATES)
    return found.data


async def _require_free(call: Call, agent_ids: Sequence[str]) -> None:
    running = select(upgrades.c.id).join_from(upgrades, work).where(upgrades.c.namespace_id == call.namespace_id)
    unsettled = members.c.upgrade_id.in_(running.where(UNFINISHED)) & members.c.state.in_(records.UNSETTLED)
    taken = {row.agent_id: row for row in await call.db.all(select(members).where(unsettled))}
    if clash := next((taken[agent_id] for agent_id in agent_ids if agent_id in taken), None):
        raise conflict(f"Agent {clash.name} is in the upgrade {clash.upgrade_id}. Wait for that to end, or cancel it.")


def _every_agent(call: Call) -> Resource:
    return call.resource("agent", call.namespace_id)


async def _find(call: Call, upgrade_id: str) -> Row | None:
    own = records.SHOWN.where(upgrades.c.namespace_id == call.namespace_id)
    return await call.db.first(own.where(upgrades.c.id == upgrade_id))


async def _get(call: Call, upgrade_id: str) -> Row:
    if (row := await _find(call, upgrade_id)) is None:
        raise not_found("That upgrade")
    return row


async def _in_full(call: Call, upgrade: Row) -> Upgrade:
    readable = None
    if not await _oversees(call, upgrade):
        own = agents.c.id.in_(select(members.c.agent_id).filter_by(upgrade_id=upgrade.id))
        readable = {agent.id for agent in await _readable_agents(call, own)}
    shown = records.render_members(upgrade, await records.members_of(call.db, upgrade.id), readable)
    return records.render(call.plane, upgrade, shown)


async def _oversees(call: Call, upgrade: Row) -> bool:
    is_own = upgrade.actor_id == call.caller.principal_id
    return is_own or await call.may("administer", namespaces.as_resource(call.namespace_id))


async def _record(call: Call, upgrade_id: str, **details: Any) -> None:
    await call.record(namespaces.as_resource(call.namespace_id), workId=upgrade_id, **details)
