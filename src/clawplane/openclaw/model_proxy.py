"""Whether a config's model calls can go through the model proxy, and the config that sends them there."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_args

from pydantic import ValidationError

from clawplane.openclaw.models import (
    OWN_TRANSPORT,
    Model,
    credential_headers,
    endpoint_of,
    host_of,
    key_variable,
    models_in_use,
    primary_model,
    provider_of,
)
from clawplane.openclaw.values import (
    ConfigError,
    dig,
    field_name,
    items,
    section,
    shorten,
    text,
    variable_of,
    variables_in,
    walk,
)
from clawplane.schemas.base import Document
from clawplane.schemas.model_proxy import ModelRoute, ProxiedApi
from clawplane.schemas.usage import Price

_APIS = get_args(ProxiedApi)

# OpenClaw tells these vendors' kinds of Chat Completions by their hosts, which it no longer sees.
_MAX_TOKENS: Document = {"maxTokensField": "max_tokens"}
_DEEPSEEK: Document = {"thinkingFormat": "deepseek", "requiresReasoningContentOnAssistantMessages": True}
_DIALECTS = {
    **dict.fromkeys(["api.deepseek.com", "api.xiaomimimo.com"], _DEEPSEEK),
    **dict.fromkeys(["api.mistral.ai", "api.moonshot.ai", "api.moonshot.cn", "llm.chutes.ai"], _MAX_TOKENS),
    **dict.fromkeys(["api.z.ai", "open.bigmodel.cn"], _MAX_TOKENS | {"thinkingFormat": "zai"}),
}
_OPENROUTER = "openrouter.ai"


def route_of(values: Document, proxy_url: str) -> ModelRoute:
    """Raises `ConfigError`, with a reason that follows "cannot use the model proxy:"."""
    model = primary_model(values)
    if model is None:
        raise ConfigError("its Configuration names no model")
    base_url, api = endpoint_of(values, model)
    if api not in _APIS:
        raise ConfigError(f"its model's api is none of {', '.join(_APIS)}")
    if not host_of(base_url) or re.search(r"[?#]|//[^/]*@", base_url):
        raise ConfigError("its provider needs a literal baseUrl, with no user or query")
    entries = _entries(provider_of(values, model))
    route = ModelRoute(
        provider=model.provider,
        api=api,
        base_url=base_url.strip().rstrip("/"),
        models=sorted({each for name in _named(values, model) for each in _spellings(model.provider, name)}),
        prices={each: price for name, entry in entries.items() for each, price in _priced(model, name, entry)},
        proxy_url=proxy_url,
    )
    for obstacle in *_other_endpoints(values, model, route), *_other_uses_of_the_key(values, model):
        raise ConfigError(obstacle)
    if _needs_cache_marks(route, model.id) and model.id not in entries:
        raise ConfigError("OpenRouter would stop caching its prompts. List the model under models.providers")
    return route


def through_proxy(values: Document, route: ModelRoute) -> Document:
    """`values`, with the proxy as the provider's address."""
    providers = section(values, "models", "providers")
    provider = section(providers, route.provider)
    listed = items(provider, "models")
    if route.provider == "nvidia":  # its models need their catalog's `compat`, which only a listed one keeps
        unlisted = {each.id for each in models_in_use(values)} - _entries(provider).keys()
        listed = [*listed, *({"id": name, "name": name} for name in sorted(unlisted))]
    base_url = route.proxy_url if route.api == "anthropic-messages" else f"{route.proxy_url}/v1"
    provider = provider | {"baseUrl": base_url, "api": route.api}
    if listed:
        provider["models"] = [_entry_through_proxy(entry, route) for entry in listed]
    return values | {"models": section(values, "models") | {"providers": providers | {route.provider: provider}}}


def _entry_through_proxy(entry: Any, route: ModelRoute) -> Any:
    if not isinstance(entry, dict):
        return entry
    entry = {name: value for name, value in entry.items() if name != "baseUrl"}
    compat = _DIALECTS.get(host_of(route.base_url) or "", {}) if route.api == "openai-completions" else {}
    if _needs_cache_marks(route, text(entry, "id")):
        compat = {"cacheControlFormat": "anthropic"}
    return entry | {"compat": compat | section(entry, "compat")} if compat else entry


