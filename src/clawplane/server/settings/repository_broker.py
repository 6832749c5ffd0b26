"""All that `serve repository-broker` is told: a few variables, and the config file of upstream's sidecar."""

import os
import re
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, get_args

from joserfc.jwk import RSAKey
from pydantic import AfterValidator, Field
from pydantic.alias_generators import to_camel

from clawplane.credential_files import trusting
from clawplane.drivers.github.app import Addresses, read_key
from clawplane.drivers.github.files import BadFileError, read_as
from clawplane.drivers.github.registry import RegistryFile
from clawplane.proxy.repositories.exchange import Limits
from clawplane.schemas.base import Name, Omittable, Schema
from clawplane.schemas.repositories import Profile
from clawplane.schemas.scalars import AbsolutePath
from clawplane.server.installation.github import follow_registry
from clawplane.server.settings import variables as parse
from clawplane.server.settings.database import DatabaseAccess, read_database
from clawplane.server.settings.mode import is_production
from clawplane.server.settings.variables import SettingError, Variables

INPUTS = Path("/etc/openclaw/repository-inputs")
REGISTRY = "/etc/openclaw/repository-registry/registry.json"

_ORIGIN = r"https://[A-Za-z0-9.-]+(:[0-9]{1,5})?/?"
_AN_ORIGIN = "an https:// URL with no path"


def _origin(text: str) -> str:
    if not re.fullmatch(_ORIGIN, text):
        raise ValueError(f"must be {_AN_ORIGIN}")
    return text


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    try:
        return str(ip_address(host.strip("[]"))), range(65_536).index(int(port))
    except ValueError:
        raise ValueError("must be an IP address and a port, such as 0.0.0.0:8443") from None


def _an_address(text: str) -> str:
    _address(text)
    return text


class _Gateway(Schema):
    public_origin: Omittable[Annotated[str, AfterValidator(_origin)]] = None
    listen: Annotated[str, AfterValidator(_an_address)] = "0.0.0.0:8443"
    tls_cert_file: Omittable[AbsolutePath] = None
    tls_key_file: Omittable[AbsolutePath] = None
    control_socket: Omittable[AbsolutePath] = None


class _SessionPolicy(Schema):
    maximum_duration_seconds: Omittable[Annotated[int, Field(ge=1)]] = None
    default_profile: Omittable[Profile] = None
    allowed_profiles: list[Profile] = Field(default_factory=lambda: list(get_args(Profile)), min_length=1)


class _Backend(Schema):
    kind: Literal["github-app-registry"]
    backend_id: Name
    registry_file: Omittable[AbsolutePath] = None
    private_key_file: Omittable[AbsolutePath] = None


class _ConfigFile(Schema):
    gateway: _Gateway = Field(default_factory=_Gateway)
    session_policy: _SessionPolicy = Field(default_factory=_SessionPolicy)
    backend: _Backend
    limits: dict[str, Annotated[int, Field(ge=1, lt=2**53)]] = Field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class BrokerProcess:
    source: Path
    production: bool
    database: DatabaseAccess
    origin: str
    address: tuple[str, int]
    certificate: tuple[Path, Path]
    """With its key."""
    registry: RegistryFile
    key: RSAKey = field(repr=False)
    profiles: Sequence[Profile]
    limits: Limits
    github_trust: ssl.SSLContext
    github: Addresses = field(default_factory=Addresses)
    warnings: Sequence[str]


def read_broker(environment: Mapping[str, str]) -> BrokerProcess:
    variables = Variables(environment)
    production, database = is_production(variables), read_database(variables)
    source = variables.read("OCC_REPOSITORY_CONFIG_PATH", parse.absolute_path) or INPUTS / "config.json"
    origin = variables.read("OCC_REPOSITORY_PUBLIC_ORIGIN", parse.matching(_ORIGIN, _AN_ORIGIN))
    backend_id = variables.read("OCC_REPOSITORY_BACKEND_ID", str)
    trust = trusting(variables.read("NODE_EXTRA_CA_CERTS", parse.authorities_file))
    try:
        config = read_as(_ConfigFile, source)
        gateway, backend = config.gateway, config.backend
        registry = follow_registry(_file(backend.registry_file, Path(REGISTRY)), backend.backend_id)
        key = read_key(_file(backend.private_key_file, source.with_name("private-key.pem")))
    except BadFileError as error:
        raise SettingError(*variables.problems, *error.problems) from None
    origins = {each.rstrip("/").lower() for each in (origin, gateway.public_origin) if each}
    if len(origins) != 1:
        variables.refuse(
            "OCC_REPOSITORY_PUBLIC_ORIGIN", f"or gateway.publicOrigin in {source} is required; both must agree"
        )
    if backend_id not in (None, backend.backend_id):
        variables.refuse("OCC_REPOSITORY_BACKEND_ID", f"must equal backend.backendId in {source}")
    variables.check()
    known = {to_camel(each.name): each.name for each in fields(Limits)}
    return BrokerProcess(
        source=source,
        production=production,
        database=database,
        origin=origins.pop(),
        address=_address(gateway.listen),
        certificate=(
            _file(gateway.tls_cert_file, source.with_name("tls.crt")),
            _file(gateway.tls_key_file, source.with_name("tls.key")),
        ),
        registry=registry,
        key=key,
        profiles=config.session_policy.allowed_profiles,
        limits=Limits(**{known[name]: value for name, value in config.limits.items() if name in known}),
        github_trust=trust,
        warnings=[f"{source}: limits.{name[:80]} has no effect." for name in config.limits if name not in known],
    )


def _file(named: str | None, mounted: Path) -> Path:
    """Upstream's sidecar reads the chart's mounts whatever its config says, so a config may name what is not there."""
    return Path(named) if named and (os.access(named, os.F_OK) or not os.access(mounted, os.F_OK)) else mounted
