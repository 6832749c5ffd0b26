"""Configurations in the control plane's own database."""

from dataclasses import dataclass

from sqlalchemy import select

from clawplane.contracts import ConfigurationDriver, ConfigurationRecord
from clawplane.store.database import Database
from clawplane.store.tables import configuration_documents as documents


@dataclass
class PostgresConfigurations(ConfigurationDriver):
    db: Database
    id: str = "configuration-postgres"
    implementation: str = "clawplane/postgres"
    joins_transaction: bool = True

    async def create(self, record: ConfigurationRecord) -> None:
        await self.db.execute(
            documents.insert().values(
                id=record.id,
                namespace_id=record.namespace_id,
                generation=record.generation,
                document=record.values,
                created_at=record.created_at,
            )
        )

    async def update(self, record: ConfigurationRecord) -> None:
        await self.db.execute(
            documents.update()
            .filter_by(id=record.id, namespace_id=record.namespace_id)
            .values(generation=record.generation, document=record.values)
        )

    async def read(self, namespace_id: str, configuration_id: str) -> ConfigurationRecord | None:
        row = await self.db.first(select(documents).filter_by(id=configuration_id, namespace_id=namespace_id))
        if row is None:
            return None
        return ConfigurationRecord(
            id=row.id,
            namespace_id=row.namespace_id,
            generation=row.generation,
            values=row.document,
            created_at=row.created_at,
        )

    async def delete(self, namespace_id: str, configuration_id: str) -> None:
        await self.db.execute(documents.delete().filter_by(id=configuration_id, namespace_id=namespace_id))
