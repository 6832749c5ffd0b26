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


@pytest.fixture(scope="session")
def reused_db(cluster):
    """One engine serves every test, so that each statement is compiled once."""
    return Database(cluster.new_database(name="reused"))


@pytest.fixture
def empty_db(cluster, reused_db):
    """A freshly migrated database. Whoever uses it closes it, in the event loop that they used."""
    cluster.run("DROP DATABASE reused WITH (FORCE)")
    cluster.new_database(name="reused")
    return reused_db


@pytest.fixture
async def db(empty_db):
    yield empty_db
    await empty_db.close()
