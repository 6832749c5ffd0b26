"""One Agent at work: its deployments, workload, workspace and conversations."""

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from clawplane.client.channels import Channels
from clawplane.client.collection import Versioned, is_id
from clawplane.client.delegation import Shares
from clawplane.client.errors import (
    ApiError,
    ClientError,
    DeploymentFailedError,
    InputError,
    UnknownNameError,
    UnreachableError,
    tolerate,
)
from clawplane.client.plugins import AgentPlugins
from clawplane.client.polling import Progress, in_progress, until, until_done, until_gone
from clawplane.client.repositories import Repositories
from clawplane.client.transport import Transport, segment, to_wire
from clawplane.client.usage import Spending
from clawplane.schemas.agents import Agent
from clawplane.schemas.base import Empty
from clawplane.schemas.chat import ChatMessage
from clawplane.schemas.delegation import Share
from clawplane.schemas.deployments import AgentRevision, Deployment, Rollback, UnreadableRevision
from clawplane.schemas.logs import LogPage, LogQuery
from clawplane.schemas.runtime import Diagnostics, RuntimeCredentials, RuntimeStatus
from clawplane.schemas.service_accounts import AgentCredential
from clawplane.schemas.workspace import WorkspaceFile, WorkspaceFileName, WorkspaceFileWrite, WorkspaceFileWritten

Revision = AgentRevision | UnreadableRevision

FOLLOW_SECONDS = 2.0


def current_step(deployment: Deployment) -> str:
    attempt = deployment.progress and deployment.progress.last_attempt
    return attempt.message if attempt else "Waiting for a worker" if deployment.status == "queued" else "Deploying"


