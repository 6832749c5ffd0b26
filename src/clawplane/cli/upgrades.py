"""`upgrade`: moving many Agents to another OpenClaw version."""

from typing import Annotated

from cyclopts import App, Parameter

from clawplane.cli.arguments import Wait, seconds_in
from clawplane.cli.labels import SelectorFlag
from clawplane.cli.output import Columns
from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, note, say
from clawplane.client.upgrades import Upgrades
from clawplane.prose import some_of
from clawplane.schemas.upgrades import (
    DEFAULT_CANARY,
    DEFAULT_SOAK_SECONDS,
    DEFAULT_WAVE_SIZE,
    Upgrade,
    UpgradeCreate,
    UpgradeMember,
)

UPGRADE: Columns = {
    "ID": "id",
    "VERSION": "version",
    "SELECTOR": "selector",
    "STATUS": "status",
    "AGENTS": lambda row: ", ".join(f"{number} {state}" for state, number in row["counts"].items()),
    "CREATED": "createdAt",
}
MEMBER: Columns = {"AGENT": "name", "WAVE": "wave", "FROM": "fromVersion", "STATE": "state", "DETAIL": "message"}

UpgradeId = Annotated[str | None, Parameter(name="ID", help="By default, the latest upgrade.")]

upgrade = App(name="upgrade")


@upgrade.default
async def start(
    *,
    to: Annotated[str | None, Parameter(metavar="VERSION", help="By default, the version of a new Agent.")] = None,
    selector: SelectorFlag = None,
    everything: Annotated[bool, Parameter(name="--all", help="Every Agent of the Namespace.")] = False,
    canary: Annotated[
        int, Parameter(metavar="N", show_default=True, help="How many must pass before any other begins.")
    ] = DEFAULT_CANARY,
    wave_size: Annotated[
        int, Parameter(metavar="N", show_default=True, help="How many go at once after that.")
    ] = DEFAULT_WAVE_SIZE,
    soak: Annotated[
        str, Parameter(metavar="TIME", show_default=True, help="How long each is watched, such as 90s, 10m or 1h.")
    ] = f"{DEFAULT_SOAK_SECONDS}s",
    dry_run: Annotated[bool, Parameter(help="Show the waves, and change nothing.")] = False,
    wait: Wait = False,
    session: Session,
) -> None:
    """Move Agents to another OpenClaw version: a canary first, then waves."""
    if bool(selector) == everything:
        raise CommandError("Choose the Agents with either --selector or --all.")
    body = UpgradeCreate(
        version=to, selector=selector or None, canary=canary, wave_size=wave_size, soak_seconds=_seconds(soak)
    )
    upgrades = (await session.namespace()).upgrades
    begun = await (upgrades.plan if dry_run else upgrades.start)(body)
    if begun.warning:
        note(begun.warning)
    if not isinstance(begun, Upgrade):
        session.show(begun.agents if session.options.output == "table" else begun, MEMBER)
        if refused := [member.name for member in begun.agents if member.state == "failed"]:
            note(
                f"The upgrade would halt at {some_of(refused)}. Correct that first, or leave them out of the selector."
            )
        return note(f"A dry run, to OpenClaw {begun.version}: nothing was changed.")
    note(f"The upgrade runs on the server. Follow it with: clawplane upgrade status {begun.id} --wait")
    return await _report(session, upgrades, begun, wait)


@upgrade.command
async def status(upgrade_id: UpgradeId = None, /, *, wait: Wait = False, session: Session) -> None:
    """Show how far each Agent has got. With --wait, exit with 1 unless the upgrade succeeds."""
    upgrades = (await session.namespace()).upgrades
    await _report(session, upgrades, await upgrades.get(await _named_or_latest(upgrades, upgrade_id)), wait)


@upgrade.command(name="list")
async def list_upgrades(*, session: Session) -> None:
    """List them, the newest first."""
    session.show(await (await session.namespace()).upgrades.list(), UPGRADE)


@upgrade.command
async def cancel(upgrade_id: UpgradeId = None, /, *, wait: Wait = False, session: Session) -> None:
    """Begin no further Agent. Those that are upgraded stay so."""
    upgrades = (await session.namespace()).upgrades
    cancelled = await upgrades.cancel(await _named_or_latest(upgrades, upgrade_id))
    if cancelled.status == "running":
        note("Cancelling. The Agents that have begun will finish first.")
    _show(session, await upgrades.wait(cancelled.id, _tell) if wait else cancelled)


async def _report(session: Session, upgrades: Upgrades, seen: Upgrade, wait: bool) -> None:
    if wait:
        seen = await upgrades.wait(seen.id, _tell)
    _show(session, seen)
    if wait and seen.status != "succeeded":
        raise CommandError(seen.error.message if seen.error else "The upgrade was cancelled.")


def _show(session: Session, seen: Upgrade) -> None:
    session.show(seen, UPGRADE)
    if session.options.output == "table" and seen.agents:
        say("")
        session.show(seen.agents, MEMBER)


def _tell(member: UpgradeMember) -> None:
    if member.state != "untouched":
        note(f"{member.name}: {member.state.replace('_', ' ')}. {member.message or ''}".strip())


async def _named_or_latest(upgrades: Upgrades, upgrade_id: str | None) -> str:
    if upgrade_id is not None:  # an unset variable in a script must not cancel the latest
        return upgrade_id
    for newest in await upgrades.list():
        return newest.id
    raise CommandError("This Namespace has had no upgrade. Start one with `clawplane upgrade --to VERSION --all`.")


def _seconds(time: str) -> int:
    if (seconds := seconds_in(time)) is None:
        raise CommandError("--soak must be a whole number and s, m or h, such as 90s or 10m.")
    return seconds
