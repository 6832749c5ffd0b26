"""What an agent may not change about itself, because it would widen its rights."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from clawplane.openclaw.values import variables_in, walk
from clawplane.schemas.base import Document
from clawplane.schemas.problems import FieldPath

MAX_VALUE_BYTES = 32 * 1024  # well under what the kernel lets one variable hold

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
# They choose the code that runs, where it comes from, or whom it trusts; in the gateway or in an installer.
_PROTECTED_VARIABLE = re.compile(
    r"HOME|PATH|SHELL|SHELLOPTS|BASHOPTS|ENV|IFS|PS4|PROMPT_COMMAND|ZDOTDIR|TMPDIR|HOSTALIASES|CHROMIUM_URL|OLLAMA_HOST"
    r"|(OPENCLAW|CLAWDBOT|CLAWHUB|CLAWDHUB|NODE|NPM|PNPM|YARN|COREPACK|BUN|JITI|PIP|UV|LD|DYLD|GCONV|GLIBC|BASH|GIT|XDG)_.*"
    r"|(TS|NB|OTEL|KUBERNETES|SSL|OPENSSL|CURL|JAVA|_JAVA|JDK)_.*|(PYTHON|PERL|RUBY|KUBECONFIG).*"
    r"|AWS_(ROLE|WEB_IDENTITY|CONFIG|SHARED|CONTAINER|PROFILE).*|.*_(PROXY|CA_BUNDLE)",
    re.IGNORECASE,
)
# Each is a path from the top of the config, in which `**` is any number of steps.
_PROTECTED_CONFIG = (
    "gateway env secrets security approvals commands accessGroups proxy hooks acp nodeHost cloudWorkers diagnostics",
    "tools browser.executablePath browser.ssrfPolicy plugins.enabled plugins.allow plugins.deny plugins.load",
    "agents.**.tools agents.**.sandbox agents.**.elevatedDefault agents.**.cliBackends agents.**.allowAgents",
    "channels.**.tools channels.**.execApprovals skills.allowBundled skills.load **.$include",
    "channels.**.allowFrom channels.**.groupAllowFrom channels.**.dmPolicy channels.**.groupPolicy",
)
_HARMLESS = (("tools", "web"), ("tools", "media"))


def variable_fault(name: str, value: str = "") -> str | None:
    if not _NAME.fullmatch(name):
        return "is no variable's name; use letters, digits and underscores"
    if _PROTECTED_VARIABLE.fullmatch(name):
        return "is protected"
    if len(value.encode()) > MAX_VALUE_BYTES or "\0" in value:
        return f"must be text of at most {MAX_VALUE_BYTES >> 10} KiB"
    return None


def protected_change(before: Document, after: Document, forced: Sequence[str]) -> str | None:
    """The first protected setting that differs. Judging the result catches a patch that replaces one's parent."""
    old, new = _protected(before, forced), _protected(after, forced)
    changed = {path for path in old.keys() | new.keys() if old.get(path, ...) != new.get(path, ...)}
    now = dict(walk(after))
    flattened = {path for path, value in walk(before) if isinstance(value, dict) and _is_flattened(path, now)}
    return min((".".join(map(str, path)) for path in changed | flattened), default=None)


def _is_flattened(path: FieldPath, now: Mapping[FieldPath, Any]) -> bool:
    """A plain value in place of a section would wipe all that the owner wrote there. A list is replaced as a whole."""
    return all(isinstance(step, str) for step in path) and not isinstance(now.get(path), dict)


def steering_variables(config: Document, forced: Sequence[str]) -> set[str]:
    """Those that protected settings refer to."""
    return variables_in(list(_protected(config, forced).values()))


def _protected(config: Document, forced: Sequence[str]) -> dict[FieldPath, Any]:
    patterns = [*(path for line in _PROTECTED_CONFIG for path in line.split()), *forced]
    guarded, values = re.compile("|".join(map(_as_regex, patterns))), dict(walk(config))
    paths = [
        path
        for path, value in values.items()
        if not isinstance(value, dict)
        if (guarded.match(_joined(path)) and path[:2] not in _HARMLESS) or _sets_protected_variable(path)
    ]
    # A list that holds one is protected whole, or a new order would hand the setting to another entry.
    wholes = {tuple(takewhile(lambda step: isinstance(step, str), path)) for path in paths}
    return {path: values[path] for path in wholes}


def _sets_protected_variable(path: FieldPath) -> bool:
    """Skills and MCP servers have an `env` of their own."""
    return len(path) > 1 and path[-2] == "env" and _PROTECTED_VARIABLE.fullmatch(str(path[-1])) is not None


def _joined(steps: Iterable[object]) -> str:
    return "".join(f"{step}\0" for step in steps)


def _as_regex(pattern: str) -> str:
    return "".join("(?:[^\0]*\0)*" if step == "**" else re.escape(f"{step}\0") for step in pattern.split("."))
