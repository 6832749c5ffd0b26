"""Reading a call's body in such a way that the provider cannot read something else in it."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import jiter

from clawplane.control.http.screening import surely_exceeds
from clawplane.control.usage.ledger import PRICED_OPTIONS
from clawplane.openclaw.values import dig, items, section, shorten
from clawplane.proxy.models.apis import Api
from clawplane.proxy.models.bounds import Bound, bound_of
from clawplane.proxy.models.refusals import RefusedError, invalid
from clawplane.schemas.base import Document

MAX_VALUES = 500_000

_CHOOSING_MODELS = ("models", "fallbacks")  # OpenRouter's and Anthropic's lists of models to try next
_CHOOSING_HOSTS = ("api_base", "base_url")  # LiteLLM's
_IN_CAMEL_CASE = ("providerOptions",)  # Vercel's


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """All that is kept while a call runs. A parsed body would keep the garbage collector busy."""

    model: str
    streamed: bool
    offers_tools: bool
    priced_options: Mapping[str, str]
    bound: Bound
    content: bytes = field(repr=False)
    """For the provider: the caller's own bytes, unless `usage_added`."""
    usage_added: bool
    """It asks for a count of tokens that the caller did not."""


def read_request(content: bytes, api: Api, models: Collection[str]) -> ModelRequest:
    """Raises `RefusedError` unless it is one JSON object, which asks for one of `models` and no other."""
    body = _parsed(content)
    _require_only(models, body)
    streamed, bound = body.get("stream") is True, bound_of(body, len(content), api)
    usage_added = streamed and not (api.counts_unasked or dig(body, "stream_options", "include_usage") is True)
    if usage_added:
        options = section(body, "stream_options") | {"include_usage": True}
        content = json.dumps(body | {"stream_options": options}).encode()
    return ModelRequest(
        model=body["model"],
        streamed=streamed,
        offers_tools=bool(body.get("tools")),
        priced_options={name: body[name] for name in PRICED_OPTIONS if isinstance(body.get(name), str)},
        bound=bound,
        content=content,
        usage_added=usage_added,
    )


def _parsed(content: bytes) -> Document:
    if surely_exceeds(content, MAX_VALUES):
        raise invalid(f"The body holds more than {MAX_VALUES} values.")
    try:
        body = _loaded(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise invalid("The body must be a JSON object, in UTF-8.")
    for name in body:
        # A server in Go takes "MODEL" for "model".
        if name != name.casefold() and name not in _IN_CAMEL_CASE:
            raise invalid(f"The field {shorten(name)!a} must be spelled in lower case.")
    return body


def _require_only(models: Collection[str], body: Document) -> None:
    for name in *_CHOOSING_MODELS, *_CHOOSING_HOSTS:
        if body.get(name):
            raise invalid(f"The field {name} is not passed on: the Agent's config chooses its models and provider.")
    of_tools = [tool["model"] for tool in items(body, "tools") if isinstance(tool, dict) and "model" in tool]
    if any(model not in models for model in (body.get("model"), *of_tools)):
        message = f"This Agent may use only {shorten(', '.join(models))}. Add the model to its config, and deploy."
        raise RefusedError("CLAWPLANE_MODEL_NOT_ALLOWED", message)


def _loaded(content: bytes) -> Any:
    try:
        return jiter.from_json(content, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError:  # the slower reader also takes half of a surrogate pair, which JavaScript may write
        return json.loads(content.decode(), object_pairs_hook=_object)


def _object(pairs: list[tuple[str, Any]]) -> Document:
    if len(document := dict(pairs)) < len(pairs):
        raise invalid("An object in the body has the same key twice.")
    return document
