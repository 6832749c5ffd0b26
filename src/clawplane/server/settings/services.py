"""All that `serve api`, `serve worker` and `serve proxy` are told, the Installation file included."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

from clawplane.control.plane import AuthSettings
from clawplane.control.work.worker import WorkerSettings
from clawplane.credential_files import read_token
from clawplane.drivers.compute.kubernetes.options import TenantBindings
from clawplane.server.installation import Installation, Surroundings, default_installation, read_installation
from clawplane.server.settings import variables as parse
from clawplane.server.settings.auth import read_audit_secrets, read_auth, read_proxies
from clawplane.server.settings.channels import read_channel_proxy
from clawplane.server.settings.database import DatabaseAccess, read_database
from clawplane.server.settings.docker import read_docker
from clawplane.server.settings.external_sign_in import read_external_sign_in
from clawplane.server.settings.mode import is_production
from clawplane.server.settings.native_admin import read_native_admin
from clawplane.server.settings.snapshots import read_development_store
from clawplane.server.settings.variables import BadValueError, SettingError, Variables
from clawplane.server.settings.worker import read_worker

DATABASE_TIMEOUT_MS = 60_000
_BRIDGE = "OCC_DEVELOPMENT_TRUSTED_BRIDGE_CIDR"
_ROLE_PREFIX, _ACCOUNT_NAMESPACE = "OCC_TENANT_ROLE_PREFIX", "OCC_TENANT_SERVICE_ACCOUNT_NAMESPACE"


@dataclass(frozen=True)
class Listener:
    prefix: str
    """Of its two variables, which end in HOST and PORT."""
    host: IPv4Address | IPv6Address
    port: int


@dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    auth: AuthSettings
    audit_secrets: Sequence[str] = field(default=(), repr=False)
    database: DatabaseAccess
    database_timeout_seconds: float = DATABASE_TIMEOUT_MS / 1000
    installation: Installation
    surroundings: Surroundings
    metrics: Listener | None
    model_proxy_url: str | None = None


@dataclass(frozen=True, kw_only=True)
class ApiProcess(ServiceSettings):
    listener: Listener
    also_on_loopback: bool
    serves_runtime_logs: bool


@dataclass(frozen=True, kw_only=True)
class WorkerProcess(ServiceSettings):
    worker: WorkerSettings


@dataclass(frozen=True, kw_only=True)
class ProxyProcess(ServiceSettings):
    listener: Listener


def read_api(environment: Mapping[str, str]) -> ApiProcess:
    variables = Variables(environment)
    production = is_production(variables)
    if production:
        variables.forbid("is for development only", _BRIDGE)
    bridge = None if production else variables.read(_BRIDGE, parse.network)
    listener = _listener(variables, "OCC_", production, bridged=bridge is not None)
    database, auth = read_database(variables), read_auth(variables, production)
    proxies = read_proxies(variables, production)
    native_admin = read_native_admin(variables, auth.base_url if auth else None)
    channel_proxy_url = read_channel_proxy(variables)
    audit_secrets = read_audit_secrets(variables)
    serves_runtime_logs = variables.read("OCC_AGENT_RUNTIME_LOGS_ENABLED", parse.switch) is not False
    also_on_loopback = variables.read("OCC_LISTEN_ON_LOOPBACK", parse.switch) is True
    metrics = _metrics(variables, production)
    if metrics and listener and metrics.port == listener.port:
        variables.refuse("OCC_METRICS_PORT", "must differ from OCC_PORT")
    installation = _installation(variables, production)
    surroundings = replace(
        _surroundings(variables, installation),
        is_api=True,
        channel_proxy_url=channel_proxy_url,
        gateway_key_path=_gateway_key(variables),
    )
    external = read_external_sign_in(variables, auth.base_url if auth else None, surroundings.extra_ca_path)
    model_proxy_url = variables.read("OCC_MODEL_PROXY_URL", _origin)
    variables.check()
    assert listener
    assert auth
    assert installation
    return ApiProcess(
        auth=replace(auth, proxies=proxies, bridge=bridge, external=external, native_admin=native_admin),
        database=database,
        installation=installation,
        surroundings=surroundings,
        metrics=metrics,
        listener=listener,
        also_on_loopback=also_on_loopback and not (listener.host.is_loopback or listener.host.is_unspecified),
        serves_runtime_logs=serves_runtime_logs,
        audit_secrets=audit_secrets,
        model_proxy_url=model_proxy_url,
    )


def read_worker_process(environment: Mapping[str, str]) -> WorkerProcess:
    variables = Variables(environment)
    production = is_production(variables)
    database, worker = read_database(variables), read_worker(variables)
    timeout_ms = variables.read("OCC_WORKER_DATABASE_TIMEOUT_MS", parse.positive) or DATABASE_TIMEOUT_MS
    metrics, installation = _metrics(variables, production), _installation(variables, production)
    surroundings = replace(_surroundings(variables, installation), tenant_bindings=_tenant_bindings(variables))
    model_proxy_url = variables.read("OCC_MODEL_PROXY_URL", _origin)
    variables.check()
    assert installation
    return WorkerProcess(
        auth=_without_secret(production),
        database=database,
        database_timeout_seconds=timeout_ms / 1000,
        installation=installation,
        surroundings=surroundings,
        metrics=metrics,
        model_proxy_url=model_proxy_url,
        worker=worker,
    )


def read_proxy_process(environment: Mapping[str, str]) -> ProxyProcess:
    variables, prefix = Variables(environment), "OCC_MODEL_PROXY_"
    production = is_production(variables)
    # Agents call it from their own networks, so a wildcard will do in either mode.
    host = variables.read(f"{prefix}HOST", parse.address, required=True)
    port = variables.read(f"{prefix}PORT", parse.port, required=True)
    database, metrics = read_database(variables), _metrics(variables, production)
    installation, surroundings = _installation(variables, production), _surroundings(variables, None)
    variables.check()
    assert host
    assert port
    assert installation
    return ProxyProcess(
        auth=_without_secret(production),
        database=database,
        installation=installation,
        surroundings=surroundings,
        metrics=metrics,
        listener=Listener(prefix, host, port),
    )


def _without_secret(production: bool) -> AuthSettings:
    """A process that signs nothing is not trusted with the API's secret."""
    return AuthSettings(mode="production" if production else "development", base_url="", secret=secrets.token_hex())


