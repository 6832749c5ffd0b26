"""The local Installation's database and Drivers."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import psycopg
from rich.markup import escape
from sqlalchemy import exists, select
from sqlalchemy.exc import DBAPIError

from clawplane.contracts import ComputeDriver, ConfigurationDriver, DependencyUnavailableError
from clawplane.control.installation.bootstrap import installation_id
from clawplane.control.plane import AuthSettings, Drivers, Plane, random_id
from clawplane.drivers.compute.docker.containers import DRIVER_ID as DOCKER_COMPUTE
from clawplane.drivers.compute.local import LocalCompute
from clawplane.drivers.configuration.filesystem import FilesystemConfigurations
from clawplane.drivers.configuration.postgres import PostgresConfigurations
from clawplane.drivers.iam.native import NativeIAM
from clawplane.drivers.secret.postgres import PostgresSecrets
from clawplane.drivers.slack.driver import SlackChannels
from clawplane.local.directory import DataDirectory
from clawplane.local.errors import StartError
from clawplane.local.keys import keys_in
from clawplane.local.plugins import plugin_driver
from clawplane.local.postgres import private_postgres
from clawplane.local.snapshots import local_vault
from clawplane.local.terminal import say, warn
from clawplane.prose import some_of
from clawplane.store.database import Database
from clawplane.store.migrate import MigrationError, migrate
from clawplane.store.tables import agents, revisions


@asynccontextmanager
async def migrated_database(url: str | None, programs: Path, directory: DataDirectory) -> AsyncIterator[Database]:
    """The database at `url`, or else the private one."""
    async with AsyncExitStack() as stack:
        db = Database(url or await stack.enter_async_context(private_postgres(programs, directory.postgres)))
        stack.push_async_callback(db.close)
        try:
            await stack.enter_async_context(_sole_user(db))
            await asyncio.to_thread(migrate, db.conninfo)
        except MigrationError as error:
            raise StartError(str(error)) from None
        except (DBAPIError, psycopg.Error) as error:
            reason = str(getattr(error, "orig", error)).partition("\n")[0]  # libpq never quotes the password
            raise StartError(f"{'OCC_DATABASE_URL' if url else 'The database'} cannot be used: {reason}") from None
        yield db


@asynccontextmanager
async def _sole_user(db: Database) -> AsyncIterator[None]:
    """Two data directories on one database would each run a copy of every Agent."""
    async with await psycopg.AsyncConnection.connect(db.conninfo, autocommit=True) as holder:
        locked = await holder.execute("SELECT pg_try_advisory_lock(hashtextextended('up', 0))")
        if await locked.fetchone() != (True,):
            raise StartError("Another `clawplane up` is using the database that OCC_DATABASE_URL names.")
        yield


async def require_same_compute(db: Database, directory: DataDirectory, *, on_docker: bool) -> None:
    """An Agent's state stays with the Driver that ran it, so on the other one it would start with no memory."""
    flag, driver_id = ("local", LocalCompute.id) if on_docker else ("docker", DOCKER_COMPUTE)
    pinned = revisions.c.content["compute"]["id"].as_string()
    ran_there = exists().where(revisions.c.agent_id == agents.c.id, pinned == driver_id)
    if names := [row.name for row in await db.all(select(agents.c.name).where(ran_there).order_by(agents.c.seq))]:
        raise StartError(
            f"{directory.root} has Agents whose state is kept by --compute {flag}: {some_of(names)}. "
            f"Start with --compute {flag}, or choose another --dir."
        )


async def local_plane(
    db: Database, directory: DataDirectory, compute: ComputeDriver, auth: AuthSettings, environment: Mapping[str, str]
) -> Plane:
    existing = await installation_id(db)
    drivers = Drivers(
        iam=NativeIAM(db, id="native-iam"),
        configuration=_configurations(db, environment),
        secret=await _secrets(db, directory),
        compute=compute,
        channel=SlackChannels(),
        plugin=plugin_driver(environment),
    )
    return Plane(
        db=db,
        installation_id=existing or random_id("ins"),
        drivers=drivers,
        snapshots=await local_vault(db, directory),
        auth=auth,
    )


async def _secrets(db: Database, directory: DataDirectory) -> PostgresSecrets:
    """No other process uses the database, so a new first key can take over at once."""
    key_file = directory.secret_key
    is_new = not key_file.exists()
    key, *older = keys_in(key_file)
    secrets = PostgresSecrets(db, key, *older)
    if not await secrets.opens_every_value():
        if is_new:
            key_file.unlink()
        raise StartError(f"The database's Secrets were sealed with another key. Restore {key_file}.")
    if older:
        try:
            await secrets.reseal()
            say(f"Every Secret is now sealed with the first key in {escape(str(key_file))}. The others can go.")
        except DependencyUnavailableError as error:
            warn(str(error))
    return secrets


def configuration_root(environment: Mapping[str, str]) -> Path | None:
    root = environment.get("OCC_DEVELOPMENT_CONFIGURATION_ROOT")
    return Path(root).resolve() if root else None


def _configurations(db: Database, environment: Mapping[str, str]) -> ConfigurationDriver:
    root = configuration_root(environment)
    return FilesystemConfigurations(root) if root else PostgresConfigurations(db)
