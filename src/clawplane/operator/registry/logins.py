"""Finds a repository's login in pull Secrets, by the kubelet's rules."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from clawplane.operator.registry.repository import (
    DOCKER_HUB,
    DOCKER_HUB_INDEX,
    MAX_NAME_LENGTH,
    RegistryError,
    Repository,
    parse_repository,
)


@dataclass(frozen=True)
class Login:
    username: str
    password: str = field(repr=False)

    def authorization(self) -> str:
        return "Basic " + b64encode(f"{self.username}:{self.password}".encode(errors="replace")).decode()


def login_for(repository: str, docker_configs: Iterable[bytes]) -> Login | None:
    """The login that the kubelet would try first, from `.dockerconfigjson` or `.dockercfg` contents."""
    try:
        wanted = parse_repository(repository)
    except RegistryError:
        return None
    logins: dict[str, Login] = {}
    for config in docker_configs:
        for key, login in _entries(config):
            logins.setdefault(key, login)
    if keys := [key for key in logins if _covers(key, wanted)]:
        return logins[max(keys)]  # a longer path sorts after its prefix, and a name after a wildcard
    return logins.get(DOCKER_HUB_INDEX) if wanted.host == DOCKER_HUB else None


def _entries(config: bytes) -> Iterator[tuple[str, Login]]:
    try:
        document = json.loads(config)
    except (ValueError, RecursionError):
        return
    entries = document.get("auths", document) if isinstance(document, dict) else None
    if isinstance(entries, dict):
        for location, entry in entries.items():
            if len(location) <= MAX_NAME_LENGTH and (login := _login(entry)):
                yield _key(location), login


def _login(entry: object) -> Login | None:
    match entry:
        case {"auth": str(auth)} if auth:
            try:
                username, colon, password = b64decode(auth + "==").decode().partition(":")  # padding is optional
            except ValueError:
                return None
            return Login(username, password) if colon else None
        case {"username": str(username), "password": str(password)} if username or password:
            return Login(username, password)
    return None


def _key(location: str) -> str:
    """`host` or `host/path`, without a scheme or an API version."""
    host, _, path = location.removeprefix("https://").removeprefix("http://").partition("/")
    path = path[3:] if path.startswith(("v1/", "v2/")) else path
    return f"{host.lower()}/{path}" if path else host.lower()


def _covers(key: str, repository: Repository) -> bool:
    pattern, _, path = key.partition("/")
    (globs, key_port), (labels, port) = _labels_and_port(pattern), _labels_and_port(repository.host)
    return (
        key_port == port
        and repository.path.startswith(path)
        and len(globs) == len(labels)
        and all(map(fnmatchcase, labels, globs))
    )


def _labels_and_port(address: str) -> tuple[list[str], str]:
    host, colon, port = address.rpartition(":")
    if not colon or address.endswith("]"):
        host, port = address, ""
    return host.strip("[]").split("."), port
