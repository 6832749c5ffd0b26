"""Starting OpenClaw through `scripts/launch.mjs`, and reading why it refused."""

import json
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from clawplane.openclaw.logs import log_records, redact
from clawplane.openclaw.models import default_agent_id
from clawplane.openclaw.values import ConfigError, items, text
from clawplane.schemas.base import Document
from clawplane.schemas.logs import LogLine, LogStream

LAUNCHER = Path(__file__).parent / "scripts/launch.mjs"
LAUNCH_SCRIPTS = LAUNCHER, LAUNCHER.with_name("plugins.mjs")
STATE_FOLDER = ".openclaw"
IMAGE_ENTRY_POINT = "/app/openclaw.mjs"

_MAX_CAUSE_LENGTH = 300
_SHORTEST_SECRET = 6  # taking out anything shorter would mangle ordinary words
_INVALID_CONFIG = re.compile(r"invalid config|config (is )?invalid", re.IGNORECASE)
# OpenClaw gives the thread that keeps its leases 5 s to start, and a few more for each renewal.
_STARVED = re.compile(r"lease (heartbeat did not become ready|\S+ was lost)")
_NEWER_STATE = re.compile(r"newer than this build|newer schema version", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class LaunchInput:
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: str | None = field(default=None, repr=False)
    workspace: str = ""
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    plugins: Document | None = None

    def encode(self) -> bytes:
        environment = {**self.secrets, **self.environment}
        hidden = {"OPENCLAW_GATEWAY_TOKEN": self.token} if self.token else {}
        line = {"environment": environment, "hidden": hidden, "workspace": self.workspace, "files": dict(self.files)}
        flags = [f"--token={self.token}"] if self.token else []
        return json.dumps(line | {"flags": flags, "plugins": self.plugins}).encode() + b"\n"

    def scrub(self, output: str) -> str:
        for secret in self._spellings:
            output = output.replace(secret, "[redacted:secret]")
        return output

    @cached_property
    def _spellings(self) -> list[str]:
        """Each line of each secret, as it is and as JSON spells it; longest first, in case one holds another."""
        lines = {line.strip() for value in (*self.secrets.values(), self.token or "") for line in value.splitlines()}
        lines |= {json.dumps(line, ensure_ascii=False)[1:-1] for line in lines}
        return sorted((line for line in lines if len(line) >= _SHORTEST_SECRET), key=len, reverse=True)


def setting(variables: Mapping[str, str]) -> bytes:
    """A further line for a launcher that is running."""
    return json.dumps({"environment": dict(variables)}).encode() + b"\n"


@dataclass(frozen=True)
class Refusal:
    """What OpenClaw said as it gave up."""

    cause: str
    invalid_config: bool = False
    newer_state: bool = False
    starved: bool = False


def workspace_of(values: Document, home: str, state: str | None = None) -> str:
    """The folder from which the default agent reads its instruction files."""
    state = state or f"{home}/{STATE_FOLDER}"
    chosen = (
        text(values, "agents", "entries", default_agent_id(values), "workspace")
        or text(values, "agents", "defaults", "workspace")
        or f"{state}/workspace"
    )
    for prefix, folder in ("~", home), ("${HOME}", home), ("${OPENCLAW_STATE_DIR}", state):
        if chosen.startswith(prefix):
            chosen = folder + chosen.removeprefix(prefix)
    return posixpath.normpath(posixpath.join(home, chosen))


def require_lasting_workspace(values: Document, home: str, state: str | None = None) -> None:
    workspace = PurePosixPath(workspace_of(values, home, state))
    if not any(workspace.is_relative_to(folder) for folder in (home, state) if folder):
        raise ConfigError("The agent's workspace must lie under ~, the only folder that outlives a restart.")


def refusal_in(output: Sequence[str]) -> Refusal:
    """Read the last lines of a gateway that exited before it was ready."""
    records = log_records(((None, line) for line in output), LogStream(source="gateway"))
    lines = [record for record in records if isinstance(record, LogLine)]
    errors = [line.message for line in lines if line.level == "error"]
    said = "\n".join(errors or [line.message for line in lines if line.level == "unknown"])
    return Refusal(
        _cause(line for line in said.splitlines() if not line.lstrip().startswith("at ")),
        invalid_config=bool(_INVALID_CONFIG.search(said)),
        newer_state=bool(_NEWER_STATE.search(said)),
        starved=bool(_STARVED.search(said)),
    )


def config_issues(output: Sequence[str]) -> str:
    """Read the output of a `config validate --json` that failed."""
    whole = "\n".join(output)
    for start in re.finditer(r"^\{", whole, re.MULTILINE):
        try:
            report: Any = json.JSONDecoder().raw_decode(whole, start.start())[0]
        except (ValueError, RecursionError):
            continue
        if issues := items(report, "issues"):
            return _cause(f"{text(issue, 'path') or '<root>'}: {text(issue, 'message')};" for issue in issues)
    return refusal_in(output).cause


def _cause(lines: Iterable[str]) -> str:
    cause = " ".join(redact(" ".join(lines)).split()).rstrip(";.")
    return cause if len(cause) <= _MAX_CAUSE_LENGTH else cause[: _MAX_CAUSE_LENGTH - 3] + "..."
