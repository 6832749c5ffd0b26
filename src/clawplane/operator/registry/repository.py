"""An image's repository, split into registry and path as container runtimes split it."""

import re
from dataclasses import dataclass

DOCKER_HUB = "docker.io"
DOCKER_HUB_INDEX = "index.docker.io"
MAX_NAME_LENGTH = 255

_HOST = re.compile(r"(?:[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63})*|\[[0-9a-f:]+\])(?::[0-9]{1,5})?")
_COMPONENT = re.compile(r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*")


class RegistryError(Exception):
    """One line with the repository, the cause and the remedy. It quotes no reply and no credential."""


@dataclass(frozen=True)
class Repository:
    host: str
    """With its port, if it has one."""
    path: str


def parse_repository(text: str) -> Repository:
    host, slash, path = text.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost" or host != host.lower()):
        host, path = DOCKER_HUB, text
    host = host.lower()
    if len(text) > MAX_NAME_LENGTH or not _HOST.fullmatch(host) or not all(map(_COMPONENT.fullmatch, path.split("/"))):
        shown = re.sub(r"(?s).*@", "...@", text, count=1) if "@" in text else text  # a password may come before it
        raise RegistryError(
            f"{shown[:MAX_NAME_LENGTH]!r} is no repository; "
            "write it like ghcr.io/openclaw/openclaw, in lower case and without a scheme, login, tag or digest"
        )
    if host in (DOCKER_HUB, DOCKER_HUB_INDEX):
        return Repository(DOCKER_HUB, path if "/" in path else f"library/{path}")
    return Repository(host, path)
