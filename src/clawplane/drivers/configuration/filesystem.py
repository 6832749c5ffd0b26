"""Configurations as files, `<root>/<namespaceId>/<id>.json`, in OpenClaw Enterprise's format."""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from clawplane.contracts import (
    ConfigurationDriver,
    ConfigurationRecord,
    DependencyUnavailableError,
    ScopeViolationError,
)
from clawplane.files import make_private_directory, write_private
from clawplane.schemas.base import format_time, id_pattern

T = TypeVar("T")


@dataclass
class FilesystemConfigurations(ConfigurationDriver):
    root: Path
    id: str = "configuration-filesystem-development"
    implementation: str = "filesystem-local"

    async def create(self, record: ConfigurationRecord) -> None:
        await self.update(record)

    async def update(self, record: ConfigurationRecord) -> None:
        await self._with_file(record.namespace_id, record.id, lambda path: _write(path, record))

    async def read(self, namespace_id: str, configuration_id: str) -> ConfigurationRecord | None:
        return await self._with_file(namespace_id, configuration_id, _read)

    async def delete(self, namespace_id: str, configuration_id: str) -> None:
        await self._with_file(namespace_id, configuration_id, lambda path: path.unlink(missing_ok=True))

    async def _with_file(self, namespace_id: str, configuration_id: str, use: Callable[[Path], T]) -> T:
        if not (re.fullmatch(id_pattern("ns"), namespace_id) and re.fullmatch(id_pattern("cfg"), configuration_id)):
            raise ScopeViolationError("That is not the ID of a Configuration.")
        try:
            return await asyncio.to_thread(use, self.root / namespace_id / f"{configuration_id}.json")
        except OSError as error:
            raise DependencyUnavailableError(
                f"The file of {configuration_id} is unusable: {error.strerror}."
            ) from error


def _write(path: Path, record: ConfigurationRecord) -> None:
    make_private_directory(path.parent)
    stored = {
        "id": record.id,
        "namespaceId": record.namespace_id,
        "kind": "agent",
        "generation": record.generation,
        "values": record.values,
        "createdAt": format_time(record.created_at),
    }
    write_private(path, json.dumps(stored, indent=2, ensure_ascii=False) + "\n")


def _read(path: Path) -> ConfigurationRecord | None:
    try:
        stored = json.loads(path.read_bytes())
        record = ConfigurationRecord(
            id=stored["id"],
            namespace_id=stored["namespaceId"],
            generation=stored["generation"],
            values=dict(stored["values"]),
            created_at=datetime.fromisoformat(stored["createdAt"]),
        )
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DependencyUnavailableError(f"The file {path.name} is damaged. Restore it from a backup.") from error
    if (record.namespace_id, record.id) != (path.parent.name, path.stem):
        raise DependencyUnavailableError(f"The file {path.name} holds another Configuration.")
    return record
