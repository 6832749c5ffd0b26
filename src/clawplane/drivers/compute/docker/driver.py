"""The Compute contract on a container engine."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from clawplane.contracts import AgentRef, Launch, LifecycleHooks, NamespaceRef, PreflightWarning, Revision
from clawplane.drivers.compute.docker import objects
from clawplane.drivers.compute.docker.berth import DockerBerth
from clawplane.drivers.compute.docker.containers import DRIVER_ID, HOME, IMAGE_NAME, STATE, Names, namespace_labels
from clawplane.drivers.compute.docker.engine import Engine
from clawplane.drivers.compute.docker.options import DockerOptions
from clawplane.drivers.compute.hosted.bundle import Setting
from clawplane.drivers.compute.hosted.driver import HostedCompute
from clawplane.drivers.compute.hosted.heirs import seat_of
from clawplane.drivers.compute.images import version_of
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION
from clawplane.schemas.runtime import RuntimeImage

_LIMITS = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU", "PidsLimit": "processes"}


class DockerCompute(HostedCompute):
    id = DRIVER_ID
    implementation = "docker-local"
    log_retention = "The last 2 to 4 MB, for as long as the revision's container exists."

    def __init__(self, options: DockerOptions, *, hooks: Sequence[LifecycleHooks] = ()) -> None:
        super().__init__(hooks)
        self.runs_any_version = options.image is None
        self.reuses_images = not self.runs_any_version
        self.default_openclaw_version = version_of(options.image) if options.image else DEFAULT_OPENCLAW_VERSION
        self._options = options
        self._engine = Engine(options.socket)

    async def preflight(self) -> Sequence[PreflightWarning]:
        with self._engine.translating():
            facts = await self._engine.docker.system.info()
        if not (lacking := [what for name, what in _LIMITS.items() if facts.get(name) is False]):
            return []
        message = (
            f"The container engine cannot limit an Agent's {' or '.join(lacking)}. Give it those cgroup controllers."
        )
        return [PreflightWarning("LIMITS_UNAVAILABLE", message)]

    async def close(self) -> None:
        await self._engine.close()

    async def ensure_namespace(self, namespace: NamespaceRef) -> None:
        with self._engine.translating():
            await objects.ensure_network(self._engine, namespace)
        await self._hooks.after_namespace_prepared(namespace)

    async def delete_namespace(self, namespace: NamespaceRef) -> None:
        await self._hooks.before_namespace_delete(namespace)
        with self._engine.translating():
            await objects.remove_labelled(self._engine, namespace_labels(namespace))
            await objects.remove_network(self._engine, namespace)

    async def prepare_revision(self, revision: Revision, launch: Launch) -> None:
        if launch.image_of:
            async with self._berth(revision.agent) as berth:
                await berth.volumes.lend_image(launch.image_of, revision)
        await super().prepare_revision(revision, launch)

    async def runtime_images(self, revision: Revision) -> Sequence[RuntimeImage]:
        async with self._berth(revision.agent) as berth:
            gateway = await berth.gateway_of((await seat_of(berth, revision)).folder)
        if gateway is None:
            return []
        labels = gateway["Config"]["Labels"]
        image = RuntimeImage(
            workload=gateway["Name"].lstrip("/"),
            container="gateway",
            image=labels[IMAGE_NAME],
            image_id=gateway["Image"],
            commit=labels.get("org.opencontainers.image.revision"),
            openclaw_commit=None,
        )
        return [image]

    @asynccontextmanager
    async def _berth(self, agent: AgentRef, *, for_step: bool = True) -> AsyncIterator[DockerBerth]:
        with self._engine.translating():
            yield DockerBerth(self._engine, self._options, Names(agent))

    def _setting(self, revision: Revision) -> Setting:
        return Setting(home=HOME, state=STATE)
