"""The GitHub App: its key buys installation tokens, each for one repository."""

import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import aiohttp
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from joserfc import jwt
from joserfc.jwk import RSAKey
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from clawplane.contracts import DependencyUnavailableError
from clawplane.credential_files import read_pem
from clawplane.documents import DocumentError
from clawplane.drivers.github.files import BadFileError
from clawplane.drivers.github.registry import Registry
from clawplane.streams import read_at_most

API_VERSION = "2026-03-10"
_MAX_REPLY_BYTES = 1024 * 1024
_REFUSALS = {
    401: "GitHub refuses the App's key. Check appId, the key and the broker's clock.",
    403: "GitHub refuses the App's installation, which may be suspended.",
    404: "GitHub does not know the App's installation. Check githubInstallationId.",
    422: "The App's installation lacks this repository, or a permission of this profile.",
}


@dataclass(frozen=True)
class Addresses:
    api: str = "https://api.github.com"
    git: str = "https://github.com"


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    expires_at: float
    """By `time.monotonic`."""

    def as_header(self, *, for_git: bool) -> str:
        basic = b64encode(f"x-access-token:{self.value}".encode()).decode()
        return f"Basic {basic}" if for_git else f"Bearer {self.value}"


class _Reached(BaseModel):
    id: int


class _Minted(BaseModel, cache_strings="keys"):  # or Pydantic would keep the token
    token: Annotated[str, Field(pattern=r"^[!-~]{8,}$")]
    expires_at: AwareDatetime
    permissions: dict[str, str]
    repositories: list[_Reached] = []


class MintError(DependencyUnavailableError):
    def __init__(self, message: str, *, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Set if GitHub's rate limit was the cause."""

    @classmethod
    def limited(cls, seconds: int) -> "MintError":
        return cls(f"GitHub is limiting the App's requests. Try again in {seconds} s.", retry_after=seconds)


def read_key(path: Path) -> RSAKey:
    try:
        pem = read_pem(path).encode()
    except DocumentError as error:
        raise BadFileError(f"{error}.") from None
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = load_pem_private_key(pem, password=None)
        if isinstance(key, RSAPrivateKey) and 2048 <= key.key_size <= 8192:
            return RSAKey.import_key(key)
    raise BadFileError(f"{path}: must hold the App's private key: RSA of 2048 to 8192 bits, PEM, with no passphrase.")


@dataclass(frozen=True)
class GitHubApp:
    http: aiohttp.ClientSession
    key: RSAKey = field(repr=False)
    addresses: Addresses
    timeout_seconds: float = 30

    async def mint(self, registry: Registry, repository_id: str, permissions: Mapping[str, str]) -> Token:
        now = int(time.time())
        signed = jwt.encode({"alg": "RS256"}, {"iat": now - 60, "exp": now + 300, "iss": registry.app_id}, self.key)
        path = f"/app/installations/{registry.github_installation_id}/access_tokens"
        wanted = {"repository_ids": [int(repository_id)], "permissions": dict(permissions)}
        try:
            async with self._call("POST", path, signed, wanted) as reply:
                body = await read_at_most(reply.content.iter_any(), _MAX_REPLY_BYTES) or b""
        except (aiohttp.ClientError, TimeoutError):
            raise MintError("GitHub cannot be reached. Try again later.") from None
        if reply.status != 201:
            raise _refusal(reply, body)
        try:
            minted = _Minted.model_validate_json(body)
        except ValidationError:
            raise MintError("GitHub's reply held no usable token. Try again later.") from None
        # An hour is GitHub's own limit, which holds even if our clock is behind.
        token = Token(minted.token, time.monotonic() + min(minted.expires_at.timestamp() - now, 3600))
        within = all(permissions.get(name) in (level, "write") for name, level in minted.permissions.items())
        if not within or [each.id for each in minted.repositories] != [int(repository_id)]:
            await self.revoke(token)
            raise MintError("GitHub offered a wider token than was asked for, so it was not used.")
        return token

    async def revoke(self, token: Token) -> bool:
        """Whether it is now of no use."""
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._call("DELETE", "/installation/token", token.value) as reply:
                return reply.status in (204, 401)
        return False

    def _call(
        self, method: str, path: str, credential: str, body: object = None
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        headers = {
            "authorization": f"Bearer {credential}",
            "accept": "application/vnd.github+json",
            "x-github-api-version": API_VERSION,
        }
        timeout = aiohttp.ClientTimeout(total=self.timeout_seconds)
        url = self.addresses.api + path
        return self.http.request(method, url, headers=headers, json=body, timeout=timeout, allow_redirects=False)


def _refusal(reply: aiohttp.ClientResponse, body: bytes) -> MintError:
    """A rate limit is a 403 or a 429, with a time to wait, a time of reset, or only its words."""
    after, reset = (reply.headers.get(name, "")[:12] for name in ("retry-after", "x-ratelimit-reset"))
    spent = reply.headers.get("x-ratelimit-remaining") == "0"
    if reply.status == 429 or (reply.status == 403 and (after or spent or b"rate limit" in body)):
        seconds = int(after) if after.isdecimal() else int(reset) - time.time() if spent and reset.isdecimal() else 60
        return MintError.limited(round(min(max(seconds, 1), 3600)))
    return MintError(_REFUSALS.get(reply.status, f"GitHub answered {reply.status} when asked for a token. Try again."))
