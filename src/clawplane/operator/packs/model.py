"""What a skill pack is, and how an entry names one. No I/O."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

PREFIX = "pack:"
MAX_ENTRY_CHARACTERS = 1024

_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_NOT_IN_A_REF = re.compile(r"[ ~^:?*\[\\]|\.\.|@\{")  # as in git-check-ref-format(1)


class PackError(Exception):
    """One line that names the pack, the cause and the remedy."""


@dataclass(frozen=True)
class PackFile:
    content: bytes = field(repr=False)
    executable: bool = False


@dataclass(frozen=True)
class Pack:
    """`files` and `directories` are paths in the workspace; `config` holds entries for `skills.entries`."""

    files: Mapping[str, PackFile] = field(default_factory=dict)
    directories: tuple[str, ...] = ()
    config: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class PackReference:
    """With no `ref`, it follows the repository's default branch."""

    owner: str
    repo: str
    path: str
    ref: str | None = None

    def __str__(self) -> str:
        return f"{PREFIX}{self.owner}/{self.repo}/{self.path}" + (f"@{self.ref}" if self.ref else "")


def merged(packs: Iterable[Pack]) -> Pack:
    """Where two packs have the same file or config entry, the later one wins."""
    files: dict[str, PackFile] = {}
    directories: set[str] = set()
    config: dict[str, Any] = {}
    for pack in packs:
        files.update(pack.files)
        directories.update(pack.directories)
        config.update(pack.config)
    return Pack(files, tuple(sorted(directories)), config)


def parse_reference(entry: str) -> PackReference:
    """Reads `pack:<owner>/<repo>/<path>[@ref]`."""

    def refusal(cause: str) -> PackError:
        return PackError(f"{entry[:200]!r}: {cause}; write it as {PREFIX}<owner>/<repo>/<path>[@ref]")

    if len(entry) > MAX_ENTRY_CHARACTERS:
        raise refusal(f"is longer than {MAX_ENTRY_CHARACTERS} characters")
    if not entry.startswith(PREFIX):
        raise refusal(f"does not start with {PREFIX}")
    if not entry.isprintable():
        raise refusal("has a line break or an invisible character")
    if "://" in entry:
        raise refusal("is a URL")

    # A folder may start with @, as npm scopes do, and a tag may hold one: `skills/@acme/notes@notes@1.2`.
    location, *refs = re.split(r"(?<!/)@|@(?=[^/@]*$)", entry.removeprefix(PREFIX), maxsplit=1)
    ref = refs[0] if refs else None
    segments = location.removesuffix("/").split("/")
    if len(segments) < 3:
        raise refusal("needs an owner, a repository and a folder")
    if {"", ".", ".."} & {*segments, *(() if ref is None else ref.split("/"))}:
        raise refusal("has an empty, . or .. part")
    owner, repo, *path = segments
    if not (_NAME.fullmatch(owner) and _NAME.fullmatch(repo)):
        raise refusal("has an owner or repository with a character that GitHub does not allow")
    if ref and _NOT_IN_A_REF.search(ref):
        raise refusal("has a ref that is no branch, tag or commit name")
    return PackReference(owner, repo, "/".join(path), ref)
