"""Claims the directory and the port. The server is loaded only then, so that a refusal comes at once."""

import errno
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from clawplane.local.directory import owning
from clawplane.local.errors import StartError
from clawplane.server.settings.variables import BadValueError, origin


def up(
    directory: Path | None,
    port: int,
    starter: bool,
    allowed_hosts: Sequence[str],
    public_url: str | None,
    agent_domain: str | None,
    on_docker: bool,
) -> None:
    """Run until told to stop."""
    if agent_domain is not None and public_url is None:
        raise StartError("--agent-domain needs --public-url. Without both, Agents' hosts are under localhost.")
    public_url = None if public_url is None else _https_origin(public_url)
    try:
        with owning((directory or user_data_path("clawplane")).resolve()) as owned, _listen(port) as listener:
            from clawplane.local.run import run

            run(owned, listener, starter, allowed_hosts, public_url, agent_domain, on_docker)
    except OSError as error:
        raise StartError(f"{error.filename or 'Cannot start'}: {error.strerror}.") from None


def _https_origin(url: str) -> str:
    with suppress(BadValueError):
        if (spelled := origin(url)).startswith("https:"):
            return spelled
    raise StartError("--public-url must be https:// and a host, with no path, such as https://agents.example.com.")


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else f"is not allowed: {os.strerror(error.errno or 0)}"
        raise StartError(f"Port {port} {reason}. Choose another with --port.") from None
