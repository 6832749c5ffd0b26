"""The local administrator's password and service key."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from clawplane.control.auth.credentials import find_key
from clawplane.control.errors import ApiError
from clawplane.control.installation.bootstrap import Founding, issue_administrator_key, key_file_text
from clawplane.control.plane import Plane
from clawplane.documents import DocumentError, read_document
from clawplane.files import write_private
from clawplane.local.directory import DataDirectory
from clawplane.server.settings.bootstrap import read_founding
from clawplane.server.settings.variables import Variables
from clawplane.store.database import OUTAGES

RENEW_WITHIN = timedelta(days=7)


def local_founding(directory: DataDirectory, environment: Mapping[str, str]) -> Founding:
    """Agents share loopback with the API, so the password cannot be a default that they could look up."""
    variables = Variables(environment)
    founding = read_founding(variables, production=False, default_password=secrets.token_hex(16))
    variables.check()
    assert founding
    if "OPENCLAW_DEV_PASSWORD" not in variables:
        write_private(directory.admin_password, founding.administrator.password + "\n")
    return founding


async def ensure_service_key(plane: Plane, path: Path) -> None:
    """Replace a key that is missing, revoked or about to expire. Whoever runs `up` holds the database anyway."""
    with suppress(DocumentError, KeyError, TypeError, ValueError, AttributeError):
        saved = read_document(path).value["data"]
        if datetime.fromisoformat(saved["expiresAt"]) - plane.now() > RENEW_WITHIN and await find_key(
            plane, saved["key"]
        ):
            return
    write_private(path, key_file_text(plane, await issue_administrator_key(plane)))


async def keep_service_key_fresh(plane: Plane, path: Path) -> None:
    while True:
        await asyncio.sleep(timedelta(hours=1).total_seconds())
        with suppress(*OUTAGES, ApiError, OSError):
            await ensure_service_key(plane, path)
