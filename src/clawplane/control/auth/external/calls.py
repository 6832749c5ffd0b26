"""Calls to a provider, and the ways in which a sign-in there fails."""

import asyncio
import json
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp

from clawplane.control.auth.external.settings import ExternalSignIn
from clawplane.streams import read_at_most

TIMEOUT_SECONDS = 10
MAX_BYTES = 64 * 1024


class SignInError(Exception):
    """`reason` is the audit log's code. `explanation` is for an operator, and quotes nothing that is secret."""

    def __init__(self, reason: str, explanation: str) -> None:
        super().__init__(explanation)
        self.reason = reason
        self.explanation = explanation


def rejected(explanation: str) -> SignInError:
    return SignInError("PROVIDER_REJECTED", explanation)


def outage(explanation: str) -> SignInError:
    return SignInError("PROVIDER_UNAVAILABLE", explanation)


@dataclass(frozen=True, kw_only=True)
class Trip:
    """What ties a provider's answer to one attempt."""

    redirect_uri: str
    verifier: str
    nonce: str


@dataclass(frozen=True, kw_only=True)
class Identity:
    subject: str
    verified_email: str | None
    name: str | None
    groups: frozenset[str]


@asynccontextmanager
async def calling(external: ExternalSignIn) -> AsyncIterator[aiohttp.ClientSession]:
    """The calls of the block share one time limit."""
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=external.tls or True),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"accept": "application/json", "user-agent": "clawplane"},
            ) as http,
        ):
            yield http
    except TimeoutError:
        raise outage(f"The provider did not answer within {TIMEOUT_SECONDS} s.") from None
    except aiohttp.ClientError as error:
        raise outage(f"The provider could not be reached: {type(error).__name__}.") from None


async def fetch(http: aiohttp.ClientSession, what: str, url: str, *, also: Collection[int] = (), **request: Any) -> Any:
    """The JSON of a 200, or of a status in `also`. With `data`, it is a POST."""
    async with http.request("POST" if "data" in request else "GET", url, allow_redirects=False, **request) as response:
        if response.status != 200 and response.status not in also:
            raise outage(f"The provider answered {response.status} when asked for {what}.")
        if (raw := await read_at_most(response.content.iter_any(), MAX_BYTES)) is None:
            raise outage(f"The provider sent more than {MAX_BYTES} bytes when asked for {what}.")
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        raise outage(f"The provider sent no JSON when asked for {what}.") from None


async def exchange(http: aiohttp.ClientSession, url: str, wanted: str, **request: Any) -> str:
    """Trade a code for the token called `wanted`. GitHub reports an error with 200, and others with 400 or 401."""
    match await fetch(http, "a token", url, also=(400, 401), **request):
        case {"error": str(code)}:
            raise rejected(f"The provider refused the code: {code[:64]!a}.")
        case dict(answer) if isinstance(token := answer.get(wanted), str) and token.isascii() and token.isprintable():
            return token
    raise outage(f"The provider's answer has no {wanted}.")
