"""From the credential on a request to the caller behind it."""

import hashlib
from dataclasses import astuple, dataclass

from sqlalchemy import bindparam, select

from clawplane.control.audit import service as audit
from clawplane.control.auth.cookies import cookie_values, session_cookie_name
from clawplane.control.errors import forbidden, unauthenticated
from clawplane.control.http.call import Call, Caller, Visit
from clawplane.control.http.origins import check_same_origin
from clawplane.control.http.route import Route
from clawplane.control.plane import AuthSettings, Plane
from clawplane.schemas.auth import Session, User
from clawplane.store.tables import accounts, personal_tokens, service_keys, sessions

PERSONAL_PREFIX = "occ_pat_"

_LIVE_KEY = select(service_keys.c.id, service_keys.c.principal_id, service_keys.c.namespace_id).where(
    service_keys.c.key_hash == bindparam("key_hash"), service_keys.c.expires_at > bindparam("now")
)
_LIVE_SESSION = (
    select(accounts.c.id, accounts.c.email, accounts.c.name)
    .join(sessions)
    .where(sessions.c.token_hash == bindparam("token_hash"), sessions.c.expires_at > bindparam("now"))
    .where(~accounts.c.disabled)
)
_LIVE_TOKEN = (
    select(personal_tokens.c.id, personal_tokens.c.account_id)
    .join(accounts)
    .where(personal_tokens.c.token_hash == bindparam("token_hash"), personal_tokens.c.expires_at > bindparam("now"))
    .where(~accounts.c.disabled)
)


@dataclass(frozen=True)
class Key:
    id: str
    principal_id: str
    namespace_id: str | None


@dataclass(frozen=True)
class Token:
    """A personal token, which acts as its account."""

    id: str
    account_id: str


Credential = Key | Token | Session


def key_hash(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def token_hash(auth: AuthSettings, token: str) -> bytes:
    """Keyed, so that changing the auth secret ends every session."""
    return auth.sign("session token", token)


def session_key(auth: AuthSettings, token: str) -> str:
    """Names a session to a page's scripts, and authenticates nothing."""
    return auth.sign("session key", token).hex()


async def find_key(plane: Plane, key: str) -> Key | None:
    row = await plane.db.first(_LIVE_KEY, {"key_hash": key_hash(key), "now": plane.now()})
    return Key(*row) if row else None


async def _find_key_or_token(plane: Plane, key: str) -> Key | Token | None:
    if not key.startswith(PERSONAL_PREFIX):
        return await find_key(plane, key)
    row = await plane.db.first(_LIVE_TOKEN, {"token_hash": token_hash(plane.auth, key), "now": plane.now()})
    if row is None:
        raise unauthenticated("This personal token has expired or was revoked. Run `clawplane login`.")
    return Token(*row)


def session_token(visit: Visit) -> str | None:
    auth = visit.plane.auth
    tokens = cookie_values(visit.request, session_cookie_name(auth))
    if not tokens:
        return None
    check_same_origin(visit.request, auth)
    if len(tokens) > 1:
        raise unauthenticated("Two session cookies were sent. Clear this site's cookies and sign in again.")
    if visit.request.headers.get("x-occ-session-key") not in (None, session_key(auth, tokens[0])):
        raise unauthenticated("x-occ-session-key belongs to another session. Reload the page.")
    return tokens[0]


async def find_session(visit: Visit) -> Session | None:
    plane = visit.plane
    token = session_token(visit)
    if token is None:
        return None
    user = await session_holder(plane, token_hash(plane.auth, token))
    return Session(authenticated=True, session_key=session_key(plane.auth, token), user=user) if user else None


async def session_holder(plane: Plane, hashed_token: bytes) -> User | None:
    row = await plane.db.first(_LIVE_SESSION, {"token_hash": hashed_token, "now": plane.now()})
    return User(id=row.id, email=row.email, name=row.name) if row else None


async def authenticate(route: Route, visit: Visit) -> Credential:
    """A key outranks a cookie, and a bad key never falls back to one."""
    headers = visit.request.headers
    key, authorization = headers.get("x-api-key"), headers.get("authorization")
    if key is None and route.credential == "bearer" and authorization and authorization[:7].lower() == "bearer ":
        key, authorization = authorization[7:].strip(), None
    found = await find_session(visit) if key is None else await _find_key_or_token(visit.plane, key)
    if authorization is not None:
        raise unauthenticated("This route takes no Authorization header. Send a service key in x-api-key.")
    if found is None:
        raise unauthenticated()
    if isinstance(found, Key) and route.credential == "person":
        raise unauthenticated("This route is for people, and takes no service key. Sign in, or run `clawplane login`.")
    if not isinstance(found, Session) and route.credential == "cookie":
        raise unauthenticated("This route is for a browser: sign in, and send no x-api-key.")
    return found


async def identify(credential: Credential, visit: Visit, action: str) -> Call:
    plane = visit.plane
    caller = await _caller(plane, credential)
    if caller is None:
        await audit.record(
            plane,
            action,
            plane.installation,
            audit.UNRESOLVED,
            kind="authorization_denial",
            outcome="denied",
            request_id=visit.request_id,
            reason_code="AUTHORIZATION_DENIED",
        )
        raise forbidden("This account has no IAM identity. Ask an administrator.")

    call = Call(plane=plane, request=visit.request, request_id=visit.request_id, caller=caller, action=action)
    scope = credential.namespace_id if isinstance(credential, Key) else None
    if scope not in (None, call.scope.namespace_id):
        await call.deny(plane.installation, f"This service key works only under /namespaces/{scope}.")
    return call


async def _caller(plane: Plane, credential: Credential) -> Caller | None:
    if isinstance(credential, Key):
        return Caller(principal_id=credential.principal_id, key_id=credential.id)
    token_id, account_id = astuple(credential) if isinstance(credential, Token) else (None, credential.user.id)
    principal_id = await plane.drivers.iam.lookup_identity(plane.issuer, account_id)
    return Caller(principal_id=principal_id, account_id=account_id, token_id=token_id) if principal_id else None
