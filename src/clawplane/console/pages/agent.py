"""One Agent: the heading that all its pages share, chat, logs, files and its life cycle."""

import secrets
from collections.abc import Set
from dataclasses import dataclass
from typing import Any, get_args

from starlette.responses import RedirectResponse, Response

from clawplane.client import AgentClient, ApiError
from clawplane.client.agent import current_step
from clawplane.client.collection import Versioned
from clawplane.client.errors import tolerate
from clawplane.client.status import observe
from clawplane.console.pages.fleet import state_of
from clawplane.console.visit import Page, RefusalError, Visit, done
from clawplane.schemas.agents import Agent
from clawplane.schemas.configurations import Configuration
from clawplane.schemas.workspace import WorkspaceFileName

AGENT = "agents/{agentId}"
DEFAULT_CONVERSATION = "console"
FILES: tuple[WorkspaceFileName, ...] = get_args(WorkspaceFileName)
_WHY_NO_UI = {
    "disabled": "This Installation does not serve OpenClaw's own UI.",
    "unsupported": "This revision has no UI. Deploy again, with gateway.controlUi.enabled unset or true.",
}


@dataclass(frozen=True)
class AgentVisit:
    visit: Visit
    agent: Agent
    etag: str | None
    handle: AgentClient
    may: Set[str]

    @property
    def path(self) -> str:
        return f"{self.visit.namespace_path}/agents/{self.agent.id}"

    def link(self, tab: str = "", **query: object) -> str:
        return self.visit.link(f"agents/{self.agent.id}/{tab}".rstrip("/"), **query)

    async def draft(self) -> Versioned[Configuration]:
        return await self.visit.namespace.configurations.get_versioned(self.agent.configuration_id)

    async def show(self, template: str, **values: Any) -> Response:
        seen = await observe(self.handle, self.agent, self.may)
        step = current_step(seen.deployment) if seen.deployment else None
        heading = {"seen": seen, "state": state_of(seen), "step": step}
        about = {"agent": self.agent, "may": self.may, "tab": self.link, "api_path": self.path}
        return self.visit.show(template, **heading, **about, **values)


async def at_agent(visit: Visit) -> AgentVisit:
    found = await visit.api.request("GET", f"{visit.namespace_path}/agents/{visit.step('agentId')}", Agent)
    handle = await visit.namespace.agent(found.data.id)
    return AgentVisit(visit, found.data, found.etag, handle, await handle.permissions())


async def chat(visit: Visit) -> Response:
    at = await at_agent(visit)
    if visit["revision"]:
        return RedirectResponse(at.link("revisions", revision=visit["revision"]))
    if visit["debug"] or "agent:chat" not in at.may:
        return RedirectResponse(at.link("details", debug=visit["debug"]))
    conversation = visit["conversation"] or DEFAULT_CONVERSATION
    return await at.show("agent/chat", conversation=conversation, fresh=f"chat-{secrets.token_hex(3)}")


async def heading(visit: Visit) -> Response:
    return await (await at_agent(visit)).show("agent/heading")


async def open_native_ui(visit: Visit) -> Response:
    """A page of its own, because finding out takes a call to the gateway."""
    native = await visit.api.get(f"{visit.namespace_path}/agents/{visit.step('agentId')}/native-admin")
    if native["status"] != "available":
        raise RefusalError(409, _WHY_NO_UI.get(native["status"], "The UI opens only while the Agent is serving."))
    return RedirectResponse(native["url"], 303)


async def logs(visit: Visit) -> Response:
    at = await at_agent(visit)
    revision_id = await at.handle.revision_id(visit["revision"]) if visit["revision"] else at.agent.active_revision_id
    if revision_id is None and (latest := await at.handle.latest_revision()):
        revision_id = latest.id
    return await at.show("agent/logs", revision_id=revision_id)


def _file_name(visit: Visit) -> WorkspaceFileName:
    return next((name for name in FILES if name == visit["file"]), "SOUL.md")


async def files(visit: Visit) -> Response:
    at, name, file, problem = await at_agent(visit), _file_name(visit), None, None
    try:
        with tolerate(404):
            file = await at.handle.read_file(name)
    except ApiError as error:
        if error.status not in (409, 503):
            raise
        problem = error.message
    return await at.show("agent/files", names=FILES, name=name, file=file, problem=problem)


async def save_file(visit: Visit) -> Response:
    handle, name = (await at_agent(visit)).handle, _file_name(visit)
    await handle.write_file(name, visit.form.get("content", ""), if_match=visit["etag"] or None)
    return done(f"{name} is saved.")


async def details(visit: Visit) -> Response:
    at = await at_agent(visit)
    images = await visit.api.get(f"{at.path}/runtime-images") if visit["debug"] == "true" else None
    return await at.show("agent/details", images=images)


async def diagnose(visit: Visit) -> Response:
    handle = (await at_agent(visit)).handle
    return visit.show("agent/diagnostics", checks=(await handle.diagnostics(visit["revision"])).checks)


async def deploy(visit: Visit) -> Response:
    revision = await (await at_agent(visit)).handle.deploy()
    return done(f"Revision {revision.revision} is on its way.")


async def stop(visit: Visit) -> Response:
    await (await at_agent(visit)).handle.stop()
    return done("It stops once its running turns have finished.")


async def delete(visit: Visit) -> Response:
    agent = (await at_agent(visit)).agent
    await visit.namespace.agents.delete(agent.id)
    return done(f"{agent.name} is being deleted.", go_to=visit.link("agents"))


PAGES = [
    Page("GET", AGENT, chat),
    Page("GET", AGENT + "/heading", heading),
    Page("GET", AGENT + "/native", open_native_ui),
    Page("GET", AGENT + "/logs", logs),
    Page("GET", AGENT + "/files", files),
    Page("POST", AGENT + "/files", save_file),
    Page("GET", AGENT + "/details", details),
    Page("POST", AGENT + "/diagnostics", diagnose),
    Page("POST", AGENT + "/deploy", deploy),
    Page("POST", AGENT + "/stop", stop),
    Page("POST", AGENT + "/delete", delete),
]
