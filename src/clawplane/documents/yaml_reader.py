"""YAML 1.2, or YAML as kubectl reads it."""

import re
from contextlib import suppress
from itertools import chain
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver

from clawplane.documents.parsed import MAX_DEPTH, NOT_FINITE, TOO_DEEP, DocumentError, Parsed, Steps, Tally, json_scalar
from clawplane.documents.text import MAX_BYTES

MAX_EXPANDED_SIZE = 2 * MAX_BYTES
"""The characters that a file's aliases may expand to, counting eight for each value."""


class _KubectlResolver(VersionedResolver):
    """kubectl reads YAML 1.1, in which `yes` is true and `0400` is octal."""

    processing_version = (1, 1)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """It has no numbers in base 60, so `22:22` is text."""
        return self.DEFAULT_SCALAR_TAG if value and ":" in value else super().resolve(kind, value, implicit)


class _TallyingComposer(Composer):
    tally: Tally

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.tally.add()
        return super().compose_node(parent, index)


class YamlReader:
    """Builds values from ruamel's nodes, so that aliases are paid for and each value keeps its line."""

    def __init__(self, source: str, as_kubectl: bool, last_key_wins: bool = False) -> None:
        self._source = source
        self._last_key_wins = last_key_wins
        self._budget = MAX_EXPANDED_SIZE
        self._lines: dict[Steps, int] = {}
        self._built = Tally(source)
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.Composer = _TallyingComposer
        if as_kubectl:
            self._yaml.Resolver = _KubectlResolver
        self._yaml.max_depth = MAX_DEPTH
        self._yaml.composer.tally = Tally(source)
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
            raise DocumentError(f"{self._where(node)}: {TOO_DEEP}")
        if id(node) not in sizes:
            children = chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
            sizes[id(node)] = 8 + sum(self._size(child, sizes, depth + 1) for child in children)
        return sizes[id(node)]

    def _value(self, node: Node, path: Steps, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise DocumentError(f"{self._where(node)}: {TOO_DEEP}")
        self._built.add()
        match node, str(node.tag).removeprefix("tag:yaml.org,2002:"):
            case MappingNode(), "map":
                self._built.add(len(node.value))
                return self._mapping(node, path, depth)
            case SequenceNode(), "seq":
                self._lines |= {(*path, index): item.start_mark.line + 1 for index, item in enumerate(node.value)}
                return [self._value(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
            case ScalarNode(), "str" | "timestamp" | "value" | "merge":
                return json_scalar(node.value, self._where(node))
            case ScalarNode(), "null" | "bool" | "int" | "float" as tag:
                with suppress(ValueError, LookupError):
                    if tag == "float":  # ruamel would print a warning of `1e3`
                        return json_scalar(float(node.value.replace("_", "")), self._where(node))
                    return json_scalar(self._yaml.constructor.construct_object(node), self._where(node))
                raise DocumentError(f"{self._where(node)}: {NOT_FINITE}")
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
            name = json_scalar(key.value, self._where(key))  # as written: `007:` and `true:` are text
            if name in own and not self._last_key_wins:
                raise DocumentError(
                    f"{self._where(key)}: repeats the key {name!r}; keep one, or part documents with ---"
                )
            self._lines[*path, name] = key.start_mark.line + 1
            own[name] = self._value(item, (*path, name), depth + 1)
        return {name: value for parent in reversed(parents) for name, value in parent.items()} | own


def _explain(error: MarkedYAMLError, text: str) -> str:
    if isinstance(error, MaxDepthExceededError):
        return TOO_DEEP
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
