"""What the Installation reports about itself."""

from collections import defaultdict
from typing import NoReturn

from sqlalchemy import case, literal, select

from clawplane.contracts import Resource
from clawplane.control.errors import conflict
from clawplane.control.http.call import Call, Visit
from clawplane.control.namespaces import service as namespaces
from clawplane.control.plugins import catalog as plugins
from clawplane.control.work.items import IS_DEPLOYING
from clawplane.schemas.installation import (
    Backend,
    DeploymentInventory,
    Health,
    Installation,
    InstallationCreate,
    InventoryAgent,
    InventoryNamespace,
    Observability,
)
from clawplane.store import tables
from clawplane.store.tables import agents


async def alive(visit: Visit) -> Health:
    return Health(status="ok")


async def ready(visit: Visit) -> Health:
    await visit.db.scalar(select(literal(1)))
    return Health(status="ready")


async def read(call: Call) -> Installation:
    row, modes = await call.db.one(tables.installation.select()), call.plane.drivers.compute.provisioning_modes
    provisioning = {"agentProvisioning": {"executionModes": list(modes)}} if modes else {}
    capabilities = provisioning | plugins.of_installation(call.plane) or None
    return Installation(id=row.id, name=row.name, created_at=row.created_at, capabilities=capabilities)


async def bootstrap(call: Call, body: InstallationCreate) -> NoReturn:
    """The API starts only on a database that has been bootstrapped."""
    raise conflict("The Installation already exists.", "INSTALLATION_EXISTS")


async def backends(call: Call) -> list[Backend]:
    return list(call.plane.backends)


async def observability(call: Call) -> Observability:
    return Observability(url=call.plane.observability_url)


async def inventory(call: Call) -> DeploymentInventory:
    """Every Namespace and Agent. It is whole or it is refused, so that an upgrade cannot miss an Agent."""
    saved_mode = agents.c.settings["executionMode"].astext
    mode = case((saved_mode == "dedicated", saved_mode), else_="embedded")  # one bad row must not break the list
    by_namespace = defaultdict(list)
    for row in await call.db.all(
        select(agents, mode.label("execution_mode"))
        .add_columns(IS_DEPLOYING.label("deployment_in_progress"))
        .order_by(agents.c.seq)
    ):
        await call.require("read", Resource("agent", row.id, row.namespace_id))
        if row.active_revision_id and row.desired_runtime_state == "running" and not row.deployment_in_progress:
            await call.require("deploy", Resource("agent", row.id, row.namespace_id))
            await call.require("read", Resource("agent_revision", row.active_revision_id, row.namespace_id))
        by_namespace[row.namespace_id].append(InventoryAgent.model_validate(row, from_attributes=True))

    listed = []
    for row in await call.db.all(tables.namespaces.select().where(namespaces.LIVE).order_by(tables.namespaces.c.seq)):
        await call.require("read", namespaces.as_resource(row.id))
        listed.append(InventoryNamespace(id=row.id, status=row.status, agents=by_namespace[row.id]))
    return DeploymentInventory(installation_id=call.plane.installation_id, namespaces=listed)
