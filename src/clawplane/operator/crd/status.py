"""What the operator reports about an instance."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.operator.crd.base import Int32, Int64, Section, Time
from clawplane.operator.crd.content import FilePolicy

Phase = Literal[
    "Pending",
    "Provisioning",
    "Running",
    "Degraded",
    "Failed",
    "Terminating",
    "BackingUp",
    "Restoring",
    "Updating",
    "Suspended",
]


class Condition(Section):
    type: Annotated[str, Field(max_length=316)]
    """What is judged."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: Annotated[str, Field(min_length=1, max_length=1024)]
    """Why, in one word."""
    message: Annotated[str, Field(max_length=32768)]
    """Why, and what to do."""
    last_transition_time: Time
    """When the status last changed."""
    observed_generation: Annotated[Int64, Field(ge=0)] | None = None
    """The generation that was judged."""


class WorkspaceFile(Section):
    workspace: str = ""
    """Its workspace; unset for the default one."""
    path: str
    """Its path there."""
    update_policy: FilePolicy
    """The policy that applies."""
    source_hash: str = ""
    """The SHA-256 of its source."""


Child = Annotated[str, Field(description="That object's name.")]


class ManagedResources(Section):
    backup_cron_job: Child = ""
    basic_auth_secret: Child = ""
    chromium_pvc: Child = Field(default="", alias="chromiumPVC")
    config_map: Child = ""
    deployment: Child = ""
    gateway_token_secret: Child = ""
    grafana_dashboard_instance: Child = ""
    grafana_dashboard_operator: Child = ""
    horizontal_pod_autoscaler: Child = ""
    http_route: Child = ""
    network_policy: Child = ""
    pod_disruption_budget: Child = ""
    prometheus_rule: Child = ""
    pvc: Child = ""
    role: Child = ""
    role_binding: Child = ""
    service: Child = ""
    service_account: Child = ""
    service_monitor: Child = ""
    stateful_set: Child = ""
    tailscale_state_secret: Child = ""
    workspace_files: list[WorkspaceFile] = []
    """The files that follow their source."""


class UpdateStatus(Section):
    last_check_time: Time = ""
    """When the registry was last asked."""
    latest_version: str = ""
    """The newest release found."""
    current_version: str = ""
    """The release that runs."""
    pending_version: str = ""
    """The release being rolled out."""
    update_phase: Literal["", "BackingUp", "ApplyingUpdate", "HealthCheck", "RollingBack"] = ""
    """How far that has come."""
    last_update_time: Time = ""
    """When the tag last changed."""
    last_update_error: str = ""
    """Why the last update failed."""
    previous_version: str = ""
    """The release to go back to."""
    pre_update_backup_path: str = ""
    """The backup to go back to."""
    failed_version: str = ""
    """A release that is skipped because it failed."""
    rollback_count: Int32 | None = None
    """Failed updates in a row."""


class InstanceStatus(Section):
    phase: Phase | None = None
    """The state in one word. The agent serves under `Running` and `Degraded`."""
    conditions: list[Condition] = []
    """The state in detail."""
    observed_generation: Int64 | None = None
    """The generation that this status describes."""
    last_reconcile_time: Time = ""
    """When that generation was first handled."""
    gateway_endpoint: str = ""
    """The gateway's address in the cluster."""
    canvas_endpoint: str = ""
    """The canvas's address in the cluster."""
    managed_resources: ManagedResources = ManagedResources()
    """The objects that make up the instance."""
    backing_up_since: Time = ""
    """When the backup before deletion began."""
    backup_job_name: str = ""
    """The Job that takes it."""
    restore_job_name: str = ""
    """The Job that restores."""
    last_backup_path: str = ""
    """Where the last backup is, in the bucket."""
    last_backup_time: Time = ""
    """When it finished."""
    restored_from: str = ""
    """The backup that the volume was filled from."""
    auto_update: UpdateStatus = UpdateStatus()
    """The progress of updates."""
