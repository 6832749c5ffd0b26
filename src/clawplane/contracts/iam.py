"""The IAM Driver decides who may do what."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

from clawplane.contracts.driver import Driver
from clawplane.contracts.errors import NotSupportedError
from clawplane.schemas.iam import Action, ResourceKind

if TYPE_CHECKING:
    from sqlalchemy import ColumnElement


@dataclass(frozen=True)
class Resource:
    """A Namespace is in itself. For `create`, `id` is the parent's."""

    kind: ResourceKind
    id: str
    namespace_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The policy records behind a decision, each list sorted."""

    identity_id: str | None = None
    group_ids: Sequence[str] = ()
    binding_ids: Sequence[str] = ()
    role_ids: Sequence[str] = ()
    restriction_ids: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Decision:
    allowed: bool
    reason: str
    evidence: Evidence = Evidence()


class IAMDriver(Driver, Protocol):
    """Every answer comes from current policy. An error never allows."""

    capability: ClassVar[str] = "iam"

    @abstractmethod
    async def lookup_identity(self, issuer: str, subject: str) -> str | None:
        """The ID of the Principal who signs in as `subject`."""

    @abstractmethod
    async def authorize(self, principal_id: str, action: Action, resource: Resource) -> Decision: ...

    async def covers(self, principal_id: str, other_id: str) -> bool:
        """Whether the first holds each permission of the other, at the same or a wider scope."""
        raise NotSupportedError("The selected IAM Driver cannot compare identities, which service keys need.")

    def row_filters(
        self,
        principal_id: str,
        action: Action,
        kind: ResourceKind,
        resource_id: "ColumnElement[str]",
        namespace_id: "ColumnElement[str]",
    ) -> "Sequence[ColumnElement[bool]] | None":
        """SQL conditions on a row, of which exactly one holds if `authorize` would allow it, and none otherwise.

        With None, a list is filtered by asking `authorize` about each item.
        """
        return None
