"""What the production processes share: opening the database, and saying why they cannot start."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import psycopg
from sqlalchemy.exc import DBAPIError

from clawplane.control.installation.bootstrap import installation_id
from clawplane.control.logs import log
from clawplane.failures import cause_of
from clawplane.server.entra import TokenError
from clawplane.server.logs import log_as_json
from clawplane.server.settings import SettingError
from clawplane.server.settings.database import DatabaseAccess
from clawplane.store.database import Database
from clawplane.store.migrate import APPLICATION_ROLE, MigrationError, can_alter_audit_events, require_usable_schema

# libpq's own words would quote the URL's host, user and database. The first match counts.
_REASONS = {
    "password": "the server refused its user or password",
    "permission denied": "its role lacks a right. occ_migrator must own the schema; `migrate` grants to occ_app",
    "must be owner": "its role does not own the schema's tables",
    "pg_hba.conf": "the server's pg_hba.conf admits no such connection. It may demand TLS",
    "does not support SSL": "the server offers no TLS",
    "certificate": "TLS could not be verified. Check the host's name, and name the server's CA in sslrootcert",
    "does not exist": "its role or its database does not exist",
    "timeout": "the server did not answer in time",
    "resolve host": "its host has no address",
    "Is the server running": "no server answers there",
}


def run_process(service: str, failure_event: str, process: Callable[[], None]) -> int:
    """Returns the exit status."""
    log_as_json(service)
    try:
        process()
    except Exception as error:
        log_as_json(service, stream=sys.stderr)
        if isinstance(error, SettingError):
            for problem in error.problems:
                log.error(failure_event, message=problem)
        else:
            log.error(failure_event, cause=cause_of(error))
        return 1
    return 0


@contextmanager
def blaming(access: DatabaseAccess) -> Iterator[None]:
    """Turn a failure of the database into a line about its variable."""
    try:
        yield
    except MigrationError as error:
        raise SettingError(f"{access.variable}: {error}") from None
    except (DBAPIError, psycopg.Error) as error:
        raise SettingError(f"{access.variable} cannot be used: {_reason(getattr(error, 'orig', error))}.") from None


@asynccontextmanager
async def open_database(
    access: DatabaseAccess, *, production: bool, timeout_seconds: float = 60
) -> AsyncIterator[Database]:
    db = Database(access.conninfo, password=access.password, timeout_seconds=timeout_seconds)
    try:
        with blaming(access):
            await require_usable_schema(db)
            if production and await can_alter_audit_events(db):
                raise SettingError(f"{access.variable} has a role that can alter audit events. Use {APPLICATION_ROLE}.")
        yield db
    finally:
        await db.close()


async def require_installation(db: Database) -> str:
    if (found := await installation_id(db)) is None:
        raise SettingError("OCC_DATABASE_URL names a database with no Installation. Run `clawplane bootstrap`.")
    return found


def _reason(error: BaseException) -> str:
    if isinstance(error, TokenError):
        return str(error)
    known = (reason for sign, reason in _REASONS.items() if sign in str(error))
    return next(known, f"PostgreSQL's client reported {type(error).__name__}. The server's log may say more")
