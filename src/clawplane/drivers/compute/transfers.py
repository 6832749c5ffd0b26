"""What the Drivers share in reading and staging a state."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager

from clawplane.contracts import DependencyUnavailableError, Launch, NotReadyError
from clawplane.drivers.compute.failures import failure
from clawplane.openclaw.transfer import TransferError
from clawplane.schemas.base import Document

EMPTY_TAR = bytes(2 * tarfile.BLOCKSIZE)


def staged_plan(launch: Launch) -> Document:
    return {"stagedState": True} if launch.staged_state else {}


def staging_folder(disk: str, revision_id: str) -> str:
    """state.mjs looks there."""
    return f"{disk}/staged/{revision_id}"


@contextmanager
def transferring() -> Iterator[None]:
    try:
        yield
    except TransferError as error:
        if error.code == "BUSY":
            raise NotReadyError(str(error)) from None
        if error.code in ("INSUFFICIENT_DISK", "ARCHIVE_INVALID"):
            raise failure("state", str(error), error.code) from None
        raise DependencyUnavailableError(str(error), code=error.code) from None
