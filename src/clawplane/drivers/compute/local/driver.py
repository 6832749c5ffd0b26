"""The Compute contract's steps, over one supervisor per Agent. Work runs in tasks; a step starts it and looks in."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping, Sequence, Set
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from clawplane.contracts import (
    AgentRef,
    ComputeDriver,
    GatewayEndpoint,
    Launch,
    LogChunk,
    LogRequest,
    NamespaceRef,
    NotReadyError,
    PreflightWarning,
    ResourceConflictError,
    Revision,
    RevisionFailedError,
    ScopeViolationError,
    Workload,
)
from clawplane.drivers.compute import pods
from clawplane.drivers.compute.local import transfer
from clawplane.drivers.compute.local.checks import Preparations, check_revision, require_supported
from clawplane.drivers.compute.local.host import Host, Limits
from clawplane.drivers.compute.local.journal import RETENTION, Journal
from clawplane.drivers.compute.local.memory import require_room
from clawplane.drivers.compute.local.process import end_survivor
from clawplane.drivers.compute.local.state import AgentFolder
from clawplane.drivers.compute.local.supervisor import Supervisor
from clawplane.drivers.compute.local.trees import remove_tree
from clawplane.drivers.compute.plugins import ask_for_warnings
from clawplane.drivers.compute.progress import CHECKING, DRAINING, not_serving
from clawplane.egress import EgressPolicy
from clawplane.files import make_private_directory
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION, RuntimeCache
from clawplane.schemas.deployments import DeploymentWarning
from clawplane.schemas.runtime import Check

KEPT_RETIRED_LOGS = 5

_RECHECK_SECONDS = 0.01  # the waiting is done inside a step, where it can end the moment the work does


class LocalCompute(ComputeDriver):
    id = "compute-local"
    implementation = "clawplane/local"
    default_openclaw_version = DEFAULT_OPENCLAW_VERSION
    installs_plugins = True
    moves_state = True
    maintenance_seconds = 300.0

    def __init__(
        self,
        root: Path,
        cache: RuntimeCache,
        *,
        egress: EgressPolicy,
        environment: Mapping[str, str] = {},
        hidden: Sequence[Path] = (),
        limits: Limits | None = None,
    ) -> None:
        self._root = root.resolve()
        self._host = Host(cache, environment, limits or Limits())
        self._egress = egress
        self._hidden = [root, *hidden]
        self._closed = False
        self._preparations = Preparations()
        # Each by Agent ID.
        self._folders: dict[str, AgentFolder] = {}
        self._supervisors: dict[str, Supervisor] = {}

    async def preflight(self) -> Sequence[PreflightWarning]:
        for record in self._root.glob("namespaces/*/*/record.json"):
            with suppress(ResourceConflictError):  # that Agent's own steps will report it
                if survivor := AgentFolder(record.parent).record.process:
                    await end_survivor(survivor)
        reason = await self._host.confine(self._root / "sandbox", self._hidden)
        self.isolates_namespaces = reason is None
        message = (
            f"Agents are not confined on this machine ({reason}). An Agent's shell can read and change all that you "
            "can, Clawplane's own data included, so only one Namespace is allowed."
        )
        return [PreflightWarning("CONFINEMENT_UNAVAILABLE", message)] if reason else []

    async def close(self) -> None:
        self._closed = True
        supervisors = list(self._supervisors.values())
        for supervisor in supervisors:
            supervisor.stop()
        try:
            await self._preparations.close()
            await _all_stopped(supervisors)
        except asyncio.CancelledError:
            for supervisor in supervisors:
                supervisor.kill()
            await _all_stopped(supervisors)
            raise

    def validate_revision(self, revision: Revision) -> None:
        require_supported(self._host, revision)

    async def ensure_namespace(self, namespace: NamespaceRef) -> None:
        make_private_directory(self._path(namespace.id))

    async def delete_namespace(self, namespace: NamespaceRef) -> None:
        path = self._path(namespace.id)
        for agent_id in [agent_id for agent_id, folder in self._folders.items() if folder.path.parent == path]:
            await self._forget(agent_id)
        await remove_tree(path)

    async def prepare_revision(self, revision: Revision, launch: Launch) -> None:
        task = self._preparations.of(revision) or self._begin_checks(revision, launch)
        await asyncio.wait([task], timeout=self._host.limits.step_seconds)
        self._require_open()
        if not task.done():
            if not self._host.cache.has_openclaw(revision.harness.version):
                raise _not_ready(f"Installing OpenClaw {revision.harness.version}.")
            raise _not_ready(CHECKING)
        if task.exception() and not isinstance(task.exception(), RevisionFailedError):
            await self._preparations.drop(revision)  # the next attempt may fare better
        task.result()

    async def activate_revision(self, revision: Revision, launch: Launch) -> None:
        self._require_open()
        supervisor = self._supervisors.get(revision.agent.id)
        if supervisor is None or supervisor.stopping or supervisor.offer or supervisor.revision.id != revision.id:
            self.validate_revision(revision)
            if supervisor and await supervisor.reload(revision, launch, self._journal(revision)):
                return
            self._require_turn(revision.agent.id)
            await self._stop(revision.agent.id)
            self._require_open()
            supervisor = Supervisor(self._host, self._folder(revision.agent), self._journal(revision), revision, launch)
            self._supervisors[revision.agent.id] = supervisor
        supervisor.launch = launch
        with suppress(TimeoutError):
            await asyncio.wait_for(supervisor.settled.wait(), self._host.limits.step_seconds)
        if supervisor.failure:
            raise supervisor.failure.with_traceback(None)
        if not supervisor.serving:
            raise _not_ready(f"{supervisor.status.phase.value} {supervisor.status.last_failure}".strip())

    async def plugin_warnings(self, revision: Revision) -> Sequence[DeploymentWarning]:
        return await ask_for_warnings(self, revision)

    async def deactivate_revision(self, revision: Revision) -> None:
        folder = self._folder(revision.agent)
        present = self._supervisors.get(revision.agent.id)
        is_offered = present and present.offer and present.offer.revision.id == revision.id
        if self._supervisor_of(revision) or is_offered or folder.record.trial == revision.id:
            await self._stop(revision.agent.id)
        await folder.take_back(revision)
        await self._preparations.drop(revision)

    async def retire_revisions(self, agent: AgentRef, keep: Set[str]) -> None:
        if (supervisor := self._supervisors.get(agent.id)) and supervisor.revision.id not in keep:
            await self._stop(agent.id)
        await self._preparations.drop_all(agent.id, keep)
        folder = self._folder(agent)
        await folder.confirm(keep)
        retired = [logs for logs in folder.path.glob("logs/*") if logs.name not in keep]
        for logs in sorted(retired, key=lambda logs: logs.stat().st_mtime)[:-KEPT_RETIRED_LOGS]:
            await remove_tree(logs)

    async def stop_agent(self, agent: AgentRef) -> None:
        await self._preparations.drop_all(agent.id)
        await self._stop(agent.id)

    async def delete_agent(self, agent: AgentRef) -> None:
        await self._forget(agent.id)
        await remove_tree(self._path(agent.namespace.id, agent.id))

    def read_state(self, revision: Revision) -> AsyncGenerator[bytes, None]:
        return transfer.read_state(self._host, self._folder(revision.agent))

    async def stage_state(self, revision: Revision, archive: AsyncIterable[bytes]) -> None:
        await transfer.stage_state(self._host, self._folder(revision.agent), revision, archive)

    @asynccontextmanager
    async def gateway(self, revision: Revision) -> AsyncIterator[GatewayEndpoint]:
        supervisor = self._supervisor_of(revision)
        listener = supervisor.serving if supervisor else None
        if listener is None or not await listener.is_ours():
            raise not_serving()
        yield GatewayEndpoint(url=listener.url, token=listener.token)

    async def describe_runtime(self, revision: Revision) -> Workload:
        supervisor = self._supervisor_of(revision)
        ready = bool(supervisor and supervisor.serving and await supervisor.serving.is_ready())
        source = pods.log_source(revision, self._journal(revision).last_run(), RETENTION)
        return Workload(pods=[supervisor.status.pod(revision, ready)] if supervisor else [], sources=[source])

    async def read_logs(self, revision: Revision, request: LogRequest) -> LogChunk:
        if (stream := pods.log_stream(revision, request)) is None:
            return LogChunk(stream=None)
        return await asyncio.to_thread(self._journal(revision).read, request, stream)

    async def diagnose(self, revision: Revision) -> Sequence[Check]:
        supervisor = self._supervisor_of(revision)
        call = supervisor.listener.call if supervisor and supervisor.listener else None
        return await pods.diagnose((await self.describe_runtime(revision)).pods, call)

    def _begin_checks(self, revision: Revision, launch: Launch) -> asyncio.Task[None]:
        self._require_open()
        self.validate_revision(revision)
        folder = self._folder(revision.agent)
        if launch.restore_state:
            folder.state_to_restore(revision)
        admitted = self._memory_in_use()
        if revision.agent.id not in admitted:  # or else it takes its predecessor's place
            require_room(self._host.limits.available_memory(), admitted.values())
        checks = check_revision(self._host, self._egress, revision, launch, folder.scratch(revision))
        return self._preparations.begin(revision, checks)

    def _memory_in_use(self) -> dict[str, int]:
        """For each Agent that has a gateway, or has been admitted and will."""
        used = dict.fromkeys(self._preparations.admitted_agents(), 0)
        for agent_id, supervisor in self._supervisors.items():
            if not supervisor.task.done():
                used[agent_id] = supervisor.listener.process.memory_bytes() if supervisor.listener else 0
        return used

    async def _stop(self, agent_id: str) -> None:
        if supervisor := self._supervisors.get(agent_id):
            supervisor.stop()
            await asyncio.wait([supervisor.task], timeout=self._host.limits.step_seconds)
            if not supervisor.task.done():
                raise _not_ready(DRAINING)
            self._supervisors.pop(agent_id, None)

    async def _forget(self, agent_id: str) -> None:
        await self._preparations.drop_all(agent_id)
        await self._stop(agent_id)
        self._folders.pop(agent_id, None)

    def _require_turn(self, agent_id: str) -> None:
        """When many Agents change at once, each keeps serving until its successor can start."""
        present = self._supervisors.get(agent_id)
        in_transit = (supervisor.in_transit for supervisor in self._supervisors.values())
        if present and present.serving and sum(in_transit) >= self._host.limits.parallel_starts:
            raise NotReadyError("Waiting for other gateways to finish starting.", recheck_seconds=1)

    def _require_open(self) -> None:
        if self._closed:
            raise NotReadyError("Clawplane is shutting down.")

    def _supervisor_of(self, revision: Revision) -> Supervisor | None:
        supervisor = self._supervisors.get(revision.agent.id)
        return supervisor if supervisor and supervisor.revision.id == revision.id else None

    def _folder(self, agent: AgentRef) -> AgentFolder:
        if agent.id not in self._folders:
            self._folders[agent.id] = AgentFolder(self._path(agent.namespace.id, agent.id))
        return self._folders[agent.id]

    def _journal(self, revision: Revision) -> Journal:
        return Journal(self._path(revision.agent.namespace.id, revision.agent.id, "logs", revision.id))

    def _path(self, *names: str) -> Path:
        return self._root.joinpath("namespaces", *map(_safe, names))


def _safe(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise ScopeViolationError("An ID may hold only letters, digits, hyphens and underscores.")
    return name


def _not_ready(message: str) -> NotReadyError:
    return NotReadyError(message, recheck_seconds=_RECHECK_SECONDS)


async def _all_stopped(supervisors: Sequence[Supervisor]) -> None:
    if supervisors:
        await asyncio.wait([supervisor.task for supervisor in supervisors])
