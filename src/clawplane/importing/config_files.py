"""`openclaw.json` with what it includes, read as OpenClaw reads it."""

from functools import reduce
from pathlib import Path
from typing import Any

from clawplane.client.errors import InputError
from clawplane.documents import MAX_BYTES, MAX_DEPTH, parse_json
from clawplane.importing.origin import Origin
from clawplane.schemas.base import Document

MAX_INCLUDE_DEPTH = 10  # OpenClaw's own
MAX_INCLUDES = 500

_INCLUDE = "$include"


def read_config(origin: Origin, path: Path) -> tuple[Document, list[Path]]:
    """The config, and the files that it came from."""
    reader = _ConfigReader(origin)
    config = reader.file(path, (), 1)
    if not isinstance(config, dict):
        raise InputError(f"{path}: must hold one object, in braces.")
    return config, reader.files


class _ConfigReader:
    def __init__(self, origin: Origin) -> None:
        self.files: list[Path] = []
        self._origin = origin
        self._room = MAX_BYTES

    def file(self, path: Path, includers: tuple[Path, ...], depth: int) -> Any:
        if len(includers) > MAX_INCLUDE_DEPTH:
            raise InputError(f"{path}: includes itself, or lies over {MAX_INCLUDE_DEPTH} includes deep. Flatten it.")
        text = self._origin.read(path)
        self.files.append(path)
        self._room -= len(text)
        if self._room < 0 or len(self.files) > MAX_INCLUDES:
            limits = f"{MAX_BYTES >> 20} MiB or {MAX_INCLUDES} files"
            raise InputError(f"{self.files[0]}: includes more than {limits}. Include less.")
        if not text.strip():
            raise InputError(f"{path}: is empty. Restore it from its .bak file.")
        return self._resolved(parse_json(text, str(path)).value, (*includers, path), depth)

    def _resolved(self, node: Any, chain: tuple[Path, ...], depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise InputError(f"{chain[0]}: nests more than {MAX_DEPTH} levels deep. Flatten it.")
        if isinstance(node, list):
            return [self._resolved(item, chain, depth + 1) for item in node]
        if not isinstance(node, dict):
            return node
        own = {name: self._resolved(value, chain, depth + 1) for name, value in node.items() if name != _INCLUDE}
        if _INCLUDE not in node:
            return own
        names = node[_INCLUDE] if isinstance(node[_INCLUDE], list) else [node[_INCLUDE]]
        included: Any = reduce(_merged, [self.file(self._path(name, chain[-1]), chain, depth) for name in names], {})
        if own and not isinstance(included, dict):
            raise InputError(f"{chain[-1]}: has keys beside a {_INCLUDE} that gives no object. Remove them.")
        return _merged(included, own) if own else included

    def _path(self, name: Any, includer: Path) -> Path:
        if not isinstance(name, str) or "\0" in name:
            raise InputError(f"{includer}: {_INCLUDE} must be a path, or a list of paths.")
        return (name.startswith("/") and self._origin.locate(name)) or includer.parent / name


def _merged(base: Any, more: Any) -> Any:
    """Objects merge key by key, and lists are joined."""
    if isinstance(base, dict) and isinstance(more, dict):
        return base | {name: _merged(base.get(name), value) for name, value in more.items()}
    return base + more if isinstance(base, list) and isinstance(more, list) else more
