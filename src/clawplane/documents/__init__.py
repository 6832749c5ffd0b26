"""Reads YAML 1.2, JSON and JSON5 as people save them, within limits, into plain JSON values.

A file may hold a secret, so an error gives a place and never a value.
"""

from contextlib import suppress
from pathlib import Path

from clawplane.documents.json_reader import MAX_JSON5_CHARACTERS, MAX_JSON5_SEPARATORS, parse_json
from clawplane.documents.parsed import MAX_DEPTH, MAX_VALUES, DocumentError, Parsed
from clawplane.documents.text import MAX_BYTES, STDIN, UnusableFileError, decode_text, read_text, source_name
from clawplane.documents.yaml_reader import MAX_EXPANDED_SIZE, YamlReader

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "MAX_EXPANDED_SIZE",
    "MAX_JSON5_CHARACTERS",
    "MAX_JSON5_SEPARATORS",
    "MAX_VALUES",
    "STDIN",
    "DocumentError",
    "Parsed",
    "UnusableFileError",
    "decode_text",
    "parse_documents",
    "parse_json",
    "read_document",
    "read_documents",
    "read_kubeconfig",
    "read_text",
    "source_name",
]

_JSON_SUFFIXES = (".json", ".json5", ".jsonc")


def read_documents(path: Path, *, as_kubectl: bool = False) -> list[Parsed]:
    return parse_documents(read_text(path), source_name(path), as_kubectl=as_kubectl)


def read_document(path: Path) -> Parsed:
    """Read a file that must hold exactly one document."""
    return _only(read_documents(path), path)


def read_kubeconfig(path: Path) -> Parsed:
    """As kubectl does, it takes the last of a repeated key."""
    text, source = read_text(path), source_name(path)
    if text.lstrip().startswith("{"):  # JSON may be indented with tabs
        with suppress(DocumentError):  # or it is YAML's flow style
            return parse_json(text, source, last_key_wins=True)
    return _only(YamlReader(source, as_kubectl=True, last_key_wins=True).documents(text), path)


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
    return YamlReader(source, as_kubectl).documents(text)
