"""One Agent's objects in its tenant's namespace."""

from collections.abc import Callable
from dataclasses import dataclass

from clawplane.contracts import AgentRef, NotReadyError, ResourceConflictError, Revision, SandboxDriver
from clawplane.drivers.compute.kubernetes.objects import Objects
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions
from clawplane.drivers.compute.kubernetes.render.names import (
    REVISION,
    ROLE,
    Names,
    Role,
    namespace_name,
    sandbox_of,
)
from clawplane.drivers.compute.kubernetes.sandbox import MISMATCH, as_ref
from clawplane.drivers.compute.progress import DRAINING
from clawplane.kube.api import Api
from clawplane.kube.kinds import CONFIG_MAP, DEPLOYMENT, POD, Key, Kind
from clawplane.kube.metadata import is_leaving, label
from clawplane.kube.status import has_ended
from clawplane.schemas.base import Document

RECHECK_SECONDS = 1

Chosen = Callable[[str], bool]
"""Given the ID of the revision that an object belongs to, which is empty if it is the Agent's own."""


def waiting(message: str, code: str | None = None) -> NotReadyError:
    return NotReadyError(message, code=code, recheck_seconds=RECHECK_SECONDS)


@dataclass(frozen=True)
class Site:
    api: Api
    options: KubernetesOptions
    agent: AgentRef
    sandbox: SandboxDriver | None

    @property
    def names(self) -> Names:
        return Names(self.agent, namespace_name(self.agent.namespace))

    @property
    def objects(self) -> Objects:
        return Objects(self.api, self.names.marks)

    def selected(self, sandbox_id: str | None) -> SandboxDriver | None:
        """That Sandbox, if it is the selected one."""
        return self.sandbox if self.sandbox and self.sandbox.id == sandbox_id else None

    def key(self, name: str) -> Key:
        return Key(self.names.namespace, name)

    async def get(self, kind: Kind, name: str) -> Document | None:
        return await self.objects.get(kind, self.key(name))

    async def find(self, kind: Kind, chosen: Chosen = lambda _: True) -> list[Document]:
        return [each for each in await self.objects.find(kind, self.names.namespace) if chosen(label(each, REVISION))]

    async def remove(self, kind: Kind, chosen: Chosen = lambda _: True) -> list[Document]:
        found = await self.find(kind, chosen)
        await self.objects.remove(kind, found)
        return found

    async def pods_of(self, revision: Revision) -> list[Document]:
        """Its gateways and then its Harnesses, each the newest first."""
        pods = sorted(await self.find(POD, revision.id.__eq__), key=lambda pod: pod["metadata"]["creationTimestamp"])
        return [pod for role in ("gateway", "agent") for pod in reversed(pods) if label(pod, ROLE) == role]

    async def stop(self, chosen: Chosen) -> None:
        """A Harness goes only after its gateway, whose last turns need it."""
        deployments = await self.find(DEPLOYMENT, chosen)
        pods = [pod for pod in await self.find(POD, chosen) if not has_ended(pod)]
        self.require_stoppable(pods)
        ours = [*deployments, *(pod for pod in pods if not sandbox_of(pod))]
        for role, message in ("gateway", DRAINING), ("agent", "Stopping the Harness."):
            if any(label(each, ROLE) == role for each in ours):
                await self.objects.remove(DEPLOYMENT, (each for each in deployments if label(each, ROLE) == role))
                raise waiting(message)
        if self.sandbox:
            marked = (each for each in (*await self.find(CONFIG_MAP, chosen), *pods) if self.selected(sandbox_of(each)))
            for revision_id in sorted({label(each, REVISION) for each in marked}):
                await self.sandbox.cleanup(as_ref(self.agent, revision_id))
            if any(map(sandbox_of, pods)):
                raise waiting("The Sandbox is stopping the Harness.")

    def require_stoppable(self, pods: list[Document]) -> None:
        """Only the Sandbox that runs a Harness can stop it, and its gateway must not be stopped in vain."""
        for pod in pods:
            if sandbox_of(pod) and not (self.selected(sandbox_of(pod)) or has_ended(pod)):
                raise ResourceConflictError(
                    f"The Sandbox {sandbox_of(pod)} runs the Agent's Harness, and is not selected. "
                    f"Select it again and stop the Agent, or remove the pod {Key.of(pod).name} through that Sandbox.",
                    code=MISMATCH,
                )


def current(pods: list[Document], role: Role) -> Document | None:
    return next((pod for pod in pods if label(pod, ROLE) == role and not (is_leaving(pod) or has_ended(pod))), None)
