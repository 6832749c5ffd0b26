"""`chat`: one turn, or a conversation at a prompt."""

import secrets
import sys
from contextlib import aclosing, nullcontext, suppress
from typing import Annotated

from cyclopts import Parameter

from clawplane.cli.arguments import AgentName
from clawplane.cli.progress import waiting
from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, complain, has_keyboard, note, prose, reading_keyboard, say
from clawplane.client import AgentClient, ClientError, UnreachableError
from clawplane.documents import STDIN, read_text

DEFAULT_CONVERSATION = "cli"


async def chat(
    reference: AgentName,
    message: Annotated[str | None, Parameter(help="By default, standard input, or a prompt in a terminal.")] = None,
    /,
    *,
    conversation: Annotated[str, Parameter(alias="-c", metavar="NAME", help="Another of your conversations.")] = "",
    new: Annotated[bool, Parameter(help="Start a conversation with no history.")] = False,
    session: Session,
) -> None:
    if new and conversation:
        raise CommandError("Give --new or --conversation, not both. A name that is not yet in use starts afresh.")
    if message is None and not has_keyboard():
        message = read_text(STDIN)
    if message is not None and not message.strip():
        raise CommandError("The message is empty. Give it after the Agent's name, or on standard input.")
    handle = await session.agent(reference)
    if new:
        conversation = secrets.token_hex(4)
        note(f"To come back to this conversation, add: --conversation {conversation}")
    conversation = conversation or DEFAULT_CONVERSATION

    if message is None:
        await _converse(session, handle, reference, conversation)
    elif session.options.output == "table":
        await _turn(handle, reference, message, conversation)
    else:
        reply = "".join([text async for text in handle.chat(message, conversation=conversation)])
        session.show({"conversation": conversation, "reply": reply}, {})


async def _converse(session: Session, handle: AgentClient, name: str, conversation: str) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401 - gives input() editing and history

    note(f"Talking to {name}. Ctrl-D ends.")
    while (message := _prompt()) is not None:
        session.check_still_running()
        try:
            if message.strip():
                await _turn(handle, name, message, conversation)
        except UnreachableError:
            raise
        except ClientError as error:
            complain(error)


def _prompt() -> str | None:
    try:
        with reading_keyboard():
            return input("\n> ")
    except EOFError:
        say("")
        return None
    except KeyboardInterrupt:
        say("")  # so that the shell's prompt starts on a line of its own
        raise


async def _turn(handle: AgentClient, name: str, message: str, conversation: str) -> None:
    async with aclosing(handle.chat(message, conversation=conversation)) as reply:
        with waiting(name, "Thinking") if sys.stderr.isatty() else nullcontext():
            text = await anext(reply, "")
        try:
            say(prose(text), end="")
            async for text in reply:
                say(prose(text), end="")
        finally:
            if not text.endswith("\n"):
                say("")
