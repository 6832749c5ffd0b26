"""`snapshots` in the Installation file: the store, its keys and its limits."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from clawplane.control.snapshots.stores import DirectoryStore, Store
from clawplane.control.snapshots.vault import KEEP_AUTOMATIC_DAYS, Vault
from clawplane.drivers.secret.postgres import KeyFileError, read_keys
from clawplane.schemas.base import Omittable, Schema
from clawplane.schemas.scalars import AbsolutePath, WebUrl, matching
from clawplane.server.settings.variables import BadValueError, SettingError, Variables, absolute_path
from clawplane.snapshots.archive import MAX_BYTES

GIB = 1024**3


class Bucket(Schema):
    bucket: Annotated[str, matching(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "must be a bucket's name, with no s3://")]
    region: Annotated[str, matching(r"[a-z0-9-]{1,40}", "must be a region, such as us-east-1")] = "us-east-1"
    endpoint: Omittable[WebUrl] = None
    prefix: Omittable[Annotated[str, matching(r"\w[\w.-]*(/\w[\w.-]*)*/?", "must be a folder, such as a/b")]] = None
    access_key_id_path: AbsolutePath
    secret_access_key_path: AbsolutePath


class SnapshotSettings(Schema):
    key_path: AbsolutePath
    directory: Omittable[AbsolutePath] = None
    s3: Omittable[Bucket] = Field(default=None, alias="s3")
    max_gib: int = Field(default=MAX_BYTES // GIB, ge=1, le=4096, alias="maxGiB")
    keep_automatic_days: int = Field(default=KEEP_AUTOMATIC_DAYS, ge=1, le=3650)

    @model_validator(mode="after")
    def _one_store(self) -> Self:
        if (self.directory is None) == (self.s3 is None):
            raise ValueError("must have either directory or s3")
        if self.directory and Path(self.key_path).is_relative_to(self.directory):
            raise ValueError("must have its keyPath outside its directory")
        return self


def read_development_store(variables: Variables) -> SnapshotSettings | None:
    """For the default Drivers, which need no Installation file."""
    if (root := variables.read("OCC_DEVELOPMENT_SNAPSHOT_ROOT", absolute_path)) is None:
        return None

    def store(text: str) -> SnapshotSettings:
        if (key_path := absolute_path(text)).is_relative_to(root):
            raise BadValueError("must be outside OCC_DEVELOPMENT_SNAPSHOT_ROOT")
        try:
            read_keys(key_path)
        except KeyFileError as error:
            raise BadValueError(f"names a file that {error}") from None
        return SnapshotSettings(key_path=str(key_path), directory=str(root))

    return variables.read("OCC_DEVELOPMENT_SNAPSHOT_KEY_PATH", store, required=True)


def open_vault(settings: SnapshotSettings | None, source: str) -> Vault | None:
    """The store is not tried, so that its outage keeps no process from starting."""
    if settings is None:
        return None
    try:
        keys = read_keys(Path(settings.key_path))
    except KeyFileError as error:
        raise SettingError(f"{source}: the file that snapshots.keyPath names {error}.") from None
    return Vault(_store(settings), keys, settings.max_gib * GIB, timedelta(days=settings.keep_automatic_days))


def _store(settings: SnapshotSettings) -> Store:
    if (s3 := settings.s3) is None:
        return DirectoryStore(Path(settings.directory or ""))
    from clawplane.control.snapshots.s3 import BucketStore  # its library costs memory

    return BucketStore(
        bucket=s3.bucket,
        region=s3.region,
        endpoint=s3.endpoint,
        prefix=s3.prefix,
        access_key_id_path=Path(s3.access_key_id_path),
        secret_access_key_path=Path(s3.secret_access_key_path),
    )
