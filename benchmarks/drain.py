"""Whether a worker's cost for each deploy grows with the queue.

The API admits one deploy, of an Agent with a model key. Its rows are then copied, under new IDs, for a worker that has
planned its queries on tables that are nearly empty. Nothing analyzes them but autovacuum.
"""

import os
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.comparison import Comparison
from benchmarks.services import Services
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
_UNFINISHED = "SELECT FROM occ.controller_work WHERE state = 'queued' OR state = 'claimed' LIMIT 1"
_SERVING = """
    SELECT count(*) FROM occ.agents JOIN occ.controller_work ON revision_id = active_revision_id
    WHERE state = 'succeeded' AND reason_code = 'REVISION_ACTIVATED'
"""
_FAILED = "SELECT kind, error FROM occ.controller_work WHERE state <> 'succeeded' LIMIT 1"


def run(cache: RuntimeCache, folder: Path) -> Iterator[Comparison]:
    with in_background(private_postgres(cache.bin, folder / "postgres")) as url:
        cluster = Cluster(url)
        before, large, after = (
            _drain(cluster.new_database("template0"), folder / str(number), deploys)
            for number, deploys in enumerate((SMALL, LARGE, SMALL))
        )
    yield Comparison(
        f"Draining {LARGE:,} deploys / {SMALL:,}", "s", large, statistics.mean((before, after)), at_most=12
    )


def _drain(database_url: str, folder: Path, deploys: int) -> float:
    """From the commit that fills the queue until it is empty, of the maintenance that follows each deploy too."""
    with warm_worker(database_url, folder) as backlog:
        backlog.add(deploys)
        return backlog.wait_until_drained()


@contextmanager
def warm_worker(database_url: str, folder: Path) -> Iterator["Backlog"]:
    services = Services(database_url, folder)
    with services.serve("api"), psycopg.connect(database_url, autocommit=True) as db:
        with services.serve("worker"):
            api = services.administrator()
        agent = api.new_keyed_agent(api.new_secret(), name="the-original")
        [binding] = (each for each in api.get("iam/access-bindings").data if each["subjectId"].endswith(agent["id"]))
        backlog = Backlog(db, [agent["id"], agent["configurationId"], binding["id"], api.deploy(agent)["id"]])
        with services.serve("worker"):
            backlog.add(WARM_UP)
            backlog.wait_until_drained()
            yield backlog


class Backlog:
    def __init__(self, db: psycopg.Connection, ids: Sequence[str]) -> None:
        """Notes each row that mentions one of `ids`, as it is now."""
        self._db, self._ids, self._agents = db, ids, 1
        self._rows = {
            table: [
                row
                for (row,) in db.execute(f"SELECT CAST(to_json(row) AS text) FROM occ.{table.name} row")
                if any(each in row for each in ids)
            ]
            for table in _TABLES
        }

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
                    (self._agents + 1, self._agents + deploys, rows),
                )
            self._db.execute(f"NOTIFY {CHANNEL}")
        self._agents += deploys

    def wait_until_drained(self) -> float:
        started = time.monotonic()
        while self._db.execute(_UNFINISHED, prepare=False).rowcount:
            if time.monotonic() - started > STALLED_SECONDS + self._agents:
                raise RuntimeError("The worker does less than a deploy a second.")
            time.sleep(0.1)
        elapsed = time.monotonic() - started
        if failed := self._db.execute(_FAILED).fetchone():
            raise RuntimeError(failed)
        if (serving := self._db.execute(_SERVING).fetchone()[0]) != self._agents:
            raise RuntimeError(f"Only {serving} of {self._agents} Agents have been deployed.")
        return elapsed
