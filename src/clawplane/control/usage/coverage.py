"""A budget caps only the calls that go through the model proxy."""

from sqlalchemy import select

from clawplane.control.agents.visibility import readable_agents
from clawplane.control.errors import conflict
from clawplane.control.http.call import Call
from clawplane.schemas.deployments import RevisionContent
from clawplane.schemas.usage import UncoveredAgent
from clawplane.store.tables import agents, budgets, revisions

_TURN_IT_ON = 'Deploy the draft with modelProxy (model.proxy in an agent file) set to "required"'


async def require_covered(call: Call, agent_id: str, content: RevisionContent) -> None:
    """Refuse to deploy what would spend past a budget unseen."""
    if content.model_route:
        return
    covering = select(budgets.c.owner_id).where(budgets.c.owner_id.in_([agent_id, call.namespace_id]))
    if owner_id := await call.db.scalar(covering.limit(1)):
        owner = "Agent" if owner_id == agent_id else "Namespace"
        why = content.model_proxy_obstacle
        remedy = f"{why.rstrip('.')}. Change that" if why else _TURN_IT_ON
        raise conflict(
            f"The {owner} has a budget, which only the model proxy can keep, and this revision would not use it. "
            f"{remedy}, or clear the budget.",
            "BUDGET_NEEDS_MODEL_PROXY",
        )


async def uncovered_agents(call: Call, agent_id: str | None) -> list[UncoveredAgent]:
    """Of one Agent, or else of the Namespace."""
    unproxied = (
        select(agents.c.id)
        .filter_by(namespace_id=call.namespace_id, desired_runtime_state="running")
        .join(revisions, revisions.c.id == agents.c.active_revision_id)
        .where(revisions.c.content["modelRoute"].as_string().is_(None))
    )
    visible = await readable_agents(call, unproxied.where(agents.c.id == agent_id) if agent_id else unproxied)
    named = await call.db.all(select(agents.c.id, agents.c.name).where(agents.c.id.in_(visible)).order_by("name"))
    return [UncoveredAgent(id=row.id, name=row.name) for row in named]