def _origin(text: str) -> str:
    parts = re.fullmatch(r"(https?://(?:[a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?)/?", text.lower())
    if parts is None or not 0 < int(parts[2] or 1) < 65_536:
        raise BadValueError("must be http:// or https:// and a host, with no path, such as http://10.0.0.5:8090")
    return parts[1]


def _installation(variables: Variables, production: bool) -> Installation | None:
    installation = _from_file_or_default(variables, production)
    if installation and installation.has_default_drivers and not installation.snapshots:
        return replace(installation, snapshots=read_development_store(variables))
    return installation


def _from_file_or_default(variables: Variables, production: bool) -> Installation | None:
    root = None if production else variables.read("OCC_DEVELOPMENT_CONFIGURATION_ROOT", parse.absolute_path)
    if not production and "OCC_CONFIG_PATH" not in variables:
        return default_installation(root)
    if path := variables.read("OCC_CONFIG_PATH", _installation_file, required=production):
        try:
            return read_installation(path, production=production, configuration_root=root)
        except SettingError as error:
            variables.problems += error.problems
    return None


def _installation_file(text: str) -> Path:
    try:
        with (path := parse.absolute_path(text)).open("rb"):
            return path
    except OSError:
        raise BadValueError("must name a file that this process can read") from None


def _listener(variables: Variables, prefix: str, production: bool, bridged: bool = False) -> Listener | None:
    host = variables.read(f"{prefix}HOST", partial(_host, production=production, bridged=bridged), required=True)
    port = variables.read(f"{prefix}PORT", parse.port, required=True)
    return Listener(prefix, host, port) if host and port else None


def _host(text: str, production: bool, bridged: bool) -> IPv4Address | IPv6Address:
    host = parse.address("127.0.0.1" if text == "localhost" and not production else text)
    if production and (host.is_unspecified or host.is_multicast):
        raise BadValueError("must be the address of one interface, such as the Pod's, and no wildcard")
    if not (production or host.is_loopback or (bridged and text == "0.0.0.0")):
        raise BadValueError(f"must be loopback in development. The API may take a wildcard with {_BRIDGE}")
    return host


def _metrics(variables: Variables, production: bool) -> Listener | None:
    enabled = variables.read("OCC_METRICS_ENABLED", parse.switch)
    if enabled is False or "OCC_METRICS_ENABLED" not in variables:
        variables.forbid("needs OCC_METRICS_ENABLED=true", "OCC_METRICS_HOST", "OCC_METRICS_PORT")
    return _listener(variables, "OCC_METRICS_", production) if enabled else None


def _gateway_key(variables: Variables) -> Path | None:
    path = variables.read("OCC_GATEWAY_API_KEY_PATH", parse.token_file)
    if path and read_token(path) == variables.environment.get("OCC_AUTH_SECRET", "").strip():
        variables.refuse("OCC_GATEWAY_API_KEY_PATH", "must hold a key of its own, not OCC_AUTH_SECRET")
    return path


def _surroundings(variables: Variables, installation: Installation | None) -> Surroundings:
    return Surroundings(
        extra_ca_path=variables.read("NODE_EXTRA_CA_CERTS", parse.authorities_file),
        secret_key_path=variables.read("OCC_SECRET_KEY_PATH", parse.absolute_path),
        docker=read_docker(variables) if installation and installation.has_default_drivers else None,
    )


def _tenant_bindings(variables: Variables) -> TenantBindings | None:
    wanted = _ROLE_PREFIX in variables or _ACCOUNT_NAMESPACE in variables
    role_name = parse.matching(r"[a-z0-9][a-z0-9.-]{0,199}", "the start of a ClusterRole's name")
    prefix = variables.read(_ROLE_PREFIX, role_name, required=wanted)
    namespace = variables.read(_ACCOUNT_NAMESPACE, parse.dns_label, required=wanted)
    return TenantBindings(role_prefix=prefix, namespace=namespace) if prefix and namespace else None
