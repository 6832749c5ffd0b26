"""ChatGPT's device-code flow, as Codex's own `login --device-auth` goes through it. It is not RFC 8628."""

import asyncio
import json
import re
from base64 import urlsafe_b64decode
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import aiohttp

from clawplane.control.errors import ApiError, conflict, rate_limited, unavailable
from clawplane.egress import EgressPolicy, EgressRefusedError
from clawplane.openclaw.values import dig, section, text
from clawplane.schemas.base import Document, format_time
from clawplane.streams import read_at_most

ISSUER = "https://auth.openai.com"
CLIENT_ID = "app_EMoamEEZ73f0CkXaXp7hrann"  # Codex's, which is public, and the one that it refreshes the tokens under
CODE_LIFETIME = timedelta(minutes=15)
SECONDS = 12
MAX_REPLY_BYTES = 48 * 1024  # so that the tokens fit in a Secret
DEFAULT_INTERVAL, MAX_INTERVAL = 5, 60


@dataclass(frozen=True)
class DeviceCode:
    id: str = field(repr=False)
    user_code: str


def verification_url() -> str:
    return f"{ISSUER}/codex/device"


async def request_code(egress: EgressPolicy) -> tuple[DeviceCode, int]:
    """And the seconds to leave between two polls."""
    status, reply = await _post(egress, "/api/accounts/deviceauth/usercode", json={"client_id": CLIENT_ID})
    if status >= 300:
        raise _failed(status)
    code = DeviceCode(text(reply, "device_auth_id"), text(reply, "user_code") or text(reply, "usercode"))
    if not (_is_word(code.id) and re.fullmatch("[A-Za-z0-9-]{1,32}", code.user_code)):
        raise _invalid()
    interval = re.fullmatch("[0-9]{1,9}", str(reply.get("interval")).strip())
    return code, min(int(interval[0]) or DEFAULT_INTERVAL, MAX_INTERVAL) if interval else DEFAULT_INTERVAL


async def redeem(egress: EgressPolicy, code: DeviceCode, now: datetime) -> str | None:
    """The text of Codex's auth.json, or None until the person has approved."""
    asked = {"device_auth_id": code.id, "user_code": code.user_code}
    status, grant = await _post(egress, "/api/accounts/deviceauth/token", json=asked)
    if status in (403, 404):
        return None
    _require_granted(status)
    proof = {"code": text(grant, "authorization_code"), "code_verifier": text(grant, "code_verifier")}
    if not all(map(_is_word, proof.values())):
        raise _invalid()
    exchange = {"grant_type": "authorization_code", "client_id": CLIENT_ID, **proof}
    status, issued = await _post(
        egress, "/oauth/token", data=exchange | {"redirect_uri": f"{ISSUER}/deviceauth/callback"}
    )
    _require_granted(status)
    tokens = {name: text(issued, name) for name in ("id_token", "access_token", "refresh_token")}
    if not all(map(_is_word, tokens.values())):
        raise _invalid()
    account = {"account_id": _account_of(tokens["id_token"])}
    saved = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": tokens | account}
    return json.dumps(saved | {"last_refresh": format_time(now)})


def _account_of(id_token: str) -> str:
    """The token came straight from its issuer, and grants nothing here, so its signature is not checked."""
    try:
        claims = json.loads(urlsafe_b64decode(id_token.split(".")[1] + "=="))
    except (ValueError, IndexError, RecursionError):
        raise _invalid() from None
    account_id = dig(claims, "https://api.openai.com/auth", "chatgpt_account_id")
    if not (isinstance(account_id, str) and _is_word(account_id) and len(account_id) <= 200):
        raise conflict("That account has no ChatGPT workspace. Start again, and sign in with one that has.")
    return account_id


async def _post(egress: EgressPolicy, path: str, **body: Any) -> tuple[int, Document]:
    try:
        async with asyncio.timeout(SECONDS), egress.request("POST", ISSUER + path, **body) as response:
            if response.status == 429:
                wait = re.fullmatch("[1-9][0-9]{0,2}", response.headers.get("retry-after", ""))
                raise rate_limited("RATE_LIMITED", "ChatGPT is limiting sign-ins.", int(wait[0]) if wait else 30)
            if response.status >= 300:  # its words may quote a code, so they are not read
                return response.status, {}
            raw = await read_at_most(response.content.iter_any(), MAX_REPLY_BYTES) or b""
    except TimeoutError:
        raise unavailable(f"ChatGPT did not answer within {SECONDS} s. Try again.") from None
    except (aiohttp.ClientError, OSError, EgressRefusedError):
        raise unavailable("ChatGPT's sign-in cannot be reached, or its certificate is not trusted.") from None
    try:
        return response.status, section(json.loads(raw))
    except (ValueError, RecursionError):
        raise _invalid() from None


def _require_granted(status: int) -> None:
    if 400 <= status < 500 and status != 408:
        raise conflict("ChatGPT has refused this login, or its code is used up. Start another.")
    if status >= 300:
        raise _failed(status)


def _is_word(value: str) -> bool:
    return re.fullmatch("[!-~]+", value) is not None


def _failed(status: int) -> ApiError:
    return unavailable(f"ChatGPT's sign-in answered {status}. Try again later.")


def _invalid() -> ApiError:
    return unavailable("ChatGPT's sign-in gave a reply that cannot be used. Try again later.")
