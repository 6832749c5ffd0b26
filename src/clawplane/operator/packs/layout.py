"""Where a pack's files go in the workspace, and how large a pack may be. No I/O."""

import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from clawplane.documents import DocumentError, decode_text, parse_documents
from clawplane.operator.packs.model import PackError

MANIFEST = "skillpack.json"
SKILL = "SKILL.md"

MAX_FILE_BYTES = 900 * 1024  # a file must fit in a ConfigMap
MAX_PACK_BYTES = 8 * 1024 * 1024
MAX_FILES = 500
MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255

_NOT_IN_A_PATH = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028\u2029]")


@dataclass(frozen=True)
class Layout:
    """`sources` maps a path in the workspace to a path in the pack."""

    sources: Mapping[str, str]
    directories: tuple[str, ...] = ()
    config: Mapping[str, Any] = field(default_factory=dict)


def skill_layout(name: str, paths: Collection[str]) -> Layout:
    """A folder with no manifest is one skill."""
    _check_count(paths, "files")
    return Layout({_inside(f"skills/{name}/{path}", "workspace"): path for path in paths})


def manifest_layout(content: bytes) -> Layout:
    """Keys other than `files`, `directories` and `config` are ignored."""
    manifest = _parse(content)
    files, directories, config = (manifest.get(key) for key in ("files", "directories", "config"))
    if not _holds(files, dict, str):
        raise PackError(f"{MANIFEST} has malformed `files`; make it an object from workspace paths to pack paths")
    if not _holds(directories, list, str):
        raise PackError(f"{MANIFEST} has malformed `directories`; make it a list of workspace paths")
    if not _holds(config, dict, dict):
        raise PackError(f"{MANIFEST} has a malformed `config`; make it an object that holds an object for each skill")
    files, directories = files or {}, directories or []
    _check_count(files, "files")
    _check_count(directories, "directories")

    sources = {_inside(target, "workspace"): _inside(source, "pack") for target, source in files.items()}
    if len(sources) < len(files):
        raise PackError(f"{MANIFEST} spells one workspace path in two ways under `files`; keep one")
    folders = {_inside(path, "workspace") for path in directories} - {"."}
    parents = {str(parent) for path in (*sources, *folders) for parent in PurePosixPath(path).parents}
    if clashes := sources.keys() & {".", *folders, *parents}:
        raise PackError(f"{MANIFEST} uses {min(clashes)!r} as a file and as a directory; rename one")
    return Layout(sources, tuple(sorted(folders)), config or {})


def check_sizes(files: Collection[tuple[str, int]]) -> None:
    for path, size in files:
        if size > MAX_FILE_BYTES:
            raise PackError(f"{path!r} is larger than {MAX_FILE_BYTES >> 10} KiB; shrink it, or leave it out")
    if sum(size for _, size in files) > MAX_PACK_BYTES:
        raise PackError(f"its files come to more than {MAX_PACK_BYTES >> 20} MiB; leave some out")


def _check_count(items: Collection[str], noun: str) -> None:
    if len(items) > MAX_FILES:
        raise PackError(f"it has more than {MAX_FILES} {noun}; split it into smaller packs")


def _parse(content: bytes) -> dict[str, Any]:
    try:
        documents = parse_documents(decode_text(content, MANIFEST), MANIFEST)
    except DocumentError as error:
        raise PackError(str(error)) from None
    manifest = documents[0].value if documents else None
    if not isinstance(manifest, dict):
        raise PackError(f"{MANIFEST} holds no object; write one with `files`, `directories` and `config`")
    return manifest


def _holds(value: Any, container: type[Any], item: type[Any]) -> bool:
    if not isinstance(value, container):
        return value is None
    return all(isinstance(each, item) for each in (value.values() if isinstance(value, dict) else value))


def _inside(path: str, root: str) -> str:
    plain = posixpath.normpath(path)
    if _NOT_IN_A_PATH.search(path):
        raise PackError(f"the path {path[:200]!r} has a backslash or a control character; use plain names and /")
    if plain.partition("/")[0] in ("", ".."):
        raise PackError(f"the path {path[:200]!r} leads out of the {root}; use a relative path that stays inside")
    if len(plain.encode()) > MAX_PATH_BYTES or max(map(len, plain.encode().split(b"/"))) > MAX_NAME_BYTES:
        limits = f"{MAX_PATH_BYTES} bytes, and each name to {MAX_NAME_BYTES}"
        raise PackError(f"the path {path[:200]!r} is too long; keep it to {limits}")
    return plain
