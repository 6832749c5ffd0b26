"""The ways back in: the recovery user, whose password works when no provider does, and the command on the server."""

from clawplane.control.audit import service as audit
from clawplane.control.auth import links, methods, records
from clawplane.control.auth.passwords import NO_PASSWORD
from clawplane.control.errors import conflict, not_found
from clawplane.control.http.call import Call
from clawplane.control.plane import Plane
from clawplane.schemas.auth import Link, Recovery, RecoveryMove, RecoveryMoved
from clawplane.store.database import Database, Row
from clawplane.store.tables import accounts

_LOCK = "recovery user"


async def read(call: Call) -> Recovery:
    methods.require_external(call.plane.auth)
    account = await current(call.db)
    if account is None:
        raise not_found("A recovery user")
    return await _render(call.plane, account)


async def move(call: Call, body: RecoveryMove) -> RecoveryMoved:
    """Make another administrator with a password the recovery user. `expectedVersion` is that account's."""
    plane = call.plane
    methods.require_external(plane.auth)
    await records.get_covered(call, body.user_id)
    async with call.db.exclusive(_LOCK):
        before = await current(call.db)
        if before is None or before.id != body.expected_current_user_id:
            raise conflict("expectedCurrentUserId is not the recovery user. Read it again.")
        await records.get_covered(call, before.id)
        async with call.db.transaction():
            account = await records.get_unchanged(call.db, body.user_id, body.expected_version)
            if not await _is_fit(plane, account):
                raise conflict("userId must name an administrator who has a password and is not disabled.")
            if changed := account.id != before.id:
                await _appoint(call.db, account, before)
                await call.record(plane.installation, userId=account.id, previousUserId=before.id)
    return RecoveryMoved(**dict(await _render(plane, account)), changed=changed)


async def ensure_recovery_user(plane: Plane, account_id: str) -> bool:
    """Appoint the account, unless one that is still fit was appointed before. Say whether a fit one is in place."""
    async with plane.db.exclusive(_LOCK), plane.db.transaction():
        before = await current(plane.db)
        if before and await _is_fit(plane, before):
            return True
        account = await plane.db.first(accounts.select().filter_by(id=account_id).with_for_update(key_share=True))
        if account is None or not await _is_fit(plane, account):
            return False
        await _appoint(plane.db, account, before)
        await _record_for_server(plane, "openclaw.auth.recovery.update", account)
    return True


async def recover(plane: Plane, account: Row) -> Link:
    """Enable the account and reset it, for whoever holds the database and the auth secret."""
    async with plane.db.transaction():
        await records.change(plane.db, account.id, disabled=False)
        await _record_for_server(plane, "openclaw.auth.accounts.recover", account)
        return await links.reset_link(plane, account.id)


async def current(db: Database) -> Row | None:
    return await db.first(accounts.select().where(accounts.c.is_recovery))


async def _is_fit(plane: Plane, account: Row) -> bool:
    usable = account.password_hash != NO_PASSWORD and not account.disabled
    return usable and await records.is_administrator(plane, account.id)


async def _appoint(db: Database, account: Row, before: Row | None) -> None:
    if before:
        await records.change(db, before.id, is_recovery=False)
    await records.change(db, account.id, is_recovery=True)


async def _render(plane: Plane, account: Row) -> Recovery:
    return Recovery(
        user_id=account.id,
        principal_id=await records.principal_of(plane, account.id),
        method_id=methods.password_method(account).method_id,
    )


async def _record_for_server(plane: Plane, action: str, account: Row) -> None:
    await audit.record(
        plane, action, plane.installation, audit.UNRESOLVED, kind="bootstrap", details={"userId": account.id}
    )
