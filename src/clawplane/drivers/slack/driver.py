"""The Slack Channel Driver. It keeps nothing: each operation is given its token, and opens its own connections."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clawplane.contracts.channel import ChannelCredentialError, ChannelDriver, ChannelLookupError, ReadVariable
from clawplane.credential_files import trusting
from clawplane.drivers.slack import api, directory
from clawplane.drivers.slack.accounts import BOT, token_uses
from clawplane.openclaw.channels import printable
from clawplane.openclaw.values import text
from clawplane.schemas.base import Document
from clawplane.schemas.channels import DirectoryPage, DirectorySearch
from clawplane.schemas.problems import FieldPath


@dataclass(kw_only=True)
class SlackChannels(ChannelDriver):
    proxy_url: str | None = None
    extra_ca_path: Path | None = None
    call_seconds: float = 8
    total_seconds: float = 24
    """For all the calls of a lookup or a check, which must end before a client's 30 s."""

    id = "slack-channel"
    implementation = "occ/slack-channel"
    host = api.HOST

    async def lookup_directory(self, token: str, search: DirectorySearch) -> DirectoryPage:
        if not BOT.form.fits(token := token.strip()):  # a Secret of another kind is not Slack's to see
            raise ChannelLookupError("credentials_rejected", f"The Secret must hold {BOT.form.described}.")
        async with self._signed_in(token, self._deadline()) as (slack, bot):
            candidates, cursor = await directory.find(slack, search)
        return DirectoryPage(
            workspace_id=printable(text(bot, "team_id")),
            workspace_name=printable(text(bot, "team")) or None,
            candidates=candidates,
            next_cursor=cursor,
            complete=cursor is None,
        )

    async def validate_credentials(self, values: Document, read: ReadVariable) -> None:
        """Slack is asked only once every token is bound and of its kind."""
        bots: dict[str, FieldPath] = {}
        secrets: dict[str | None, str | None] = {None: None}
        for use in token_uses(values):
            if use.variable and use.variable not in secrets:
                secrets[use.variable] = await read(use.variable)
            if (secret := secrets[use.variable]) is None:
                message = f"must name a variable that is bound to a Secret, such as ${{{use.token.variable}}}."
                raise ChannelCredentialError("binding_required", use.path, message)
            if not use.token.form.fits(token := secret.strip()):
                message = f"names a Secret that must hold {use.token.form.described}."
                raise ChannelCredentialError("role_mismatch", use.path, message)
            if use.token is BOT:
                bots.setdefault(token, use.path)
        deadline = self._deadline()
        for token, path in bots.items():
            await self._check(token, path, deadline)

    async def _check(self, token: str, path: FieldPath, deadline: float) -> None:
        try:
            async with self._signed_in(token, deadline):
                return
        except ChannelLookupError as error:
            if error.reason in ("credentials_rejected", "missing_scope"):
                message = "is a token that Slack refuses. Copy it again from the app's Install App page."
                raise ChannelCredentialError("credentials_rejected", path, message) from None
            raise ChannelCredentialError("unavailable", path, f"cannot be checked now. {error}") from None

    @asynccontextmanager
    async def _signed_in(self, token: str, deadline: float) -> AsyncIterator[tuple[api.SlackApi, Document]]:
        """Yields the API, and who Slack says the token is."""
        try:
            async with (
                asyncio.timeout_at(deadline),
                api.connected(token, self.proxy_url, self._tls, self.call_seconds) as slack,
            ):
                bot = await slack.call("auth.test")
                if not text(bot, "team_id"):
                    raise api.malformed()
                if not text(bot, "bot_id"):
                    raise ChannelLookupError("credentials_rejected", "The token is not a bot's.")
                yield slack, bot
        except TimeoutError:
            raise api.too_slow() from None

    def _deadline(self) -> float:
        return asyncio.get_running_loop().time() + self.total_seconds

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return trusting(self.extra_ca_path)
