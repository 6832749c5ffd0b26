"""What becomes of a request.

The agent's changes are applied under a field manager of their own, which holds exactly what the agent has added. So
its earlier requests stay, and whoever manages the instance can still apply, and remove, everything else.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from clawplane.kube.fields import applied_by, fields_of, owned_part
from clawplane.kube.pods import literal, present
from clawplane.openclaw.values import items, nests_deeper, section, shorten, with_defaults
from clawplane.operator.crd.instance import InstanceSpec
from clawplane.operator.crd.kubernetes import without_nulls
from clawplane.operator.crd.selfconfig import SelfConfigSpec
from clawplane.operator.render.config import UnreadableConfigError, user_config
from clawplane.operator.render.entries import file_fault, skill_fault
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.operator.selfconfig.guards import protected_change, steering_variables, variable_fault
from clawplane.schemas.base import Document

AGENT_MANAGER = "openclaw-selfconfig"

_MAX_PATCH_BYTES, _MAX_PATCH_DEPTH = 64 * 1024, 32
_MAX_PART_BYTES = 512 * 1024  # the owner must always have room for a change


class RefusedError(Exception):
    def __init__(self, message: str, phase: Literal["Failed", "Denied"] = "Failed") -> None:
        super().__init__(message)
        self.phase = phase


@dataclass(frozen=True)
class Change:
    spec: Document
    """Everything that the agent's manager is to hold from now on."""
    skipped: list[str] = field(default_factory=list)
    """What it asked to remove, and had not added."""


def agents_part(stored: Document) -> Document:
    """What the agent alone has set in the spec of an instance."""
    is_agent = applied_by(AGENT_MANAGER)
    ours, others = fields_of(stored, is_agent), fields_of(stored, lambda entry: not is_agent(entry))
    return (
        owned_part(stored.get("spec", {}), ours["f:spec"], others.get("f:spec", {})) or {} if "f:spec" in ours else {}
    )


def check_allowed(request: SelfConfigSpec, spec: InstanceSpec) -> None:
    asked = {
        "skills": request.add_skills or request.remove_skills,
        "config": request.config_patch,
        "workspaceFiles": request.add_workspace_files or request.remove_workspace_files,
        "envVars": request.add_env_vars or request.remove_env_vars,
    }
    if not spec.self_configure.enabled:
        raise RefusedError(
            "Self-configuration is off. The instance's owner can set spec.selfConfigure.enabled.", "Denied"
        )
    if not any(asked.values()):
        raise RefusedError("The request asks for nothing.")
    if barred := [
        action for action, used in asked.items() if used and action not in spec.self_configure.allowed_actions
    ]:
        raise RefusedError(f"spec.selfConfigure.allowedActions does not list {', '.join(barred)}.", "Denied")


def decide(request: SelfConfigSpec, instance: Instance, own: Document, sources: Sources) -> Change:
    """`own` is `agents_part` of the instance. Raises `RefusedError`."""
    try:
        config = user_config(instance, sources)
    except UnreadableConfigError as error:
        raise RefusedError(f"The instance's config cannot be read: {error}") from None
    skipped: list[str] = []
    spec = present(
        skills=_skills(request, instance.spec, items(own, "skills"), skipped),
        env=_variables(request, instance, {each["name"]: each for each in items(own, "env")}, config, sources, skipped),
        workspace=present(
            initialFiles=_files(request, instance, section(own, "workspace", "initialFiles"), sources, skipped)
        ),
        config=_config(request, instance, section(own, "config"), config),
    )
    if _size(spec) > max(_MAX_PART_BYTES, _size(own)):
        raise RefusedError(f"An agent's additions may take {_MAX_PART_BYTES >> 10} KiB in all. Remove some first.")
    return Change(spec, skipped)


def _skills(request: SelfConfigSpec, spec: InstanceSpec, own: list[str], skipped: list[str]) -> list[str]:
    added = [entry for entry in request.add_skills if entry not in spec.skills]
    for entry in added:
        _refuse(f"The skill {shorten(entry)}", skill_fault(entry))
        if entry.startswith("pack:"):  # it brings config and files, and is fetched with the operator's token
            raise RefusedError("Only the instance's owner can add a skill pack.")
    skipped += [f"skill {entry}" for entry in request.remove_skills if entry in spec.skills and entry not in own]
    return [entry for entry in dict.fromkeys(own + added) if entry not in request.remove_skills]


