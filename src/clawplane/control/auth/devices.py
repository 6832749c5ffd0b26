"""Browsers that have signed in before. Each has its own budget of wrong passwords, which strangers cannot spend."""

import hmac
import secrets
from datetime import timedelta

from clawplane.control.auth.cookies import cookie_values, device_cookie_name, set_cookie
from clawplane.control.http.call import Visit
from clawplane.control.plane import AuthSettings
from clawplane.store.database import Row

LIFETIME = timedelta(days=90)
ACCOUNTS_PER_DEVICE = 3


def known(visit: Visit, account: Row) -> str | None:
    """What the browser was given when it last signed in to this account."""
    for entry in _entries(visit):
        if hmac.compare_digest(entry, _entry(visit.plane.auth, account, entry.partition(".")[0])):
            return entry
    return None


def cookie(visit: Visit, account: Row) -> str:
    auth = visit.plane.auth
    own = known(visit, account) or _entry(auth, account, secrets.token_hex(12))
    entries = [own, *(entry for entry in _entries(visit) if entry != own)][:ACCOUNTS_PER_DEVICE]
    return set_cookie(auth, device_cookie_name(auth), "|".join(entries), LIFETIME, "Strict")


def _entries(visit: Visit) -> list[str]:
    values = cookie_values(visit.request, device_cookie_name(visit.plane.auth))
    entries = values[0].split("|")[:ACCOUNTS_PER_DEVICE] if values else []
    return [entry for entry in entries if entry.isascii() and entry.replace(".", "").isalnum()]


def _entry(auth: AuthSettings, account: Row, nonce: str) -> str:
    """Tied to the password's hash, so that a new password forgets every device."""
    return f"{nonce}.{auth.sign('known device', account.id, account.password_hash, nonce).hex()}"
