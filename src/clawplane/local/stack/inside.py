"""What the containers of `compose.yaml` run, where a production command will not do.

On Docker Desktop and on Podman an Agent can reach the API, so the stack has no password or secret with a default.
"""

import asyncio
import os
import sys
from collections.abc import Mapping

from sqlalchemy import select, text

from clawplane.contracts import ComputeDriver, DriverError, NamespaceRef, NotReadyError
from clawplane.control.installation.bootstrap import bootstrap, installation_id
from clawplane.control.logs import log
from clawplane.control.namespaces.service import LIVE
from clawplane.control.plane import random_id
from clawplane.local.credentials import ensure_service_key, local_founding
from clawplane.local.directory import DataDirectory, generated
from clawplane.local.errors import StartError
from clawplane.local.stack.lifecycle import KEYS, SERVICE_KEY
from clawplane.server.initialization import founding_plane
from clawplane.server.settings import SettingError
from clawplane.server.settings.auth import read_auth
from clawplane.server.settings.database import read_database
from clawplane.server.settings.docker import read_docker
from clawplane.server.settings.variables import Variables
from clawplane.server.startup import blaming, open_database, run_process
from clawplane.store.database import Database
from clawplane.store.tables import namespaces

_DIRECTORY = DataDirectory(KEYS)
_REMOVAL_SECONDS = 400  # longer than a gateway may take to finish its turns


def _with_auth_secret(environment: Mapping[str, str]) -> dict[str, str]:
    secret = environment.get("OCC_AUTH_SECRET") or generated(_DIRECTORY.auth_secret).hex()
    return {**environment, "OCC_AUTH_SECRET": secret}


def _serve_api(environment: Mapping[str, str]) -> None:
    from clawplane.server.services import serve_api

    serve_api(_with_auth_secret(environment))


async def _bootstrap(environment: Mapping[str, str]) -> None:
    """As `up` does it: with a generated password, and a key that is replaced when it is no longer good."""
    variables = Variables(_with_auth_secret(environment))
    access, auth = read_database(variables), read_auth(variables, production=False)
    variables.check()
    assert auth
    if not _DIRECTORY.snapshot_key.exists():
        generated(_DIRECTORY.snapshot_key)
    async with open_database(access, production=False) as db:
        with blaming(access):
            existing = await installation_id(db)
            plane = founding_plane(db, existing or random_id("ins"), auth)
            if not existing:
                await bootstrap(plane, local_founding(_DIRECTORY, environment))
            await ensure_service_key(plane, SERVICE_KEY)
    outcome = "unchanged" if existing else "created"
    log.info("installation.bootstrapped", installationId=plane.installation_id, outcome=outcome)


async def _remove_agents(environment: Mapping[str, str]) -> None:
    """Everything on the engine that belongs to a Namespace in this database, and nothing else."""
    from clawplane.drivers.compute.docker.driver import DockerCompute

    variables = Variables(environment)
    access, docker = read_database(variables), read_docker(variables)
    variables.check()
    db, compute = Database(access.conninfo), DockerCompute(docker)
    try:
        with blaming(access):  # any release's schema will do, and a stack that never started has none
            is_migrated = await db.scalar(text("SELECT to_regclass('occ.namespaces')"))
            rows = await db.all(select(namespaces.c.id, namespaces.c.name).where(LIVE)) if is_migrated else []
        await asyncio.gather(*(_remove(compute, NamespaceRef(id=row.id, name=row.name)) for row in rows))
    finally:
        await compute.close()
        await db.close()


async def _remove(compute: ComputeDriver, namespace: NamespaceRef) -> None:
    clock = asyncio.get_running_loop()
    deadline = clock.time() + _REMOVAL_SECONDS
    while True:
        try:
            return await compute.delete_namespace(namespace)
        except NotReadyError:
            if clock.time() > deadline:
                raise
        await asyncio.sleep(0.25)


def _run(step: str) -> None:
    try:
        match step:
            case "api":
                _serve_api(os.environ)
            case "bootstrap":
                asyncio.run(_bootstrap(os.environ))
            case "remove-agents":
                asyncio.run(_remove_agents(os.environ))
            case _:
                raise StartError("The step must be api, bootstrap or remove-agents.")
    except (StartError, DriverError) as error:
        raise SettingError(str(error)) from None


if __name__ == "__main__":
    sys.exit(run_process(sys.argv[-1], "startup-error", lambda: _run(sys.argv[-1])))
