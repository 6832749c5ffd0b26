"""ServiceAccounts, as far as they go without a ServiceAccount Driver."""

from typing import NoReturn

from sqlalchemy import select

from clawplane.control import rows
from clawplane.control.errors import conflict
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam.policy import forget_resources
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.base import Empty
from clawplane.schemas.envelope import NamedPageQuery
from clawplane.schemas.service_accounts import Credential, CredentialUpdate, ServiceAccount, ServiceAccountCreate
from clawplane.store.database import Row
from clawplane.store.tables import agents, service_accounts


def render(row: Row) -> ServiceAccount:
    credential = Credential(kind=row.credential["kind"]) if row.credential else None
    return ServiceAccount(id=row.id, namespace_id=row.namespace_id, name=row.name, credential=credential)


async def create(call: Call, body: ServiceAccountCreate) -> ServiceAccount:
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        row = await rows.add_named(
            call.db, service_accounts, id=call.plane.new_id("sa"), namespace_id=call.namespace_id, name=body.name
        )
        await call.record(call.resource("service_account", row.id))
    return render(row)


async def list_all(call: Call, query: NamedPageQuery) -> Reply[list[ServiceAccount]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, service_accounts, query, render)


async def read(call: Call) -> ServiceAccount:
    return render(await rows.get(call, service_accounts, call["serviceAccountId"]))


async def issue_credential(call: Call, body: Empty) -> NoReturn:
    await read(call)
    raise conflict("Issuing a credential needs a ServiceAccount Driver.", "SERVICE_ACCOUNT_DRIVER_NOT_CONFIGURED")


async def set_credential(call: Call, body: CredentialUpdate) -> ServiceAccount:
    """Point the account at a credential that the operator has stored."""
    async with call.db.transaction():
        row = await rows.get(call, service_accounts, call["serviceAccountId"], "edit")
        edit = service_accounts.update().filter_by(id=row.id).values(credential=body.model_dump(mode="json"))
        row = await call.db.one(edit.returning(service_accounts))
        await call.record(call.resource("service_account", row.id))
    return render(row)


async def delete(call: Call) -> None:
    async with call.db.transaction():
        row = await rows.get(call, service_accounts, call["serviceAccountId"], "delete")
        if user := await call.db.scalar(select(agents.c.id).filter_by(service_account_id=row.id).limit(1)):
            raise conflict(f"Agent {user} uses this ServiceAccount. Change its harnessAuth first.")
        await call.db.execute(service_accounts.delete().filter_by(id=row.id))
        removed = await forget_resources(call.db, [row.id])
        await call.record(call.resource("service_account", row.id), removedAccessBindings=removed)
