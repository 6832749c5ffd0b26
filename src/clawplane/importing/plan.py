"""What a source becomes: an agent file's document, its keys, and notes on what does not carry over. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from clawplane.client.agent_file import MODEL_KEY, AgentSpec, KeyValue
from clawplane.client.errors import InputError
from clawplane.importing.bindings import bind
from clawplane.importing.keyring import Found, Keyring, variables_of
from clawplane.importing.recognition import is_reference
from clawplane.importing.source import Source
from clawplane.openclaw.channels import enabled_channels, packages_needed
from clawplane.openclaw.config import LOOPBACK_GATEWAY
from clawplane.openclaw.models import BUILT_IN_PROVIDERS, Model, primary_model, provider_of, with_named_primary
from clawplane.openclaw.values import (
    dig,
    expand,
    field_name,
    section,
    text,
    variable_of,
    walk,
    with_defaults,
)
from clawplane.schemas.base import Document
from clawplane.schemas.secrets import MAX_SECRET_BYTES

MAX_VARIABLES = 64

_DROPPED = (
    # The platform's to set.
    *(f"gateway.{name}" for name in LOOPBACK_GATEWAY if name != "http"),
    *("gateway.http.endpoints.chatCompletions.enabled", "gateway.allowRealIpFallback", "gateway.controlUi"),
    *("logging.level", "logging.consoleLevel", "logging.consoleStyle", "logging.file", "diagnostics.otel.logs"),
    # About the source's machine.
    *("gateway.remote", "gateway.publicOrigin", "discovery", "update", "wizard", "plugins.installs", "$schema"),
    # About the places that its keys were kept in.
    *("secrets", "auth.profiles", "auth.order"),
)


@dataclass(frozen=True, kw_only=True)
class ImportPlan:
    document: Document = field(repr=False)
    """An agent file, but for its keys."""
    keys: Mapping[str, Found]
    """By variable, and `MODEL_KEY` for the model's."""
    masked: frozenset[str] = field(repr=False)
    """What must not stay in the state."""
    state_version: str
    notes: Sequence[str]

    def spec(self) -> AgentSpec:
        keys = {slot: KeyValue(found.value) for slot, found in self.keys.items()}
        return replace(AgentSpec.from_dict(self.document), keys=keys)

    def agent_file(self, secret_names: Mapping[str, str]) -> Document:
        """`apply` finds that the imported Agent matches it."""
        sources = {slot: {"secret": name} for slot, name in secret_names.items()}
        model = self.document["model"] | ({"key": sources.pop(MODEL_KEY)} if MODEL_KEY in sources else {})
        head = {name: value for name, value in self.document.items() if name != "config"}
        return head | {"model": model} | ({"env": sources} if sources else {}) | {"config": self.document["config"]}


def plan_import(source: Source, name: str, version: str | None = None) -> ImportPlan:
    """`version` is the OpenClaw release to run, in place of the source's."""
    if dig(source.config, "gateway", "mode") == "remote":
        raise InputError("This OpenClaw only calls a remote gateway. Import on the machine that runs the gateway.")
    if not (version := version or source.version):
        raise InputError("Nothing in the source says which OpenClaw wrote it. Name the release with --openclaw.")
    keyring, config = Keyring(source), deepcopy(source.config)
    for path in _DROPPED:
        _drop(config, path.split("."))
    _expand_model_settings(config, keyring)
    config = with_named_primary(config)
    if (model := primary_model(config)) is None:
        raise InputError("The source names no model. Choose one with `openclaw models set PROVIDER/MODEL`.")
    model_key = _model_key(config, model, keyring)
    _drop(config, ["models", "providers", model.provider, "apiKey"])
    notes = [*source.notes, *_as_embedded(config), *_left_behind(keyring)]

    # Auth profiles are not kept, so each other provider's key goes in its settings, or else in its usual variable.
    others, variables = _other_providers_keys(config, model, keyring), dict(source.variables)
    for provider, found in others.items():
        if provider in section(config, "models", "providers") or provider in BUILT_IN_PROVIDERS:
            config = with_defaults({"models": {"providers": {provider: {"apiKey": found.value}}}}, config)
        else:
            variables[variables_of(provider)[-1]] = found.value
    bound = bind(config, Keyring(replace(source, variables=variables)), _value(model_key))
    by_value = {found.value: found for found in others.values()}
    keys = {MODEL_KEY: model_key} if model_key else {}
    keys |= {name: by_value.get(found.value, found) for name, found in bound.variables.items()}
    _check_limits(keys)
    return ImportPlan(
        document={"name": name, "model": {"id": str(model)}, "openclaw": version, "config": bound.config},
        keys=keys,
        masked=frozenset(bound.keys),
        state_version=source.version or version,
        notes=list(dict.fromkeys([*notes, *bound.notes, *_doubled(source)])),
    )


