"""ChatGPT's plugin catalog, asked as Codex asks it. A reply may quote the token, so no error repeats one."""

import asyncio
import json
import re
import ssl
from base64 import urlsafe_b64decode
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from clawplane.contracts.plugin import CatalogCredential, PluginDiscoveryError
from clawplane.credential_files import trusting
from clawplane.drivers.plugin.entries import app_ids, hosted_entry, malformed, tools_of
from clawplane.openclaw.plugins import codex_name
from clawplane.openclaw.values import dig, items, section, text
from clawplane.schemas.base import Document
from clawplane.schemas.plugin_catalog import CatalogEntry, CatalogPage
from clawplane.streams import read_at_most

ROOT = URL("https://chatgpt.com/backend-api/ps")
WHOAMI = URL("https://auth.openai.com/api/accounts/v1/user-auth-credential/whoami")
PAGE_SIZE = 20
MAX_APPS = 100
MAX_REPLY_BYTES = 4 * 1024 * 1024

_HEADER_VALUE = re.compile(r"[!-~]{1,16384}")
_REMOTE_ID = re.compile(r"[A-Za-z0-9_~-]+")


class _MissingError(PluginDiscoveryError):
    def __init__(self) -> None:
        super().__init__("unavailable", "ChatGPT answered 404. Try again later.")


@dataclass(frozen=True)
class _Caller:
    session: aiohttp.ClientSession
    token: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)

    async def ask(self, url: URL, body: Document | None = None) -> Document:
        headers = {"Authorization": f"Bearer {self.token}", **self.headers}
        method = "GET" if body is None else "POST"
        async with self.session.request(method, url, json=body, headers=headers, allow_redirects=False) as response:
            if response.status != 200:
                raise _refusal(response)
            raw = await read_at_most(response.content.iter_any(), MAX_REPLY_BYTES) or b""
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(raw), dict) and json.dumps(self.token)[1:-1] not in json.dumps(reply):
                return reply
        raise malformed()


@dataclass(frozen=True, kw_only=True)
class HostedCatalog:
    root: URL = ROOT
    whoami: URL = WHOAMI
    seconds: float = 15
    """For all the calls of one search or lookup."""
    extra_ca_path: Path | None = None

    @property
    def hosts(self) -> set[str]:
        return {str(self.root.host), str(self.whoami.host)}

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return trusting(self.extra_ca_path)

    async def search(self, credential: CatalogCredential, words: str, cursor: str | None) -> CatalogPage:
        async with self._as(credential) as caller:
            return await self._page(caller, words, cursor)

    async def details(self, credential: CatalogCredential, plugin_id: str) -> CatalogEntry | None:
        async with self._as(credential) as caller:
            if name := codex_name(plugin_id):
                found = (await self._page(caller, name, None)).plugins
                plugin_id = next((each.remote_id or "" for each in found if each.id == plugin_id), "")
            if not _REMOTE_ID.fullmatch(plugin_id):
                return None
            try:
                plugin = await caller.ask(self.root / "plugins" / plugin_id)
            except _MissingError:
                return None
            entry, wanted = hosted_entry(plugin), app_ids(plugin)
            if entry.remote_id != plugin_id or len(wanted) > MAX_APPS:
                raise malformed()
            if not wanted:
                return entry
            reply = await caller.ask(self.root / "apps/batch", {"app_ids": wanted, "include_tools": True})
        apps = {text(app, "id"): app for app in items(reply, "apps") if isinstance(dig(app, "tools"), list)}
        if not apps.keys() >= set(wanted):  # a part of the list would pass for the whole
            return entry
        return entry.model_copy(update={"tools": [tool for each in wanted for tool in tools_of(apps[each])]})

    async def _page(self, caller: _Caller, words: str, cursor: str | None) -> CatalogPage:
        query = {"scope": "GLOBAL", "limit": str(PAGE_SIZE), "q": words, "pageToken": cursor}
        url = self.root / "plugins" / ("search" if words else "list")
        reply = await caller.ask(url % {name: value for name, value in query.items() if value})
        following = text(reply, "pagination", "next_page_token") or None
        if not isinstance(reply.get("plugins"), list) or (following and not _can_follow(following, cursor)):
            raise malformed()
        return CatalogPage(plugins=[hosted_entry(each) for each in reply["plugins"]], next_cursor=following)

    @asynccontextmanager
    async def _as(self, credential: CatalogCredential) -> AsyncIterator[_Caller]:
        token, account = _read(credential)
        connector = aiohttp.TCPConnector(ssl=self._tls)
        try:
            async with aiohttp.ClientSession(connector=connector) as session, asyncio.timeout(self.seconds):
                # Which workspace a token is of is for its issuer to say.
                account = account or await _Caller(session, token).ask(self.whoami)
                if not _HEADER_VALUE.fullmatch(account_id := text(account, "chatgpt_account_id")):
                    raise malformed()
                headers = {"ChatGPT-Account-ID": account_id, "OAI-Product-Sku": "codex"}
                if dig(account, "chatgpt_account_is_fedramp") is True:
                    headers["X-OpenAI-Fedramp"] = "true"
                yield _Caller(session, token, headers)
        except TimeoutError:
            raise PluginDiscoveryError("unavailable", f"ChatGPT did not answer within {self.seconds:g} s.") from None
        except (aiohttp.ClientError, OSError):
            message = "ChatGPT cannot be reached, or its certificate is not trusted."
            raise PluginDiscoveryError("unavailable", message) from None


def _read(credential: CatalogCredential) -> tuple[str, Any]:
    """The bearer token, and what is known of its account."""
    if credential.kind == "token":
        token = credential.value.strip()
        if token.startswith("at-") and _HEADER_VALUE.fullmatch(token):  # an API key is not sent to find out
            return token, None
        raise PluginDiscoveryError("credentials_rejected", "That is no personal access token: they begin with at-.")
    with suppress(ValueError, RecursionError):
        tokens = dig(json.loads(credential.value), "tokens")
        _, claims, _ = text(tokens, "id_token").split(".")
        account = section(json.loads(urlsafe_b64decode(claims + "==")), "https://api.openai.com/auth")
        if _HEADER_VALUE.fullmatch(token := text(tokens, "access_token")):
            return token, {"chatgpt_account_id": text(tokens, "account_id")} | account
    raise PluginDiscoveryError("credentials_rejected", "That Secret holds no finished device login. Sign in again.")


def _can_follow(following: str, cursor: str | None) -> bool:
    return following != cursor and len(following) <= 8192 and following.isprintable()


def _refusal(response: aiohttp.ClientResponse) -> PluginDiscoveryError:
    if response.status in (401, 403):
        return PluginDiscoveryError("credentials_rejected", "ChatGPT refused the credential. It may have expired.")
    if response.status == 429:
        wait = re.fullmatch(r"[0-9]{1,4}", response.headers.get("retry-after", ""))
        message = "ChatGPT is limiting this credential's rate."
        return PluginDiscoveryError("rate_limited", message, retry_after=int(wait[0]) if wait else None)
    if response.status == 404:
        return _MissingError()
    return PluginDiscoveryError("unavailable", f"ChatGPT answered {response.status}. Try again later.")
