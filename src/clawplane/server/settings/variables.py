"""Reads variables, and keeps every problem for one report. A parser refuses a value by raising `BadValueError`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import TypeVar

from clawplane.credential_files import read_token, trusting
from clawplane.documents import UnusableFileError

T = TypeVar("T")

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_DEFAULT_PORTS = {"http": "80", "https": "443"}


class SettingError(Exception):
    """One line for each bad setting."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return " ".join(self.problems)


class BadValueError(Exception):
    """Goes on from a variable's name, as in "must be true or false"."""


@dataclass
class Variables:
    """An empty variable counts as unset."""

    environment: Mapping[str, str]
    problems: list[str] = field(default_factory=list)

    def __contains__(self, name: str) -> bool:
        return bool(self.environment.get(name))

    def read(self, name: str, parse: Callable[[str], T], *, required: bool = False) -> T | None:
        """None if the variable is unset or refused."""
        try:
            if name in self:
                return parse(_text(self.environment[name]))
            if required:
                self.refuse(name, "is required")
        except BadValueError as error:
            self.refuse(name, str(error))
        except UnusableFileError as error:
            self.refuse(name, f"names a file that {error.reason}")
        return None

    def refuse(self, name: str, reason: str) -> None:
        self.problems.append(f"{name} {reason}.")

    def forbid(self, reason: str, *names: str) -> None:
        for name in filter(self.__contains__, names):
            self.refuse(name, reason)

    def require_with(self, cause: str, *names: str) -> None:
        for name in names:
            if name not in self:
                self.refuse(name, f"is required with {cause}")

    def check(self) -> None:
        if self.problems:
            raise SettingError(*self.problems)


def _text(value: str) -> str:
    if re.search("[\ud800-\udfff]", value):
        raise BadValueError("must be UTF-8 text")
    return value


def matching(pattern: str, what: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise BadValueError(f"must be {what}")
        return text

    return parse


def one_of(*choices: str) -> Callable[[str], str]:
    return matching("|".join(map(re.escape, choices)), f"{', '.join(choices[:-1])} or {choices[-1]}")


def switch(text: str) -> bool:
    return one_of("true", "false")(text) == "true"


def positive(text: str, most: int = 999_999_999) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text) or int(text) > most:
        raise BadValueError(f"must be a whole number from 1 to {most}")
    return int(text)


def port(text: str) -> int:
    return positive(text, 65_535)


dns_label = matching(_LABEL, "a lowercase DNS label")


def dns_name(text: str) -> str:
    pattern = rf"(?=.{{1,253}}$)(?:{_LABEL}\.)*(?![0-9]+$){_LABEL}"
    return matching(pattern, "a DNS name, with no scheme, wildcard, port or path")(text.strip().lower())


def origin(text: str) -> str:
    """As a browser spells it in `Origin`."""
    parts = re.fullmatch(r"((https?)://(?:[a-z0-9][a-z0-9._-]*|\[[0-9a-f:]+\]))(?::([1-9][0-9]{0,4}))?/?", text.lower())
    if parts is None or int(parts[3] or 0) > 65_535:
        raise BadValueError("must be an origin with no path, such as https://agents.example.com")
    return parts[1] if parts[3] in (None, _DEFAULT_PORTS[parts[2]]) else f"{parts[1]}:{parts[3]}"


def address(text: str) -> IPv4Address | IPv6Address:
    try:
        parsed = ip_address(text)
    except ValueError:
        raise BadValueError("must be an IP address, such as the Pod's") from None
    return (parsed.ipv4_mapped or parsed) if isinstance(parsed, IPv6Address) else parsed


def network(text: str) -> IPv4Network | IPv6Network:
    try:
        parsed = ip_network(text.strip(), strict=False)
    except ValueError:
        raise BadValueError("must hold only CIDRs, such as 10.42.0.0/16") from None
    if parsed.prefixlen == 0:
        raise BadValueError("must not hold a /0, which would trust everyone")
    return parsed


def absolute_path(text: str) -> Path:
    if not text.startswith("/"):
        raise BadValueError("must be an absolute path")
    return Path(text)


def token_file(text: str) -> Path:
    """A file that holds one credential. Whoever uses it reads it again, so that it can be replaced."""
    read_token(path := absolute_path(text))
    return path


def authorities_file(text: str) -> Path:
    trusting(path := Path(text))
    return path
