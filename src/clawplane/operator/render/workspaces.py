"""The files that each workspace is seeded with, and from which source."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from clawplane.operator.crd.content import FilePolicy, Seeds
from clawplane.operator.packs.model import Pack
from clawplane.operator.render.entries import file_fault, is_safe_path
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.operator.render.skills import skills_by_workspace

Policy = Literal[FilePolicy, "Once", "Always"]


@dataclass(frozen=True)
class Seed:
    content: bytes
    policy: Policy
    executable: bool = False
    watched: bool = False
    """Whether a change of content is worth a restart."""


@dataclass(frozen=True)
class Workspace:
    name: str
    """Empty for the default one."""
    directories: list[str]
    files: Mapping[str, Seed]
    skills: list[str]
    pack: Pack | None
    """All of its packs as one. None if they are not known, and what the volume has of them must stay."""
    skipped_source: tuple[str, str] | None = None
    """The reason and the message, if its ConfigMap could not be used."""


def workspaces(instance: Instance, sources: Sources) -> list[Workspace]:
    top = instance.spec.workspace
    others = {each.name: each for each in top.additional_workspaces}
    return [
        _workspace(instance, sources, "", top, top.file_update_policy),
        *(
            _workspace(instance, sources, name, others[name], others[name].file_update_policy or top.file_update_policy)
            for name in sorted(others)
        ),
    ]


def _workspace(instance: Instance, sources: Sources, name: str, seeds: Seeds, policy: FilePolicy) -> Workspace:
    policies = {file.path: file.update_policy for file in seeds.managed_files}
    referenced, skipped = _referenced_files(seeds, sources)
    inline = {path: text.encode() for path, text in seeds.initial_files.items() if is_safe_path(path)}
    lasting = instance.spec.storage.persistence.enabled

    def seed(path: str, content: bytes) -> Seed:
        chosen = policies.get(path, policy)
        return Seed(content, chosen, watched=chosen == "Replace" or path not in inline or not lasting)

    files = {path: seed(path, content) for path, content in (referenced | inline).items()} | _own_files(instance, name)
    pack = sources.packs.get(name) if skills_by_workspace(instance, "pack")[name] else Pack()
    return Workspace(
        name,
        directories=sorted({path for path in seeds.initial_directories if is_safe_path(path)}),
        files=dict(sorted(files.items())),
        skills=skills_by_workspace(instance, "")[name],
        pack=pack
        and Pack({p: f for p, f in sorted(pack.files.items()) if p not in files}, pack.directories, pack.config),
        skipped_source=skipped,
    )


def _referenced_files(seeds: Seeds, sources: Sources) -> tuple[dict[str, bytes], tuple[str, str] | None]:
    if seeds.config_map_ref is None:
        return {}, None
    name = seeds.config_map_ref.name
    if (files := sources.config_maps.get(name)) is None:
        return {}, ("ConfigMapNotFound", f"ConfigMap {name} does not exist, so its files are not seeded. Create it.")
    for path in sorted(files):
        if fault := file_fault(path):
            return {}, ("InvalidFilename", f"ConfigMap {name} is not seeded, because its key {path} {fault}.")
    return dict(files), None


def _own_files(instance: Instance, workspace: str) -> dict[str, Seed]:
    policies: dict[str, Policy] = {"ENVIRONMENT.md": "CreateOnly"}
    if not workspace and instance.spec.workspace.bootstrap.enabled:
        policies["BOOTSTRAP.md"] = "Once"
    if not workspace and instance.spec.self_configure.enabled:
        policies |= {"SELFCONFIG.md": "Always", "selfconfig.sh": "Always"}
    return {name: Seed(_bundled(name), policy, executable=name.endswith(".sh")) for name, policy in policies.items()}


@cache
def _bundled(name: str) -> bytes:
    return (Path(__file__).parent / "seeds" / name).read_bytes()
