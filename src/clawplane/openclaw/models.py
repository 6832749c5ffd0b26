"""What a config says about models: which one answers, on which harness, and where its key goes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from clawplane.openclaw.values import (
    ConfigError,
    dig,
    has_reference,
    items,
    section,
    shorten,
    text,
    variable_of,
    variables_in,
    walk,
)
from clawplane.schemas.base import Document
from clawplane.schemas.problems import FieldPath, Problem

MODEL_KEY_VARIABLE = "CLAWPLANE_MODEL_KEY"
MODEL_APIS = (
    "openai-completions", "openai-responses", "anthropic-messages", "ollama", "openai-chatgpt-responses",
    "azure-openai-responses", "google-generative-ai", "google-vertex", "github-copilot", "bedrock-converse-stream",
    "pi-messages",
)  # fmt: skip


@dataclass(frozen=True)
class BuiltInProvider:
    base_url: str
    api: str
    key_variable: str = MODEL_KEY_VARIABLE


BUILT_IN_PROVIDERS = {
    "anthropic": BuiltInProvider("https://api.anthropic.com", "anthropic-messages", "ANTHROPIC_API_KEY"),
    "openai": BuiltInProvider("https://api.openai.com/v1", "openai-responses", "OPENAI_API_KEY"),
    "google": BuiltInProvider("https://generativelanguage.googleapis.com/v1beta", "google-generative-ai"),
    "huggingface": BuiltInProvider("https://router.huggingface.co/v1", "openai-completions"),
    "nvidia": BuiltInProvider("https://integrate.api.nvidia.com/v1", "openai-completions"),
    "ollama": BuiltInProvider("http://127.0.0.1:11434", "ollama"),
    "openrouter": BuiltInProvider("https://openrouter.ai/api/v1", "openai-completions"),
    "together": BuiltInProvider("https://api.together.xyz/v1", "openai-completions"),
    "xai": BuiltInProvider("https://api.x.ai/v1", "openai-responses"),
}

OWN_TRANSPORT = ("localService",), ("request", "auth"), ("request", "proxy"), ("request", "tls")
"""The paths, in a provider or a model's entry, of ways to call that only OpenClaw knows."""

_CREDENTIAL_HEADERS = {"authorization", "proxy-authorization", "api-key", "x-api-key", "x-goog-api-key"}
_NOT_SECRET = {"", "ollama-local", "lmstudio-local", "OLLAMA_API_KEY"}  # OpenClaw's markers for "needs no key"
_LITERAL = "must not hold a credential; keep it in a Secret, and leave this out or refer to it as ${NAME}"


@dataclass(frozen=True)
class Model:
    provider: str
    id: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.id}"


def default_agent_id(values: Document) -> str:
    """Which of the gateway's own agents answers when none is named."""
    agents = _agents(values)
    marked = (name for name, agent in agents.items() if dig(agent, "default") is True)
    return text(values, "agents", "defaults", "systemAgent", "agentId") or next(marked, next(iter(agents), "main"))


def primary_model(values: Document) -> Model | None:
    """The first that the default agent names, even as a fallback: a revision's key is for that one."""
    return next(_models_of(values, _default_agent(values), section(values, "agents", "defaults")), None)


def with_named_primary(values: Document) -> Document:
    """Spells out the primary model that a default agent inherits if it lists only fallbacks."""
    own, inherited = _default_agent(values), _primary_name(section(values, "agents", "defaults"))
    if _primary_name(own) or not (inherited and items(own, "model", "fallbacks")):
        return values
    named = deepcopy(values)
    _default_agent(named)["model"]["primary"] = inherited
    return named


def require_one_use_for_key(values: Document) -> None:
    """Raises `ConfigError` if the key could be meant for either of two providers, since one must never see it."""
    listed, inherited = primary_model(values), primary_model(with_named_primary(values))
    if listed and inherited and listed.provider != inherited.provider:
        raise ConfigError(
            f'The model of agent "{shorten(default_agent_id(values))}" has only fallbacks, so the key could be for '
            "either of two providers. Add model.primary there, with the model that the key is for."
        )


