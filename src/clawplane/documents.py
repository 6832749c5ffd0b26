"""Reads YAML 1.2, JSON and JSON5 as people save them, within limits, into plain JSON values.

A file may hold a secret, so an error gives a place and never a value.
"""

import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import json5
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver

MAX_BYTES = 2 * 1024 * 1024
MAX_VALUES = 200_000
"""Keys count too. Each costs ruamel as much as a hundred characters of text do."""
MAX_JSON5_CHARACTERS = 256 * 1024  # its parser is a hundred times slower than JSON's
MAX_JSON5_SEPARATORS = 25_000
"""Commas and opening brackets, which bound its values before any is parsed."""
MAX_DEPTH = 64
MAX_EXPANDED_SIZE = 2 * MAX_BYTES
"""The characters that a file's aliases may expand to, counting eight for each value."""

STDIN = Path("-")
_JSON_SUFFIXES = (".json", ".json5", ".jsonc")
_TOO_DEEP = f"nests more than {MAX_DEPTH} levels deep; flatten it"
_NOT_FINITE = "has a number that JSON cannot hold; put it in quotes if it is text"

Steps = tuple[str | int, ...]


class DocumentError(Exception):
    """One line that names the file, the place and the remedy."""


class UnusableFileError(DocumentError):
    """`reason` is for a caller that names the setting instead, since people paste a key in place of its path."""

    def __init__(self, where: object, reason: str) -> None:
        super().__init__(f"{where}: {reason}")
        self.reason = reason


@dataclass(frozen=True)
class Parsed:
    value: Any = field(repr=False)
    source: str
    lines: Mapping[Steps, int] = field(default_factory=dict, repr=False)

    def where(self, path: Sequence[str | int] = ()) -> str:
        """The file and line of the value at `path`, or of its nearest parent. JSON keeps no lines."""
        for length in range(len(path), -1, -1):
            if line := self.lines.get(tuple(path[:length])):
                return f"{self.source}, line {line}"
        return self.source


