"""`status`: what is true of each Agent now."""

from typing import Annotated

from cyclopts import Parameter

from clawplane.cli.arguments import AgentName
from clawplane.cli.output import Columns, Row
from clawplane.cli.session import Session
from clawplane.client.status import Observation, held_throughout, observe_all
from clawplane.client.transport import to_wire

_COLUMNS: Columns = {
    "NAME": "name",
    "STATE": "state",
    "REVISION": "revision",
    "MODEL": "model",
    "PROXIED": "proxied",
    "RESTARTS": "restarts",
    "DETAIL": "detail",
}


async def status(
    *references: Annotated[AgentName, Parameter(help="Names or IDs. By default, every Agent.")], session: Session
) -> None:
    namespace = await session.namespace()
    agents = [await namespace.agents.get(reference) for reference in references] or await namespace.agents.list()
    may = await held_throughout(namespace)
    session.show([_row(seen) for seen in await observe_all(namespace, agents, may)], _COLUMNS)


def _row(seen: Observation) -> Row:
    return {
        "id": seen.agent.id,
        "name": seen.agent.name,
        "state": seen.state,
        "revisionId": seen.agent.active_revision_id,
        "revision": seen.serving and seen.serving.revision,
        "model": seen.model,
        "proxied": seen.is_proxied,
        "restarts": seen.restarts,
        "deployment": seen.deployment and to_wire(seen.deployment),
        "detail": seen.detail,
    }
