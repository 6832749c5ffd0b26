"""A Secret's row, as a Driver is told of it, and the value that the row stands for."""

from clawplane.contracts import SecretRecord
from clawplane.control.plane import Plane
from clawplane.control.storage import intents
from clawplane.store.database import Row


def as_record(row: Row) -> SecretRecord:
    return SecretRecord(id=row.id, namespace_id=row.namespace_id, name=row.name, location=row.location)


async def committed_value(plane: Plane, row: Row) -> str:
    """Never that of an update that has not committed. Needs the Secret's lock, which may be `shared`."""
    updates = await intents.unconfirmed_updates(plane.db, row)
    copies = (intents.value_of(update) for update in updates if update.value_location is not None)
    return await plane.drivers.secret.read(next(copies, as_record(row)))
