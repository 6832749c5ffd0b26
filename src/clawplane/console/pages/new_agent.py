"""Creating an Agent, from a Preset or from a few questions, and deploying it."""

import math
import re
import secrets
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any

from starlette.responses import Response

from clawplane.client import ApiError, InputError
from clawplane.client.agent_file import AgentSpec
from clawplane.client.collection import Collection
from clawplane.client.presets import RenderedPreset, Value, render_preset
from clawplane.console.pages.secrets import secret_choices, secret_ref
from clawplane.console.views import pretty
from clawplane.console.visit import Page, Visit, done
from clawplane.openclaw.models import primary_model
from clawplane.openclaw.values import dig, section, with_defaults
from clawplane.schemas.agents import Agent
from clawplane.schemas.base import Document
from clawplane.schemas.presets import Preset, PresetVariable

APIS = {"openai-completions": "openai", "openai-responses": "openai", "anthropic-messages": "anthropic"}
"""The APIs that a server of one's own may speak, and whose list of models each has."""

_PROVIDER_OF_VARIABLE = re.compile(r'"(openai|anthropic)/\{\{\s*vars\.model\s*\}\}"')


async def _preset(visit: Visit) -> Preset | None:
    return await visit.namespace.presets.get(visit["preset"]) if visit["preset"] else None


def _values_of(preset: Preset) -> Document:
    return (preset.template.configuration and preset.template.configuration.values) or {}


def _questions(preset: Preset | None) -> dict[str, Any]:
    """What the form must ask, because the Preset does not say."""
    agent, values = (preset.template.agent or {}, _values_of(preset)) if preset else ({}, {})
    provider = _PROVIDER_OF_VARIABLE.search(pretty(values))
    return {
        "variables": (preset and preset.template.variables) or {},
        "asks_name": "name" not in agent,
        "asks_model": dig(values, "agents", "defaults", "model") is None and primary_model(values) is None,
        "asks_key": "harnessAuth" not in agent,
        "provider": provider and provider[1],
    }


async def form(visit: Visit) -> Response:
    preset = await _preset(visit)
    choices = {"presets": await visit.namespace.presets.list(), "secrets": await secret_choices(visit), "apis": APIS}
    return visit.show("new_agent", preset=preset, **choices, **_questions(preset))


async def find_models(visit: Visit) -> Response:
    questions = _questions(await _preset(visit))
    passwords = [f"var.{name}" for name, each in questions["variables"].items() if each.type == "password"]
    asked = {"provider": questions["provider"] or visit["provider"], "authMethod": "api_key"}
    if key := next(filter(None, map(visit.__getitem__, ["key", *passwords])), None):
        asked["apiKey"] = key
    if asked["provider"] == "custom":
        asked |= {"provider": APIS.get(visit["api"]), "baseUrl": _base_url(visit)}
    elif not key:
        raise InputError("Paste an API key first: the provider lists its models only with one.")
    models = await visit.api.send("POST", f"{visit.namespace_path}/agents/models", asked)
    return visit.show("parts/models", models=models)


def _base_url(visit: Visit) -> str:
    if not visit["baseUrl"]:
        raise InputError("Give the server's base URL, such as https://models.example.com/v1.")
    return visit["baseUrl"]


def _typed(name: str, variable: PresetVariable, text: str) -> Value:
    if variable.type == "boolean":
        return text == "true"
    if variable.type != "number":
        return text
    for kind in int, float:
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := kind(text)):
                return number
    raise InputError(f"{name} must be a number.")


def _model_values(visit: Visit, *, dedicated: bool) -> Document:
    """As an agent file's `model` would have them."""
    if not visit["model"] or len(visit["model"].split()) > 1:
        raise InputError("Choose a model. Its ID has no spaces.")
    model = {"id": f"{visit['provider']}/{visit['model']}"}
    if visit["provider"] == "custom":
        model |= {"baseUrl": _base_url(visit), "api": visit["api"]}
    config = {"agents": {"defaults": {"models": {model["id"]: {"agentRuntime": {"id": "codex"}}}}}} if dedicated else {}
    return AgentSpec.from_dict({"name": "new", "model": model, "config": config}).values


def _filled_in(visit: Visit, preset: Preset | None) -> RenderedPreset:
    questions, wanted = _questions(preset), RenderedPreset(agent={}, values={}, secret_bindings={})
    if preset:
        given = {name: _typed(name, each, visit[f"var.{name}"]) for name, each in questions["variables"].items()}
        wanted = render_preset(preset.template, given)
    own: Document = {"name": visit["name"], "harnessAuth": {"method": "runtime"}, "modelProxy": "auto"}
    if visit["key"]:
        own["harnessAuth"] = {"method": "api_key", "secret": visit["key"]}
    elif visit["secret"]:
        own["harnessAuth"] = {"method": "api_key", "source": secret_ref(visit, visit["secret"])}
    if visit["soul"]:
        files = section(wanted.agent, "initialWorkspaceFiles") | {"SOUL.md": visit["soul"] + "\n"}
        wanted = replace(wanted, agent=wanted.agent | {"initialWorkspaceFiles": files})
    if questions["asks_model"]:
        model = _model_values(visit, dedicated=wanted.agent.get("executionMode") == "dedicated")
        wanted = replace(wanted, values=with_defaults(wanted.values, model))
    return replace(wanted, agent=own | wanted.agent)


async def _create_draft(visit: Visit, wanted: RenderedPreset) -> Agent:
    """If the Agent is refused, what was made for it is removed, so the form can be sent again."""
    namespace, fields = visit.namespace, dict(wanted.agent)
    async with AsyncExitStack() as undo:
        auth = dict(section(fields, "harnessAuth"))
        if "secret" in auth:
            name = f"{str(fields['name'])[:100]} model key {secrets.token_hex(3)}".strip()
            secret = await namespace.secrets.create({"name": name, "value": auth.pop("secret")})
            undo.push_async_callback(_discard, namespace.secrets, secret.id)
            fields["harnessAuth"] = auth | {"source": secret_ref(visit, secret.id)}
        bindings = {"secretBindings": wanted.secret_bindings} if wanted.secret_bindings else {}
        configuration = await namespace.configurations.create({"kind": "agent", "values": wanted.values, **bindings})
        undo.push_async_callback(_discard, namespace.configurations, configuration.id)
        agent = await namespace.agents.create(fields | {"configurationId": configuration.id})
        undo.pop_all()
    return agent


async def _discard(collection: Collection[Any, Any], resource_id: str) -> None:
    with suppress(ApiError):  # the refusal of the Agent is the one to show
        await collection.delete(resource_id)


async def create(visit: Visit) -> Response:
    wanted = _filled_in(visit, await _preset(visit))
    agent = await _create_draft(visit, wanted)
    page, key = visit.link(f"agents/{agent.id}"), getattr(agent.harness_auth, "source", None)
    used = [binding["source"]["id"] for binding in wanted.secret_bindings.values()]
    handle = await visit.namespace.agent(agent.id)
    try:
        for secret_id in {*used, *([key.id] if key and key.kind == "secret" else [])}:
            await handle.grant_secret(secret_id)
        await handle.deploy()
    except ApiError as error:
        return done(f"{agent.name} is saved, but was not deployed: {error.message}", go_to=page)
    return done(go_to=page)


PAGES = [
    Page("GET", "agents/new", form),
    Page("POST", "agents/new", create),
    Page("POST", "agents/new/models", find_models),
]
