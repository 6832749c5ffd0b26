"""Where the model proxy listens on one machine. Revisions freeze its URL, so that must not change."""

import errno
import os
import random
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from clawplane.documents import DocumentError, read_text
from clawplane.drivers.compute.docker.options import DockerOptions
from clawplane.files import write_private
from clawplane.local.errors import StartError
from clawplane.local.terminal import warn
from clawplane.openclaw.values import items, text

HOST_VARIABLE = "OCC_MODEL_PROXY_HOST"
LOOPBACK = "127.0.0.1"
FROM_CONTAINERS = "host.docker.internal"
UNREACHABLE = (
    "The model proxy is off, so Agents hold their own keys. "
    f"Set {HOST_VARIABLE} to the address at which containers reach this machine."
)

_PORTS = range(20_000, 30_000)  # below those that the kernel hands out, which anything may take while `up` is down


@dataclass(frozen=True)
class Place:
    listener: socket.socket
    url: str
    """As an Agent sees it."""


@asynccontextmanager
async def claim_place(
    port_file: Path, docker: DockerOptions | None, environment: Mapping[str, str]
) -> AsyncIterator[Place | None]:
    host = address_for_containers(environment, await _default_bridge(docker)) if docker else LOOPBACK
    if host is None:
        warn(UNREACHABLE)
        yield None
        return
    with _listening(host, port_file) as listener:
        yield Place(listener, f"http://{FROM_CONTAINERS if docker else host}:{listener.getsockname()[1]}")


def address_for_containers(environment: Mapping[str, str], bridge: object) -> str | None:
    """What `FROM_CONTAINERS` leads to. None if that is not known, as with a rootless engine.

    `bridge` is what the engine says of its default network.
    """
    if chosen := environment.get(HOST_VARIABLE):
        try:
            return str(IPv4Address(chosen))
        except ValueError:
            raise StartError(f"{HOST_VARIABLE} must be an IPv4 address of this machine.") from None
    if sys.platform != "linux":  # the engine is in a VM, which forwards that name to loopback
        return LOOPBACK
    for each in items(bridge, "IPAM", "Config"):
        with suppress(OSError, ValueError, IndexError):
            # Until its first restart, Docker names no gateway.
            gateway = text(each, "Gateway") or str(IPv4Network(text(each, "Subnet"))[1])
            socket.create_server((gateway, 0)).close()
            return gateway
    return None


async def _default_bridge(docker: DockerOptions) -> object:
    """Podman has no one such address: it gives containers the gateway of their own network."""
    from clawplane.drivers.compute.docker.engine import Engine, if_found

    engine = Engine(docker.socket)
    try:
        with engine.translating():
            bridge = None if await engine.is_podman() else await if_found(engine.docker.networks.get("bridge"))
            return await bridge.show() if bridge else None
    finally:
        await engine.close()


@contextmanager
def _listening(host: str, port_file: Path) -> Iterator[socket.socket]:
    """On the port that `port_file` holds, which is chosen at the first start."""
    is_kept = port_file.exists()
    for port in [_kept_port(port_file)] if is_kept else random.sample(_PORTS, 50):
        try:
            listener = socket.create_server((host, port), backlog=2048)
            break
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise StartError(f"The model proxy cannot listen on {host}: {os.strerror(error.errno or 0)}.") from None
    else:
        raise StartError(f"The model proxy's port, {port}, is in use. Free it, or {_start_over(port_file)}.")
    with listener:
        if not is_kept:
            write_private(port_file, f"{port}\n")
        yield listener


def _kept_port(port_file: Path) -> int:
    with suppress(DocumentError, ValueError):
        if 0 < (port := int(read_text(port_file))) < 65_536:
            return port
    raise StartError(f"{port_file} must hold a port number. Correct it, or {_start_over(port_file)}.")


def _start_over(port_file: Path) -> str:
    return f"delete {port_file} and then deploy each Agent again"
