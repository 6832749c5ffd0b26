"""Starting and ending sessions, and the passwords that start most of them."""

import asyncio
import secrets
from datetime import timedelta

from clawplane.control.audit import service as audit
from clawplane.control.auth import credentials, devices, records
from clawplane.control.auth.cookies import session_cookie_name, set_cookie
from clawplane.control.auth.passwords import NO_PASSWORD, hash_password, may_use_password, password_matches
from clawplane.control.errors import conflict, invalid_field, rate_limited, unauthenticated
from clawplane.control.http.call import Call, Reply, Visit
from clawplane.control.http.origins import check_sign_in_origin
from clawplane.control.http.proxies import client_of
from clawplane.control.rate_limits import RateLimit
from clawplane.schemas.auth import Done, PasswordChange, Providers, Session, SignedIn, SignIn
from clawplane.store.database import Row
from clawplane.store.tables import accounts, sessions

FAILURES = RateLimit("sign-in", uses=10, seconds=60)
ADDRESS_FAILURES = RateLimit("sign-in address", uses=20, seconds=60)
PASSWORD_CHANGES = RateLimit("password change", uses=10, seconds=60)
LONGEST_DELAY_SECONDS = 8
_LOGIN = "authentication.login"


async def sign_in(visit: Visit, body: SignIn) -> Reply[SignedIn]:
    """Start a session. An unknown email, a wrong password and a disabled account get the same answer."""
    plane, auth = visit.plane, visit.plane.auth
    check_sign_in_origin(visit.request, auth)
    account = await plane.db.first(accounts.select().filter_by(email=body.email))
    if account and (account.disabled or not may_use_password(auth, account)):
        account = None

    # The attempt is counted before it is tried, so that parallel guesses cannot outrun the limit.
    device = devices.known(visit, account) if account else None
    budget = (body.email, device or "")
    # With no trusted proxy the peer may be an ingress, and its address everybody's. Only a provider makes up for that.
    address = client_of(visit.request, auth.proxies) if (auth.proxies or auth.external) and not device else None
    excess = await ADDRESS_FAILURES.spend(plane, address) if address else None
    excess = excess or await FAILURES.spend(plane, *budget)
    if excess:
        await asyncio.sleep(min(excess.uses, LONGEST_DELAY_SECONDS))
    correct = await password_matches(account.password_hash if account else NO_PASSWORD, body.password)
    # Guessing must not lock out the people who could stop it.
    if excess and not (account and correct and await records.is_administrator(plane, account.id)):
        raise rate_limited("RATE_LIMITED", "Too many failed sign-ins. Wait, then try again.", excess.retry_after)
    if not (account and correct):
        await record_failure(visit, "INVALID_CREDENTIALS")
        raise unauthenticated("The email or the password is wrong.")
    if not excess:
        await FAILURES.reset(plane, *budget)
    if address:  # not a reset, or one account would pay for guesses at all the others
        await ADDRESS_FAILURES.refund(plane, address)
    return await start(visit, account, "password")


async def start(visit: Visit, account: Row, method: str) -> Reply[SignedIn]:
    """`account` is as it was when the person proved who they are. A change since then may have undone the proof."""
    plane, auth = visit.plane, visit.plane.auth
    token, actor = secrets.token_urlsafe(32), await records.actor_of(plane, account.id)
    async with plane.db.transaction():
        if (await records.get(plane.db, account.id, "edit")).version != account.version:
            raise unauthenticated("The account has just been changed. Sign in again.")
        await plane.db.execute(
            sessions.insert().values(
                token_hash=credentials.token_hash(auth, token),
                account_id=account.id,
                expires_at=plane.now() + auth.session_lifetime,
            )
        )
        await audit.record(
            plane, _LOGIN, plane.installation, actor, request_id=visit.request_id, details={"method": method}
        )
    return Reply(
        SignedIn(authenticated=True, session_key=credentials.session_key(auth, token)),
        cookies=[
            set_cookie(auth, session_cookie_name(auth), token, auth.session_lifetime),
            devices.cookie(visit, account),
        ],
    )


async def change_password(call: Call, body: PasswordChange) -> Reply[Done]:
    """Change the caller's own password. That ends every sign-in of theirs but the one that asks."""
    plane = call.plane
    assert call.caller.account_id
    account = await records.get(call.db, call.caller.account_id)
    if account.password_hash == NO_PASSWORD or not may_use_password(plane.auth, account):
        raise conflict("This account does not sign in with a password.")
    await PASSWORD_CHANGES.require(plane, account.id)
    if not await password_matches(account.password_hash, body.current_password):
        await record_failure(call, "INVALID_CREDENTIALS", method="password change", userId=account.id)
        raise invalid_field("currentPassword", "is wrong")
    password_hash = await hash_password(body.new_password)
    own = call.request.headers["x-api-key"] if call.caller.token_id else credentials.session_token(call)
    async with call.db.transaction():
        if (await records.get(call.db, account.id, "edit")).version != account.version:
            raise conflict("The account has just been changed. Try again.")
        account = await records.change(call.db, account.id, password_hash=password_hash)
        await records.end_sign_ins(call.db, account.id, but=credentials.token_hash(plane.auth, own or ""))
        await call.record(plane.installation, userId=account.id)
    return Reply(Done(success=True), cookies=[devices.cookie(call, account)])


async def current(visit: Visit) -> Session | None:
    """The caller's session, or null."""
    return await credentials.find_session(visit)


async def sign_out(visit: Visit) -> Reply[Done]:
    auth = visit.plane.auth
    if token := credentials.session_token(visit):
        await visit.db.execute(sessions.delete().filter_by(token_hash=credentials.token_hash(auth, token)))
    return Reply(Done(success=True), cookies=[set_cookie(auth, session_cookie_name(auth), "", timedelta(0))])


async def providers(visit: Visit) -> Providers:
    auth = visit.plane.auth
    offered = {name: bool(auth.external and name in auth.external.providers) for name in ("github", "google", "oidc")}
    return Providers(**offered, password=not auth.recovery_only, session_binding=True)


async def record_failure(visit: Visit, reason: str, **details: str | None) -> None:
    await audit.record(
        visit.plane,
        _LOGIN,
        visit.plane.installation,
        audit.UNRESOLVED,
        kind="authorization_denial",
        outcome="denied",
        request_id=visit.request_id,
        reason_code=reason,
        details=details,
    )
