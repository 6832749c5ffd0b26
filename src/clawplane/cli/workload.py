"""`agent logs`, `agent runtime` and `agent diagnostics`: what a revision's workload is doing."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from cyclopts import Parameter, validators

from clawplane.cli import columns
from clawplane.cli.arguments import AgentName, RevisionFlag, seconds_in
from clawplane.cli.options import Format
from clawplane.cli.output import as_entry, table
from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, note, one_line, say
from clawplane.client import AgentClient
from clawplane.client.errors import tolerate
from clawplane.client.transport import to_wire
from clawplane.schemas.base import format_time
from clawplane.schemas.logs import Level, LogGap, LogLine, LogPage, LogQuery, LogRecord, Source


async def logs(
    reference: AgentName,
    /,
    *,
    source: Annotated[Source, Parameter(help="Whose log.", show_default=True)] = "gateway",
    revision: RevisionFlag = None,
    pod: Annotated[str | None, Parameter(metavar="NAME", help="One Pod, where there are several.")] = None,
    previous: Annotated[bool, Parameter(help="Read the run before the latest restart.")] = False,
    tail: Annotated[int, Parameter(help="How many lines.", validator=validators.Number(gte=1, lte=1000))] = 200,
    since: Annotated[str | None, Parameter(metavar="DURATION", help="Such as 90s, 10m or 1h30m.")] = None,
    level: Annotated[Level | None, Parameter(help="The least level to show.")] = None,
    follow: Annotated[bool, Parameter(alias="-f", help="Keep printing new lines.")] = False,
    session: Session,
) -> None:
    """Print an Agent's log. Prompts are withheld and credentials redacted."""
    seconds = None if since is None else _seconds_in(since)
    query = LogQuery(source=source, pod=pod, previous=previous, tail_lines=tail, since_seconds=seconds, min_level=level)
    handle = await session.agent(reference)
    revision_id = await _revision_to_watch(handle, revision)
    if not follow:
        return _print(await handle.logs(revision_id, query), session.options.output)
    pages = handle.follow_logs(revision_id, query) if revision or pod else _across_deploys(handle, revision_id, query)
    async for page in pages:
        _print(page, session.options.output)
    return None


async def runtime(reference: AgentName, /, *, revision: RevisionFlag = None, session: Session) -> None:
    """Show an Agent's Pods, log sources and events. Outside Kubernetes, a Pod is one supervised process."""
    handle = await session.agent(reference)
    status = to_wire(await handle.runtime(await _revision_to_watch(handle, revision)))
    if session.options.output != "table":
        return session.show(status, {})
    events = [event | {"pod": pod["name"]} for pod in status["pods"] for event in pod["events"]]
    tables = [table(status["pods"], columns.POD) if status["pods"] else "No Pod is running."]
    tables += [table(*part) for part in ((status["sources"], columns.LOG_SOURCE), (events, columns.EVENT)) if part[0]]
    return say("\n\n".join(tables))


async def diagnostics(reference: AgentName, /, *, revision: RevisionFlag = None, session: Session) -> None:
    """Check an Agent's gateway now. No check calls the model."""
    handle = await session.agent(reference)
    report = await handle.diagnostics(await _revision_to_watch(handle, revision))
    session.show(report.checks if session.options.output == "table" else report, columns.CHECK)


async def latest_revision_id(handle: AgentClient) -> str:
    if latest := await handle.latest_revision():
        return latest.id
    raise CommandError("The Agent has no revision that you may read. `clawplane agent deploy` makes one.")


async def _revision_to_watch(handle: AgentClient, named: str | None) -> str:
    """The one named, else a newer one that has Pods, else the active one, else the latest."""
    if named:
        return await handle.revision_id(named)
    if not (active_id := (await handle.get()).active_revision_id):
        return await latest_revision_id(handle)
    if (latest := await handle.latest_revision()) and latest.id != active_id:
        with tolerate(403, 404, 501, 503):
            if (await handle.runtime(latest.id)).pods:
                return latest.id
    return active_id


async def _across_deploys(handle: AgentClient, revision_id: str, query: LogQuery) -> AsyncIterator[LogPage]:
    """Follow a revision's log, and move on when a deploy replaces it."""
    active_id = (await handle.get()).active_revision_id
    while True:
        async with aclosing(handle.follow_logs(revision_id, query)) as pages:
            async for page in pages:
                yield page
                was_active, active_id = active_id, (await handle.get()).active_revision_id
                if active_id and active_id not in (was_active, revision_id):
                    note(f"Following {active_id}, which serves now.")
                    revision_id = active_id
                    break


def _print(page: LogPage, output: Format) -> None:
    for record in page.records:
        if output == "table":
            (say if isinstance(record, LogLine) else note)(_in_words(record))
        else:
            say(as_entry(to_wire(record), output))


def _in_words(record: LogRecord) -> str:
    if isinstance(record, LogGap):
        return f"Lines are missing here ({record.reason}). {record.remedy}"
    if not isinstance(record, LogLine):
        return f"{record.count} withheld ({record.reason})"
    words = [format_time(record.time) if record.time else "-", record.level.upper(), record.kind]
    words += [f"[{record.subsystem}]"] if record.subsystem else []
    fields = [f"{name}={_field(value)}" for name, value in sorted((record.fields or {}).items())]
    return one_line(" ".join([*words, record.message, *fields]))


def _field(value: object) -> str:
    bare = isinstance(value, str) and re.fullmatch(r'[^\s"=]+', value)
    return str(value) if bare else json.dumps(value, ensure_ascii=False)


def _seconds_in(duration: str) -> int:
    seconds = seconds_in(duration) or 0
    if not 1 <= seconds <= 86_400:
        raise CommandError("--since must be a duration from 1s to 24h, such as 90s, 10m or 1h30m.")
    return seconds
