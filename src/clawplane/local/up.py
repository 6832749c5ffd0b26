"""Claims the directory and the port. The server is loaded only then, so that a refusal comes at once."""

import errno
import os
import socket
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_data_path

from clawplane.local.directory import owning
from clawplane.local.errors import StartError


def up(directory: Path | None, port: int, starter: bool, allowed_hosts: Sequence[str]) -> None:
    """Run until told to stop."""
    try:
        with owning((directory or user_data_path("clawplane")).resolve()) as owned, _listen(port) as listener:
            from clawplane.local.run import run

            run(owned, listener, starter, allowed_hosts)
    except OSError as error:
        raise StartError(f"{error.filename or 'Cannot start'}: {error.strerror}.") from None


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else f"is not allowed: {os.strerror(error.errno or 0)}"
        raise StartError(f"Port {port} {reason}. Choose another with --port.") from None
