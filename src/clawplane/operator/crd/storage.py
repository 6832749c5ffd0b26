"""The agent's volume, and what keeps it safe."""

from typing import Annotated

from pydantic import Field

from clawplane.operator.crd.base import Int32, Section

StorageClass = Annotated[str, Field(description="The claim's class; the cluster's default if unset. It cannot change.")]
Size = Annotated[str, Field(description="The claim's size. Raising it grows the claim, if its class allows.")]
ExistingClaim = Annotated[str, Field(description="A claim of your own to use, in place of a new one.")]


class Persistence(Section):
    enabled: bool = True
    """Keeps the agent's state on a claim. Without one, it lasts only as long as the pod."""
    storage_class: StorageClass = ""
    size: Size = "10Gi"
    access_modes: list[str] = ["ReadWriteOnce"]
    """The access modes of a new claim."""
    existing_claim: ExistingClaim = ""
    orphan: bool = True
    """Keeps the claim when the instance is deleted. If off, it goes too, unless its last backup has failed."""


class Storage(Section):
    persistence: Persistence = Persistence()
    """The volume at `~/.openclaw`."""
    fix_ownership: bool = False
    """Gives the volume's root to the agent's user, in an init container that runs as root."""


class Backup(Section):
    schedule: str = ""
    """When to back up, as a cron expression."""
    history_limit: Annotated[Int32, Field(ge=0)] = 3
    """How many finished Jobs to keep."""
    failed_history_limit: Annotated[Int32, Field(ge=0)] = 1
    """How many failed Jobs to keep."""
    timeout: str = ""
    """How long a deletion waits for its backup, from `5m` to `24h`; `30m` if unset."""
    service_account_name: str = ""
    """The ServiceAccount of backup and restore Jobs."""
    retention_days: Annotated[Int32, Field(ge=1, le=365)] = 7
    """How long daily snapshots are kept."""


class AutoUpdate(Section):
    enabled: bool = False
    """Follows new releases of the image."""
    check_interval: str = "24h"
    """How often to look, from `1h` to `168h`."""
    backup_before_update: bool = True
    """Backs the volume up first."""
    rollback_on_failure: bool = True
    """Goes back if the new release does not become ready."""
    health_check_timeout: str = "10m"
    """How long it has to become ready, from `2m` to `30m`."""
