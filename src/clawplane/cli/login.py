"""Acting as a person from a terminal, and opening the local console as one."""

import socket
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

from cyclopts import Parameter

from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, note, one_line, say
from clawplane.client import Client, ClientError
from clawplane.client.accounts import LoginClient
from clawplane.client.discovery import find_local, is_running
from clawplane.client.errors import InputError, tolerate
from clawplane.client.saved_logins import SavedLogin, find_login, forget_login, save_login

Url = Annotated[str, Parameter(name="URL", help="The server. By default, the one that other commands would use.")]
_LINK_SECONDS = 30


async def login(url: Url = "", /, *, session: Session) -> None:
    session = _at(url, session)
    ca_bundle = None
    with suppress(InputError):  # a damaged file is about to be replaced
        ca_bundle = session.trusted_bundle
    async with LoginClient(session.url, timeout_seconds=session.timeout_seconds, ca_bundle=ca_bundle) as server:
        is_local, started = is_running(server.url), await server.start()
        note(f"Open {started.url} and enter the code {started.user_code}")
        token = await server.wait(started)
    with suppress(ClientError):
        if earlier := find_login(server.url):
            await _revoke(earlier, session)
    save_login(
        SavedLogin(
            url=server.url,
            is_local=is_local,
            ca_bundle=ca_bundle.absolute() if ca_bundle else None,
            saved_at=datetime.now(UTC),
            data=token,
        )
    )
    say(one_line(f"Logged in to {server.url} as {token.user.email}, until {token.expires_at:%Y-%m-%d %H:%M} UTC."))
    if (local := find_local()) and local.url != server.url:
        note(f"While `clawplane up` runs here, commands go to it. Name this server with --url {server.url}")


async def logout(url: Url = "", /, *, session: Session) -> None:
    session = _at(url, session)
    saved = find_login(session.url)
    if saved is None:
        raise CommandError(f"You are not logged in to {session.url}.")
    forget_login(saved.url)
    try:
        await _revoke(saved, session)
    except ClientError as error:
        raise CommandError(f"The token is deleted here, but works until it expires. {error}") from None
    say(f"Logged out of {saved.url}.")


def console() -> None:
    local = find_local()
    if local is None or local.links is None:
        raise CommandError("No `clawplane up` runs here as this user. On any other server, sign in at /console/.")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_LINK_SECONDS)
        connection.connect(str(local.links))
        with connection.makefile() as answer:
            link = answer.read()
    if not link:
        raise CommandError("`clawplane up` could not make a link. It needs its database, and an enabled administrator.")
    say(one_line(link))


def _at(url: str, session: Session) -> Session:
    return Session(replace(session.options, url=url or session.options.url, service_key_file=""))


async def _revoke(saved: SavedLogin, session: Session) -> None:
    if saved.is_local and not is_running(saved.url):
        raise ClientError("The `clawplane up` that issued it is not running.")
    ca_bundle = session.ca_bundle or saved.ca_bundle
    async with Client(
        saved.url, saved.data.key, timeout_seconds=session.timeout_seconds, ca_bundle=ca_bundle
    ) as client:
        with tolerate(401):
            await client.log_out()