def _value(found: Found | None) -> str | None:
    return found.value if found else None


def _drop(node: Document, path: Sequence[str]) -> None:
    """A parent that this empties goes too."""
    name, *rest = path
    if rest and isinstance(child := node.get(name), dict) and child:
        _drop(child, rest)
        if child:
            return
    elif rest:
        return
    node.pop(name, None)


def _expand_model_settings(config: Document, keyring: Keyring) -> None:
    """The platform must be able to read which model is called, and where."""
    defaults = section(config, "agents", "defaults")
    if isinstance(defaults.get("model"), str):
        defaults["model"] = {"primary": defaults["model"]}
    places = [(section(defaults, "model"), "primary")]
    places += [(section(provider), "baseUrl") for provider in section(config, "models", "providers").values()]
    for holder, name in places:
        if value := expand(holder.get(name), keyring.variables):
            holder[name] = value


def _model_key(config: Document, model: Model, keyring: Keyring) -> Found | None:
    provider = provider_of(config, model)
    if found := keyring.provider_key(model.provider):
        if not found.value.strip().isprintable():
            raise InputError(f"The model key, from {found.place}, must be on one line.")
        return replace(found, value=found.value.strip())
    setting = provider.get("apiKey")
    has_own_address = provider.get("baseUrl") and model.provider not in BUILT_IN_PROVIDERS
    if not is_reference(setting) and (has_own_address or model.provider == "ollama"):
        return None
    name = variable_of(setting) or variables_of(model.provider)[-1]
    raise InputError(
        f"The source keeps no API key for {model}: it signs in, or gets the key from its environment, a command or "
        f"a file elsewhere. Set {name}, and add --env {name}"
    )


def _other_providers_keys(config: Document, model: Model, keyring: Keyring) -> dict[str, Found]:
    """Anthropic and OpenAI may have only a variable, of a name that an Agent cannot set."""
    with_profiles = {text(profile, "provider") for profile in keyring.profiles.values()}
    providers = {*section(config, "models", "providers"), *with_profiles, "anthropic", "openai"} - {model.provider, ""}
    return {provider: found for provider in sorted(providers) if (found := keyring.provider_key(provider))}


def _as_embedded(config: Document) -> Iterator[str]:
    """Any other runtime has a login and a history of its own."""
    for path, runtime in list(walk(config)):
        if path[-1:] == ("agentRuntime",) and text(runtime, "id") not in ("", "openclaw"):
            runtime["id"] = "openclaw"
            yield f"{field_name(path)} is changed to OpenClaw's own runtime."


def _left_behind(keyring: Keyring) -> Iterator[str]:
    source = keyring.source
    for name, profile in keyring.profiles.items():
        key = keyring.profile_key(profile)
        if text(profile, "type") == "oauth":
            yield f"The login {name} stays behind: a second user of its refresh token would sign the first out."
        elif not key or key != _value(keyring.provider_key(text(profile, "provider"))):
            yield f"The auth profile {name} stays behind: an Agent has one key for each provider."
    if source.logins:
        yield "Logins to MCP servers, and people's own model accounts, stay behind. Sign in again."
    referred = {
        text(value, "id") for _, value in walk([source.config, keyring.profiles]) if text(value, "source") == "store"
    }
    if unused := sorted(source.stored.keys() - referred):
        yield f"These entries of OpenClaw's secret store stay behind, as no setting names them: {', '.join(unused)}."
    if plugins := sorted(set(source.plugins) - packages_needed(source.config).keys()):
        yield f"Installed plugins stay behind: {', '.join(plugins)}. `clawplane plugin` gives an Agent plugins."
    if not dig(source.config, "agents", "defaults", "heartbeat", "every"):
        yield "An Agent has no heartbeat until agents.defaults.heartbeat.every is set."
    if dig(source.config, "env", "shellEnv", "enabled"):
        yield "env.shellEnv is left out. Name each variable that it supplied with --env."


def _doubled(source: Source) -> Iterator[str]:
    if channels := enabled_channels(source.config):
        yield f"Both would answer on {', '.join(channels)}, and take each other's messages. Stop the source."
    if source.has_jobs:
        yield "Scheduled jobs come along, and run in both until you stop the source."


def _check_limits(keys: Mapping[str, Found]) -> None:
    if (count := len(keys.keys() - {MODEL_KEY})) > MAX_VARIABLES:
        raise InputError(f"The source has {count} keys and variables, and an Agent takes {MAX_VARIABLES}. Remove some.")
    for name, found in keys.items():
        if "\0" in found.value or len(found.value.encode()) > MAX_SECRET_BYTES:
            raise InputError(f"{name}, from {found.place}, must be text of at most {MAX_SECRET_BYTES} bytes.")
