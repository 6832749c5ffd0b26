"""Finding an upgrade, and showing it. Its work item has the upgrade's ID as its key."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import exists, func, select

from clawplane.control.plane import Plane
from clawplane.control.upgrades.decisions import warning_for, waves
from clawplane.control.work.items import IS_DEPLOYING
from clawplane.schemas.upgrades import MemberState, Upgrade, UpgradeMember, UpgradeStatus
from clawplane.store.database import Database, Row
from clawplane.store.tables import agents, revisions, upgrades, withdrawals, work
from clawplane.store.tables import upgrade_members as members

UNSETTLED: tuple[MemberState, ...] = ("waiting", "deploying", "soaking", "rolling_back")

_TALLY = (
    select(members.c.state, func.count().label("members"))
    .where(members.c.upgrade_id == upgrades.c.id)
    .group_by(members.c.state)
    .correlate(upgrades)
    .subquery()
)
SHOWN = select(
    upgrades,
    work.c.completed_at,
    work.c.error,
    select(func.jsonb_object_agg(_TALLY.c.state, _TALLY.c.members)).scalar_subquery().label("counts"),
).join_from(upgrades, work)

# An Agent, with all that an upgrade must know to decide about it.
CANDIDATES = select(
    agents,
    revisions.c.content["harness"]["version"].as_string().label("present_version"),
    IS_DEPLOYING.label("is_deploying"),
    exists().where(withdrawals.c.revision_id == agents.c.active_revision_id).label("has_withdrawal"),
).outerjoin_from(agents, revisions, revisions.c.id == agents.c.active_revision_id)


async def members_of(db: Database, upgrade_id: str) -> Sequence[Row]:
    return await db.all(select(members).filter_by(upgrade_id=upgrade_id).order_by(members.c.position))


def render(plane: Plane, row: Row, shown: list[UpgradeMember] | None = None) -> Upgrade:
    counts: Counter[MemberState] = Counter()
    for state, number in row.counts.items():
        counts[_state(row, state)] += number
    return Upgrade(
        id=row.id,
        namespace_id=row.namespace_id,
        version=row.version,
        selector=row.selector,
        canary=row.canary,
        wave_size=row.wave_size,
        soak_seconds=row.soak_seconds,
        warning=warning_for(plane.drivers.compute),
        status=_status(row),
        requested_by=row.actor_id,
        created_at=row.created_at,
        finished_at=row.completed_at,
        error=row.error if row.completed_at else None,
        counts=counts,
        agents=shown,
    )


def render_members(upgrade: Row, rows: Sequence[Row], only: Collection[str] | None) -> list[UpgradeMember]:
    forecast = _forecast(upgrade, rows)
    return [
        UpgradeMember(
            agent_id=row.agent_id,
            name=row.name,
            state=(state := _state(upgrade, row.state)),
            wave=None if state == "untouched" else row.wave or forecast.get(row.agent_id),
            from_version=row.from_version,
            revision_id=row.revision_id,
            message=row.message,
        )
        for row in rows
        if only is None or row.agent_id in only
    ]


def _forecast(upgrade: Row, rows: Sequence[Row]) -> Mapping[str, int]:
    """If all that are under way pass."""
    begun = [row for row in rows if row.wave]
    hopeful = sum(row.state != "skipped" for row in begun)
    latest = max((row.wave for row in begun), default=0)
    ahead = waves(after=latest, upgraded=hopeful, canary=upgrade.canary, size=upgrade.wave_size)
    return dict(zip((row.agent_id for row in rows if row.state == "waiting" and not row.wave), ahead, strict=False))


def _status(upgrade: Row) -> UpgradeStatus:
    if upgrade.completed_at is None:
        return "running"
    return "failed" if upgrade.error else "cancelled" if upgrade.cancelled else "succeeded"


def _state(upgrade: Row, stored: MemberState) -> MemberState:
    if stored == "waiting":
        return "untouched" if upgrade.completed_at or upgrade.halted or upgrade.cancelled else stored
    # Only a worker that could not go on at all leaves a member under way.
    return "failed" if upgrade.completed_at and stored in UNSETTLED else stored
