"""Requests to GitHub's REST API: its credentials, errors and rate limits.

An error never quotes a response or an exception, as either could repeat the token.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import aiohttp

from clawplane.operator.packs.model import PackError
from clawplane.streams import Reader, read_at_most

REQUEST_SECONDS = 30
MAX_CONNECTIONS = 100  # GitHub's limit on concurrent requests
DEFAULT_PAUSE_SECONDS = 60  # what GitHub asks for when it names no time
MAX_PAUSE_SECONDS = 3600


class TooLargeError(PackError):
    """Asking for less at a time may work."""


@dataclass(frozen=True)
class Reply:
    body: bytes = field(repr=False)
    unchanged: bool
    moved_to: str | None
    """The path that the same server wants to be asked from now on."""


class GitHub:
    """One for all packs, because they share a rate limit."""

    def __init__(self, base_url: str, token: str | None, clock: Callable[[], float]) -> None:
        self._base_url = base_url.rstrip("/")
        self._token = (token or "").strip()  # a Secret made from a file ends in a line break
        self._clock = clock
        self.paused_until = clock()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=MAX_CONNECTIONS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "clawplane-operator", "X-GitHub-Api-Version": "2022-11-28"},
            timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS),
        )

    async def close(self) -> None:
        await self._session.close()

    async def get(self, path: str, media_type: str, max_bytes: int, etag: str | None = None) -> Reply:
        if self._clock() < self.paused_until:
            raise self._rate_limited()
        headers = {"Accept": media_type}
        if etag:
            headers["If-None-Match"] = f'"{etag}"'
        if self._token:
            if not (self._token.isascii() and self._token.isprintable()):
                raise PackError("the operator's GITHUB_TOKEN has a character that no token has; set it again")
            headers["Authorization"] = f"Bearer {self._token}"  # aiohttp drops it on a redirect to another origin
        try:
            async with self._session.get(self._base_url + path, headers=headers) as response:
                if response.status not in (200, 304):
                    raise await self._refusal(response)
                self._pause(_wait_asked_for(response.headers))
                if (body := await read_at_most(response.content.iter_any(), max_bytes)) is None:
                    raise TooLargeError("GitHub's answer is too large; give the pack a smaller folder or repository")
                return Reply(body, response.status == 304, self._new_path(response))
        except TimeoutError:
            raise PackError(f"GitHub did not answer in {REQUEST_SECONDS} s; check the operator's network") from None
        except aiohttp.ClientError as error:
            cause = type(error).__name__
            raise PackError(f"GitHub cannot be reached ({cause}); check the operator's network") from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> PackError:
        status, wait = response.status, _wait_asked_for(response.headers)
        if status == 429 or (status == 403 and (wait or b"rate limit" in await _start_of(response))):
            self._pause(wait or DEFAULT_PAUSE_SECONDS)
            return self._rate_limited()
        self._pause(wait)
        match status:
            case 401:
                return PackError("GitHub refused the operator's GITHUB_TOKEN; replace it, or unset it")
            case 403:
                return PackError("GitHub denied access; give the operator a GITHUB_TOKEN that may read the contents")
            case 404 | 422:  # a private repository gets the same answer as a missing one
                return PackError(
                    "GitHub has no such repository or ref; check both names, "
                    "and give the operator a GITHUB_TOKEN that may read the repository if it is private"
                )
            case 409:
                return PackError("the repository is empty; push the pack to it")
            case 451:
                return PackError("GitHub has blocked the repository for legal reasons; use another pack")
        return PackError(f"GitHub answered with HTTP {status}; wait, and the operator will try again")

    def _rate_limited(self) -> PackError:
        remedy = "" if self._token else ", or give the operator a GITHUB_TOKEN to raise it"
        return PackError(f"GitHub's rate limit is used up; wait for it to reset, which takes up to an hour{remedy}")

    def _pause(self, seconds: float) -> None:
        self.paused_until = max(self.paused_until, self._clock() + min(seconds, MAX_PAUSE_SECONDS))

    def _new_path(self, response: aiohttp.ClientResponse) -> str | None:
        url = str(response.url)
        if {step.status for step in response.history} == {301} and url.startswith(self._base_url + "/"):
            return url.removeprefix(self._base_url)
        return None


def _wait_asked_for(headers: Mapping[str, str]) -> float:
    retry_after, reset = headers.get("Retry-After", ""), headers.get("X-RateLimit-Reset", "")
    waits = [float(retry_after) if retry_after.isdecimal() else 0]
    if headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        waits.append(float(reset) - time.time())
    return max(waits)


async def _start_of(response: aiohttp.ClientResponse) -> bytes:
    return await Reader(response.content.iter_any()).read(4096)