def _needs_cache_marks(route: ModelRoute, model_id: str) -> bool:
    place = host_of(route.base_url), route.api
    return place == (_OPENROUTER, "openai-completions") and model_id.startswith("anthropic/")


def _entries(provider: Document) -> dict[str, Document]:
    return {text(entry, "id"): entry for entry in items(provider, "models") if text(entry, "id")}


def _named(values: Document, primary: Model) -> set[str]:
    """The provider's models that the config lists, or names for any purpose."""
    prefix = f"{primary.provider}/"
    words = (word for path, value in walk(_outside_models(values)) for word in (*path[-1:], value))
    named = {word.removeprefix(prefix) for word in words if isinstance(word, str) and word.startswith(prefix)}
    in_use = {each.id for each in models_in_use(values) if each.provider == primary.provider}
    return (named - {"", "*"}) | in_use | _entries(provider_of(values, primary)).keys()


def _spellings(provider: str, name: str) -> set[str]:
    """As the config has it, and as OpenClaw sends it."""
    if provider in ("openrouter", "nvidia") and "/" not in name:
        return {name, f"{provider}/{name}"}
    return {name, name.removesuffix("-latest")} if provider == "xai" else {name}


def _priced(primary: Model, name: str, entry: Document) -> Iterator[tuple[str, Price]]:
    """OpenClaw's own set-up writes a cost of zero for a model that it knows nothing about, so that is no price."""
    stated = {field.alias: dig(entry, "cost", str(field.alias)) for field in Price.model_fields.values()}
    with suppress(ValidationError):
        price = Price.model_validate(stated, strict=True)
        if price.input or price.output:
            yield from ((each, price) for each in _spellings(primary.provider, name))


def _other_endpoints(values: Document, primary: Model, route: ModelRoute) -> Iterator[str]:
    """The proxy calls one address, in one way."""
    provider, here = provider_of(values, primary), ("models", "providers", primary.provider)
    for other in models_in_use(values):
        if other.provider != primary.provider:
            yield f"it also uses {shorten(str(other))}, of another provider"
    for name, entry in _entries(provider).items():
        url = text(entry, "baseUrl") or text(provider, "baseUrl") or route.base_url
        api = text(entry, "api") or text(provider, "api") or route.api
        if (url.rstrip("/"), api) != (route.base_url, route.api):
            yield f"the model {shorten(name)} has another baseUrl or api than its primary model"
    for place in provider, *_entries(provider).values():
        for path in *credential_headers(place), *OWN_TRANSPORT:
            if dig(place, *path):
                yield f"its provider has {field_name(path)}, which only OpenClaw can honour"
    if provider.get("auth", "api-key") != "api-key":
        yield f"{field_name((*here, 'auth'))} is not api-key"
    if "apiKey" in provider and not variable_of(provider["apiKey"]):
        yield f"{field_name((*here, 'apiKey'))} is not its model key. Leave that out"
    if dig(provider, "request", "allowPrivateNetwork") is False:
        yield "its provider's request.allowPrivateNetwork is false, and the proxy's address is private"


def _other_uses_of_the_key(values: Document, primary: Model) -> Iterator[str]:
    """The token that stands in for the key is good for chat at the proxy, and for nothing else."""
    variable, own = key_variable(values), ("models", "providers", primary.provider, "apiKey")
    for path, value in walk(values):
        if path[: len(own)] == own or isinstance(value, list):
            continue
        if variable_of(value) == variable or (isinstance(value, str) and variable in variables_in(value)):
            yield f"{field_name(path)} needs the model key itself"
        elif isinstance(value, str) and path[0] != "models":
            is_service = path[-1] == "provider" and value == primary.provider
            if is_service or ("mediaModels" in path and value.startswith(f"{primary.provider}/")):
                yield f"{field_name(path)} uses its provider for more than chat"


def _outside_models(values: Document) -> Document:
    return {name: value for name, value in values.items() if name != "models"}
