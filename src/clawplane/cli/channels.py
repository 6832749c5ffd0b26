"""`channel`: putting an Agent on Slack, Telegram or Discord, and deciding who may talk to it there."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from getpass import getpass
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from clawplane.cli.arguments import AgentName
from clawplane.cli.output import Columns
from clawplane.cli.progress import waiting, watch_deployment
from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, has_keyboard, note, reading_keyboard
from clawplane.client import DeploymentFailedError
from clawplane.client.agent_file import Key, KeyInSecret, KeyValue
from clawplane.client.channel_setup import ChannelSetup, check_ids
from clawplane.documents import UnusableFileError, read_text
from clawplane.schemas.channel_kinds import KINDS, SLACK, ChannelId, ChannelKind, Token, TokenName
from clawplane.schemas.channels import DirectoryKind, DirectorySearch

STATUS: Columns = {"CHANNEL": "channel", "ACCOUNT": "account", "STATE": "state", "REASON": "reason"}
# The name comes last, so that it cannot pass for another column.
REQUEST: Columns = {
    "SENDER": "senderId",
    "CHANNEL": "channel",
    "ACCOUNT": "account",
    "EXPIRES": "expiresAt",
    "ID": "id",
    "CALLS ITSELF": "senderName",
}
CANDIDATE: Columns = {"ID": "id", "NAME": "name", "DISPLAY NAME": "displayName"}
_FLAGS: dict[TokenName, str] = {"botToken": "--bot-token-from", "appToken": "--app-token-from"}
_SOURCES = "env:VARIABLE, file:PATH or secret:NAME"

Channel = Annotated[ChannelId, Parameter(name="CHANNEL")]
Source = Annotated[str | None, Parameter(metavar="SOURCE", help=f"{_SOURCES}. Without it, you are asked.")]
NoDeploy = Annotated[bool, Parameter(help="Change the draft only.")]
Sender = Annotated[str, Parameter(name="SENDER", help="The sender's ID, or the request's.", allow_leading_hyphen=True)]

channel = App(name="channel")


@channel.command
async def add(
    reference: AgentName,
    name: Channel,
    /,
    *,
    bot_token_from: Source = None,
    app_token_from: Source = None,
    person: Annotated[Sequence[str], Parameter(metavar="ID", help="Someone who need not ask to pair.")] = (),
    room: Annotated[
        Sequence[str], Parameter(metavar="ID", help="A room to answer in, when mentioned.", allow_leading_hyphen=True)
    ] = (),
    no_deploy: NoDeploy = False,
    session: Session,
) -> None:
    """Put an Agent on a channel, or change its tokens, people and rooms there. Then deploy it."""
    kind, sources = KINDS[name], dict(zip(_FLAGS, (bot_token_from, app_token_from), strict=True))
    check_ids(kind, person, room)
    tokens = {token: _read(_FLAGS[token], source) for token, source in sources.items() if source is not None}
    setup = await ChannelSetup.of(await session.namespace(), reference)
    await setup.require_own_draft()
    if missing := [token for token in kind.tokens if token not in tokens and not setup.secret_id(kind, token)]:
        tokens |= _ask(kind, setup.agent.name, missing)
        session.check_still_running()
        setup = await ChannelSetup.of(setup.namespace, setup.agent.id)
    revision, agent = await setup.add(kind, tokens, people=person, rooms=room, deploy=not no_deploy), setup.agent.name
    if revision is None:
        return note(f"The draft is on {kind.title}. To use it: clawplane agent deploy {shlex.quote(agent)}")
    try:
        await watch_deployment(agent, setup.handle, revision)
    except DeploymentFailedError as error:
        undo = f"clawplane channel remove {shlex.quote(agent)} {name} --no-deploy"
        raise CommandError(f"{error} The draft is still on {kind.title}; to undo that: {undo}") from None
    with waiting(agent, f"Connecting to {kind.title}"):
        accounts = await setup.handle.channels.wait_until_settled(name)
    session.show(accounts, STATUS)
    if not any(account.state == "connected" for account in accounts):
        raise CommandError(f"{agent} is serving, but has not connected to {kind.title}.")
    return note(f"Write to it on {kind.title}, then let yourself in: clawplane channel requests {shlex.quote(agent)}")


@channel.command(name="list")
async def list_(reference: AgentName, /, *, session: Session) -> None:
    """Show an Agent's channels, and whether each is connected."""
    session.show(await (await session.agent(reference)).channels.status(), STATUS)


