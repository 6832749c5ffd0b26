"""Charging the calls whose proxy has gone silent."""

from datetime import timedelta

from sqlalchemy import func, select

from clawplane.control.logs import log
from clawplane.control.plane import Plane
from clawplane.control.usage import book
from clawplane.store.tables import reservations

SWEEP_SECONDS = 15
CORRECTABLE_FOR = timedelta(days=7)

_LAPSED = ~reservations.c.charged & (reservations.c.expires_at < func.now())
_FORGOTTEN = reservations.c.charged & (reservations.c.expires_at < func.now() - CORRECTABLE_FOR)


async def sweep(plane: Plane) -> None:
    """In full, since the provider may have billed that much."""
    db = plane.db
    for (namespace_id,) in await db.all(select(reservations.c.namespace_id).where(_LAPSED | _FORGOTTEN).distinct()):
        postings, here = book.Postings(), reservations.c.namespace_id == namespace_id
        async with db.transaction():
            await book.lock(db, [namespace_id])
            await db.execute(reservations.delete().where(here, _FORGOTTEN))
            lapsed = await db.all(
                reservations.update().where(here, _LAPSED).values(charged=True).returning(reservations)
            )
            for hold in map(book.Hold.of, lapsed):
                postings.release(hold)
                postings.charge(hold, hold.in_full)
            await book.write(db, postings)
        if lapsed:
            log.warning("reservations_charged_in_full", namespaceId=namespace_id, count=len(lapsed))
