"""An account's row, and the changes to it that several routes share."""

from typing import Any

from sqlalchemy.dialects.postgresql import insert

from clawplane.contracts import Policy, Principal, Resource
from clawplane.control import rows
from clawplane.control.errors import conflict, not_found
from clawplane.control.http.call import Call
from clawplane.control.iam.decisions import decide
from clawplane.control.iam.policy import add_policy
from clawplane.control.plane import Plane
from clawplane.schemas.audit import AuditActor
from clawplane.schemas.auth import Account
from clawplane.store.database import Database, Row
from clawplane.store.tables import accounts, logins, personal_tokens, sessions, sign_in_attempts, sign_in_links


async def add_account(plane: Plane, email: str, name: str | None, password_hash: str) -> Account:
    """Add the account and its Principal, who has no grants yet."""
    account = Account(id=plane.new_id("usr"), email=email, name=name or email, principal_id=plane.new_id("prn"))
    added = await plane.db.first(
        insert(accounts)
        .values(id=account.id, email=email, name=account.name, password_hash=password_hash, created_at=plane.now())
        .on_conflict_do_nothing()
        .returning(accounts.c.id)
    )
    if added is None:
        raise conflict("email already has an account.")
    await add_policy(plane.db, Policy(principals=[Principal(account.principal_id, plane.issuer, account.id)]))
    return account


async def get(db: Database, account_id: str, lock: rows.Lock | None = None) -> Row:
    account = await db.first(rows.locked(accounts.select().filter_by(id=account_id), lock))
    if account is None:
        raise not_found("That account")
    return account


async def principal_of(plane: Plane, account_id: str) -> str | None:
    return await plane.drivers.iam.lookup_identity(plane.issuer, account_id)


async def actor_of(plane: Plane, account_id: str) -> AuditActor:
    return AuditActor(principal_id=await principal_of(plane, account_id), issuer=plane.issuer, subject=account_id)


async def is_administrator(plane: Plane, account_id: str) -> bool:
    principal_id = await principal_of(plane, account_id)
    return bool(principal_id and (await decide(plane, principal_id, "administer", plane.installation)).decision.allowed)


async def get_covered(call: Call, account_id: str) -> Row:
    """Whoever can change an account can become it, so they must hold all that it holds. Call outside a transaction."""
    account = await get(call.db, account_id)
    if principal_id := await principal_of(call.plane, account.id):
        await require_coverage(call, principal_id, call.plane.installation)
    return account


async def require_coverage(call: Call, principal_id: str, scope: Resource) -> None:
    if not await call.plane.drivers.iam.covers(call.caller.principal_id, principal_id):
        await call.deny(scope, f"{principal_id} holds permissions that you do not.")


async def get_unchanged(db: Database, account_id: str, expected_version: int | None) -> Row:
    """Holds the row until the transaction ends."""
    account = await get(db, account_id, "edit")
    if expected_version not in (None, account.version):
        raise conflict("expectedVersion is not the account's version. Read the account again.")
    return account


async def change(db: Database, account_id: str, *, expected_version: int | None = None, **values: Any) -> Row:
    """Raise the account's version, and hold its row until the transaction ends."""
    await get_unchanged(db, account_id, expected_version)
    changed = accounts.update().filter_by(id=account_id).values(version=accounts.c.version + 1, **values)
    return await db.one(changed.returning(accounts))


async def end_sign_ins(db: Database, account_id: str, *, but: bytes | None = None) -> None:
    """End all that lets anyone act as the account with no password, but for the one token that has the hash `but`."""
    # Logins go first: one that is being collected now makes this wait, and its token is then seen.
    await db.execute(logins.delete().filter_by(account_id=account_id))
    for table in sign_in_links, sessions, personal_tokens:
        await db.execute(table.delete().filter_by(account_id=account_id).where(table.c.token_hash != but))


async def forget_expired(plane: Plane) -> None:
    for table in sessions, personal_tokens, logins, sign_in_links, sign_in_attempts:
        await plane.db.execute(table.delete().where(table.c.expires_at < plane.now()))
