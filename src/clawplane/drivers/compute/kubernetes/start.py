"""Watching a revision's pods come up."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from clawplane.contracts import HarnessSpec, NotReadyError, Revision, SandboxDriver
from clawplane.drivers.compute.failures import failure
from clawplane.drivers.compute.kubernetes.errors import UNSCHEDULABLE
from clawplane.drivers.compute.kubernetes.logs import last_words
from clawplane.drivers.compute.kubernetes.objects import MANAGER
from clawplane.drivers.compute.kubernetes.render.names import ROLE, Role
from clawplane.drivers.compute.kubernetes.site import Site
from clawplane.drivers.compute.kubernetes.status import events_of
from clawplane.drivers.compute.kubernetes.verdicts import has_begun, last_ending, obstacle, start_failure
from clawplane.drivers.compute.progress import DRAINING, STARTING
from clawplane.kube.kinds import DEPLOYMENT, POD
from clawplane.kube.metadata import label
from clawplane.kube.status import is_ready
from clawplane.openclaw.values import items
from clawplane.schemas.base import Document

STALL = timedelta(minutes=3)
"""How long an Agent stays down for a pod that Kubernetes complains of, when there is a revision to go back to."""


@dataclass(frozen=True)
class Start:
    site: Site
    revision: Revision
    on_trial: bool
    """Only a revision on trial can fail. Any other is restarted for ever."""
    can_fall_back: bool

    async def progress(self, role: Role, pod: Document | None) -> str | None:
        """None once the pod is ready."""
        if pod is None:
            return await self._why_no_pod(role)
        if is_ready(pod):
            return None
        ending = last_ending(pod)
        problem = ending and start_failure(self.revision, ending, await last_words(self.site, pod, ending))
        if problem and self.on_trial:
            raise problem
        if cause := obstacle(pod) or await self._complaint(pod):
            return self._endure(role, cause, since=pod["metadata"]["creationTimestamp"])
        if problem:
            return f"It will be started again. {problem.message}"
        return STARTING if role == "gateway" else "The Harness is starting."

    async def hand_over(self, sandbox: SandboxDriver, harness: HarnessSpec, pod: Document | None) -> str | None:
        """`progress`, for a Harness that the Sandbox runs."""
        try:
            await sandbox.provision_harness(harness)
        except NotReadyError as unfinished:
            return await self._await_sandbox(unfinished.message)
        status = await sandbox.harness_status(harness.sandbox)
        if status and status.state == "failed" and self.on_trial:
            raise failure("sandbox", status.message or "The Sandbox could not run the Harness.", component="agent")
        progress = await self.progress("agent", pod) if pod else None
        if pod and (status is None or status.state == "running"):
            return progress
        return await self._await_sandbox((status and status.message) or "Waiting for the Sandbox to start the Harness.")

    async def _await_sandbox(self, cause: str) -> str:
        """Under a Sandbox, each cutover makes the gateway's Deployment anew."""
        gateway = await self.site.get(DEPLOYMENT, self.site.names.deployment("gateway", self.revision))
        return self._endure("agent", cause, since=gateway["metadata"]["creationTimestamp"]) if gateway else cause

    async def _complaint(self, pod: Document) -> str | None:
        """A disk that will not attach, or a network that cannot be set up, shows in events alone."""
        events = [] if has_begun(pod) else await events_of(self.site, pod)
        return f"The pod cannot start: {events[0].message}" if events and events[0].type == "Warning" else None

    async def _why_no_pod(self, role: Role) -> str:
        deployment = await self.site.get(DEPLOYMENT, self.site.names.deployment(role, self.revision))
        for condition in items(deployment, "status", "conditions"):
            if condition["type"] == "ReplicaFailure":
                # It may be left from the revision before, so it is no older than our last write.
                writes = (
                    each["time"]
                    for each in items(deployment, "metadata", "managedFields")
                    if each["manager"] == MANAGER
                )
                cause = f"Kubernetes refuses the Agent's pod: {condition['message']}."
                return self._endure(role, cause, since=max(condition["lastTransitionTime"], *writes, ""))
        draining = any(label(pod, ROLE) == role for pod in await self.site.find(POD))
        return DRAINING if draining else "Waiting for Kubernetes to create the pod."

    def _endure(self, role: Role, cause: str, *, since: str) -> str:
        if self.on_trial and self.can_fall_back and datetime.now(UTC) - datetime.fromisoformat(since) > STALL:
            raise failure("scheduling", cause, UNSCHEDULABLE, component=role)
        return cause
