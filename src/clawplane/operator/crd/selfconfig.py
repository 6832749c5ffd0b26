"""OpenClawSelfConfig."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.kube.kinds import Kind
from clawplane.operator.crd.base import Filled, RawConfig, Section, Time

SELF_CONFIG = Kind("openclaw.rocks/v1alpha1", "OpenClawSelfConfig", "openclawselfconfigs")

Names = Annotated[list[str], Field(max_length=10)]


class Variable(Section):
    name: Filled
    """The variable's name."""
    value: str
    """Its value, as plain text."""


class SelfConfigSpec(Section):
    """An agent's request to change its own instance. It is handled once, and deleted an hour later."""

    instance_ref: Filled
    """The instance, in the same namespace."""
    add_skills: Names = []
    """Skills to add."""
    remove_skills: Names = []
    """Skills to remove, of those that the agent added."""
    config_patch: RawConfig | None = None
    """Merged into the config. Objects merge, and anything else replaces."""
    add_workspace_files: Annotated[dict[str, str], Field(max_length=10)] = {}
    """Files to add to `workspace.initialFiles`, by path."""
    remove_workspace_files: Names = []
    """Paths to remove from there, of those that the agent added."""
    add_env_vars: Annotated[list[Variable], Field(max_length=10)] = []
    """Variables to set."""
    remove_env_vars: Names = []
    """Variables to remove, of those that the agent set."""


class SelfConfigStatus(Section):
    phase: Literal["Pending", "Applied", "Failed", "Denied"] | None = None
    """The outcome."""
    message: str = ""
    """What was done, or why not."""
    completion_time: Time = ""
    """When it was handled."""
