"""Workspace files, read and written by the Agent's own gateway."""

import hashlib
from dataclasses import replace
from typing import cast, get_args

from clawplane.contracts import NotSupportedError, Revision
from clawplane.control.agents import records as agents
from clawplane.control.errors import ApiError, conflict, invalid_field, not_found, unavailable
from clawplane.control.http.call import Call, Reply, stale
from clawplane.control.runtime.gateway import open_gateway
from clawplane.control.runtime.status import revision_of
from clawplane.openclaw.gateway import GatewayError, GatewayOutcomeUnknownError, WorkspaceFileChangedError
from clawplane.openclaw.models import default_agent_id
from clawplane.schemas.workspace import WorkspaceFile, WorkspaceFileName, WorkspaceFileWrite, WorkspaceFileWritten
from clawplane.store.database import Row

# On these routes a Driver that has no way to a gateway is a 503 too, and not the usual 501.
_UNREACHABLE = (GatewayError, NotSupportedError)


async def read(call: Call) -> Reply[WorkspaceFile]:
    name = _file_name(call)
    content = await _content(call, await _serving(call, await agents.get(call)), name)
    if content is None:
        raise not_found(name)
    return Reply(WorkspaceFile(name=name, content=content), _digest(content))


async def write(call: Call, body: WorkspaceFileWrite) -> Reply[WorkspaceFileWritten]:
    """A write that the gateway did not confirm is never sent again: read the file to learn what happened."""
    name = _file_name(call)
    revision = await _serving(call, await agents.get_writable(call))
    expected = None
    if "if-match" in call.request.headers:
        if (present := await _content(call, revision, name)) is None:
            raise stale()
        call.check_version(expected := _digest(present))

    # The write cannot share a transaction with its event, so the log hears of it both before and after.
    agent = call.resource("agent", revision.agent.id)
    await replace(call, action=f"{call.action}.request").record(agent, kind="access", workspaceFileName=name)
    try:
        async with open_gateway(call, revision) as gateway:
            await gateway.write_workspace_file(name, body.content, default_agent_id(revision.configuration), expected)
    except WorkspaceFileChangedError:
        raise stale() from None
    except GatewayOutcomeUnknownError:
        raise unavailable(f"The gateway did not confirm the write. Read {name} to see.", "UNKNOWN_OUTCOME") from None
    except _UNREACHABLE as error:
        raise unavailable(str(error)) from None
    try:
        await call.record(agent, workspaceFileName=name)
    except ApiError:
        raise unavailable(f"{name} was written, but the audit log did not confirm it.", "UNKNOWN_OUTCOME") from None
    return Reply(WorkspaceFileWritten(name=name, size=len(body.content.encode())), _digest(body.content))


def _file_name(call: Call) -> WorkspaceFileName:
    names = get_args(WorkspaceFileName)
    if call["name"] not in names:
        raise invalid_field("name", f"must be one of {', '.join(names)}")
    return cast("WorkspaceFileName", call["name"])


async def _serving(call: Call, agent: Row) -> Revision:
    if agent.active_revision_id is None:
        raise unavailable("The Agent is not running, so its workspace cannot be reached. Deploy it first.")
    if agent.desired_runtime_state == "stopped":
        raise conflict("The Agent is stopping, so its workspace cannot be reached.")
    return await revision_of(call, agent, agent.active_revision_id)


async def _content(call: Call, revision: Revision, name: str) -> str | None:
    try:
        async with open_gateway(call, revision) as gateway:
            content = await gateway.read_workspace_file(name, default_agent_id(revision.configuration))
    except _UNREACHABLE as error:
        raise unavailable(str(error)) from None
    return content and content.encode(errors="replace").decode()


def _digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()
