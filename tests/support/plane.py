"""The real API and worker on a fresh PostgreSQL database, with a fake Compute Driver."""

import os
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest

from clawplane.control.installation.bootstrap import Founding, bootstrap, issue_administrator_key, key_file_text
from clawplane.control.plane import AuthSettings, Drivers, Plane, random_id, system_clock
from clawplane.control.work.worker import WorkerSettings
from clawplane.drivers.configuration.postgres import PostgresConfigurations
from clawplane.drivers.iam.native import NativeIAM
from clawplane.drivers.secret.postgres import PostgresSecrets
from clawplane.schemas.auth import AccountCreate
from clawplane.server.api import create_app, serving
from clawplane.server.worker import working
from clawplane.store.database import Database
from tests.support.background import in_background
from tests.support.fake_compute import FakeCompute
from tests.support.fake_gateway import FakeGateway
from tests.support.waiting import eventually

ADMIN = {"email": "admin@example.test", "password": "correct horse battery staple"}
QUICK = WorkerSettings(poll_interval=timedelta(milliseconds=100), max_attempts=2)


class Clock:
    """The real time, plus however far a test has moved it on."""

    ahead = timedelta(0)

    def __call__(self):
        return system_clock() + self.ahead


@dataclass
class LivePlane:
    url: str
    key: str
    key_file: Path
    plane: Plane
    compute: FakeCompute
    gateway: FakeGateway
    clock: Clock
    namespace_id: str = ""
    """Of the Namespace `default`."""

    def sql(self, statement, *parameters):
        with psycopg.connect(self.plane.db.conninfo, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def events(self, action=None):
        """The audit log, oldest first."""
        events = [event for (event,) in self.sql("SELECT event FROM occ.audit_events ORDER BY seq")]
        return [event for event in events if action in (None, event["action"])]


@asynccontextmanager
async def running_plane(database_url, folder, *, worker=QUICK, drivers=lambda db: {}, mode="development", **options):
    """`drivers` replaces some of the Drivers, and `options` go to `Plane`. With `worker=None`, none runs."""
    async with AsyncExitStack() as stack:
        db = Database(database_url)
        stack.push_async_callback(db.close)
        gateway = await stack.enter_async_context(FakeGateway().serving())
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        url, clock = f"http://127.0.0.1:{listener.getsockname()[1]}", Clock()
        bundled = Drivers(
            iam=NativeIAM(db),
            configuration=PostgresConfigurations(db),
            secret=PostgresSecrets(db, os.urandom(32)),
            compute=FakeCompute(gateway, db),
        )
        plane = Plane(
            db=db,
            installation_id=random_id("ins"),
            drivers=replace(bundled, **drivers(db)),
            auth=AuthSettings(mode=mode, base_url=url, secret=os.urandom(32).hex()),
            now=clock,
            **options,
        )
        await bootstrap(plane, Founding(name="Test", administrator=AccountCreate(**ADMIN)))
        key, key_file = await issue_administrator_key(plane), folder / "service-key.json"
        key_file.write_text(key_file_text(plane, key))
        await stack.enter_async_context(serving(create_app(plane), listener, grace_seconds=1))

        live = LivePlane(url, key.key, key_file, plane, plane.drivers.compute, gateway, clock)
        async with working(plane, QUICK):
            [(live.namespace_id,)] = await eventually(
                lambda: live.sql("SELECT id FROM occ.namespaces WHERE status = 'ready'")
            )
        if worker:
            await stack.enter_async_context(working(plane, worker))
        yield live


@pytest.fixture
def live_plane(database_url, tmp_path):
    """Runs on a thread of its own, so a test may block. Use `sql` and `events`, not `plane.db`."""
    with in_background(running_plane(database_url, tmp_path)) as live:
        yield live
