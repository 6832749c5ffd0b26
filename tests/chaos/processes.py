"""The run's own PostgreSQL, APIs and workers, set up as in production."""

import asyncio
import json
import secrets
import shutil
import signal
import sys
import sysconfig
import time
import venv
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg
from psycopg.rows import namedtuple_row

import clawplane
from clawplane.local.postgres import private_postgres
from clawplane.openclaw.installer import RuntimeCache
from clawplane.store.migrate import migrate
from clawplane.testing.waiting import eventually
from tests.server.environments import api_variables, bootstrap_variables, worker_variables
from tests.support.database_roles import database_with_roles
from tests.support.network import free_port

HERE = Path(__file__).parent
APIS, WORKERS = 2, 3
LEASE_SECONDS = 3
START_SECONDS = 180
# A frozen process must not outlive a run that was itself killed.
_ENDS_WITH_US = [setpriv, "--pdeathsig=KILL"] if (setpriv := shutil.which("setpriv")) else []


class Postgres:
    def __init__(self, home):
        self._home, self._running = home, AsyncExitStack()
        self.up = asyncio.Event()

    async def start(self):
        self.url = await self._running.enter_async_context(private_postgres(RuntimeCache().bin, self._home))
        self.up.set()

    async def stop(self, *, immediately=False):
        """An immediate stop is a crash: the next start replays the write-ahead log."""
        self.up.clear()
        if immediately:
            pid = int((self._home / "data/postmaster.pid").read_text().split()[0])
            [server] = [child for child in psutil.Process().children() if child.pid == pid]
            server.send_signal(signal.SIGQUIT)
        await self._running.aclose()

    async def connect(self):
        url = self.url.replace("/postgres?", "/occ?")
        return await psycopg.AsyncConnection.connect(url, autocommit=True, row_factory=namedtuple_row)

    async def query(self, statement, *parameters):
        async with await self.connect() as connection:
            cursor = await connection.execute(statement, parameters or None)
            return await cursor.fetchall() if cursor.description else None


class Service:
    """One replica, through all its lives."""

    def __init__(self, kind, number, python, variables, postgres):
        self.kind, self._number, self._python, self._variables, self._postgres = (
            kind, number, python, variables, postgres
        )  # fmt: skip
        self.url = f"http://127.0.0.1:{variables['OCC_PORT']}" if kind == "api" else None
        self.process, self._logs = None, []
        self.absences = []
        """[from, until] for each time that it was dead or frozen."""

    async def start(self):
        """It refuses to start while the database is down, and is then started again, as a supervisor would."""
        for _ in range(5):
            await self._postgres.up.wait()
            await self._spawn()
            await eventually(lambda: self._has_started() or self.process.returncode is not None, START_SECONDS)
            if self._has_started():
                return self._is_back()
        raise AssertionError(f"{self.name} does not start: {self._logs[-1].read_text()}")

    async def kill(self):
        if self.process:
            self._is_away()
            with suppress(ProcessLookupError):
                self.process.kill()
            await self.process.wait()

    def freeze(self):
        self._is_away()
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
        self._is_back()

    def log(self):
        return [line for file in self._logs for line in file.read_text().splitlines()]

    async def _spawn(self):
        self.name = f"{self.kind}-{self._number}.{len(self._logs) + 1}"
        self._logs.append(self._python.parents[2] / f"{self.name}.log")
        url = f"{self._variables['OCC_DATABASE_URL']}?application_name={self.name}"
        with self._logs[-1].open("w") as log:
            self.process = await asyncio.create_subprocess_exec(
                *_ENDS_WITH_US,
                *(self._python, "-m", "clawplane", "serve", self.kind),
                env=self._variables | {"OCC_DATABASE_URL": url},
                stdout=log,
                stderr=log,
            )

    def _has_started(self):
        return f'"{self.kind}.started"' in self._logs[-1].read_text()

    def _is_away(self):
        self.absences.append([time.monotonic(), float("inf")])

    def _is_back(self):
        for absence in self.absences:
            absence[1] = min(absence[1], time.monotonic())


@dataclass(frozen=True)
class Processes:
    postgres: Postgres
    apis: list
    workers: list
    key: str
    """The administrator's."""


@asynccontextmanager
async def running(folder, world_url):
    async with AsyncExitStack() as stack:
        postgres, python = Postgres(folder / "postgres"), _python_with_the_driver(folder / "venv")
        await postgres.start()
        stack.push_async_callback(postgres.stop)
        url = await _set_up_database(postgres, python, folder)

        file = _installation_file(folder, world_url)
        (folder / "secret.key").write_text(secrets.token_hex(32))
        shared = {"OCC_SECRET_KEY_PATH": str(folder / "secret.key")}
        for_api = shared | api_variables(file, url)
        for_worker = shared | worker_variables(file, url) | {"OCC_WORKER_LEASE_DURATION_MS": f"{LEASE_SECONDS}000"}
        apis = [Service("api", n, python, for_api | {"OCC_PORT": str(free_port())}, postgres) for n in range(APIS)]
        workers = [Service("worker", n, python, for_worker, postgres) for n in range(WORKERS)]
        for service in apis + workers:
            stack.push_async_callback(service.kill)
        async with asyncio.TaskGroup() as tasks:
            for service in apis + workers:
                tasks.create_task(service.start())
        yield Processes(postgres, apis, workers, json.loads((folder / "key.json").read_text())["data"]["key"])


async def _set_up_database(postgres, python, folder):
    """Returns the application role's URL."""
    urls = database_with_roles(postgres.url)
    await postgres.query("ALTER SYSTEM SET fsync = off")  # the machine itself never crashes
    await postgres.query("SELECT pg_reload_conf()")
    migrate(urls.migration, grants="required")
    await postgres.query((HERE / "witness.sql").read_text())
    variables = bootstrap_variables(folder, urls.application)
    bootstrap = await asyncio.create_subprocess_exec(
        python, "-m", "clawplane", "bootstrap", env=variables, stdout=asyncio.subprocess.DEVNULL
    )
    assert await bootstrap.wait() == 0
    return urls.application


def _python_with_the_driver(home):
    """An environment that sees our own, and holds what pip would leave of the Driver's wheel, pinned."""
    venv.create(home, symlinks=True)
    site = home / f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    (site / "ours.pth").write_text(f"{Path(clawplane.__file__).parents[1]}\n{sysconfig.get_path('purelib')}\n")
    shutil.copy(HERE / "driver.py", site / "chaos_compute.py")
    record = site / "chaos_compute-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: chaos-compute\nVersion: 1.0\n")
    (record / "RECORD").write_text("chaos_compute.py,,\n")
    (record / "entry_points.txt").write_text("[clawplane.drivers]\ncompute = chaos_compute\n")
    (home / "drivers.txt").write_text("chaos-compute==1.0\n")
    return home / "bin/python"


def _installation_file(folder, world_url):
    drivers = {
        "iam": {"id": "native-iam", "configuration": {}},
        "configuration": {"id": "configuration-postgres", "configuration": {}},
        "secret": {"id": "secret-postgres", "configuration": {}},
        "compute": {"id": "chaos", "package": "chaos-compute", "configuration": {"world": world_url}},
    }
    file = folder / "installation.yaml"
    file.write_text(json.dumps({"occ": {"cluster": "chaos"}, "drivers": drivers}))
    return file
