"""Turning an empty database into an Installation with its two administrators and a first Namespace."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import select

from clawplane.contracts import Policy, ServiceIdentity
from clawplane.control.audit import service as audit
from clawplane.control.auth.passwords import hash_password
from clawplane.control.auth.records import add_account, is_administrator
from clawplane.control.auth.service_keys import add_key
from clawplane.control.iam.administrators import ROLE_PREFIX
from clawplane.control.iam.policy import add_policy
from clawplane.control.namespaces import service as namespaces
from clawplane.control.plane import Plane
from clawplane.schemas.audit import AuditActor
from clawplane.schemas.auth import AccountCreate, ServiceKey, ServiceKeyCreate
from clawplane.schemas.iam import ACTIONS, AccessBinding, Permission, Role
from clawplane.schemas.namespaces import NamespaceCreate
from clawplane.store.database import Database
from clawplane.store.tables import accounts, installation

# `agent:administer` already opens the logs, and `namespace:administer` shares Agents.
ADMINISTRATOR = [
    Permission(resource_kind=kind, action=action)
    for kind, actions in ACTIONS.items()
    for action in actions
    if action not in ("read_logs", "share")
]


@dataclass(frozen=True, kw_only=True)
class Founding:
    name: str
    administrator: AccountCreate
    policy: Policy = field(default_factory=Policy)


async def installation_id(db: Database) -> str | None:
    row = await db.first(select(installation.c.id))
    return row.id if row else None


async def bootstrap(plane: Plane, founding: Founding, deliver: Callable[[ServiceKey], None] | None = None) -> None:
    """Create the Installation `plane.installation_id`, all in one transaction. If one exists, change nothing.

    `deliver` gets the administrator's first key before the commit, so no Installation exists that nobody can enter.
    """
    db, person = plane.db, founding.administrator
    password_hash = await hash_password(person.password)
    async with db.exclusive("bootstrap"), db.transaction():
        if await installation_id(db):
            return
        program = ServiceIdentity(plane.new_id("spn"))
        await db.execute(
            installation.insert().values(
                id=plane.installation_id, name=founding.name, service_principal_id=program.id, created_at=plane.now()
            )
        )
        account = await add_account(plane, person.email, person.name, password_hash)
        role = Role(id=plane.new_id(ROLE_PREFIX), name="Administrator", permissions=ADMINISTRATOR)
        bindings = [
            AccessBinding(id=plane.new_id("binding"), subject_kind="identity", subject_id=subject_id, role_id=role.id)
            for subject_id in (account.principal_id, program.id)
        ]
        await add_policy(db, Policy(service_principals=[program], roles=[role], bindings=bindings))
        await add_policy(db, founding.policy)
        namespace = await namespaces.add(plane, NamespaceCreate(name="default"), account.principal_id)
        actor = AuditActor(principal_id=account.principal_id, issuer=plane.issuer, subject=account.id)
        details = {"servicePrincipalId": program.id, "namespaceId": namespace.id}
        await audit.record(
            plane, "openclaw.installation.bootstrap", plane.installation, actor, kind="bootstrap", details=details
        )
        if deliver:
            deliver(await issue_administrator_key(plane))


async def is_founder(plane: Plane, email: str) -> bool:
    """Whether that is the account that bootstrap made, and it still administers the Installation."""
    account = await plane.db.first(select(accounts.c.id, accounts.c.email).order_by(accounts.c.created_at).limit(1))
    return account is not None and account.email == email and await is_administrator(plane, account.id)


async def issue_administrator_key(plane: Plane) -> ServiceKey:
    """A 30-day key for whoever holds the database itself."""
    async with plane.db.transaction():
        principal_id = await plane.db.scalar(select(installation.c.service_principal_id))
        key = await add_key(plane, ServiceKeyCreate(service_principal_id=principal_id, name="bootstrap-admin"))
        await audit.record(
            plane,
            "openclaw.auth.service-keys.create",
            plane.installation,
            AuditActor(principal_id=principal_id),
            kind="bootstrap",
            details={"serviceKeyId": key.id, "servicePrincipalId": principal_id},
        )
    return key


def key_file_text(plane: Plane, key: ServiceKey) -> str:
    return json.dumps({"data": key.model_dump(mode="json"), "meta": {"installationId": plane.installation_id}}) + "\n"
