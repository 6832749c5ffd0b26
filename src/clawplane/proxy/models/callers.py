"""Who holds a token, and the key that their calls are made with.

Every call asks the database about its token, so a revocation or a new key counts from the very next one. Calls that
arrive together share one query, and what a revision froze is read only when the answer has changed.
"""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from yarl import URL

from clawplane.control import rows
from clawplane.control.agents.records import key_secret
from clawplane.control.deployments.revisions import content_of
from clawplane.control.model_proxy import tokens
from clawplane.control.model_proxy.tokens import Pass
from clawplane.control.plane import Plane
from clawplane.control.secrets.records import committed_value
from clawplane.control.usage.ledger import GATHER_SECONDS
from clawplane.proxy.models.headers import configured_headers
from clawplane.proxy.models.refusals import RefusedError
from clawplane.schemas.model_proxy import ModelRoute
from clawplane.store.tables import revisions, secrets

REMEMBER_SECONDS = 300


@dataclass(frozen=True, kw_only=True)
class Caller:
    namespace_id: str
    agent_id: str
    revision_id: str
    serving: bool
    """False while its deploy is checking the key."""
    route: ModelRoute
    headers: Mapping[str, str | None]
    key: str | None = field(repr=False)


class Callers:
    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._one_query = asyncio.Lock()
        self._next: tuple[set[bytes], asyncio.Task[dict[bytes, Pass]]] | None = None
        self._known: dict[Pass, asyncio.Task[Caller]] = {}
        self._forget_at = 0.0

    async def holder_of(self, token: str) -> Caller:
        found = await self._pass_of(tokens.digest(token)) if token.startswith(tokens.PREFIX) else None
        if found is None:
            raise _no_token()
        if (now := time.monotonic()) > self._forget_at:
            self._known, self._forget_at = {}, now + REMEMBER_SECONDS
        loading = self._known.get(found)
        if loading is None or (loading.done() and loading.exception()):
            loading = self._known[found] = asyncio.create_task(_load(self._plane, found))
        return await asyncio.shield(loading)

    async def _pass_of(self, token_hash: bytes) -> Pass | None:
        if self._next is None:
            self._next = (hashes := set[bytes]()), asyncio.create_task(self._query(hashes))
        hashes, query = self._next
        hashes.add(token_hash)
        return (await asyncio.shield(query)).get(token_hash)

    async def _query(self, hashes: set[bytes]) -> dict[bytes, Pass]:
        async with self._one_query:
            await asyncio.sleep(GATHER_SECONDS)
            self._next = None  # whoever comes later needs a later answer
            return await tokens.passes(self._plane.db, hashes)


async def _load(plane: Plane, found: Pass) -> Caller:
    revision = await plane.db.first(revisions.select().filter_by(id=found.revision_id))
    if revision is None or (route := (content := content_of(revision)).model_route) is None:
        raise _no_token()
    secret = key_secret(content.harness_auth)
    return Caller(
        namespace_id=revision.namespace_id,
        agent_id=revision.agent_id,
        revision_id=revision.id,
        serving=found.serving,
        route=route,
        headers=configured_headers(content.configuration, route.provider),
        key=await _key(plane, revision.namespace_id, secret.id, URL(route.base_url)) if secret else None,
    )


async def _key(plane: Plane, namespace_id: str, secret_id: str, provider: URL) -> str:
    async with plane.db.shared(secret_id):
        secret = await rows.find(plane.db, secrets, namespace_id, secret_id)
        if secret is None or secret.driver_id != plane.drivers.secret.id:
            raise _unusable_key(f"Secret {secret_id} is gone, or is kept by a Driver that is not selected.")
        if secret.allowed_hosts and provider.raw_host not in secret.allowed_hosts:
            raise _unusable_key(f"The allowedHosts of Secret {secret_id} do not include {provider.raw_host}.")
        key = (await committed_value(plane, secret)).strip()
    if not (key.isascii() and key.isprintable()):
        raise _unusable_key("The model key has a line break or a character that is not ASCII.")
    return key


def _no_token() -> RefusedError:
    message = "This token is unknown or revoked, or its revision has been stopped or replaced. Deploy the Agent."
    return RefusedError("CLAWPLANE_TOKEN_REFUSED", message, 401)


def _unusable_key(message: str) -> RefusedError:
    return RefusedError("CLAWPLANE_KEY_UNUSABLE", message)
