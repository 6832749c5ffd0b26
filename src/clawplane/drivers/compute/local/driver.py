"""The Compute contract's steps, over one supervisor per Agent. Work runs in tasks; a step starts it and looks in."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence, Set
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
from clawplane.drivers.compute.local import status
from clawplane.drivers.compute.local.checks import check_revision, require_supported
from clawplane.drivers.compute.local.host import Host, Limits
from clawplane.drivers.compute.local.journal import RETENTION, Journal
from clawplane.drivers.compute.local.memory import require_room
from clawplane.drivers.compute.local.process import end_survivor
from clawplane.drivers.compute.local.state import AgentFolder, remove_tree
from clawplane.drivers.compute.local.status import CONTAINER, Phase, pod_name
from clawplane.drivers.compute.local.supervisor import Supervisor
from clawplane.egress import EgressPolicy
from clawplane.files import make_private_directory
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION, RuntimeCache
from clawplane.schemas.logs import LogStream
from clawplane.schemas.runtime import Check, LogSource, SourcePod

KEPT_RETIRED_LOGS = 5

_RECHECK_SECONDS = 0.01  # the waiting is done inside a step, where it can end the moment the work does


class LocalCompute(ComputeDriver):
    id = "compute-local"
    implementation = "clawplane/local"
    default_openclaw_version = DEFAULT_OPENCLAW_VERSION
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
        # Each by Agent ID.
        self._folders: dict[str, AgentFolder] = {}
        self._supervisors: dict[str, Supervisor] = {}
        self._checks: dict[str, dict[str, asyncio.Task[None]]] = {}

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
            for agent_id in list(self._checks):
                await self._drop_checks(agent_id)
            await _all_done([supervisor.task for supervisor in supervisors])
        except asyncio.CancelledError:
            for supervisor in supervisors:
                supervisor.kill()
            await _all_done([supervisor.task for supervisor in supervisors])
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
        agent_id, version = revision.agent.id, revision.harness.version
        if revision.id not in self._checks.get(agent_id, {}):
            self._begin_checks(revision, launch)
        task = self._checks[agent_id][revision.id]
        await asyncio.wait([task], timeout=self._host.limits.step_seconds)
        if not task.done():
            installed = self._host.cache.has_openclaw(version)
            raise _not_ready(
                "Checking the config and the model key." if installed else f"Installing OpenClaw {version}."
            )
        if task.exception() and not isinstance(task.exception(), RevisionFailedError):
            del self._checks[agent_id][revision.id]  # the next attempt may fare better
        task.result()

    async def activate_revision(self, revision: Revision, launch: Launch) -> None:
        self._require_open()
        supervisor = self._supervisor_of(revision)
        if supervisor is None or supervisor.status.phase is Phase.DRAINING:
            self.validate_revision(revision)
            await self._stop(revision.agent.id)
            self._require_open()
            supervisor = Supervisor(self._host, self._folder(revision.agent), self._journal(revision), revision, launch)
            self._supervisors[revision.agent.id] = supervisor
        supervisor.launch = launch
        with suppress(TimeoutError):
            await asyncio.wait_for(supervisor.settled.wait(), self._host.limits.step_seconds)
        if supervisor.failure:
            raise supervisor.failure.with_traceback(None)
        if supervisor.status.phase is not Phase.SERVING:
            raise _not_ready(f"{supervisor.status.phase.value} {supervisor.status.last_failure}".strip())

    async def deactivate_revision(self, revision: Revision) -> None:
        folder = self._folder(revision.agent)
        if self._supervisor_of(revision) or folder.record.trial == revision.id:
            await self._stop(revision.agent.id)
        await folder.take_back(revision)
        await self._drop_checks(revision.agent.id, keep=self._checks.get(revision.agent.id, {}).keys() - {revision.id})

    async def retire_revisions(self, agent: AgentRef, keep: Set[str]) -> None:
        if (supervisor := self._supervisors.get(agent.id)) and supervisor.revision.id not in keep:
            await self._stop(agent.id)
        await self._drop_checks(agent.id, keep)
        folder = self._folder(agent)
        await folder.confirm(keep)
        retired = [logs for logs in folder.path.glob("logs/*") if logs.name not in keep]
        for logs in sorted(retired, key=lambda logs: logs.stat().st_mtime)[:-KEPT_RETIRED_LOGS]:
            await remove_tree(logs)

    async def stop_agent(self, agent: AgentRef) -> None:
        await self._drop_checks(agent.id)
        await self._stop(agent.id)

    async def delete_agent(self, agent: AgentRef) -> None:
        await self._forget(agent.id)
        await remove_tree(self._path(agent.namespace.id, agent.id))

    @asynccontextmanager
    async def gateway(self, revision: Revision) -> AsyncIterator[GatewayEndpoint]:
        supervisor = self._supervisor_of(revision)
        listener = supervisor.listener if supervisor and supervisor.status.phase is Phase.SERVING else None
        if listener is None or not await listener.is_ours():
            raise NotReadyError("The Agent's gateway is not serving now.", code="AGENT_GATEWAY_UNAVAILABLE")
        yield GatewayEndpoint(url=listener.url, token=listener.token)

    async def describe_runtime(self, revision: Revision) -> Workload:
        pods = []
        if supervisor := self._supervisor_of(revision):
            ready = supervisor.status.phase is Phase.SERVING and await status.is_ready(supervisor.listener)
            pods.append(supervisor.status.pod(revision, ready))
        run = self._journal(revision).last_run()
        logged = SourcePod(name=pod_name(revision), uid=revision.id, container=CONTAINER, restart_count=run or 0)
        source = LogSource(
            id="gateway",
            kind="container",
            pods=[] if run is None else [logged],
            available=run is not None,
            unavailable_code="NO_POD" if run is None else None,
            retention=RETENTION,
        )
        return Workload(pods=pods, sources=[source])

    async def read_logs(self, revision: Revision, request: LogRequest) -> LogChunk:
        if request.source != "gateway" or request.pod not in (None, pod_name(revision)):
            return LogChunk(stream=None)
        stream = LogStream(source="gateway", pod=pod_name(revision), pod_uid=revision.id, container=CONTAINER)
        return await asyncio.to_thread(self._journal(revision).read, request, stream)

    async def diagnose(self, revision: Revision) -> Sequence[Check]:
        supervisor = self._supervisor_of(revision)
        return await status.diagnose(supervisor.listener if supervisor else None)

    def _begin_checks(self, revision: Revision, launch: Launch) -> None:
        self._require_open()
        self.validate_revision(revision)
        folder = self._folder(revision.agent)
        if launch.restore_state:
            folder.state_to_restore(revision)
        admitted = self._memory_in_use()
        if revision.agent.id not in admitted:  # or else it takes its predecessor's place
            require_room(self._host.limits.available_memory(), admitted.values())
        checks = check_revision(self._host, self._egress, revision, launch, folder.scratch(revision))
        self._checks.setdefault(revision.agent.id, {})[revision.id] = asyncio.create_task(checks)

    def _memory_in_use(self) -> dict[str, int]:
        """For each Agent that has a gateway, or has been admitted and will."""
        used = {
            agent_id: 0
            for agent_id, tasks in self._checks.items()
            if any(not (task.done() and task.exception()) for task in tasks.values())
        }
        for agent_id, supervisor in self._supervisors.items():
            if not supervisor.task.done():
                used[agent_id] = supervisor.listener.process.memory_bytes() if supervisor.listener else 0
        return used

    async def _drop_checks(self, agent_id: str, keep: Set[str] = frozenset()) -> None:
        tasks = self._checks.get(agent_id, {})
        dropped = [tasks.pop(revision_id) for revision_id in tasks.keys() - keep]
        for task in dropped:
            task.cancel()
        await _all_done(dropped)

    async def _stop(self, agent_id: str) -> None:
        if supervisor := self._supervisors.get(agent_id):
            supervisor.stop()
            await asyncio.wait([supervisor.task], timeout=self._host.limits.step_seconds)
            if not supervisor.task.done():
                raise _not_ready(Phase.DRAINING.value)
            self._supervisors.pop(agent_id, None)

    async def _forget(self, agent_id: str) -> None:
        await self._drop_checks(agent_id)
        await self._stop(agent_id)
        self._checks.pop(agent_id, None)
        self._folders.pop(agent_id, None)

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


async def _all_done(tasks: Sequence[asyncio.Task[None]]) -> None:
    if tasks:
        await asyncio.wait(tasks)
