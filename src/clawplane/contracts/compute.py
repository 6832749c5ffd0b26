"""The Compute Driver runs Agents.

A safe deploy is these steps, driven by the worker:

    prepare_revision(new)       the old revision still serves
    stage_state(new, archive)   only in a restore; the old revision still serves
    activate_revision(new)      the old one drains and stops; the new one starts on the Agent's state
    retire_revisions(keep=new)

If activation fails, or the deploy is given up for any other reason after it began:

    deactivate_revision(new)
    activate_revision(old)
    retire_revisions(keep=old)

Each step converges from whatever it finds. It returns once it is done, and raises `NotReadyError` while it is
under way; it should not block for more than a few seconds. Only one step runs at a time for an Agent, but any
worker may make the next call, and the steps of two deploys may alternate up to `activate_revision`.
"""

from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from ssl import SSLContext
from typing import TYPE_CHECKING, ClassVar, Protocol

from clawplane.contracts.driver import Driver
from clawplane.contracts.errors import NotSupportedError
from clawplane.contracts.repo import RenewSession
from clawplane.contracts.secret import SecretRecord
from clawplane.schemas.base import Document
from clawplane.schemas.deployments import DeploymentWarning, Harness
from clawplane.schemas.logs import GapReason, LogStream, Source
from clawplane.schemas.runtime import Check, LogSource, Pod, RuntimeImage

if TYPE_CHECKING:
    from clawplane.contracts.sandbox import SandboxDriver


@dataclass(frozen=True, kw_only=True)
class NamespaceRef:
    id: str
    name: str
    existing_namespace: str | None = None


@dataclass(frozen=True, kw_only=True)
class AgentRef:
    id: str
    name: str
    namespace: NamespaceRef
    service_principal_id: str


@dataclass(frozen=True, kw_only=True)
class Revision:
    id: str
    number: int
    agent: AgentRef
    harness: Harness
    configuration: Document
    """The tenant's `openclaw.json` with the platform's logging settings. Not to be trusted."""
    auth_method: str
    """`harnessAuth.method`."""
    sandbox_id: str | None = None
    """The Sandbox Driver that it was admitted under, and must not run without."""
    plugins: Sequence[str] = ()
    """The IDs of those to install. Their policies are in `configuration`."""
    model_proxy_url: str | None = None
    """If set, the Agent must be able to reach it: `configuration` sends model calls there, with a token as the key."""


@dataclass(frozen=True, kw_only=True)
class SecretHandle:
    """A Driver that shares the Secret store mounts `record.location`. Any other calls `read`."""

    record: SecretRecord
    read: Callable[[], Awaitable[str]]


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What a revision needs at start, beyond what it froze."""

    model_key: SecretHandle | None = None
    """With `oauth`, Codex's auth.json: write it to the Agent's disk once, and let nothing else refresh it."""
    model_workspace_id: str | None = None
    """The ChatGPT workspace that a ServiceAccount's token must be of."""
    environment: Mapping[str, SecretHandle] = field(default_factory=dict)
    workspace_files: Mapping[str, str] = field(default_factory=dict)
    """Written once, before the Agent's first start, and never over an existing file."""
    repositories: RenewSession | None = None
    """Set if the revision has repositories. Call it when preparing, and at each maintenance."""
    attachments: Sequence[str] = ()
    """For the Sandbox: the credential sources that the Harness may use now."""
    predecessor: Revision | None = None
    """The revision that serves now and would be replaced."""
    npm_registry: str | None = None
    """Where to fetch plugins, if not where npm would."""
    restore_state: bool = False
    """Start on the copy taken when the Agent last left this OpenClaw version, and set the present state aside."""
    image_of: Revision | None = None
    """An earlier revision, not yet retired, whose image to run. Set only for a Driver with `reuses_images`."""
    staged_state: bool = False
    """Start on what `stage_state` left for this revision, and set the present state aside. It happens only once.

    `prepare_revision` must be told too.
    """


@dataclass(frozen=True, kw_only=True)
class GatewayEndpoint:
    """How the control plane reaches a gateway with an operator's rights. Callers of the API never see it."""

    url: str
    token: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    tls: SSLContext | None = None
    """For an HTTPS endpoint whose certificate the system does not trust."""


@dataclass(frozen=True, kw_only=True)
class Workload:
    pods: Sequence[Pod]
    sources: Sequence[LogSource]


@dataclass(frozen=True, kw_only=True)
class LogRequest:
    source: Source
    tail_lines: int
    pod: str | None = None
    previous: bool = False
    """Read the run before the latest restart."""
    since: datetime | None = None
    position: str | None = None
    """From an earlier `LogChunk`: return only newer lines, oldest first, up to `tail_lines`."""


@dataclass(frozen=True)
class RawLine:
    time: datetime | None
    text: str


@dataclass(frozen=True, kw_only=True)
class LogChunk:
    """Unparsed output. The control plane withholds prompts and redacts what looks like a credential."""

    stream: LogStream | None
    """None if the revision has no output."""
    lines: Sequence[RawLine] = ()
    position: str | None = None
    gap: GapReason | None = None
    """Why lines may be missing between the position asked for and these."""
    truncated: bool = False
    """A size limit kept back lines that were asked for."""


@dataclass(frozen=True)
class PreflightWarning:
    code: str
    message: str


