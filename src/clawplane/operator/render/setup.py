"""What the pod's scripts work from: a plan, and ConfigMaps that hold the files that it names."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from clawplane.kube.kinds import CONFIG_MAP
from clawplane.kube.pods import mount, present
from clawplane.operator.packs.model import Pack, PackFile
from clawplane.operator.render.containers import SCRATCH_HOME, setup_step
from clawplane.operator.render.entries import force_path_fault
from clawplane.operator.render.feature import SCRIPTS, STATE, Feature
from clawplane.operator.render.inputs import Instance, digest
from clawplane.operator.render.skills import npm_skills, plugin_entries
from clawplane.operator.render.workspaces import Seed, Workspace
from clawplane.schemas.base import Document

PLAN_FILE = "setup.json"

_SEEDS = "/workspace-init"
_SHARD_BYTES = 1000 * 1000  # a ConfigMap holds 1 MiB
_PLAIN_STEP = re.compile(r"(?!\.\.)[\w.]+(-[\w.]+)*", re.ASCII)


@dataclass(frozen=True)
class ConfigFile:
    """An `openclaw.json`, and how it is put on the volume."""

    document: Document
    mode: str
    force_paths: Sequence[str]

    @property
    def digest(self) -> str:
        return digest(vars(self))

    def files(self, **rest_of_plan: object) -> dict[str, str]:
        plan = {"format": 1, "config": {"mode": self.mode, "forcePaths": list(self.force_paths)}, **rest_of_plan}
        return {"openclaw.json": _as_text(self.document), PLAN_FILE: _as_text(plan)}


def config_in(files: Mapping[str, str]) -> ConfigFile:
    settings = json.loads(files[PLAN_FILE])["config"]
    return ConfigFile(json.loads(files["openclaw.json"]), settings["mode"], settings["forcePaths"])


def config_file(instance: Instance, document: Document) -> ConfigFile:
    settings = instance.spec.config
    forced = sorted(path for path in settings.force_paths if not force_path_fault(path))
    return ConfigFile(document, settings.merge_mode, forced if settings.merge_mode == "merge" else [])


def setup(instance: Instance) -> Feature:
    config = mount("config", SCRIPTS, read_only=True)
    step = setup_step(
        instance,
        "init-config",
        instance.spec.image,
        ["node", f"{SCRIPTS}/prepare.mjs", STATE, _SEEDS],
        env=SCRATCH_HOME,
        volumeMounts=[
            mount("data", STATE),
            config,
            mount("workspace-init", _SEEDS, read_only=True),
            mount("tmp", "/tmp"),
        ],
    )
    volumes = [{"name": "config", "configMap": {"name": instance.config_map_name("config")}}]
    return Feature(init_containers=[step], volumes=volumes, mounts=[config])


def config_map(instance: Instance, features: Feature, config: ConfigFile, workspaces: Sequence[Workspace]) -> Document:
    planned = [_planned(instance, workspace) for workspace in workspaces]
    data = config.files(
        workspaces=planned,
        npmSkills=npm_skills(instance),
        plugins=plugin_entries(instance),
        retiredConfig=features.retired_config,
    )
    data |= features.files | scripts()
    return instance.child(CONFIG_MAP, instance.config_map_name("config"), data=data)


def seed_maps(instance: Instance, workspaces: Sequence[Workspace]) -> list[Document]:
    """`NAME-workspace`, and as many more as the files need."""
    shards: list[dict[str, bytes]] = [{}]
    room = _SHARD_BYTES
    for workspace in workspaces:
        files: dict[str, Seed | PackFile] = {**workspace.files, **(workspace.pack or Pack()).files}
        for path, file in files.items():
            key = _key(workspace.name, path)
            size = len(key) + len(file.content)
            if size > room and shards[-1]:
                shards.append({})
                room = _SHARD_BYTES
            shards[-1][key], room = file.content, room - size
    return [
        instance.child(CONFIG_MAP, seed_map_name(instance, index), **_as_data(shard))
        for index, shard in enumerate(shards)
    ]


def seed_map_name(instance: Instance, index: int) -> str:
    return instance.config_map_name(f"workspace-{index + 1}" if index else "workspace")


def seed_volume(seed_maps: Sequence[Document]) -> Document:
    sources = [{"configMap": {"name": each["metadata"]["name"]}} for each in seed_maps]
    return {"name": "workspace-init", **(sources[0] if len(sources) == 1 else {"projected": {"sources": sources}})}


def watched_contents(instance: Instance, workspaces: Sequence[Workspace]) -> list[dict[str, bytes]]:
    """The seeds whose edit restarts the pod."""
    follows = instance.spec.skill_pack_update_policy == "Replace" or not instance.spec.storage.persistence.enabled
    return [
        {path: seed.content for path, seed in workspace.files.items() if seed.watched}
        | {path: file.content for path, file in (workspace.pack or Pack()).files.items() if follows}
        for workspace in workspaces
    ]


def packs_in(plan: Document, seeds: Mapping[str, bytes]) -> dict[str, Pack]:
    """Read back the packs that were last rendered, for when GitHub cannot be asked."""
    return {
        workspace["name"]: Pack(
            {file["path"]: PackFile(seeds[file["key"]], file.get("executable", False)) for file in packs["files"]},
            tuple(packs["directories"]),
            packs["config"],
        )
        for workspace in plan["workspaces"]
        if (packs := workspace["packs"]) and all(file["key"] in seeds for file in packs["files"])
    }


@cache
def scripts() -> dict[str, str]:
    """They are in no hash and no pod template, so a release that mends one restarts nothing."""
    files = sorted((Path(__file__).parent / "scripts").iterdir())
    return {path.name: path.read_text(encoding="utf-8") for path in files if path.suffix in (".mjs", ".sh")}


def _planned(instance: Instance, workspace: Workspace) -> Document:
    def file(path: str, executable: bool) -> Document:
        return present(path=path, key=_key(workspace.name, path), executable=executable or None)

    pack = workspace.pack
    return {
        "name": workspace.name,
        "directories": workspace.directories,
        "files": [file(path, seed.executable) | {"policy": seed.policy} for path, seed in workspace.files.items()],
        "skills": workspace.skills,
        "packs": pack
        and {
            "policy": instance.spec.skill_pack_update_policy,
            "files": [file(path, each.executable) for path, each in pack.files.items()],
            "directories": list(pack.directories),
            "config": dict(pack.config),
        },
    }


def _key(workspace: str, path: str) -> str:
    """`a--b` for `a/b`. A path that would be ambiguous that way, or is no valid key, goes by its hash."""
    prefix, steps = f"--ws--{workspace}--" if workspace else "", path.split("/")
    key = prefix + "--".join(steps)
    plain = len(key) <= 253 and all(map(_PLAIN_STEP.fullmatch, steps))
    return key if plain else f"--id--{digest([workspace, path])}"


def _as_text(document: Document) -> str:
    return json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False)


def _as_data(files: Mapping[str, bytes]) -> Document:
    fields: Document = {"data": {}, "binaryData": {}}
    for key, content in files.items():
        try:
            fields["data"][key] = content.decode()
        except UnicodeDecodeError:
            fields["binaryData"][key] = base64.b64encode(content).decode()
    return fields
