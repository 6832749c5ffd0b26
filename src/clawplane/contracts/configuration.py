"""The Configuration Driver keeps native OpenClaw documents."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Protocol

from clawplane.contracts.driver import StorageDriver
from clawplane.schemas.base import Document


@dataclass(frozen=True, kw_only=True)
class ConfigurationRecord:
    id: str
    namespace_id: str
    generation: int
    values: Document
    created_at: datetime


class ConfigurationDriver(StorageDriver, Protocol):
    """The control plane lets one writer at a time touch a record."""

    capability: ClassVar[str] = "configuration"

    def validate(self, values: Document) -> None:
        """Raise `ScopeViolationError` if this Driver could not store `values`."""
        return

    @abstractmethod
    async def create(self, record: ConfigurationRecord) -> None: ...

    @abstractmethod
    async def update(self, record: ConfigurationRecord) -> None:
        """Replace the record whole. An earlier generation is written back to undo a change."""

    @abstractmethod
    async def read(self, namespace_id: str, configuration_id: str) -> ConfigurationRecord | None:
        """Return `values` exactly as written, with their keys in order."""

    @abstractmethod
    async def delete(self, namespace_id: str, configuration_id: str) -> None:
        """Succeed if the record is already gone."""
