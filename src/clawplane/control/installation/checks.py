"""What a process checks of the database as it starts.

Each finding is a warning, and stops nothing: Agents must stay manageable, and the way to put it right is the API.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, func, select, tuple_

from clawplane.control.plane import Plane
from clawplane.prose import some_of
from clawplane.schemas.iam import PERMISSION_NAMES
from clawplane.schemas.installation import BackendType
from clawplane.store.tables import (
    agents,
    bindings,
    configurations,
    credential_sources,
    provider_accounts,
    restrictions,
    revisions,
    roles,
    secrets,
    webhooks,
)

NAMED = 3

_FROZEN = revisions.c.content
_COMPUTE = func.format(
    "%s (%s)", _FROZEN["compute"]["id"].as_string(), _FROZEN["compute"]["implementation"].as_string()
)
_SERVES = revisions.c.id == agents.c.active_revision_id

_RESTRICTED = restrictions.c.resource_kind + ":" + restrictions.c.action
_UNSOUND = {
    "Roles list a permission that does not exist": select(roles.c.id).where(
        ~roles.c.permissions.contained_by(PERMISSION_NAMES)
    ),
    "Restrictions deny nothing, since their permission does not exist": select(restrictions.c.id).where(
        _RESTRICTED.not_in(PERMISSION_NAMES)
    ),
    "Bindings grant nothing, since their Role is another Namespace's": select(bindings.c.id)
    .join(roles)
    .where(roles.c.namespace_id != bindings.c.namespace_id),
}


async def findings(plane: Plane) -> list[tuple[str, str]]:
    """Each with its event in the log."""
    checks = {
        "backend.ownership-warning": stranded,
        "driver.identity-warning": foreign_drivers,
        "iam.policy-warning": unsound_policy,
    }
    return [(event, message) for event, check in checks.items() for message in await check(plane)]


async def stranded(plane: Plane) -> list[str]:
    """A line for each kind of thing, and each Backend that has some of them and is gone or changed."""
    kinds = (
        ("Agents", _agents(plane), "Restore it, or change their backendId before they are deployed again."),
        ("ServiceAccounts", _accounts(plane), "Restore it, or delete them with --force and revoke them by hand."),
        ("Credential sources", _sources(plane), "Restore it: without it they cannot be used or deleted."),
    )
    return [
        f"{what} belong to the Backend {row.owner}, which is gone or changed: {_some(row.ids)}. {remedy}"
        for what, query, remedy in kinds
        for row in await plane.db.all(query)
    ]


async def foreign_drivers(plane: Plane) -> list[str]:
    """A line for each kind of thing, and each Driver that has some of them and is not selected."""
    compute, secret_id = plane.drivers.compute, plane.drivers.secret.id
    sandbox_id = compute.sandbox_driver.id if compute.sandbox_driver else ""
    kinds = (
        ("Agents run on", _by_driver(agents.c.id, _COMPUTE, f"{compute.id} ({compute.implementation})").where(_SERVES)),
        ("Agents run in", _by_driver(agents.c.id, _FROZEN["sandboxDriverId"].as_string(), sandbox_id).where(_SERVES)),
        (
            "Configurations are kept by",
            _by_driver(configurations.c.id, configurations.c.driver_id, plane.drivers.configuration.id),
        ),
        ("Secrets are kept by", _by_driver(secrets.c.id, secrets.c.driver_id, secret_id)),
        ("Webhooks' secrets are kept by", _by_driver(webhooks.c.id, webhooks.c.driver_id, secret_id)),
    )
    return [
        f"{what} the Driver {driver_id}, which is not selected: {_some(ids)}. Select it again."
        for what, query in kinds
        for driver_id, ids in await plane.db.all(query)
    ]


async def unsound_policy(plane: Plane) -> list[str]:
    """What the constraints cannot rule out. The API never stores it, so it was written some other way."""
    return [
        f"{what}: {_some([row.id for row in found])}. Delete them, and make them again."
        for what, query in _UNSOUND.items()
        if (found := await plane.db.all(query))
    ]


def _agents(plane: Plane) -> Select[str, Sequence[str]]:
    backend_id = agents.c.settings["backendId"].astext
    return _by_owner(backend_id, agents.c.id, backend_id.not_in([each.id for each in plane.backends]))


def _accounts(plane: Plane) -> Select[str, Sequence[str]]:
    account = provider_accounts.c
    foreign: ColumnElement[bool] = account.backend_id.not_in(_ids(plane, "chatgpt"))
    if driver := plane.drivers.service_account:  # which a worker never has
        foreign = tuple_(account.backend_id, account.workspace_id) != (driver.backend_id, driver.workspace_id)
    return _by_owner(account.backend_id, account.service_account_id, foreign & (account.state == "current"))


def _sources(plane: Plane) -> Select[str, Sequence[str]]:
    source, driver = credential_sources.c, plane.drivers.credential_gateway
    foreign = source.backend_id.not_in(_ids(plane, "openshell")) | (source.driver_id != (driver.id if driver else ""))
    return _by_owner(source.backend_id, source.id, foreign)


def _by_driver(
    owned_id: ColumnElement[str], driver_id: ColumnElement[str], selected: str
) -> Select[str, Sequence[str]]:
    return _by_owner(driver_id, owned_id, driver_id != selected)


def _by_owner(
    owner_id: ColumnElement[str], owned_id: ColumnElement[str], foreign: ColumnElement[bool]
) -> Select[str, Sequence[str]]:
    found = select(owner_id.label("owner"), func.array_agg(owned_id).label("ids"))
    return found.where(owner_id.is_not(None), foreign).group_by("owner").order_by("owner")


def _ids(plane: Plane, kind: BackendType) -> list[str]:
    return [each.id for each in plane.backends if each.type == kind]


def _some(ids: Sequence[str]) -> str:
    return some_of(sorted(ids), NAMED)