def _variables(
    request: SelfConfigSpec, instance: Instance, own: Document, config: Document, sources: Sources, skipped: list[str]
) -> list[Document]:
    spec = instance.spec
    owners = {variable["name"] for variable in spec.env} - own.keys()
    steering = steering_variables(config, spec.config.force_paths)
    for name in request.remove_env_vars:
        _refuse(f"The variable {shorten(name)}", variable_fault(name))
    for variable in request.add_env_vars:
        _refuse(f"The variable {shorten(variable.name)}", variable_fault(variable.name, variable.value))
        if variable.name in owners | steering | _supplied(spec, sources):
            raise RefusedError(f"The variable {variable.name} is the instance's owner's to set.")
    skipped += [f"variable {name}" for name in request.remove_env_vars if name in owners]
    added = {each.name: {"name": each.name, "value": literal(each.value)} for each in request.add_env_vars}
    return list((_without(own, request.remove_env_vars) | added).values())


def _supplied(spec: InstanceSpec, sources: Sources) -> set[str]:
    """The variables that come from `envFrom`, which one in `env` would hide."""
    return {
        source.get("prefix", "") + key
        for source in spec.env_from
        for field, held in (("secretRef", sources.secrets), ("configMapRef", sources.config_maps))
        for key in held.get(section(source, field).get("name", ""), ())
    }


def _files(
    request: SelfConfigSpec, instance: Instance, own: Document, sources: Sources, skipped: list[str]
) -> Document:
    workspace = instance.spec.workspace
    referenced = sources.config_maps.get(workspace.config_map_ref.name, {}) if workspace.config_map_ref else {}
    owners = {*workspace.initial_files, *referenced} - own.keys()
    for path in request.add_workspace_files:
        _refuse(
            f"The file {shorten(path)}", file_fault(path) or ("is the instance's owner's" if path in owners else None)
        )
    skipped += [f"file {path}" for path in request.remove_workspace_files if path in owners]
    return _without(own, request.remove_workspace_files) | request.add_workspace_files


def _config(request: SelfConfigSpec, instance: Instance, own: Document, before: Document) -> Document:
    settings, patch = instance.spec.config, request.config_patch or {}
    if "gateway" in patch:
        raise RefusedError("The config's gateway section is protected.")
    if nests_deeper(patch, _MAX_PATCH_DEPTH) or _size(patch) > _MAX_PATCH_BYTES:
        raise RefusedError(f"A patch may take {_MAX_PATCH_BYTES >> 10} KiB, and nest {_MAX_PATCH_DEPTH} levels deep.")
    news = _differing(without_nulls(patch), before)
    if path := protected_change(before, with_defaults(news, before), settings.force_paths):
        raise RefusedError(f"The config's {shorten(path)} is protected.")
    target = "overlay" if settings.config_map_ref or settings.overlay else "raw"
    return present(**own | {target: with_defaults(news, section(own, target))})


def _differing(patch: Document, config: Any) -> Document:
    """A value that is there already stays its owner's."""
    held = config if isinstance(config, dict) else {}
    inner = {name: _differing(value, held.get(name)) for name, value in patch.items() if isinstance(value, dict)}
    return {
        name: inner.get(name, value)
        for name, value in patch.items()
        if (inner[name] or not isinstance(held.get(name), dict) if name in inner else value != held.get(name))
    }


def _size(value: Document) -> int:
    """As it is written into a ConfigMap."""
    return len(json.dumps(value, indent=2, ensure_ascii=False).encode())


def _without(entries: Mapping[str, Any], names: Collection[str]) -> Document:
    return {name: entry for name, entry in entries.items() if name not in names}


def _refuse(subject: str, fault: str | None) -> None:
    if fault:
        raise RefusedError(f"{subject} {fault}.")
