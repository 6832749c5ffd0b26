"""Reads all that a plan needs from a state directory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from clawplane.client.errors import InputError
from clawplane.documents import parse_json
from clawplane.importing.config_files import read_config
from clawplane.importing.databases import Contents, read_contents
from clawplane.importing.dotenv import parse_dotenv
from clawplane.importing.folders import lay_out
from clawplane.importing.origin import Origin
from clawplane.importing.recognition import key_file_setting
from clawplane.openclaw.config import own_variables
from clawplane.openclaw.models import default_agent_id
from clawplane.openclaw.values import expand, section, text, walk, with_defaults
from clawplane.schemas.base import Document

CONFIG_FILE = "openclaw.json"

_VARIABLE_FILES = ".env", "gateway.systemd.env"  # the first wins


@dataclass(frozen=True, kw_only=True)
class Source:
    config: Document = field(repr=False)
    """With its includes resolved, and with the paths that the Agent will have."""
    version: str | None = None
    """The OpenClaw release that last wrote the state."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    given: frozenset[str] = frozenset()
    """The variables that the user asked for by name."""
    auth_stores: Sequence[Document] = field(default=(), repr=False)
    """The default agent's first."""
    stored: Mapping[str, str] = field(default_factory=dict, repr=False)
    """OpenClaw's own secret store."""
    logins: Sequence[Any] = field(default=(), repr=False)
    key_files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The text of each that could be read, by its path in the config."""
    plugins: Sequence[str] = ()
    has_jobs: bool = False
    grafts: Mapping[str, Path] = field(default_factory=dict)
    consumed: frozenset[str] = frozenset()
    """The files of the state that become the Configuration and Secrets, and so stay out of the archive."""
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What the source's gateway is given from outside its state directory."""

    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Variables that were kept in the open."""
    given: Mapping[str, str] = field(default_factory=dict, repr=False)
    config: Path | None = None
    notes: Sequence[str] = ()


def read_source(origin: Origin, surroundings: Surroundings) -> Source:
    path = surroundings.config or origin.state / CONFIG_FILE
    if not (origin.state.is_dir() and (path.exists() or path.is_symlink())):
        raise InputError(f"There is no {path}. Name OpenClaw's state directory, or its config with --config.")
    config, config_files = read_config(origin, path)
    if surroundings.settings:
        config = with_defaults({"env": {"vars": dict(surroundings.settings)}}, config)
    variables, notes = _read_variables(origin)
    variables = {name: value for name, value in variables.items() if name not in surroundings.settings}
    variables |= {**surroundings.secrets, **surroundings.given}
    known = own_variables(config) | variables
    layout = lay_out(config, origin, known)
    origin = replace(origin, allowed=[*origin.allowed, *layout.grafts.values()])

    shared = _database(origin, layout.path_of("state", origin) / "openclaw.sqlite")
    stores: dict[str, list[Document]] = {}
    for agent, place in layout.agent_folders.items():
        folder = layout.path_of(place, origin)
        database, file = folder / "openclaw-agent.sqlite", folder / "auth-profiles.json"
        stores[agent] = [_database(origin, database).profiles, _json_store(origin, file)]
    own_stores = stores.pop(default_agent_id(config), [])

    key_paths = {name: origin.locate(expand(name, known) or name) for name in _key_files(config)}
    readable = {name: each for name, each in key_paths.items() if each and origin.admits(each) and each.is_file()}
    consumed = {layout.place_of(each, origin) for each in (*config_files, *readable.values())}
    consumed |= {f"{place}/{name}" for place in layout.agent_folders.values() for name in ("models.json", "auth.json")}
    return Source(
        config=layout.config,
        version=shared.version or text(config, "meta", "lastTouchedVersion") or None,
        variables={name: value for name, value in variables.items() if value},
        given=frozenset(surroundings.given),
        auth_stores=[*own_stores, shared.profiles, *(store for each in stores.values() for store in each)],
        stored=shared.stored,
        logins=shared.logins,
        key_files={name: origin.read(each) for name, each in readable.items()},
        plugins=shared.plugins or list(section(config, "plugins", "installs")),
        has_jobs=shared.has_jobs,
        grafts=layout.grafts,
        consumed=frozenset(filter(None, consumed)),
        notes=[*surroundings.notes, *notes, *layout.notes],
    )


def _read_variables(origin: Origin) -> tuple[dict[str, str], list[str]]:
    variables: dict[str, str] = {}
    notes = []
    for path in filter(Path.exists, (origin.state / name for name in _VARIABLE_FILES)):
        found, skipped = parse_dotenv(origin.read(path))
        variables = found | variables
        if skipped:
            more = f", like {len(skipped) - 1} more" if skipped[1:] else ""
            notes.append(f"{path.name}, line {skipped[0]}: is not NAME=VALUE{more}. OpenClaw skips it too.")
    return variables, notes


def _database(origin: Origin, path: Path) -> Contents:
    return read_contents(origin.require(path)) if path.is_file() else Contents()


def _json_store(origin: Origin, path: Path) -> Document:
    """Where releases kept auth profiles before SQLite."""
    return section(parse_json(origin.read(path), str(path)).value) if path.exists() else {}


def _key_files(config: Document) -> Iterator[str]:
    for provider in section(config, "secrets", "providers").values():
        if text(provider, "source") == "file" and text(provider, "path"):
            yield provider["path"]
    yield from (value for path, value in walk(config) if isinstance(value, str) and key_file_setting(path))