class AgentClient:
    """Get one from `NamespaceClient.agent`. A deployment has the ID of its revision."""

    def __init__(self, transport: Transport, namespace_id: str, agent_id: str) -> None:
        self.id = agent_id
        self._transport = transport
        self._path = f"/namespaces/{namespace_id}/agents/{agent_id}"
        self.channels = Channels(transport, self._path)
        self.plugins = AgentPlugins(transport, self._path)
        self.repositories = Repositories(transport, self._path)
        self.spending = Spending(transport, self._path)
        self.shares = Shares(transport, f"{self._path}/shares", Share)

    async def get(self) -> Agent:
        return await self._transport.call("GET", self._path, Agent)

    async def permissions(self) -> set[str]:
        """What the caller may do to it, each as `kind:action`."""
        return await self._transport.call("GET", f"{self._path}/permissions", set[str])

    async def grant_secret(self, secret_id: str) -> None:
        """Let the Agent's own principal use a Secret, which a deploy requires. Repeating it changes nothing."""
        await self._transport.call("PUT", f"{self._path}/secret-grants/{segment(secret_id)}", None)

    async def service_account_credential(self) -> AgentCredential:
        """The one that its active revision runs on. 404 if there is none."""
        return await self._transport.call("GET", f"{self._path}/service-account-credential", AgentCredential)

    async def deploy(self, *, if_match: str | None = None, skip_snapshot: bool = False) -> AgentRevision:
        path, query = f"{self._path}/deploy", {"skipSnapshot": skip_snapshot}
        return await self._transport.call("POST", path, AgentRevision, query=query, if_match=if_match)

    async def delete(self, *, skip_snapshot: bool = False) -> Agent:
        """It has only begun. Follow it with `wait_until_deleted`."""
        return await self._transport.call("DELETE", self._path, Agent, query={"skipSnapshot": skip_snapshot})

    async def rollback(
        self, to: str | int | None = None, *, restore_state: bool = False, skip_snapshot: bool = False
    ) -> AgentRevision:
        """Deploy an earlier revision again, by default the one that served before. The draft stays as it is."""
        body = Rollback(revision_id=None if to is None else await self.revision_id(to), restore_state=restore_state)
        path, query = f"{self._path}/rollback", {"skipSnapshot": skip_snapshot}
        return await self._transport.call("POST", path, AgentRevision, body, query=query)

    async def stop(self) -> Agent:
        return await self._transport.call("POST", f"{self._path}/stop", Agent)

    async def revoke_model_token(self) -> None:
        """The model proxy refuses its calls until it is deployed again."""
        await self._transport.call("DELETE", f"{self._path}/model-token", None)

    async def revisions(self) -> Sequence[Revision]:
        """All of them, oldest first."""
        return [revision async for revision in self._newest_first(100)][::-1]

    async def latest_revision(self) -> Revision | None:
        async with aclosing(self._newest_first(1)) as revisions:
            return await anext(revisions, None)

    async def revision(self, reference: str | int) -> Revision:
        return await self._transport.call(
            "GET", f"{self._path}/revisions/{await self.revision_id(reference)}", Revision
        )

    async def revision_id(self, reference: str | int) -> str:
        """The ID of a revision that is given by ID or by number."""
        text = str(reference)
        if is_id(text, "rev"):
            return text
        if not text.isdecimal():
            raise InputError(f"{text!r} is neither a revision's number nor its ID, which is rev_ and a UUID.")
        async for revision in self._newest_first(100):
            if str(revision.revision) == text:
                return revision.id
        raise UnknownNameError(f"The Agent has no revision {text}. `clawplane agent revisions` shows them.")

    async def deployment(self, revision_id: str) -> Deployment:
        return await self._transport.call("GET", self._deployment_path(revision_id), Deployment)

    async def wait_until_deployed(self, revision_id: str, progress: Progress | None = None) -> Deployment:
        """Return once the revision serves, or raise `DeploymentFailedError`."""
        last_step = None

        def finished(deployment: Deployment) -> bool:
            nonlocal last_step
            if progress and in_progress(deployment) and current_step(deployment) != last_step:
                progress(last_step := current_step(deployment))
            return not in_progress(deployment)

        deployment = await until(lambda: self.deployment(revision_id), finished)
        if deployment.status == "failed":
            raise DeploymentFailedError(await self._explain_failure(deployment), deployment)
        return deployment

    async def wait_until_stopped(self) -> Agent:
        await until_done(self._transport, self._path)
        agent = await self.get()
        if agent.desired_runtime_state == "running":
            raise ClientError(f"Agent {agent.name!r} was deployed again while it was stopping.")
        return agent

    async def wait_until_deleted(self) -> None:
        await until_gone(self._transport, self._path)

    async def runtime(self, revision_id: str) -> RuntimeStatus:
        return await self._transport.call("GET", f"{self._deployment_path(revision_id)}/runtime", RuntimeStatus)

    async def diagnostics(self, revision_id: str) -> Diagnostics:
        return await self._transport.call("POST", f"{self._deployment_path(revision_id)}/diagnostics", Diagnostics)

    async def logs(self, revision_id: str, query: LogQuery) -> LogPage:
        path = f"{self._deployment_path(revision_id)}/runtime/logs"
        return await self._transport.call("GET", path, LogPage, query=to_wire(query))

    async def follow_logs(
        self, revision_id: str, query: LogQuery, *, interval_seconds: float = FOLLOW_SECONDS
    ) -> AsyncGenerator[LogPage, None]:
        """Page after page, without end. If the server rejects the cursor, the view starts again."""
        cursor = query.cursor
        while True:
            pause = interval_seconds
            try:
                page = await self.logs(revision_id, query.model_copy(update={"cursor": cursor}))
            except ApiError as error:
                if error.code == "RUNTIME_LOGS_CURSOR_INVALID" and cursor:
                    cursor = None
                elif error.status in (429, 504):
                    pause = error.retry_after or pause
                else:
                    raise
            else:
                cursor = page.cursor or cursor
                yield page
            await asyncio.sleep(pause)

    async def runtime_credentials(self) -> RuntimeCredentials:
        return await self._transport.call("GET", f"{self._path}/runtime-credentials", RuntimeCredentials)

    async def provision_runtime_credentials(self) -> RuntimeCredentials:
        return await self._transport.call("POST", f"{self._path}/runtime-credentials", RuntimeCredentials, Empty())

    async def read_file(self, name: WorkspaceFileName) -> Versioned[WorkspaceFile]:
        reply = await self._transport.request("GET", self._file_path(name), WorkspaceFile)
        return Versioned(reply.data, reply.etag)

    async def write_file(
        self, name: WorkspaceFileName, content: str, *, if_match: str | None = None
    ) -> WorkspaceFileWritten:
        body = WorkspaceFileWrite.model_construct(content=content)  # the server judges its size
        return await self._transport.call("PUT", self._file_path(name), WorkspaceFileWritten, body, if_match=if_match)

    async def chat(self, message: str, *, conversation: str | None = None) -> AsyncGenerator[str, None]:
        """Stream the reply to one turn. The Agent remembers the turns of a named conversation."""
        body = {"model": "openclaw", "messages": [{"role": "user", "content": message}], "stream": True}
        if conversation:
            body["user"] = conversation
        async with aclosing(self._transport.events(f"{self._path}/v1/chat/completions", body)) as events:
            async for event in events:
                if event == b"[DONE]":
                    return
                if text := _text_in(event):
                    yield text
        raise UnreachableError("The reply broke off before the Agent had finished.")

    async def history(self, conversation: str) -> Sequence[ChatMessage]:
        """The last 200 messages of one of the caller's own conversations, oldest first."""
        path, query = f"{self._path}/chat/history", {"conversation": conversation}
        return await self._transport.call("GET", path, list[ChatMessage], query=query)

    def _newest_first(self, page_size: int) -> AsyncGenerator[Revision, None]:
        return self._transport.pages(f"{self._path}/revisions", Revision, {"limit": page_size})

    def _deployment_path(self, revision_id: str) -> str:
        return f"{self._path}/deployments/{segment(revision_id)}"

    def _file_path(self, name: str) -> str:
        return f"{self._path}/workspace/files/{segment(name)}"

    async def _explain_failure(self, deployment: Deployment) -> str:
        error = deployment.error
        cause = f"{error.code}: {error.message.rstrip('.')}." if error else "it ended before it was activated."
        with tolerate(403, 404):
            agent, failed = await self.get(), await self.revision(deployment.deployment_id)
            serving = "No revision is serving."
            if agent.active_revision_id:
                serving = f"Revision {(await self.revision(agent.active_revision_id)).revision} is still serving."
            return f"Revision {failed.revision} of {agent.name} failed: {cause} {serving}"
        return f"Deployment {deployment.deployment_id} failed: {cause}"


def _text_in(event: bytes) -> str:
    """The words in one of OpenAI's stream chunks."""
    try:
        chunk = json.loads(event)
    except (ValueError, RecursionError):
        raise ClientError("The Agent's reply is not a Chat Completions stream.") from None
    match chunk:
        case {"error": {"message": str(message)}} | {"error": str(message)}:
            raise ClientError(f"The turn failed: {message}")
        case {"choices": [{"delta": {"content": str(text)}}, *_]}:
            return text
    return ""
