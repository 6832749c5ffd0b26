"""`snapshot ...`"""

import getpass
import os
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from clawplane.cli.agents import report_deployment
from clawplane.cli.arguments import AgentName, NoSnapshot, RevisionFlag, Wait, new_file
from clawplane.cli.output import Columns
from clawplane.cli.progress import waiting
from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, has_keyboard, note, reading_keyboard, say
from clawplane.client.collection import is_id
from clawplane.client.snapshot_agents import restore_as_new
from clawplane.client.snapshot_files import export_snapshot, import_snapshot
from clawplane.client.snapshots import size_in_words
from clawplane.documents import read_text
from clawplane.schemas.snapshots import SnapshotScheduleWrite

PASSPHRASE_VARIABLE = "OCC_SNAPSHOT_PASSPHRASE"
SNAPSHOT: Columns = {
    "ID": "id",
    "AGENT": "agentName",
    "STATUS": "status",
    "REASON": "reason",
    "OPENCLAW": "openclawVersion",
    "SIZE": lambda row: size_in_words(row["sizeBytes"]) if "sizeBytes" in row else None,
    "CREATED": "createdAt",
}
SCHEDULE: Columns = {"EVERY HOURS": "everyHours", "KEEP": "keep", "NEXT": "nextAt"}

SnapshotId = Annotated[str, Parameter(name="SNAPSHOT", help="An ID.")]
PassphraseFile = Annotated[
    Path | None,
    Parameter(
        allow_leading_hyphen=True,
        metavar="FILE",
        help=f"Holds the passphrase; `-` is standard input. By default, {PASSPHRASE_VARIABLE} or a prompt.",
    ),
]

snapshot = App(name="snapshot")


@snapshot.command
async def take(agent: AgentName, /, *, wait: Wait = False, session: Session) -> None:
    """Save an Agent's state. It goes on serving meanwhile."""
    home = await session.namespace()
    taken = await home.snapshots.take(await home.agents.id_of(agent))
    if wait:
        with waiting(agent, "Taking a snapshot"):
            taken = await home.snapshots.wait_until_ready(taken.id)
    session.show(taken, SNAPSHOT)


@snapshot.command(name="list")
async def list_snapshots(agent: AgentName | None = None, /, *, session: Session) -> None:
    """List them, newest first: all, or those of an Agent, which may have been deleted."""
    by_id = bool(agent and is_id(agent, "agt"))
    snapshots = (await session.namespace()).snapshots
    session.show(await (snapshots.list(agent_id=agent) if by_id else snapshots.list(agent_name=agent)), SNAPSHOT)


@snapshot.command
async def get(snapshot_id: SnapshotId, /, *, session: Session) -> None:
    """Show one, and why it failed if it did."""
    found = await (await session.namespace()).snapshots.get(snapshot_id)
    session.show(found, SNAPSHOT)
    if found.error:
        note(f"{found.error.code}: {found.error.message}")


@snapshot.command
async def delete(snapshot_id: SnapshotId, /, *, session: Session) -> None:
    """Delete one for good, or cancel one that is pending."""
    await (await session.namespace()).snapshots.delete(snapshot_id)
    session.show_deleted("snapshot", snapshot_id)


@snapshot.command
async def restore(
    snapshot_id: SnapshotId,
    /,
    *,
    into: Annotated[str | None, Parameter(metavar="AGENT", help="Replace this Agent's state.")] = None,
    new: Annotated[str | None, Parameter(metavar="NAME", help="Create an Agent from the snapshot.")] = None,
    revision: RevisionFlag = None,
    no_snapshot: NoSnapshot = False,
    wait: Wait = False,
    session: Session,
) -> None:
    """Deploy an Agent's draft, or with --revision an earlier revision, on a snapshot's state."""
    reference = into or new
    if not reference or (into and new):
        raise CommandError("Give either --into AGENT, to replace its state, or --new NAME, to create an Agent.")
    if new and revision:
        raise CommandError("--revision goes with --into. A new Agent has no revisions.")
    home = await session.namespace()
    if new:
        admitted = await restore_as_new(home, snapshot_id, new)
    else:
        target = await home.agent(reference)
        revision_id = await target.revision_id(revision) if revision else None
        admitted = await home.snapshots.restore(
            snapshot_id, target.id, revision_id=revision_id, skip_snapshot=no_snapshot
        )
    await report_deployment(session, reference, await home.agent(admitted.agent_id), admitted, wait)


@snapshot.command
async def export(
    snapshot_id: SnapshotId,
    /,
    *,
    out: Annotated[Path, Parameter(metavar="FILE", help="A new file.")],
    passphrase_file: PassphraseFile = None,
    session: Session,
) -> None:
    """Write one to a file under a passphrase, for `snapshot import` in any Installation."""
    snapshots = (await session.namespace()).snapshots
    await snapshots.get(snapshot_id)
    with new_file(out):
        passphrase = _passphrase(passphrase_file, twice=True)
        with waiting(snapshot_id, f"Writing {out}"):
            exported = await export_snapshot(snapshots, snapshot_id, out, passphrase)
    session.show(exported, SNAPSHOT)


@snapshot.command(name="import")
async def import_(file: Path, /, *, passphrase_file: PassphraseFile = None, session: Session) -> None:
    """Read a file that `snapshot export` wrote into this Namespace, ready to restore."""
    snapshots = (await session.namespace()).snapshots
    passphrase = _passphrase(passphrase_file, twice=False)
    with waiting(file.name, "Importing"):
        imported = await import_snapshot(snapshots, file, passphrase)
    session.show(imported, SNAPSHOT)


@snapshot.command
async def schedule(
    agent: AgentName,
    /,
    *,
    every_hours: Annotated[int | None, Parameter(help="Take one this often, starting now.")] = None,
    keep: Annotated[int | None, Parameter(help="How many of them to keep. At first, 7.")] = None,
    off: Annotated[bool, Parameter(help="End the schedule. Its snapshots stay.")] = False,
    session: Session,
) -> None:
    """Show or change an Agent's schedule."""
    changed = every_hours is not None or keep is not None
    if off and changed:
        raise CommandError("--off goes with neither --every-hours nor --keep.")
    home = await session.namespace()
    agent_id = await home.agents.id_of(agent)
    if off:
        await home.snapshots.clear_schedule(agent_id)
    present = await home.snapshots.schedule(agent_id)
    if changed:
        wanted = SnapshotScheduleWrite(
            every_hours=(present.every_hours if present else 24) if every_hours is None else every_hours,
            keep=(present.keep if present else 7) if keep is None else keep,
        )
        present = await home.snapshots.set_schedule(agent_id, wanted)
    if present is None and session.options.output == "table":
        return say("No snapshots are scheduled. Set some with --every-hours.")
    return session.show(present or {}, SCHEDULE)


def _passphrase(file: Path | None, *, twice: bool) -> str:
    with reading_keyboard():
        if file:
            return read_text(file).strip("\r\n")
        if given := os.environ.get(PASSPHRASE_VARIABLE):
            return given
        if not has_keyboard():
            raise CommandError(f"Give the passphrase with --passphrase-file or {PASSPHRASE_VARIABLE}.")
        try:
            typed = getpass.getpass("Passphrase: ")
            if twice and getpass.getpass("Once more: ") != typed:
                raise CommandError("The two passphrases differ.")
        except EOFError:
            raise CommandError("No passphrase was given.") from None
        return typed
