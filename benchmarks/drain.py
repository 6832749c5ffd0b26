"""Whether a worker's cost for each deploy grows with the queue.

The API admits one deploy, of an Agent with a model key. Its rows are then copied, under new IDs, for a worker that has
planned its queries on tables that are nearly empty. Nothing analyzes them but autovacuum.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.comparison import Comparison, Figure
from benchmarks.services import Service, Services, kilobytes_each
from clawplane.control.work.items import CHANNEL
from clawplane.local.postgres import private_postgres
from clawplane.openclaw.installer import RuntimeCache
from clawplane.store import tables
from tests.support.background import in_background
from tests.support.postgres import Cluster

LARGE = int(os.environ.get("BENCH_DEPLOYS", "10000"))
SMALL = LARGE // 10
WARM_UP = 50
STALLED_SECONDS = 60

# In the order of their foreign keys.
_TABLES = (
    tables.configurations,
    tables.configuration_documents,
    tables.agents,
    tables.subjects,
    tables.bindings,
    tables.revisions,
    tables.secret_uses,
    tables.work,
)
_OF_AN_AGENT = tables.agents, tables.configurations, tables.configuration_documents, tables.subjects, tables.bindings
_OF_A_REVISION = tables.revisions, tables.secret_uses, tables.work
_MAINTAIN = """
    UPDATE occ.controller_work SET state = 'queued', attempt_count = 0, completed_at = NULL WHERE kind = 'maintenance'
"""
_UNFINISHED = "SELECT FROM occ.controller_work WHERE state = 'queued' OR state = 'claimed' LIMIT 1"
_SERVING = """
    SELECT count(*) FROM occ.agents JOIN occ.controller_work ON revision_id = active_revision_id
    WHERE state = 'succeeded' AND reason_code = 'REVISION_ACTIVATED'
"""
_FAILED = "SELECT kind, error FROM occ.controller_work WHERE state = 'failed_permanent' LIMIT 1"


def run(cache: RuntimeCache, folder: Path) -> Iterator[Comparison | Figure]:
    with in_background(private_postgres(cache.bin, folder / "postgres")) as url:
        cluster = Cluster(url)
        with warm_worker(cluster.new_database("template0"), folder / "before") as (_, backlog):
            before = backlog.drain(SMALL)
        with warm_worker(database_url := cluster.new_database("template0"), folder / "large") as (worker, backlog):
            large = backlog.drain(LARGE)
            yield Figure("The worker's memory afterwards", "MB", worker.megabytes)
            yield Figure("Disk for an Agent", "KB", kilobytes_each(database_url, *_OF_AN_AGENT))
            yield Figure("Disk for a revision", "KB", kilobytes_each(database_url, *_OF_A_REVISION))
        with warm_worker(cluster.new_database("template0"), folder / "after") as (_, backlog):
            after = backlog.drain(SMALL)
            yield Figure("Maintenance, for each Agent", "ms", 1000 * backlog.maintain() / backlog.agents)
    yield Comparison(f"Draining {LARGE:,} deploys / {SMALL:,}", "s", large, (before + after) / 2, at_most=12)


@contextmanager
def warm_worker(database_url: str, folder: Path) -> Iterator[tuple[Service, "Backlog"]]:
    """The API stays up, since it seals the audit log."""
    services = Services(database_url, folder)
    with services.serve("api"), psycopg.connect(database_url, autocommit=True) as db:
        with services.serve("worker"):
            api = services.administrator()
        agent = api.new_keyed_agent(api.new_secret(), name="the-original")
        [binding] = (each for each in api.get("iam/access-bindings").data if each["subjectId"].endswith(agent["id"]))
        backlog = Backlog(db, [agent["id"], agent["configurationId"], binding["id"], api.deploy(agent)["id"]])
        with services.serve("worker") as worker:
            backlog.drain(WARM_UP)
            yield worker, backlog


class Backlog:
    def __init__(self, db: psycopg.Connection, ids: Sequence[str]) -> None:
        """Notes each row that mentions one of `ids`, as it is now."""
        self._db, self._ids, self.agents = db, ids, 1
        self._rows = {
            table: [
                row
                for (row,) in db.execute(f"SELECT CAST(to_json(row) AS text) FROM occ.{table.name} row")
                if any(each in row for each in ids)
            ]
            for table in _TABLES
        }

    def drain(self, deploys: int) -> float:
        """Seconds from filling the queue until it is empty, also of the maintenance that follows each deploy."""
        self.add(deploys)
        return self.wait_until_drained()

    def maintain(self) -> float:
        self._db.execute(f"{_MAINTAIN}; NOTIFY {CHANNEL}")
        return self.wait_until_drained()

    def add(self, deploys: int) -> None:
        copy = "replace(original, 'the-original', 'copy-' || serial)"
        for each in self._ids:
            random = f"md5('{each}' || serial)"  # but for the digits that make it a UUID of version 4
            new_id = f"'{each[:-36]}' || left({random}, 8) || '{each[-28:-12]}' || right({random}, 12)"
            copy = f"replace({copy}, '{each}', {new_id})"
        with self._db.transaction():
            for table, rows in self._rows.items():
                columns = ", ".join(f'"{column.name}"' for column in table.columns if not column.identity)
                self._db.execute(
                    f"""INSERT INTO occ.{table.name} ({columns}) SELECT {columns}
                    FROM generate_series(%s::int, %s::int) serial, unnest(%s::text[]) original,
                         json_populate_record(NULL::occ.{table.name}, CAST({copy} AS json))""",
                    (self.agents + 1, self.agents + deploys, rows),
                )
            self._db.execute(f"NOTIFY {CHANNEL}")
        self.agents += deploys

    def wait_until_drained(self) -> float:
        started = time.monotonic()
        while self._db.execute(_UNFINISHED, prepare=False).rowcount:
            if time.monotonic() - started > STALLED_SECONDS + self.agents:
                raise RuntimeError("The worker does less than a deploy a second.")
            time.sleep(0.1)
        elapsed = time.monotonic() - started
        if failed := self._db.execute(_FAILED).fetchone():
            raise RuntimeError(failed)
        if (serving := self._db.execute(_SERVING).fetchone()[0]) != self.agents:
            raise RuntimeError(f"Only {serving} of {self.agents} Agents have been deployed.")
        return elapsed
