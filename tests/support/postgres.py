"""One real PostgreSQL for each test process, and a freshly migrated database for each test that asks."""

import itertools

import psycopg
import pytest

from clawplane.local.postgres import private_postgres
from clawplane.openclaw.installer import RuntimeCache
from clawplane.store.database import Database
from clawplane.store.migrate import migrate
from tests.support.background import in_background
from tests.support.needs import need


class Cluster:
    def __init__(self, url):
        self._url = url
        self._names = (f"test_{number}" for number in itertools.count())

    def run(self, statement):
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, template="migrated", name=None):
        name = name or next(self._names)
        self.run(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return self._url.replace("/postgres?", f"/{name}?")


@pytest.fixture(scope="session")
def runtime_cache():
    cache = RuntimeCache()
    need(cache.has_programs(), "PostgreSQL and Node are missing: run `clawplane runtime install`")
    return cache


@pytest.fixture(scope="session")
def cluster(runtime_cache, tmp_path_factory):
    with in_background(private_postgres(runtime_cache.bin, tmp_path_factory.mktemp("postgres"))) as url:
        cluster = Cluster(url)
        cluster.run("ALTER SYSTEM SET fsync = off")
        cluster.run("SELECT pg_reload_conf()")
        migrate(cluster.new_database("template0", "migrated"))
        yield cluster


@pytest.fixture
def database_url(cluster):
    url = cluster.new_database()
    yield url
    cluster.run(f"DROP DATABASE {psycopg.conninfo.conninfo_to_dict(url)['dbname']} WITH (FORCE)")


@pytest.fixture
async def db(database_url):
    database = Database(database_url)
    yield database
    await database.close()
