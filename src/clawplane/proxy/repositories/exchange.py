"""One request from an Agent: who asks, what they were granted, and the call to GitHub on their behalf."""

from collections.abc import AsyncIterable, Collection, Mapping
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from clawplane.control.repositories.sessions import Holder
from clawplane.drivers.github.app import GitHubApp, Token
from clawplane.drivers.github.registry import Allowance, Registry, RegistryFile
from clawplane.proxy.repositories.tokens import Tokens
from clawplane.schemas.repositories import GrantedRepository, Profile
from clawplane.store.database import Database
from clawplane.streams import read_at_most

MIB = 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class Limits:
    git_push_input_bytes: int = 2048 * MIB  # GitHub's own
    git_fetch_input_bytes: int = 16 * MIB
    api_input_bytes: int = 4 * MIB
    api_response_bytes: int = 16 * MIB
    exchanges: int = 256
    exchanges_per_session: int = 16
    exchange_ms: int = 3_600_000


@dataclass(frozen=True, kw_only=True)
class Broker:
    db: Database
    installation_id: str
    registry: RegistryFile
    github: GitHubApp
    tokens: Tokens
    profiles: Collection[Profile]
    limits: Limits


class RefusedError(Exception):
    """The message is shown to the Agent. The status is never 401, at which git would ask for a password."""

    def __init__(self, status: int, code: str, message: str, *, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.retry_after = status, code, message, retry_after


def too_large(what: str, limit: int) -> RefusedError:
    return RefusedError(413, "TOO_LARGE", f"{what} is over the broker's limit of {limit} bytes.")


@dataclass(frozen=True)
class Exchange:
    broker: Broker
    registry: Registry
    holder: Holder
    request: web.BaseRequest

    @property
    def allowances(self) -> list[Allowance]:
        """Those whose grants still hold."""
        return [allowance for each in self.holder.bindings if (allowance := self._honoured(each))]

    def allowance(self, *, name: str = "", repository_id: str = "") -> Allowance:
        named = (each.repository_id for each in self.registry.repositories if each.repository.lower() == name.lower())
        wanted = repository_id or next(named, None)
        binding = next((each for each in self.holder.bindings if each.grant.repository_id == wanted), None)
        if binding is None:
            own = ", ".join(each.name for each in self.allowances) or "none"
            raise RefusedError(
                403, "REPOSITORY_NOT_BOUND", f"This Agent has no access to that repository. It has: {own}."
            )
        if allowance := self._honoured(binding):
            return allowance
        if binding.profile not in self.broker.profiles:
            message = f"The broker's sessionPolicy.allowedProfiles leaves out {binding.profile}."
            raise RefusedError(403, "PROFILE_NOT_ALLOWED", message)
        message = f"The policy for {binding.repository_ref} has changed since this Agent was deployed. Deploy it again."
        raise RefusedError(403, "GRANT_CHANGED", message)

    async def body(self, limit: int) -> bytes:
        """Any compression is undone, so the limit is on what GitHub gets."""
        if (body := await read_at_most(self.request.content.iter_any(), limit)) is None:
            raise too_large("The request", limit)
        return body

    async def ask_github(
        self,
        url: str,
        allowance: Allowance,
        permissions: Mapping[str, str],
        *,
        passing: Collection[str],
        body: bytes | AsyncIterable[bytes],
        for_git: bool = False,
    ) -> tuple[aiohttp.ClientResponse, Token]:
        """Of the Agent's headers, only those named in `passing` go along. The caller closes the reply."""
        github, tokens, request = self.broker.github, self.broker.tokens, self.request
        headers = {name: request.headers[name] for name in passing if name in request.headers}
        for _ in range(2 if isinstance(body, bytes) else 1):  # a stream cannot be sent again
            token = await tokens.get(self.registry, self.holder, allowance, permissions)
            headers["authorization"] = token.as_header(for_git=for_git)
            reply = await github.http.request(
                request.method, URL(url, encoded=True), headers=headers, data=body or None, allow_redirects=False
            )
            if reply.status != 401:
                return reply, token
            reply.close()
            tokens.forget(token)
        raise RefusedError(502, "TOKEN_REFUSED", "GitHub refused the broker's token. Try again.")

    def _honoured(self, binding: GrantedRepository) -> Allowance | None:
        today = self.registry.allowance(self.holder.namespace_id, binding.repository_ref, binding.profile)
        return today if today and today.granted == binding and binding.profile in self.broker.profiles else None