def models_in_use(values: Document) -> Iterator[Model]:
    """The primary model and the fallbacks, of every agent in the gateway."""
    return _models_of(values, section(values, "agents", "defaults"), *_agents(values).values())


def provider_of(values: Document, model: Model) -> Document:
    return section(values, "models", "providers", model.provider)


def endpoint_of(values: Document, model: Model) -> tuple[Any, Any]:
    """Its `baseUrl` and its `api`, unchecked. Its own entry overrides its provider, and that a built-in one."""
    entry, provider = _entry_of(values, model), provider_of(values, model)
    built_in = BUILT_IN_PROVIDERS.get(model.provider)
    return (
        dig(entry, "baseUrl") or provider.get("baseUrl") or (built_in.base_url if built_in else ""),
        dig(entry, "api") or provider.get("api") or (built_in.api if built_in else "openai-completions"),
    )


def key_variable(values: Document) -> str:
    """The variable in which the gateway looks for the primary model's key."""
    model = primary_model(values)
    if model is None:
        return MODEL_KEY_VARIABLE
    built_in = BUILT_IN_PROVIDERS.get(model.provider)
    return variable_of(provider_of(values, model).get("apiKey")) or (
        built_in.key_variable if built_in else MODEL_KEY_VARIABLE
    )


def key_hosts(values: Document) -> set[str] | None:
    """Every host to which the config would send the model key, or None if that cannot be told."""
    model, variable, providers = primary_model(values), key_variable(values), section(values, "models", "providers")
    elsewhere = {name: value for name, value in values.items() if name != "models"}
    if model is None or variable in variables_in(elsewhere) or uses_include(values):
        return None
    names = {model.provider} | {name for name, provider in providers.items() if variable in variables_in(provider)}
    if variable != MODEL_KEY_VARIABLE:  # a built-in provider takes its own variable unasked
        names |= {name for name, built_in in BUILT_IN_PROVIDERS.items() if built_in.key_variable == variable}
    hosts = [host_of(url) for name in names for url in _urls_of(name, providers.get(name))]
    return {host for host in hosts if host} if all(hosts) else None


def uses_include(values: Document) -> bool:
    return any(path[-1:] == ("$include",) for path, _ in walk(values))


def harness_of(values: Document) -> Literal["openclaw", "codex"]:
    primary = primary_model(values)
    if primary is None:
        return "openclaw"
    runtimes_of = _runtime_index(values)
    custom = provider_of(values, primary) and primary.provider not in BUILT_IN_PROVIDERS
    if (custom or primary.provider in ("openai", "codex")) and not runtimes_of(primary):
        raise ConfigError(
            f'agents.defaults.models["{shorten(str(primary))}"].agentRuntime.id is required for this provider. '
            'Set it to "openclaw" or "codex".'
        )
    runtimes = runtimes_of(primary) or {"openclaw"}
    for model in models_in_use(values):
        if len(runtimes) == 1:  # a second is already a conflict
            runtimes |= runtimes_of(model)
    if runtimes not in ({"openclaw"}, {"codex"}):
        raise ConfigError(
            'agentRuntime.id must be "openclaw" or "codex", and the same for every model and provider in use.'
        )
    return "codex" if "codex" in runtimes else "openclaw"


def model_problems(values: Document) -> list[Problem]:
    problems: list[Problem] = []
    for name, provider in section(values, "models", "providers").items():
        places: list[tuple[FieldPath, Any]] = [((), provider)]
        places += [(("models", index), entry) for index, entry in enumerate(items(provider, "models"))]
        for path, place in places:
            problems += [problem.under("models", "providers", name, *path) for problem in _problems_at(place)]
    for path in ("env",), ("env", "vars"):
        for variable in sorted({built_in.key_variable for built_in in BUILT_IN_PROVIDERS.values()}):
            if _is_literal(dig(values, *path, variable)):
                problems.append(Problem((*path, variable), _LITERAL))
    return problems


