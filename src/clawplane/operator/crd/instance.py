"""OpenClawInstance."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.kube.kinds import Kind
from clawplane.operator.crd.base import Section
from clawplane.operator.crd.content import Config, RuntimeDeps, SelfConfigure, Skills, Workspace
from clawplane.operator.crd.images import AgentImage, Resources
from clawplane.operator.crd.kubernetes import Container, EnvFromSource, Environment, Volume, VolumeMount
from clawplane.operator.crd.networking import Networking
from clawplane.operator.crd.operations import Availability, Observability, Probes
from clawplane.operator.crd.security import Security
from clawplane.operator.crd.sidecars import Chromium, Gateway, NetBird, Ollama, Tailscale, WebTerminal
from clawplane.operator.crd.storage import AutoUpdate, Backup, Storage

INSTANCE = Kind("openclaw.rocks/v1alpha1", "OpenClawInstance", "openclawinstances")


class InstanceSpec(Section):
    """One OpenClaw gateway, with its volume and everything around it."""

    registry: str = ""
    """Replaces the registry of every image that the operator chooses, but not those of your own containers."""
    image: AgentImage = AgentImage()
    """OpenClaw's image."""
    config: Config = Config()
    """The agent's `openclaw.json`."""
    workspace: Workspace = Workspace()
    """The files that the agent starts with."""
    skills: Skills = []
    """Each is a ClawHub name, `npm:PACKAGE`, or `pack:OWNER/REPOSITORY/PATH[@REF]` from GitHub."""
    skill_pack_update_policy: Literal["Replace", "CreateOnly"] = "Replace"
    """`Replace` keeps a pack's files the same as their source. `CreateOnly` adds only those that are missing."""
    plugins: Annotated[list[str], Field(max_length=20)] = []
    """Each is a ClawHub package or `npm:PACKAGE`. Install scripts do not run."""
    env_from: list[EnvFromSource] = []
    """Secrets and ConfigMaps whose keys become variables, such as a model provider's key."""
    env: Environment = []
    """Variables for the agent and its installers. They beat generated ones."""
    resources: Resources = Resources()
    """For the gateway; 500m and 1Gi, up to 2000m and 4Gi, if unset."""
    security: Security = Security()
    """Identity and isolation."""
    share_process_namespace: bool = True
    """Has the pod reap the gateway's dead children. Its containers can then see each other's processes."""
    storage: Storage = Storage()
    """The agent's state."""
    gateway: Gateway = Gateway()
    """The gateway's token, and the relay in front of it."""
    chromium: Chromium = Chromium()
    """A browser for the agent."""
    tailscale: Tailscale = Tailscale()
    """Access through Tailscale."""
    netbird: NetBird = NetBird()
    """Access through NetBird."""
    ollama: Ollama = Ollama()
    """Local models."""
    web_terminal: WebTerminal = WebTerminal()
    """A shell in the browser."""
    init_containers: Annotated[list[Container], Field(max_length=10)] = []
    """Your own init containers, which run after the operator's."""
    sidecars: list[Container] = []
    """Your own containers."""
    sidecar_volumes: list[Volume] = []
    """Volumes for them."""
    extra_volumes: Annotated[list[Volume], Field(max_length=10)] = []
    """Volumes for `extraVolumeMounts`."""
    extra_volume_mounts: Annotated[list[VolumeMount], Field(max_length=10)] = []
    """Further mounts in the `openclaw` container."""
    networking: Networking = Networking()
    """How traffic arrives."""
    probes: Probes = Field(default=Probes(), json_schema_extra={"nullable": True})
    """The gateway's health checks."""
    observability: Observability = Observability()
    """Metrics and logs."""
    availability: Availability = Availability()
    """Scheduling and scaling."""
    suspended: bool = False
    """Stops the pod, and keeps everything else."""
    backup: Backup = Backup()
    """Backups to the S3 bucket that the Secret `s3-backup-credentials` names."""
    restore_from: str = ""
    """The path of a backup that replaces all that is on the volume. It is removed once that is done."""
    runtime_deps: RuntimeDeps = RuntimeDeps()
    """Tools that skills and MCP servers need."""
    auto_update: AutoUpdate = AutoUpdate()
    """Following new releases."""
    self_configure: SelfConfigure = SelfConfigure()
    """What the agent may change about itself."""
    pod_annotations: dict[str, str] = {}
    """For the pod. The operator's own beat them."""
