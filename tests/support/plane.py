"""The real API and worker on a fresh PostgreSQL database, with a fake Compute Driver."""

import asyncio
import os
import socket
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from argon2 import PasswordHasher

from clawplane.contracts import Policy
from clawplane.control.auth import passwords
from clawplane.control.iam.policy import add_policy
from clawplane.control.installation.bootstrap import Founding, bootstrap, issue_administrator_key, key_file_text
from clawplane.control.plane import AuthSettings, Drivers, Plane, random_id, system_clock
from clawplane.control.work.worker import WorkerSettings
from clawplane.drivers.configuration.postgres import PostgresConfigurations
from clawplane.drivers.iam.native import NativeIAM
from clawplane.drivers.secret.postgres import PostgresSecrets
from clawplane.schemas.auth import AccountCreate
from clawplane.schemas.iam import AccessBinding, Role
from clawplane.server.api import create_app, serving
from clawplane.server.worker import working
from clawplane.testing.waiting import eventually, until
from tests.support.api import Api, as_permissions
from tests.support.background import in_background
from tests.support.fake_compute import FakeCompute
from tests.support.fake_gateway import FakeGateway

ADMIN = {"email": "admin@example.test", "password": "correct horse battery staple"}
QUICK = WorkerSettings(poll_interval=timedelta(milliseconds=100), max_attempts=2)
SHORT_LEASE = replace(QUICK, lease=timedelta(seconds=6))
"""Short enough to outlive in a test, and too long for a busy machine to lose by accident."""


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
    loop: asyncio.AbstractEventLoop
    connection: psycopg.Connection
    namespace_id: str = ""
    """Of the Namespace `default`."""

    @property
    def api(self):
        return Api(self.url, {"x-api-key": self.key}, self.namespace_id)

    def run(self, coroutine):
        """Run something that uses `plane` on the plane's own event loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def add_policy(self, **records):
        self.run(add_policy(self.plane.db, Policy(**records)))

    def grant(self, subject_id, *permissions, namespace_id=None):
        """An untargeted binding, which the API cannot make. Returns its ID."""
        role = Role(id=random_id("role"), namespace_id=namespace_id, permissions=as_permissions(*permissions))
        identity = {"subject_kind": "identity", "subject_id": subject_id}
        binding = AccessBinding(id=random_id("binding"), namespace_id=namespace_id, role_id=role.id, **identity)
        self.add_policy(roles=[role], bindings=[binding])
        return binding.id

    @contextmanager
    def audit_outage(self):
        self.sql("ALTER TABLE occ.audit_events ADD CONSTRAINT outage CHECK (false) NOT VALID")
        yield
        self.sql("ALTER TABLE occ.audit_events DROP CONSTRAINT outage")

    @contextmanager
    def working(self, settings=QUICK):
        """Run a worker for the length of the block."""
        stack = AsyncExitStack()
        self.run(stack.enter_async_context(working(self.plane, settings)))
        try:
            yield
        finally:
            self.run(stack.aclose())

    def settle(self):
        """Wait until the worker has nothing left to do."""
        until(lambda: not self.sql("SELECT FROM occ.controller_work WHERE completed_at IS NULL"))

    def sql(self, statement, *parameters):
        cursor = self.connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description is not None else None

    def events(self, action=None):
        """The audit log, oldest first."""
        events = [event for (event,) in self.sql("SELECT event FROM occ.audit_events ORDER BY seq")]
        return [event for event in events if action in (None, event["action"])]


@asynccontextmanager
async def running_plane(
    db, folder, *, worker=QUICK, drivers=lambda db: {}, mode="development", native_admin=None, external=None, **options
):
    """`drivers` replaces some of the Drivers, and `options` go to `Plane`. With `worker=None`, none runs."""
    async with AsyncExitStack() as stack:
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
            auth=AuthSettings(
                mode=mode, base_url=url, secret=os.urandom(32).hex(), native_admin=native_admin, external=external
            ),
            now=clock,
            **options,
        )
        await bootstrap(plane, Founding(name="Test", administrator=AccountCreate(**ADMIN)))
        key, key_file = await issue_administrator_key(plane), folder / "service-key.json"
        key_file.write_text(key_file_text(plane, key))
        await stack.enter_async_context(serving(create_app(plane), listener, grace_seconds=1))

        connection = stack.enter_context(closing(psycopg.connect(db.conninfo, autocommit=True)))
        live = LivePlane(
            url, key.key, key_file, plane, plane.drivers.compute, gateway, clock, asyncio.get_running_loop(), connection
        )
        async with working(plane, QUICK):
            [(live.namespace_id,)] = await eventually(
                lambda: live.sql("SELECT id FROM occ.namespaces WHERE status = 'ready'")
            )
        if worker:
            await stack.enter_async_context(working(plane, worker))
        yield live


@pytest.fixture
def start_plane(empty_db, tmp_path, monkeypatch):
    """Takes the options of `running_plane`. Passwords are hashed cheaply: the processes' tests pay the real price."""
    monkeypatch.setattr(passwords, "_HASHER", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(in_background(running_plane(empty_db, tmp_path, **options)))


@pytest.fixture
def live_plane(start_plane):
    """Runs on a thread of its own, so a test may block."""
    return start_plane()


@pytest.fixture
def api(live_plane):
    """Calls the API as the administrator's service key."""
    return live_plane.api
