"""What every Driver has in common."""

from typing import ClassVar, Protocol


class Driver(Protocol):
    """Subclass the protocol of one capability to inherit its optional parts.

    The control plane authorizes before it calls. Any call may be repeated, or cancelled at any `await`.
    """

    capability: ClassVar[str]
    id: str
    implementation: str


class StorageDriver(Driver, Protocol):
    joins_transaction: bool = False
    """True if it writes to the control plane's own database. Others are never called inside a transaction."""
