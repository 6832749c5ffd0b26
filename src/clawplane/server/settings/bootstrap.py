"""What `bootstrap` is told."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from clawplane.control.installation.bootstrap import Founding
from clawplane.control.plane import AuthSettings
from clawplane.schemas.auth import AccountCreate
from clawplane.schemas.installation import InstallationCreate
from clawplane.schemas.problems import problems_in
from clawplane.server.settings.auth import read_auth
from clawplane.server.settings.database import DatabaseAccess, read_database
from clawplane.server.settings.mode import is_production
from clawplane.server.settings.variables import Variables, absolute_path

PASSWORD_FILE, KEY_FILE = "OCC_BOOTSTRAP_PASSWORD_FILE", "OCC_BOOTSTRAP_SERVICE_KEY_FILE"
_PRODUCTION = {"email": "OCC_BOOTSTRAP_ADMIN_EMAIL", "name": "OCC_BOOTSTRAP_INSTALLATION_NAME"}
_DEVELOPMENT = {
    "email": "OPENCLAW_DEV_EMAIL",
    "password": "OPENCLAW_DEV_PASSWORD",
    "name": "OPENCLAW_DEV_INSTALLATION_NAME",
}
_DEFAULTS = {"email": "admin@openclaw.local", "name": "OpenClaw Local Development"}
_DEVELOPMENT_PASSWORD = "openclaw-development-password"


@dataclass(frozen=True, kw_only=True)
class BootstrapSettings:
    auth: AuthSettings
    database: DatabaseAccess
    founding: Founding
    email_variable: str
    files: Mapping[str, Path]
    """By variable. Development has no password file."""


def read_bootstrap(environment: Mapping[str, str]) -> BootstrapSettings:
    variables = Variables(environment)
    production = is_production(variables)
    database, auth = read_database(variables), read_auth(variables, production)
    email_variable = (_PRODUCTION if production else _DEVELOPMENT)["email"]
    founding = read_founding(variables, production, secrets.token_urlsafe(32) if production else _DEVELOPMENT_PASSWORD)
    files = {
        name: path
        for name in ([PASSWORD_FILE, KEY_FILE] if production else [KEY_FILE])
        if (path := variables.read(name, absolute_path, required=True))
    }
    if len(files) == 2 and (len(set(files.values())) == 1 or files[KEY_FILE].parent != files[PASSWORD_FILE].parent):
        variables.refuse(KEY_FILE, f"must name another file in the directory of {PASSWORD_FILE}")
    variables.check()
    assert auth
    assert founding
    return BootstrapSettings(
        auth=auth, database=database, founding=founding, email_variable=email_variable, files=files
    )


def read_founding(variables: Variables, production: bool, default_password: str) -> Founding | None:
    names, values = _PRODUCTION if production else _DEVELOPMENT, _DEFAULTS | {"password": default_password}
    for field, name in names.items():
        values[field] = variables.read(name, str, required=production) or values[field]
    account, installation = {"email": values["email"], "password": values["password"]}, {"name": values["name"]}
    for schema, fields in (AccountCreate, account), (InstallationCreate, installation):
        try:
            schema.model_validate(fields)
        except ValidationError as error:
            for problem in problems_in(error, fields):
                variables.refuse(names[problem.field], problem.message.rstrip("."))
    if variables.problems:
        return None
    return Founding(name=values["name"], administrator=AccountCreate.model_validate(account))
