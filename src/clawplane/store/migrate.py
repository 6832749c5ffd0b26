"""Brings a database to this release's schema."""

from pathlib import Path

import psycopg
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, NullPool, create_engine

OLDEST_POSTGRESQL = 15


class MigrationError(Exception):
    pass


def migrate(url: str) -> None:
    """All pending migrations commit together. Processes that start side by side take turns."""
    engine = create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url), poolclass=NullPool)
    with engine.begin() as connection:
        if (connection.dialect.server_version_info or ()) < (OLDEST_POSTGRESQL,):
            raise MigrationError(f"Clawplane needs PostgreSQL {OLDEST_POSTGRESQL} or later.")
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtextextended('migrate', 0))")
        connection.exec_driver_sql("CREATE SCHEMA IF NOT EXISTS occ")
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError as error:
            raise MigrationError("A later release of Clawplane has migrated this database. Upgrade to it.") from error


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config
