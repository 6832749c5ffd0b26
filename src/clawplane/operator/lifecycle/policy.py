"""What the operator's owner allows."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Policy:
    home: str = "openclaw-operator-system"
    """The operator's namespace, which holds the shared S3 Secret."""
    backup_image: str = "docker.io/rclone/rclone:1.68"
    restore_grants: Collection[tuple[str, str]] = ()
    """A namespace, and another tenant whose backups it may restore. Either may be `*`."""
    max_concurrent_updates: int = 3
    halt_updates_after: int = 3
    plain_http_registries: Collection[str] = ()
