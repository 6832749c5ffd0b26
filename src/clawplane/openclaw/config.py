"""The config that a gateway runs: the tenant's, over quiet defaults, under the platform's keys."""

import re
from collections.abc import Mapping
from typing import TypeVar

from clawplane.openclaw.control_ui import PROXY_ORIGIN
from clawplane.openclaw.models import (
    BUILT_IN_PROVIDERS,
    MODEL_KEY_VARIABLE,
    key_variable,
    primary_model,
    provider_of,
    uses_include,
)
from clawplane.openclaw.values import (
    ConfigError,
    dig,
    field_name,
    section,
    shorten,
    stamp,
    variable_of,
    with_defaults,
)
from clawplane.schemas.base import Document

T = TypeVar("T")

GATEWAY_ENVIRONMENT = {
    "OPENCLAW_CONFIG_READONLY": "1",
    "OPENCLAW_SUPERVISOR_MODE": "external",  # or a failed start may launch a repair agent
    "OPENCLAW_NO_RESPAWN": "1",
    "OPENCLAW_NO_AUTO_UPDATE": "1",
    "OPENCLAW_DISABLE_BONJOUR": "1",
    "DO_NOT_TRACK": "1",
    "NO_COLOR": "1",
}

LOOPBACK_GATEWAY: Document = {
    "mode": "local",
    "bind": "loopback",
    "port": None,
    "customBindHost": None,
    "auth": {"mode": "token", "token": None, "password": None, "trustedProxy": None, "allowTailscale": False},
    "trustedProxies": [],
    "tailscale": {"mode": "off"},
    "tls": {"enabled": False},
    "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
}
"""For a gateway that shares its host. Its port and token are given at start."""

# Left alone, OpenClaw calls home and spends model tokens on a schedule.
_QUIET: Document = {
    "update": {"checkOnStart": False},
    "telemetry": {"enabled": False},
    "discovery": {"mdns": {"mode": "off"}},
    "models": {"catalogRefresh": {"enabled": False}},
    "agents": {"defaults": {"heartbeat": {"every": "0m"}, "utilityModel": ""}},
    "skills": {"workshop": {"autonomous": {"mode": "off"}}},
    "memory": {"search": {"provider": "none"}},  # search by keyword, as embeddings are model calls
    "logging": {"file": "${OPENCLAW_STATE_DIR}/logs/openclaw.log", "maxFileBytes": 2 * 1024 * 1024},  # not /tmp
    "plugins": {"entries": {"memory-core": {"config": {"dreaming": {"enabled": False}}}}},
}

# Beyond loopback, a gateway with its UI on wants a list of origins. None but the proxy's is needed.
_CONTROL_UI: Document = {"gateway": {"controlUi": {"enabled": True, "allowedOrigins": [PROXY_ORIGIN]}}}

_RESERVED_VARIABLE = re.compile(
    r"HOME|PATH|TMPDIR|BASH_ENV|ENV|NODE_(OPTIONS|PATH|COMPILE_CACHE)|(OPENCLAW|OTEL|XDG|LD|DYLD)_.*"
)


def with_platform_logging(values: Document, level: str) -> Document:
    logging = {"level": level, "consoleLevel": level, "consoleStyle": "json"}
    return stamp(values, {"logging": logging, "diagnostics": {"otel": {"logs": False}}})


def effective_config(values: Document, gateway: Document, *, has_model_key: bool) -> Document:
    """Raises `ConfigError` if the tenant sets, or finds a way round, what the platform must set."""
    _refuse_detours(values)
    config: Document = with_defaults(_without_credential_references(values, gateway), _QUIET | _CONTROL_UI)
    config = with_defaults(config, _key_settings(values, has_model_key))
    return stamp(config, {"gateway": gateway, "logging": {"consoleStyle": "json"}})


def own_variables(values: Document) -> dict[str, str]:
    """Those that the config itself sets."""
    own = section(values, "env") | section(values, "env", "vars")
    return {name: value for name, value in own.items() if isinstance(value, str)}


def is_reserved_variable(name: str) -> bool:
    return _RESERVED_VARIABLE.fullmatch(name.strip().upper()) is not None


def without_reserved(variables: Mapping[str, T]) -> dict[str, T]:
    return {name: value for name, value in variables.items() if not is_reserved_variable(name)}


def _refuse_detours(values: Document) -> None:
    if uses_include(values):
        raise ConfigError("$include cannot be checked before it runs. Put what it includes in the Configuration.")
    for path in ("env",), ("env", "vars"):
        for name in filter(is_reserved_variable, section(values, *path)):
            raise ConfigError(f"{field_name((*path, name))} is set by the platform. Remove it from the Configuration.")
    if dig(values, "env", "shellEnv", "enabled"):
        raise ConfigError("env.shellEnv would let the Agent set its gateway's variables. Use env.vars or a Secret.")
    if is_reserved_variable(variable := key_variable(values)):
        raise ConfigError(f"The model's apiKey refers to {shorten(variable)}, which is reserved. Leave apiKey out.")


def _without_credential_references(values: Document, gateway: Document) -> Document:
    """A config that refers to the platform's own token or password agrees with the platform."""
    auth = section(values, "gateway", "auth")
    platforms = {"token", "password"} & section(gateway, "auth").keys()
    ours = {name for name in platforms if variable_of(auth.get(name)) == f"OPENCLAW_GATEWAY_{name.upper()}"}
    if not ours:
        return values
    return values | {"gateway": values["gateway"] | {"auth": {k: v for k, v in auth.items() if k not in ours}}}


def _key_settings(values: Document, has_model_key: bool) -> Document:
    """What tells the primary model's provider of its key, or that it needs none."""
    model = primary_model(values)
    if model is None or key_variable(values) != MODEL_KEY_VARIABLE:
        return {}
    provider = provider_of(values, model)
    if "apiKey" in provider:
        return {}
    key: Document | str
    if has_model_key:
        key = {"source": "env", "provider": "default", "id": MODEL_KEY_VARIABLE}
    elif model.provider == "ollama":
        key = "ollama-local"
    elif provider and "auth" not in provider and model.provider not in BUILT_IN_PROVIDERS:
        key = "no-key"  # OpenClaw will not call a provider that has none at all
    else:
        return {}
    return {"models": {"providers": {model.provider: {"apiKey": key}}}}
