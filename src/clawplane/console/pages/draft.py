"""Editing what an Agent's next deploy will run: its config, model key and variables."""

import asyncio
from typing import Any

from starlette.responses import Response

from clawplane.client import ApiError, InputError
from clawplane.client.transport import to_wire
from clawplane.console.pages.agent import AGENT, at_agent
from clawplane.console.pages.secrets import secret_choices, secret_ref
from clawplane.console.visit import Page, Visit, done
from clawplane.documents import DocumentError, parse_documents


async def editor(visit: Visit) -> Response:
    at = await at_agent(visit)
    secrets = await secret_choices(visit)
    source = getattr(at.agent.harness_auth, "source", None)
    return await at.show("agent/config", draft=await at.draft(), secrets=secrets, key_id=source and source.id)


async def _typed_config(text: str) -> Any:
    try:
        return (await asyncio.to_thread(parse_documents, text, "openclaw.json"))[0].value
    except DocumentError as error:
        raise InputError(str(error)) from None
    except IndexError:
        raise InputError("The config is empty. For OpenClaw's defaults, write {}.") from None


async def save(visit: Visit) -> Response:
    at = await at_agent(visit)
    values = await _typed_config(visit["values"].removeprefix("\ufeff"))
    configurations = visit.namespace.configurations
    saved = await configurations.update_versioned(at.agent.configuration_id, {"values": values}, if_match=visit["etag"])
    if visit["then"] != "deploy":
        return done("The draft is saved. It runs once you deploy it.")
    try:
        revision = await at.handle.deploy()
    except ApiError as error:
        return visit.show("agent/saved_only", error.status, message=error.message, etag=saved.etag)
    return done(f"OpenClaw is checking revision {revision.revision}.")


async def choose_key(visit: Visit) -> Response:
    at, auth = await at_agent(visit), dict[str, Any](method="runtime")
    if visit["secret"]:
        await at.handle.grant_secret(visit["secret"])
        auth = {"method": "api_key", "source": secret_ref(visit, visit["secret"])}
    change = {"configurationId": at.agent.configuration_id, "harnessAuth": auth}
    await visit.namespace.agents.update(at.agent.id, change)
    return done("The draft has its new key. Deploy to use it.")


async def choose_proxy(visit: Visit) -> Response:
    at = await at_agent(visit)
    change = {"configurationId": at.agent.configuration_id, "modelProxy": visit["proxy"]}
    await visit.namespace.agents.update(at.agent.id, change)
    return done("The draft has its new setting. Deploy to use it.")


async def set_variable(visit: Visit) -> Response:
    """With no Secret, the variable is removed."""
    at = await at_agent(visit)
    draft = await at.draft()
    bindings = {name: to_wire(each) for name, each in (draft.value.secret_bindings or {}).items()}
    bindings.pop(visit["variable"], None)
    if visit["secret"]:
        await at.handle.grant_secret(visit["secret"])
        bindings[visit["variable"]] = {"source": secret_ref(visit, visit["secret"])}
    change = {"values": draft.value.values, "secretBindings": bindings}
    await visit.namespace.configurations.update(draft.value.id, change, if_match=draft.etag)
    return done("The draft's variables are saved. Deploy to use them.")


PAGES = [
    Page("GET", AGENT + "/config", editor),
    Page("POST", AGENT + "/config", save),
    Page("POST", AGENT + "/config/key", choose_key),
    Page("POST", AGENT + "/config/proxy", choose_proxy),
    Page("POST", AGENT + "/config/variables", set_variable),
]
