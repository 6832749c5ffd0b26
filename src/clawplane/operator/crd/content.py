"""What an agent starts with: its config, its workspaces and its tools."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.operator.crd.base import AS_SET, Filled, RawConfig, Section
from clawplane.operator.crd.images import UvImage

FilePolicy = Literal["CreateOnly", "Replace"]
Skills = Annotated[list[str], Field(max_length=20), AS_SET]
SelfConfigAction = Literal["skills", "config", "workspaceFiles", "envVars"]


class ConfigSource(Section):
    name: str
    """A ConfigMap in the instance's namespace."""
    key: str = "openclaw.json"
    """The key that holds the config."""


class Config(Section):
    config_map_ref: ConfigSource | None = None
    """Takes the config from a ConfigMap, in place of `raw`. An edit there restarts the pod."""
    raw: RawConfig | None = None
    """The config itself, as in `openclaw.json`."""
    overlay: RawConfig | None = None
    """Merged over the config from either source. Under `configMapRef`, an agent's own patches land here."""
    merge_mode: Literal["overwrite", "merge"] = "overwrite"
    """At each start, `overwrite` replaces the file on the volume, and `merge` keeps what was added while it ran."""
    format: Literal["json", "json5"] = "json"
    """The syntax of the ConfigMap's text. Comments and trailing commas are read under either value."""
    force_paths: Annotated[list[str], Field(max_length=20), AS_SET] = []
    """Dotted paths that `merge` rebuilds from the spec alone, and that an agent's patches cannot touch."""


class FilesSource(Section):
    name: Filled
    """A ConfigMap in the instance's namespace."""


class ManagedFile(Section):
    path: Annotated[str, Field(min_length=1, max_length=253, pattern=r"^[^/].*$")]
    """A file from `initialFiles` or `configMapRef`."""
    update_policy: FilePolicy = "Replace"
    """The policy for this file alone."""


class Seeds(Section):
    config_map_ref: FilesSource | None = None
    """A ConfigMap whose every key becomes a file. `initialFiles` beat it, and it beats skill packs."""
    initial_files: Annotated[dict[str, str], Field(max_length=50)] = {}
    """Contents by path. Under `CreateOnly`, what the agent then edits or deletes stays so."""
    initial_directories: Annotated[list[str], Field(max_length=20)] = []
    """Folders to create, such as `tools/scripts`."""
    managed_files: Annotated[list[ManagedFile], Field(max_length=50)] = []
    """Files with an update policy of their own."""


class AdditionalWorkspace(Seeds):
    name: Annotated[str, Field(min_length=1, max_length=63, pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")]
    """Gives the folder `~/.openclaw/workspace-NAME`, which the config must assign to an agent."""
    skills: Skills = []
    """Skills for this workspace, written as in `spec.skills`."""
    file_update_policy: FilePolicy | None = None
    """As for the default workspace, whose policy applies when this is unset."""


class Bootstrap(Section):
    enabled: bool = True
    """Gives a new agent `BOOTSTRAP.md`, a first-run interview. It is written once, and never comes back."""


class Workspace(Seeds):
    file_update_policy: FilePolicy = "CreateOnly"
    """`CreateOnly` never overwrites a file. `Replace` restarts the pod and overwrites it when its source changes."""
    additional_workspaces: Annotated[list[AdditionalWorkspace], Field(max_length=10)] = []
    """Workspaces for further agents in the same gateway."""
    bootstrap: Bootstrap = Bootstrap()
    """The first-run interview."""


class RuntimeDeps(Section):
    pnpm: bool | None = None
    """Installs pnpm on the volume."""
    python: bool | None = None
    """Installs Python 3.12 on the volume."""
    uv_image: UvImage | None = None
    """The image that supplies uv and installs Python."""


class SelfConfigure(Section):
    enabled: bool = False
    """Lets the agent change its own instance through OpenClawSelfConfig requests."""
    allowed_actions: Annotated[list[SelfConfigAction], Field(max_length=4)] = []
    """What it may change. An empty list allows nothing."""
