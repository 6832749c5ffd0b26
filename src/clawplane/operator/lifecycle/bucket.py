"""The S3 bucket of an instance: its own namespace's, or else the one that all share."""

import base64
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from clawplane.kube.api import ApiError
from clawplane.kube.kinds import SECRET, Key
from clawplane.kube.pods import present
from clawplane.kube.values import secret_data
from clawplane.openclaw.values import section
from clawplane.operator.reconcile.view import View
from clawplane.schemas.base import Document

SECRET_NAME = "s3-backup-credentials"
KEYS = ("S3_ACCESS_KEY_ID", "S3_SECRET_ACCESS_KEY")

_FRESH_SECONDS = 2  # the shared Secret cannot be watched, since the operator may hold only a `get` on it


class NoBucketError(Exception):
    def __init__(self, message: str, *, is_absent: bool) -> None:
        super().__init__(message)
        self.is_absent = is_absent


@dataclass(frozen=True)
class Bucket:
    settings: Mapping[str, str]
    """The Jobs' variables."""
    version: str
    has_keys: bool
    keys_to_copy: Mapping[str, str] = field(repr=False)
    """In base64. A pod can read only a Secret of its own namespace."""


class Buckets:
    def __init__(self, home: str) -> None:
        self._shared_key = Key(home, SECRET_NAME)
        self._shared: Document | None = None
        self._read_at = -float("inf")

    async def find(self, view: View, *, last_chance: bool) -> Bucket:
        """Raises `NoBucketError`. For a last backup no cache is believed, as one that is skipped is never made up."""
        may_have_own = view.get(SECRET, SECRET_NAME) or last_chance
        if may_have_own and (own := await view.api.get(SECRET, view.key(SECRET_NAME))):
            return _bucket(own, shared=False)
        if last_chance or time.monotonic() - self._read_at > _FRESH_SECONDS:
            try:
                self._shared, self._read_at = await view.api.get(SECRET, self._shared_key), time.monotonic()
            except ApiError as error:
                if error.status != 403:
                    raise
                self._shared = None
        if self._shared is None:
            places = f"{view.instance.namespace}, or for all in {self._shared_key.namespace}"
            raise NoBucketError(f"There is no Secret {SECRET_NAME}. Create it in {places}.", is_absent=True)
        return _bucket(self._shared, shared=True)


def _bucket(secret: Document, *, shared: bool) -> Bucket:
    data = section(secret, "data")
    values = {name: base64.b64decode(value or "").decode(errors="replace").strip() for name, value in data.items()}
    has_keys = any(map(values.get, KEYS))
    if lacking := [name for name in ("S3_BUCKET", "S3_ENDPOINT", *(KEYS if has_keys else ())) if not values.get(name)]:
        where = "/".join(Key.of(secret))
        raise NoBucketError(f"Secret {where} lacks {' and '.join(lacking)}. Add that.", is_absent=False)
    settings = {
        "BUCKET": values["S3_BUCKET"],
        "RCLONE_S3_ENDPOINT": values["S3_ENDPOINT"],
        "RCLONE_S3_PROVIDER": values.get("S3_PROVIDER") or "Other",
        "RCLONE_S3_REGION": values.get("S3_REGION", ""),
        "RCLONE_S3_ENV_AUTH": "false" if has_keys else "true",
    }
    copied = secret_data({name: values[name] for name in KEYS if shared and has_keys})
    return Bucket(present(**settings), secret["metadata"]["resourceVersion"], has_keys, copied)
