"""`audit`: reading the log, and checking that it is as it was written."""

import sys
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from cyclopts import App, Group, Parameter, validators
from pydantic.alias_generators import to_camel

from clawplane.cli.arguments import new_file, seconds_in
from clawplane.cli.output import Columns, Row, as_entry, as_json, as_yaml, table
from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, note, one_line, prose, say
from clawplane.client.audit import AuditLog, Report, read_checkpoint
from clawplane.client.transport import to_wire
from clawplane.schemas.audit import AuditFilter, EventKind, ExportFormat, Outcome

audit = App(name="audit")

EVENT: Columns = {
    "TIME": "occurredAt",
    "ACTOR": lambda row: row.get("actorName") or row.get("actorId"),
    "ACTION": lambda row: row.get("action", "(unreadable)"),
    "RESOURCE": lambda row: row.get("resourceName") or row.get("resource", {}).get("id") or row["id"],
    "OUTCOME": "outcome",
}
FAULT: Columns = {"FAULT": "kind", "POSITION": "position", "EVENT": "eventId", "FINDING": "message"}


@Parameter(name="*", group=Group("Filters", sort_key=50))
@dataclass(frozen=True, kw_only=True)
class Filters:
    action: Annotated[str | None, Parameter(metavar="PREFIX")] = None
    """Such as openclaw.secrets."""
    actor: Annotated[str | None, Parameter(metavar="ID")] = None
    """A principal's ID."""
    resource: Annotated[str | None, Parameter(metavar="ID")] = None
    """A resource's ID."""
    outcome: Outcome | None = None
    """How it ended."""
    kind: EventKind | None = None
    """What sort of event."""
    since: Annotated[str | None, Parameter(metavar="TIME")] = None
    """Such as 90m, 7d, 2026-01-31 or 2026-01-31T09:00+01:00."""
    until: Annotated[str | None, Parameter(metavar="TIME")] = None
    """The same."""
    in_namespace: Annotated[str | None, Parameter(metavar="ID")] = None
    """For a Namespace that has been deleted."""


@audit.command(name="list")
async def list_(
    *,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10_000), show_default=True)] = 50,
    filters: Filters | None = None,
    session: Session,
) -> None:
    """Show the newest events."""
    wanted, found = _wanted(filters), []
    async with aclosing((await _log(session)).events(wanted, page_size=min(limit, 1000))) as events:
        async for event in events:
            found.append(event)
            if len(found) == limit:
                break
    session.show(found, EVENT)


@audit.command
async def follow(
    *,
    after: Annotated[int | None, Parameter(metavar="POSITION", help="Where to begin; 0 is the start.")] = None,
    filters: Filters | None = None,
    session: Session,
) -> None:
    """Print each new event, until Ctrl-C."""
    wanted, position = _wanted(filters), None
    try:
        async for page in (await _log(session)).follow(wanted, after=0 if after is None and wanted.since else after):
            for event in page.events:
                say(_line(to_wire(event), session))
            position = page.position
            session.check_still_running()
    finally:
        if position is not None:
            note(f"To go on from here, add --after {position}")


@audit.command
async def export(
    *,
    format: Annotated[ExportFormat | None, Parameter(help="By default csv for a .csv file, or else jsonl.")] = None,
    out: Annotated[Path | None, Parameter(metavar="FILE", help="A new file. By default, standard output.")] = None,
    filters: Filters | None = None,
    session: Session,
) -> None:
    """Write out every event that matches, oldest first."""
    wanted, chosen = _wanted(filters), format or ("csv" if out and out.suffix.lower() == ".csv" else "jsonl")
    async with aclosing((await _log(session)).export(chosen, wanted)) as pieces:
        with _saving(out) if out else nullcontext(_print) as write:
            async for piece in pieces:
                write(piece)


@audit.command
async def checkpoint(*, session: Session) -> None:
    """Print a checkpoint. Keep it away from the database, for `verify` to compare."""
    document = to_wire(await session.client.audit_chain.checkpoint())
    say(as_yaml(document) if session.options.output == "yaml" else as_json(document, indent=2))


@audit.command
async def verify(
    *,
    checkpoint: Annotated[
        tuple[Path, ...], Parameter(metavar="FILE", help="Only these show a cut tail.", consume_multiple=True)
    ] = (),
    session: Session,
) -> None:
    """Check the hash chain, and fail unless the whole log is as it was written."""
    kept = [read_checkpoint(path) for path in checkpoint]
    report = await session.client.audit_chain.verify(kept)
    faults = [to_wire(fault) for fault in report.faults]
    if session.options.output != "table":
        fields = {to_camel(name): value for name, value in asdict(report).items()}
        unknown = [to_wire(stretch) for stretch in report.unknown_keys]
        session.show(fields | {"status": report.status, "faults": faults, "unknownKeys": unknown}, {})
    elif faults:
        say(table(faults, FAULT))
    elif report.status == "intact":
        say(f"The audit log is intact: {report.links} events.")
    if report.sealed_late:
        note(
            f"{report.sealed_late} events waited over an hour to be sealed, as after an upgrade or with no API running."
        )
    if report.status != "intact":
        raise CommandError(_verdict(report))
    if not kept:
        note("A cut tail shows only against a --checkpoint.")


def _verdict(report: Report) -> str:
    if report.fault_count:
        return f"The audit log is not as it was written. Faults: {report.fault_count}."
    first, last = report.unknown_keys[0].first, report.unknown_keys[-1].last
    return (
        f"The audit log cannot be verified: between positions {first} and {last} it was sealed with a key that the "
        "server lacks. If OCC_AUTH_SECRET or OCC_AUDIT_KEYS has changed, add the old value to OCC_AUDIT_KEYS, or give "
        "a --checkpoint that covers them. If neither has, the log was forged."
    )


async def _log(session: Session) -> AuditLog:
    return await session.client.audit_log(session.options.namespace or None)


def _wanted(filters: Filters | None) -> AuditFilter:
    given = filters or Filters()
    return AuditFilter(
        action=given.action,
        actor_id=given.actor,
        resource_id=given.resource,
        outcome=given.outcome,
        kind=given.kind,
        since=_moment(given.since, "--since"),
        until=_moment(given.until, "--until"),
        in_namespace=given.in_namespace,
    )


def _moment(text: str | None, flag: str) -> datetime | None:
    if text is None:
        return None
    try:
        if not text.isdigit() and (age := seconds_in(text)) is not None:  # 20260131 is a date
            return datetime.now(UTC) - timedelta(seconds=age)
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise CommandError(f"{flag} must be an age such as 90m or 7d, or a time such as 2026-01-31T09:00Z.") from None


def _line(event: Row, session: Session) -> str:
    if session.options.output != "table":
        return as_entry(event, session.options.output)
    cells = (event.get(column) if isinstance(column, str) else column(event) for column in EVENT.values())
    return "  ".join(one_line(cell or "-") for cell in cells)


def _print(piece: bytes) -> None:
    sys.stdout.buffer.write(prose(piece.decode(errors="replace")).encode() if sys.stdout.isatty() else piece)
    sys.stdout.buffer.flush()


@contextmanager
def _saving(path: Path) -> Iterator[Callable[[bytes], object]]:
    """Half an export would pass for a whole one, so it is removed."""
    with new_file(path), path.open("wb") as file:
        yield file.write