def source_name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def read_text(path: Path, errors: str = "strict") -> str:
    """The text of a file, or of standard input for `-`, with no byte order mark and with Unix line ends."""
    source = source_name(path)
    if path == STDIN and sys.stdin is None:
        raise UnusableFileError(source, "is closed; name a file instead")
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UnusableFileError(source, f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(raw) > MAX_BYTES:
        raise UnusableFileError(source, f"is larger than {MAX_BYTES >> 20} MiB; split it")
    return decode_text(raw, source, errors)


def decode_text(raw: bytes, source: str, errors: str = "strict") -> str:
    try:
        text = raw.decode(json.detect_encoding(raw), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UnusableFileError(f"{source}, line {line}", "is not Unicode text; save it as UTF-8") from None
    # Files that `cat` has joined each keep their mark.
    return re.sub("(?m)^\ufeff+", "", text.replace("\r\n", "\n").replace("\r", "\n"))


def read_documents(path: Path, *, as_kubectl: bool = False) -> list[Parsed]:
    return parse_documents(read_text(path), source_name(path), as_kubectl=as_kubectl)


def read_document(path: Path) -> Parsed:
    """Read a file that must hold exactly one document."""
    return _only(read_documents(path), path)


def read_kubeconfig(path: Path) -> Parsed:
    """As kubectl does, it takes the last of a repeated key."""
    reader = _YamlReader(source_name(path), as_kubectl=True, last_key_wins=True)
    text = read_text(path)
    is_json = text.lstrip().startswith("{")  # which may be indented with tabs
    return _only(parse_documents(text, source_name(path)) if is_json else reader.documents(text), path)


def _only(documents: list[Parsed], path: Path) -> Parsed:
    if len(documents) != 1:
        raise DocumentError(f"{source_name(path)}: must hold one document, and holds {len(documents)}")
    return documents[0]


def parse_documents(text: str, source: str, *, as_kubectl: bool = False) -> list[Parsed]:
    """Every document that is not empty. `source` names the text in errors, and its suffix can rule out YAML."""
    if not text.strip():
        return []
    if text.lstrip().startswith("```"):
        raise DocumentError(f"{source}: starts with a Markdown fence; remove the ``` lines")
    if source.lower().endswith(_JSON_SUFFIXES):
        return [parse_json(text, source)]
    if text.lstrip().startswith(("{", "[", "//", "/*")):
        with suppress(DocumentError):  # YAML's flow style starts the same way
            return [parse_json(text, source)]
    return _YamlReader(source, as_kubectl).documents(text)


def parse_json(text: str, source: str) -> Parsed:
    tally = _Tally(source)

    def unique(pairs: Any) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise DocumentError(f"{source}: has the key {key!r} twice in one object; keep one")
            mapping[key] = value
        return mapping

    def checked(value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise RecursionError
        tally.add()
        if isinstance(value, dict):
            tally.add(len(value))
            return {_scalar(key, source): checked(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [checked(item, depth + 1) for item in value]
        return _scalar(value, source)

    try:
        try:
            return Parsed(checked(json.loads(text, object_pairs_hook=unique), 1), source)
        except json.JSONDecodeError as error:
            return Parsed(checked(_json5(text, unique, f"{source}, line {error.lineno}"), 1), source)
    except RecursionError:
        raise DocumentError(f"{source}: {_TOO_DEEP}") from None
    except ValueError as error:
        place = re.match(r"<string>:(\d+) .*column (\d+)", str(error), re.DOTALL)
        where = f"{source}, line {place[1]}, column {place[2]}" if place else source
        raise DocumentError(f"{where}: is not valid JSON or JSON5; check the quotes, commas and brackets") from None


def _json5(text: str, make_object: Callable[[Any], Any], where: str) -> Any:
    """`where` is the place at which it stops being strict JSON."""
    if len(text) > MAX_JSON5_CHARACTERS or sum(map(text.count, ",[{")) > MAX_JSON5_SEPARATORS:
        limits = f"{MAX_JSON5_CHARACTERS >> 10} KiB or {MAX_JSON5_SEPARATORS:,} commas and brackets"
        raise DocumentError(f"{where}: over {limits}, it must be strict JSON")
    try:
        return json5.loads(text, object_pairs_hook=make_object)
    except RecursionError:  # it runs out of stack some way short of `MAX_DEPTH`
        raise DocumentError(f"{where}: nests too deep for JSON5; flatten it, or write strict JSON") from None


@dataclass
class _Tally:
    source: str
    values: int = 0

    def add(self, values: int = 1) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise DocumentError(f"{self.source}: holds more than {MAX_VALUES:,} keys and values; split it")


def _scalar(value: Any, where: str) -> Any:
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:  # as NaN is not
        raise DocumentError(f"{where}: {_NOT_FINITE}")
    if isinstance(value, str) and not value.isascii():
        try:
            return value.encode("utf-16", "surrogatepass").decode("utf-16")  # joins the halves of an escaped pair
        except UnicodeDecodeError:
            raise DocumentError(f"{where}: has half of a \\u surrogate pair; write the character itself") from None
    return value


class _KubectlResolver(VersionedResolver):
    """kubectl reads YAML 1.1, in which `yes` is true and `0400` is octal."""

    processing_version = (1, 1)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """It has no numbers in base 60, so `22:22` is text."""
        return self.DEFAULT_SCALAR_TAG if value and ":" in value else super().resolve(kind, value, implicit)


class _TallyingComposer(Composer):
    tally: _Tally

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.tally.add()
        return super().compose_node(parent, index)


class _YamlReader:
    """Builds values from ruamel's nodes, so that aliases are paid for and each value keeps its line."""

    def __init__(self, source: str, as_kubectl: bool, last_key_wins: bool = False) -> None:
        self._source = source
        self._last_key_wins = last_key_wins
        self._budget = MAX_EXPANDED_SIZE
        self._lines: dict[Steps, int] = {}
        self._built = _Tally(source)
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.Composer = _TallyingComposer
        if as_kubectl:
            self._yaml.Resolver = _KubectlResolver
        self._yaml.max_depth = MAX_DEPTH
        self._yaml.composer.tally = _Tally(source)
        self._yaml.composer.warn_double_anchors = False

    def documents(self, text: str) -> list[Parsed]:
        try:
            documents = [self._document(root) for root in self._yaml.compose_all(text)]
        except ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise DocumentError(f"{self._source}, line {line}: has a control character; remove it") from None
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1
            raise DocumentError(f"{self._source}, line {line}: {_explain(error, text)}") from None
        except (AssertionError, OverflowError, ValueError):
            raise DocumentError(f"{self._source}: has a %YAML line or an escape that YAML 1.2 lacks") from None
        return [document for document in documents if document.value is not None]

    def _document(self, root: Node) -> Parsed:
        self._budget -= self._size(root, {}, 1)
        if self._budget < 0:
            raise DocumentError(f"{self._source}: expands to over {MAX_EXPANDED_SIZE >> 20} MiB; use fewer aliases")
        self._lines = {(): root.start_mark.line + 1}
        return Parsed(self._value(root, (), 1), self._source, self._lines)

    def _where(self, node: Node) -> str:
        return f"{self._source}, line {node.start_mark.line + 1}"

    def _size(self, node: Node, sizes: dict[int, int], depth: int) -> int:
        """What `node` would expand to, found without expanding it."""
        if isinstance(node, ScalarNode):
            return 8 + len(node.value)
        if depth > MAX_DEPTH:
            raise DocumentError(f"{self._where(node)}: {_TOO_DEEP}")
        if id(node) not in sizes:
            children = chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
            sizes[id(node)] = 8 + sum(self._size(child, sizes, depth + 1) for child in children)
        return sizes[id(node)]

    def _value(self, node: Node, path: Steps, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise DocumentError(f"{self._where(node)}: {_TOO_DEEP}")
        self._built.add()
        match node, str(node.tag).removeprefix("tag:yaml.org,2002:"):
            case MappingNode(), "map":
                self._built.add(len(node.value))
                return self._mapping(node, path, depth)
            case SequenceNode(), "seq":
                self._lines |= {(*path, index): item.start_mark.line + 1 for index, item in enumerate(node.value)}
                return [self._value(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
            case ScalarNode(), "str" | "timestamp" | "value" | "merge":
                return _scalar(node.value, self._where(node))
            case ScalarNode(), "null" | "bool" | "int" | "float" as tag:
                with suppress(ValueError, LookupError):
                    if tag == "float":  # ruamel would print a warning of `1e3`
                        return _scalar(float(node.value.replace("_", "")), self._where(node))
                    return _scalar(self._yaml.constructor.construct_object(node), self._where(node))
                raise DocumentError(f"{self._where(node)}: {_NOT_FINITE}")
        raise DocumentError(f"{self._where(node)}: has a YAML tag; remove it, or put text that starts with ! in quotes")

    def _mapping(self, node: Node, path: Steps, depth: int) -> dict[str, Any]:
        parents: list[dict[str, Any]] = []
        own: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, ScalarNode):
                raise DocumentError(f"{self._where(key)}: has a key that is not text; put {{{{ ... }}}} in quotes")
            if str(key.tag).endswith(":merge"):
                merged = self._value(item, path, depth + 1)
                for parent in merged if isinstance(merged, list) else [merged]:
                    if not isinstance(parent, dict):
                        raise DocumentError(f"{self._where(key)}: << must name a mapping, or a list of them")
                    parents.append(parent)
                continue
            name = _scalar(key.value, self._where(key))  # as written: `007:` and `true:` are text
            if name in own and not self._last_key_wins:
                raise DocumentError(
                    f"{self._where(key)}: repeats the key {name!r}; keep one, or part documents with ---"
                )
            self._lines[*path, name] = key.start_mark.line + 1
            own[name] = self._value(item, (*path, name), depth + 1)
        return {name: value for parent in reversed(parents) for name, value in parent.items()} | own


def _explain(error: MarkedYAMLError, text: str) -> str:
    if isinstance(error, MaxDepthExceededError):
        return _TOO_DEEP
    problem = str(error.problem)
    if "'\\t'" in problem:
        return "has a tab where YAML needs spaces; indent with spaces"
    if re.search("[:-]\xa0|^ *\xa0", text, re.MULTILINE):
        return "is not valid YAML; the file has no-break spaces, as text copied from a page does: use plain ones"
    if "undefined alias" in problem:
        return "has an alias with no anchor; put text that starts with * in quotes"
    unquoted = re.split(r"""[,(]? ?\(?['"]""", problem)[0]  # what ruamel quotes may come from the file
    reason = "" if unquoted in ("expected", "found character") else f" ({unquoted})"
    return f"is not valid YAML{reason}; check the indentation, and put text that holds : or # in quotes"
