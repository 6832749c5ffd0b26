"""The note that a Driver outside the database is about to differ from a row."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import bindparam

from clawplane.contracts import SecretRecord, StorageDriver
from clawplane.control.work.items import NOW
from clawplane.store.database import Database, Row
from clawplane.store.tables import storage_intents

_UPDATES = storage_intents.select().filter_by(resource_id=bindparam("id"), version=bindparam("version"))


@dataclass(frozen=True)
class Intent:
    driver: StorageDriver
    namespace_id: str
    resource_id: str
    version: int | None = None
    """Of an update: the version or generation that it replaces."""
    value: SecretRecord | None = None
    """What the Secret Driver must lose unless it is a Secret's own. In an update, a copy of the old value."""
    allowed_hosts: Sequence[str] | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


async def add(db: Database, intent: Intent) -> None:
    value = intent.value
    await db.execute(
        storage_intents.insert().values(
            id=intent.id,
            kind=intent.driver.capability,
            driver_id=intent.driver.id,
            namespace_id=intent.namespace_id,
            resource_id=intent.resource_id,
            version=intent.version,
            allowed_hosts=intent.allowed_hosts,
            value_id=value and value.id,
            value_name=value and value.name,
            created_at=NOW,
        )
    )


async def locate(db: Database, intent: Intent, location: Mapping[str, str]) -> None:
    """The Driver has stored the intent's value."""
    if not intent.driver.joins_transaction:
        await db.execute(storage_intents.update().filter_by(id=intent.id).values(value_location=dict(location)))


async def unconfirmed_updates(db: Database, secret: Row) -> Sequence[Row]:
    """Those whose value the Driver may hold now, in place of the Secret's own."""
    return await db.all(_UPDATES, {"id": secret.id, "version": secret.version})


def value_of(intent: Row) -> SecretRecord:
    return SecretRecord(
        id=intent.value_id,
        namespace_id=intent.namespace_id,
        name=intent.value_name,
        location=intent.value_location or {},
    )