@channel.command
async def remove(
    reference: AgentName,
    name: Annotated[str, Parameter(name="CHANNEL")],
    /,
    *,
    no_deploy: NoDeploy = False,
    session: Session,
) -> None:
    """Take an Agent off a channel, and deploy it if it runs. The tokens' Secrets are kept."""
    setup = await ChannelSetup.of(await session.namespace(), reference)
    if revision := await setup.remove(name, deploy=not no_deploy):
        await watch_deployment(setup.agent.name, setup.handle, revision)
    session.show_deleted("channel", name)


@channel.command
async def requests(reference: AgentName, /, *, session: Session) -> None:
    """List the strangers who have written to an Agent in the last hour."""
    session.show(await (await session.agent(reference)).channels.requests(), REQUEST)


@channel.command
async def approve(reference: AgentName, sender: Sender, /, *, session: Session) -> None:
    """Let a sender talk to the Agent in direct messages."""
    channels = (await session.agent(reference)).channels
    session.show(await channels.approve((await channels.request(sender)).id), REQUEST)


@channel.command
async def dismiss(reference: AgentName, sender: Sender, /, *, session: Session) -> None:
    """Drop a request. Its sender is not told, and can ask again."""
    channels = (await session.agent(reference)).channels
    await channels.dismiss(request_id := (await channels.request(sender)).id)
    session.show_deleted("pairing request", request_id)


@channel.command
async def lookup(
    reference: AgentName,
    kind: Annotated[DirectoryKind, Parameter(name="KIND")],
    query: Annotated[str | None, Parameter(name="QUERY", help="A part of a name.")] = None,
    /,
    *,
    cursor: Annotated[str | None, Parameter(help="Go on from where a lookup stopped.")] = None,
    session: Session,
) -> None:
    """Find the IDs of people or channels in the Agent's Slack workspace."""
    setup = await ChannelSetup.of(await session.namespace(), reference)
    page = await setup.lookup(SLACK, DirectorySearch(kind=kind, query=query, cursor=cursor))
    session.show(page.candidates if session.options.output == "table" else page, CANDIDATE)
    if page.next_cursor:
        note(f"There may be more: add --cursor {shlex.quote(page.next_cursor)}")


def _read(flag: str, source: str) -> Key:
    """No message repeats `source`, which may be the token itself."""
    match source.split(":", 1):
        case ["secret", name] if name:
            return KeyInSecret(name, flag)
        case ["env", variable] if os.environ.get(variable, "").strip():
            return KeyValue(os.environ[variable].strip())
        case ["env", _]:
            raise CommandError(f"{flag} names a variable that is not set. Export it.")
        case ["file", path]:
            try:
                with reading_keyboard():
                    return KeyValue(read_text(Path(os.path.expanduser(path))).strip())  # noqa: PTH111 - Path's may raise
            except UnusableFileError as error:
                raise CommandError(f"{flag} names a file that {error.reason}.") from None
    raise CommandError(f"{flag} must be {_SOURCES}. It never takes the token itself, which others could see.")


def _ask(kind: ChannelKind, agent_name: str, names: Sequence[TokenName]) -> dict[TokenName, Key]:
    for number, step in enumerate(kind.steps, 1):
        note(f"{number}. {step}")
    if kind.manifest:
        print(f"\n{json.dumps(kind.manifest(agent_name), indent=2)}\n", file=sys.stderr, flush=True)
    if not has_keyboard():
        raise CommandError(f"There is no terminal to ask in. Give {' and '.join(_FLAGS[name] for name in names)}.")
    return {name: _typed(kind.tokens[name]) for name in names}


def _typed(token: Token) -> Key:
    while True:
        try:
            with reading_keyboard():
                typed = getpass(f"{token.label} (not shown): ").strip()
        except EOFError:
            raise CommandError("No token was given, and nothing was changed.") from None
        if token.form.fits(typed):
            return KeyValue(typed)
        note(f"It must be {token.form.described}.")
