"""The arguments that several commands share."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from cyclopts.completion import CompletionContext

from clawplane.cli.options import Options
from clawplane.cli.session import Session, run
from clawplane.cli.terminal import CommandError, reading_keyboard
from clawplane.documents import read_document

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def _agent_names(context: CompletionContext) -> Sequence[str]:
    async def names(session: Session) -> list[str]:
        return [agent.name async for agent in (await session.namespace()).agents]

    typed = {field.name: flag.value for field in fields(Options) if (flag := context.get(field.name)) and flag.provided}
    try:
        return run(replace(Options(**typed), timeout_seconds="2"), names)
    except CommandError:
        return []


AgentName = Annotated[str, Parameter(name="AGENT", help="A name or an ID.", completer=_agent_names)]
RevisionFlag = Annotated[str | None, Parameter(metavar="REVISION", help="A revision's number or ID.")]
InputFile = Annotated[Path, Parameter(alias="-f", allow_leading_hyphen=True, metavar="FILE")]
BodyFile = Annotated[InputFile, Parameter(help="The request's body, as JSON or YAML. `-` is standard input.")]
NoSnapshot = Annotated[bool, Parameter(help="Go on without the automatic snapshot.")]
Wait = Annotated[bool, Parameter(help="Show progress, and return once it is done.")]


def read_body(path: Path) -> dict[str, Any]:
    with reading_keyboard():
        document = read_document(path)
    if not isinstance(document.value, dict):
        raise CommandError(f"{document.where()}: must hold an object, with the fields of the request")
    return document.value


def seconds_in(duration: str) -> int | None:
    """As in `90s`, `1h30m` or `7d`; a last number with no unit is seconds. None if it is no duration."""
    if not re.fullmatch(r"([0-9]{1,12}([smhd]|\Z))+", duration):
        return None
    return sum(int(count) * _SECONDS[unit] for count, unit in re.findall("([0-9]+)(.?)", duration))


@contextmanager
def new_file(path: Path) -> Iterator[None]:
    """Claim the name before the block runs, and give it back if the block fails."""
    try:
        path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}. --out must name a new file.") from None
    try:
        yield
    except BaseException:
        path.unlink()
        raise
