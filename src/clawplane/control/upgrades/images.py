"""Where the image decides the version, only the revision that an Agent has left still knows its old image."""

from sqlalchemy import select

from clawplane.control.plane import Plane
from clawplane.control.work.items import UNFINISHED
from clawplane.store.tables import upgrade_members as members
from clawplane.store.tables import work

_LEFT = select(members.c.from_revision_id).join(work, work.c.idempotency_key == members.c.upgrade_id).where(UNFINISHED)


async def held_back(plane: Plane, agent_id: str) -> str | None:
    """The revision that must not be retired yet, since an upgrade may need its image."""
    if not plane.drivers.compute.reuses_images:
        return None
    on_the_way = members.c.state.in_(["deploying", "soaking", "rolling_back"])
    revision_id: str | None = await plane.db.scalar(_LEFT.where(members.c.agent_id == agent_id, on_the_way))
    return revision_id


async def lender(plane: Plane, agent_id: str, revision_id: str) -> str | None:
    """The revision whose image this one runs, if this one is an upgrade's way back."""
    if not plane.drivers.compute.reuses_images:
        return None
    way_back = members.c.agent_id == agent_id, members.c.revision_id == revision_id, members.c.state == "rolling_back"
    lender_id: str | None = await plane.db.scalar(_LEFT.where(*way_back))
    return lender_id
