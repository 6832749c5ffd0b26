import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import NullPool, create_engine

from clawplane.store.migrate import MigrationError, migrate
from clawplane.store.tables.columns import metadata


def test_the_migrations_build_exactly_the_declared_schema(cluster, runtime_cache):
    declared = cluster.new_database("template0")
    engine = create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(declared), poolclass=NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE SCHEMA occ")
        metadata.create_all(connection)

    def schema(url):
        dump = [runtime_cache.bin / "pg_dump", "--schema-only", "--exclude-table=occ.alembic_version", url]
        return [line for line in subprocess.check_output(dump, text=True).splitlines() if not line.startswith("\\")]

    assert schema(cluster.new_database()) == schema(declared)


def test_processes_that_migrate_together_take_turns(cluster):
    url = cluster.new_database("template0")
    script = "import sys; from clawplane.store.migrate import migrate; migrate(sys.argv[1])"
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(subprocess.call, [[sys.executable, "-c", script, url]] * 2)) == [0, 0]


def test_a_database_from_a_later_release_is_refused(cluster):
    database_url = cluster.new_database()
    with psycopg.connect(database_url) as connection:
        connection.execute("UPDATE occ.alembic_version SET version_num = '9999'")
    with pytest.raises(MigrationError, match="later release"):
        migrate(database_url)