def _problems_at(place: Any) -> Iterator[Problem]:
    url, api = dig(place, "baseUrl"), dig(place, "api")
    if _is_settled(url):
        if not host_of(url):
            yield Problem(("baseUrl",), "must be an absolute http or https URL", "INVALID_FORMAT")
        elif urlsplit(url.strip()).password:
            yield Problem(("baseUrl",), _LITERAL)
    if _is_settled(api) and api not in MODEL_APIS:
        yield Problem(("api",), f"must be a model API that OpenClaw supports, such as {', '.join(MODEL_APIS[:4])}")
    credentials = ("apiKey",), ("request", "auth", "token"), ("request", "auth", "value"), *credential_headers(place)
    yield from (Problem(path, _LITERAL) for path in credentials if _is_literal(dig(place, *path)))


def credential_headers(place: Any) -> Iterator[tuple[str, ...]]:
    """Their paths, in a provider or a model's entry."""
    for headers in ("headers",), ("request", "headers"):
        yield from ((*headers, name) for name in section(place, *headers) if name.lower() in _CREDENTIAL_HEADERS)


def _is_settled(value: Any) -> bool:
    """Whether a value can be judged now: it is neither blank nor left to a variable."""
    return bool(value.strip()) and not has_reference(value) if isinstance(value, str) else value is not None


def _is_literal(value: Any) -> bool:
    return isinstance(value, str) and value.strip() not in _NOT_SECRET and not variables_in(value)


def host_of(url: Any) -> str | None:
    if not isinstance(url, str) or has_reference(url) or "\\" in url:  # Node reads a backslash as a slash
        return None
    try:
        parts = urlsplit(url.strip())
        _ = parts.port
    except ValueError:
        return None
    return parts.hostname if parts.scheme in ("http", "https") and " " not in parts.netloc else None


def _urls_of(name: str, provider: Any) -> list[Any]:
    built_in = BUILT_IN_PROVIDERS.get(name)
    others = [dig(entry, "baseUrl") for entry in items(provider, "models")] + [dig(provider, "request", "proxy", "url")]
    return [text(provider, "baseUrl") or (built_in and built_in.base_url), *filter(None, others)]


def _agents(values: Document) -> Document:
    legacy = {text(agent, "id"): agent for agent in items(values, "agents", "list") if text(agent, "id")}
    return section(values, "agents", "entries") or legacy


def _default_agent(values: Document) -> Any:
    return _agents(values).get(default_agent_id(values))


def _primary_name(agent: Any) -> str:
    return text(agent, "model") or text(agent, "model", "primary")


def _models_of(values: Document, *agents: Any) -> Iterator[Model]:
    """Each agent's primary model, then its fallbacks."""
    aliases = {text(policy, "alias"): name for name, policy in section(values, "agents", "defaults", "models").items()}
    for agent in agents:
        for name in _primary_name(agent), *items(agent, "model", "fallbacks"):
            if name and isinstance(name, str):
                provider, _, model_id = (name if "/" in name else aliases.get(name, name)).partition("/")
                yield Model(provider, model_id) if model_id else Model("openai", provider)  # as OpenClaw assumes


def _entry_of(values: Document, model: Model) -> Any:
    return next((entry for entry in items(provider_of(values, model), "models") if dig(entry, "id") == model.id), None)


def _runtime_index(values: Document) -> Callable[[Model], set[str]]:
    """Gives the runtimes that the config names for a model. Every policy is read once, however many models ask."""
    policies: list[tuple[str, Any]] = []
    for name, provider in section(values, "models", "providers").items():
        policies.append((f"{name}/*", provider))
        policies += ((f"{name}/{text(entry, 'id')}", entry) for entry in items(provider, "models"))
    for agent in section(values, "agents", "defaults"), *_agents(values).values():
        policies += section(agent, "models").items()
    named = defaultdict(set)
    for name, policy in policies:
        if runtime := text(policy, "agentRuntime", "id"):
            named[name].add(runtime)
    return lambda model: named[str(model)] | named[f"{model.provider}/*"]
