"""Slack's Web API. slack-sdk is not used: it follows redirects, and reads a reply whole, however long it is."""

import json
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp

from clawplane.contracts.channel import ChannelLookupError
from clawplane.openclaw.values import dig, text
from clawplane.schemas.base import Document
from clawplane.streams import read_at_most

HOST = "slack.com"
MAX_REPLY_BYTES = 4 * 1024 * 1024

_REJECTIONS = {
    *("not_authed", "invalid_auth", "account_inactive", "token_revoked", "token_expired", "not_allowed_token_type"),
    *("accesslimited", "org_login_required"),
}
_LACKS_ACCESS = {"missing_scope", "no_permission", "access_denied", "team_access_not_granted"}
_OUTAGES = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org"}
_NOT_THERE = {"user_not_found", "user_not_visible", "channel_not_found"}


@dataclass(frozen=True)
class SlackApi:
    _session: aiohttp.ClientSession
    _token: str = field(repr=False)

    async def call(self, method: str, **query: str) -> Document:
        """Empty if what was asked for is not there. Slack's own words are never passed on."""
        verb, headers = "POST" if method == "auth.test" else "GET", {"authorization": f"Bearer {self._token}"}
        try:
            async with self._session.request(
                verb, f"https://{HOST}/api/{method}", params=query, headers=headers, allow_redirects=False
            ) as response:
                reply = await _read(response) if response.status == 200 else {}
        except TimeoutError:
            raise too_slow() from None
        except (aiohttp.ClientHttpProxyError, aiohttp.ClientProxyConnectionError):
            raise ChannelLookupError("unavailable", "The proxy opened no tunnel to Slack.") from None
        except (aiohttp.ClientError, OSError, ValueError):
            message = "Slack cannot be reached, or its certificate is not trusted."
            raise ChannelLookupError("unavailable", message) from None
        if dig(reply, "ok") is True:
            return reply
        if (error := text(reply, "error")) in _NOT_THERE:
            return {}
        raise _failure(response, error)


@asynccontextmanager
async def connected(token: str, proxy_url: str | None, tls: ssl.SSLContext, seconds: float) -> AsyncIterator[SlackApi]:
    """`seconds` is for each call. The environment's proxy variables are not read."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls), proxy=proxy_url, timeout=aiohttp.ClientTimeout(total=seconds)
    ) as session:
        yield SlackApi(session, token)


def malformed() -> ChannelLookupError:
    return ChannelLookupError("invalid_response", "Slack's answer is not what its API describes.")


def too_slow() -> ChannelLookupError:
    return ChannelLookupError("unavailable", "Slack did not answer in time.")


async def _read(response: aiohttp.ClientResponse) -> Document:
    try:
        reply = json.loads(await read_at_most(response.content.iter_any(), MAX_REPLY_BYTES) or b"")
    except (ValueError, RecursionError):
        raise malformed() from None
    return reply if isinstance(reply, dict) else {}


def _failure(response: aiohttp.ClientResponse, error: str) -> ChannelLookupError:
    if response.status == 429 or error == "ratelimited":
        wait = re.fullmatch(r"[0-9]{1,4}", response.headers.get("retry-after", ""))
        message = "Slack is limiting this token's rate."
        return ChannelLookupError("rate_limited", message, retry_after=int(wait[0]) if wait else None)
    if response.status == 401 or error in _REJECTIONS:
        return ChannelLookupError("credentials_rejected", "Slack refused the token.")
    if error in _LACKS_ACCESS:
        message = (
            "The Slack app needs the scopes users:read, channels:read and groups:read. Add them, and reinstall it."
        )
        return ChannelLookupError("missing_scope", message)
    if error == "invalid_cursor":
        return ChannelLookupError("invalid_cursor", "Slack no longer knows the cursor.")
    if response.status >= 400 or error in _OUTAGES:
        return ChannelLookupError("unavailable", "Slack is failing.")
    return malformed()
