"""What is true of an Agent now, gathered from its revisions, deployment and workload."""

import asyncio
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from clawplane.client import plugins
from clawplane.client.agent import AgentClient, Revision, current_step
from clawplane.client.errors import ApiError, tolerate
from clawplane.client.polling import in_progress
from clawplane.client.root import NamespaceClient
from clawplane.client.service_accounts import expiry_warning
from clawplane.schemas.agents import Agent, service_account_id
from clawplane.schemas.deployments import AgentRevision, Deployment, DeploymentWarning
from clawplane.schemas.runtime import Pod

AGENTS_AT_ONCE = 8
TO_INSPECT = frozenset({"agent:operate", "agent_revision:read"})


@dataclass(frozen=True)
class Observation:
    """Whatever the caller may not see, or the Driver cannot tell, is None."""

    agent: Agent
    serving: Revision | None
    latest: Revision | None
    deployment: Deployment | None
    """Of the latest revision, unless that serves."""
    pods: list[Pod] | None
    outage: str | None
    expiry: str | None = None
    """A warning, if its model credential is about to run out."""
    warnings: Sequence[DeploymentWarning] = ()
    """Of the latest revision, if that serves and has plugins."""

    @property
    def state(self) -> str:
        agent, deployment = self.agent, self.deployment
        if agent.status == "deleting":
            return "deleting"
        if agent.desired_runtime_state == "stopped":
            return "stopping" if agent.active_revision_id else "stopped"
        if self.pods and all(pod.ready for pod in self.pods):
            return "ready"
        if deployment and in_progress(deployment):
            return "deploying"
        if not agent.active_revision_id:
            return "failed" if deployment and deployment.status == "failed" else "unknown"
        return "unknown" if self.pods is None else "unready"

    @property
    def model(self) -> str | None:
        return model_of(self.serving)

    @property
    def is_proxied(self) -> bool | None:
        return self.serving.model_route is not None if isinstance(self.serving, AgentRevision) else None

    @property
    def key_holder(self) -> str | None:
        return key_holder(self.serving) if isinstance(self.serving, AgentRevision) else None

    @property
    def restarts(self) -> int | None:
        return sum(each.restart_count for pod in self.pods for each in pod.containers) if self.pods else None

    @property
    def detail(self) -> str | None:
        news = self.outage or _deployment_news(self.latest, self.deployment) or _trouble(self.pods or [])
        return news or self.expiry or plugins.in_words(self.warnings) or None


async def held_throughout(namespace: NamespaceClient) -> Set[str]:
    """The caller's permissions on the whole Namespace. Upstream's server cannot say, so there everything is tried."""
    with tolerate(404):
        return await namespace.permissions()
    return TO_INSPECT


async def observe_all(namespace: NamespaceClient, agents: Iterable[Agent], may: Set[str]) -> list[Observation]:
    """`may` is what the caller holds on the whole Namespace. A share of one Agent can add to it."""
    turns = asyncio.Semaphore(AGENTS_AT_ONCE)

    async def look_at(agent: Agent) -> Observation:
        async with turns:
            handle, held = await namespace.agent(agent.id), may
            with tolerate(404):  # it has just been deleted
                held = may if may >= TO_INSPECT else await handle.permissions()
            return await observe(handle, agent, held)

    return await asyncio.gather(*map(look_at, agents))


async def observe(handle: AgentClient, agent: Agent, may: Set[str]) -> Observation:
    """It asks only for what the caller `may` see, which spares the audit log the denials."""
    latest = deployment = serving = pods = outage = None
    warnings = []
    with tolerate(403, 404):
        latest = await handle.latest_revision() if "agent_revision:read" in may else None
        if latest and latest.id == agent.active_revision_id:
            serving = latest
            warnings = (await handle.deployment(latest.id)).warnings if plugins.frozen_in(latest) else []
        elif latest:
            deployment = await handle.deployment(latest.id)
            serving = await handle.revision(agent.active_revision_id) if agent.active_revision_id else None
    if may >= TO_INSPECT and agent.active_revision_id:
        try:
            with tolerate(403, 404, 501):
                pods = (await handle.runtime(agent.active_revision_id)).pods
        except ApiError as error:
            if error.status not in (400, 409, 503, 504):
                raise
            outage = error.message
    auth = serving.harness_auth if isinstance(serving, AgentRevision) else agent.harness_auth
    expiry = await expiry_warning(handle) if service_account_id(auth) else None
    return Observation(agent, serving, latest, deployment, pods, outage, expiry, warnings)


def model_of(revision: Revision | None) -> str | None:
    match revision.configuration if isinstance(revision, AgentRevision) else None:
        case {"agents": {"defaults": {"model": {"primary": str(model)} | str(model)}}}:
            return model
    return None


def key_holder(revision: AgentRevision) -> str:
    if revision.model_route:
        return "It calls its model through the model proxy, and holds no key."
    if obstacle := revision.model_proxy_obstacle:
        return f"It calls its model directly, as it cannot use the model proxy: {obstacle}."
    return "It calls its model directly."


def _deployment_news(latest: Revision | None, deployment: Deployment | None) -> str | None:
    if not (latest and deployment) or deployment.status == "succeeded":
        return None
    if in_progress(deployment):
        return f"Revision {latest.revision} is deploying: {current_step(deployment)}"
    return f"Revision {latest.revision} failed" + (f": {deployment.error.message}" if deployment.error else "")


def _trouble(pods: list[Pod]) -> str | None:
    """Why a Pod is not ready: its newest warning, or else what its container says."""
    for pod in pods:
        if not pod.ready:
            warnings = [event.message for event in pod.events if event.type == "Warning"]
            return next(iter(warnings + [each.reason for each in pod.containers if each.reason]), pod.phase)
    return None
