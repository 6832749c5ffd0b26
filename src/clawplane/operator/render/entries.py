"""Paths, skills and plugins: the documented rules for them, and what is safe.

The Go operator never enforced its rules, so the renderer takes whatever is safe.
"""

import re

from clawplane.operator.packs.model import PackError, parse_reference

_PACKAGE = re.compile(r"[A-Za-z0-9@_][A-Za-z0-9._/@-]*")


def is_safe_path(path: str) -> bool:
    return len(path) <= 1024 and path.isprintable() and not {"", ".."} & set(path.removesuffix("/").split("/"))


def is_safe_entry(entry: str) -> bool:
    """No installer can take it for an option or a path."""
    return re.fullmatch(r"(npm:|pack:)?[\w@][\w./@^~<>=*+-]{0,500}", entry, re.ASCII) is not None


def directory_fault(path: str) -> str | None:
    if not 0 < len(path) <= 253:
        return "must have 1 to 253 characters"
    if path.startswith("/") or "\\" in path or ".." in path or not path.isprintable():
        return "must be a relative path, with no .., backslash or control character"
    return None


def file_fault(path: str) -> str | None:
    if fault := directory_fault(path):
        return fault
    if any(not step or step.startswith(".") for step in path.split("/")):
        return "must have no part that is empty or starts with a dot"
    return "is the config's name; put the config in spec.config" if path == "openclaw.json" else None


def plugin_fault(entry: str) -> str | None:
    if not 0 < len(entry) <= 128:
        return "must have 1 to 128 characters"
    if not _PACKAGE.fullmatch(entry.removeprefix("npm:")):
        return "must be a name of letters, digits and ._/@- that starts with none of ./-, with or without npm:"
    return None


def skill_fault(entry: str) -> str | None:
    if not entry.startswith("pack:") or len(entry) > 128:
        return plugin_fault(entry)
    try:
        parse_reference(entry)
    except PackError:
        return "must read pack:OWNER/REPOSITORY/PATH, with or without @REF"
    return None if _PACKAGE.fullmatch(entry.removeprefix("pack:")) else "must hold only letters, digits and ._/@-"


def force_path_fault(path: str) -> str | None:
    return None if re.fullmatch(r"[\w-]+(\.[\w-]+)*", path, re.ASCII) else "must be names joined by dots, as in a.b"
