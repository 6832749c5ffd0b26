"""Which changes a running gateway can take with no restart, and how it shows that it has taken one."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from clawplane.openclaw.models import default_agent_id, models_in_use, primary_model
from clawplane.openclaw.values import dig, section, with_defaults
from clawplane.schemas.base import Document

# Fewer than OpenClaw's own reload plan allows in 2026.9.5 and 2026.9.6: nothing that moves a part of the state, or
# replaces a plugin or a channel's connection.
_LIVE = (
    "agents.defaults", "agents.entries", "approvals.exec", "bindings", "messages", "models.mode", "models.providers",
    "skills", "tools", "ui",
)  # fmt: skip
_AGENT_SETTINGS = ("agentDir", "decisionModel", "mediaMaxMb", "sandbox", "sessionStore", "workspace")
_NOT_LIVE = (
    *(f"agents.{owner}.{name}" for owner in ("defaults", "entries.*") for name in _AGENT_SETTINGS),
    "messages.ackReactionScope",
    "messages.inbound",
)
_TURN_COUNTS = ("queueSize", "embeddedRuns", "cronRuns")


@dataclass(frozen=True)
class Footing:
    """Digests of what a gateway runs on."""

    fixed: str
    """All that only a start can change."""
    config: str


def footing_of(config: Document, surroundings: Any) -> Footing:
    """`surroundings` is all else that a start is given, as JSON."""
    settings = sorted((path, digest(value)) for path, value in _settings(config) if not _is_live(path))
    agents = default_agent_id(config), sorted(section(config, "agents", "entries"))
    providers = sorted({model.provider for model in models_in_use(config)})  # each may need a plugin loaded
    is_deaf = dig(config, "gateway", "reload", "mode") == "off"
    return Footing(digest([config if is_deaf else settings, agents, providers, surroundings]), digest(config))


def can_reload(serving: Footing, new: Footing) -> bool:
    """A deploy that changes nothing is a request for a restart."""
    return serving.fixed == new.fixed and serving.config != new.config


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def for_reload(config: Document, mark: str, key_variable: str | None) -> Document:
    """`config`, with a `mark` to know it by, and taking the model's key from `key_variable`, if there is one."""
    own: Document = {"wizard": {"lastRunCommit": mark}}  # free text that nothing reads
    if key_variable and (model := primary_model(config)):
        # Without `auth`, a built-in provider prefers its usual variable.
        key = {"auth": "api-key", "apiKey": {"source": "env", "provider": "default", "id": key_variable}}
        own["models"] = {"providers": {model.provider: key}}
    return dict(with_defaults(own, config))


def has_applied(reply: Any, mark: str) -> bool | None:
    """From the reply to `config.get`. None while it still may."""
    if dig(reply, "valid") is not True or not (applied := dig(reply, "appliedConfigHash")):
        return False
    is_marked = dig(reply, "parsed", "wizard", "lastRunCommit") == mark
    return (is_marked and applied == dig(reply, "configRevisionHash")) or None


def has_turns(reply: Any) -> bool:
    """From the reply to `gateway.restart.preflight`."""
    return any(dig(reply, "counts", name) for name in _TURN_COUNTS)


def _settings(node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(node, dict) and node:
        for name, value in node.items():
            yield from _settings(value, (*path, name))
    else:
        yield path, node


def _is_live(path: tuple[str, ...]) -> bool:
    def lies_under(prefix: str) -> bool:
        steps = prefix.split(".")
        return len(path) >= len(steps) and all(step in ("*", name) for step, name in zip(steps, path, strict=False))

    return any(map(lies_under, _LIVE)) and not any(map(lies_under, _NOT_LIVE))