class ComputeDriver(Driver, Protocol):
    capability: ClassVar[str] = "compute"

    default_openclaw_version: str
    isolates_namespaces: bool = True
    """If false after `preflight`, the Installation may use one Namespace only."""
    adopts_namespaces: bool = False
    installs_plugins: bool = False
    """If false, a revision with plugins is refused."""
    runs_any_version: bool = True
    """If false, every new revision gets `default_openclaw_version`, and an Agent cannot ask for another."""
    reuses_images: bool = False
    """Whether it honours `Launch.image_of`. If so, an upgrade can put an Agent back though the image has changed."""
    moves_state: bool = False
    """Whether it has `read_state` and `stage_state`. If false, its Agents have no snapshots."""
    provisioning_modes: Sequence[str] = ()
    """The execution modes for which guided provisioning is offered."""
    device_login_harnesses: Sequence[str] = ()
    """The Harnesses that it can give a device login to, as `oauth`."""
    maintenance_seconds: float | None = None
    """If set, `activate_revision` is repeated for each running Agent this often, and when a worker starts."""
    sandbox_driver: "SandboxDriver | None" = None
    """What new revisions are admitted under. An installed Compute Driver is given none."""

    async def preflight(self) -> Sequence[PreflightWarning]:
        """Runs once before any other call. An error stops start-up."""
        return ()

    async def close(self) -> None:
        """Release what this process holds. Workloads that are its children are drained and stopped."""
        return

    @abstractmethod
    def validate_revision(self, revision: Revision) -> None:
        """Raise `ResourceConflictError` if this Driver could never run the revision. No I/O."""

    @abstractmethod
    async def ensure_namespace(self, namespace: NamespaceRef) -> None: ...

    @abstractmethod
    async def delete_namespace(self, namespace: NamespaceRef) -> None: ...

    @abstractmethod
    async def prepare_revision(self, revision: Revision, launch: Launch) -> None:
        """Find out all that can be known without disturbing the serving revision or the Agent's state.

        That includes the model credential, which nothing checks again: a restart must not depend on the provider.
        """

    async def activate_revision(self, revision: Revision, launch: Launch) -> None:
        """Make this the Agent's one workload, and keep it running. If it already is, restart nothing.

        Drain any other revision first, and copy the state if the OpenClaw version changes. A revision that has
        served before is activated again without being prepared, and is restarted for as long as it fails.

        A Driver may instead hand the running gateway on, if only its config changes, in a way that OpenClaw applies
        live. The old revision's model token ends with the deploy, so return only when its turns have finished.

        In development a Driver may leave out this step and the next, and start its workload when it prepares it.
        """
        return

    async def plugin_warnings(self, revision: Revision) -> Sequence[DeploymentWarning]:
        """The plugins that a revision which has just been activated serves without."""
        return ()

    async def deactivate_revision(self, revision: Revision) -> None:
        """Undo an activation that was never confirmed: stop the workload, and put back the state that it displaced."""
        return

    @abstractmethod
    async def retire_revisions(self, agent: AgentRef, keep: Set[str]) -> None:
        """Remove what belongs to, or was staged for, revisions other than `keep`. The Agent's state stays."""

    @abstractmethod
    async def stop_agent(self, agent: AgentRef) -> None:
        """Let running turns finish, then stop the workload. State stays."""

    @abstractmethod
    async def delete_agent(self, agent: AgentRef) -> None:
        """Stop the workload and remove everything that is the Agent's, state included."""

    def read_state(self, revision: Revision) -> AsyncGenerator[bytes, None]:
        """The Agent's home as an uncompressed tar, whether or not it runs. `revision` is the one that ran last.

        Names are relative to the home of OpenClaw's image, so OpenClaw's own files are under `.openclaw/`. Members are
        folders, files and symbolic links. A link may point anywhere, and no member lies under one. Each SQLite
        database is whole, as it was at one moment. What `clawplane.openclaw.state` lists is left out. An Agent that
        never started has no members. The Agent wrote all of it, so none of it is to be trusted.

        It takes as long as it takes. `NotReadyError` comes only before the first chunk. A failure after that raises;
        the stream never just ends. A caller that stops early must close it.
        """
        raise NotSupportedError("The selected Compute Driver cannot read an Agent's state.")

    async def stage_state(self, revision: Revision, archive: AsyncIterable[bytes]) -> None:
        """Unpack a tar like `read_state`'s beside the Agent's state, for `Launch.staged_state`. Disturb nothing.

        It follows `prepare_revision`, and takes as long as it takes. If this revision's state is staged already, or
        has been started on, `archive` is not read. Nor has it been if `NotReadyError` is raised.

        Nothing counts as staged until `archive` has ended. What it raises is raised again, and nothing is left behind.
        `RevisionFailedError` has the code `INSUFFICIENT_DISK`, or `ARCHIVE_INVALID` for a tar that is cut short or
        reaches outside the home.
        """
        raise NotSupportedError("The selected Compute Driver cannot replace an Agent's state.")

    def gateway(self, revision: Revision) -> AbstractAsyncContextManager[GatewayEndpoint]:
        """Open a way to the revision's gateway, or raise `NotReadyError` if it is not serving now."""
        raise NotSupportedError("The selected Compute Driver cannot reach an Agent's gateway.")

    async def describe_runtime(self, revision: Revision) -> Workload:
        raise NotSupportedError("The selected Compute Driver reports no runtime status.")

    async def read_logs(self, revision: Revision, request: LogRequest) -> LogChunk:
        raise NotSupportedError("The selected Compute Driver cannot read runtime logs.")

    async def diagnose(self, revision: Revision) -> Sequence[Check]:
        """Up to 32 checks, made now, none of which costs a model call."""
        raise NotSupportedError("The selected Compute Driver has no diagnostics.")

    async def runtime_images(self, revision: Revision) -> Sequence[RuntimeImage] | None:
        """None if this Driver runs no images."""
        return None

    async def has_runtime_credentials(self, agent: AgentRef) -> bool:
        """Override this and the next if transport credentials must be stored before an Agent's first start."""
        return True

    async def provision_runtime_credentials(self, agent: AgentRef) -> None:
        return
