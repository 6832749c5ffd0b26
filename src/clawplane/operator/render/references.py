"""The Secrets and ConfigMaps that a pod reads."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from clawplane.kube.kinds import CONFIG_MAP, SECRET, Kind
from clawplane.operator.render.inputs import Instance, Sources, digest
from clawplane.schemas.base import Document


@dataclass(frozen=True)
class Reference:
    kind: Kind
    name: str
    key: str | None
    """None stands for every key."""
    optional: bool
    read_once: bool = True
    """The kubelet keeps a whole volume current, but neither a variable nor a single file."""

    def contents(self, sources: Sources) -> Mapping[str, bytes] | None:
        held = (sources.secrets if self.kind is SECRET else sources.config_maps).get(self.name)
        if held is None or self.key is None:
            return held
        return {self.key: held[self.key]} if self.key in held else None

    def __str__(self) -> str:
        return (
            f"{self.kind.name} {self.name}" if self.key is None else f"key {self.key} of {self.kind.name} {self.name}"
        )


def references_of(instance: Instance, pod: Document) -> list[Reference]:
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    found = [
        reference
        for container in (*pod["initContainers"], *pod["containers"])
        for reference in (*_in_variables(container), *_in_mounts(container, volumes))
    ]
    ours = (CONFIG_MAP, instance.config_map_name("config"))
    return sorted({each for each in found if each.name and (each.kind, each.name) != ours}, key=repr)


def contents_digest(references: Iterable[Reference], kind: Kind, sources: Sources) -> str:
    """Changes when the pod would have to restart to see what these hold."""
    chosen = [each for each in references if each.kind is kind and each.read_once]
    return digest({str(each): dict(each.contents(sources) or {}) for each in chosen})


def _in_variables(container: Document) -> Iterator[Reference]:
    holders = [*container.get("envFrom", ()), *(variable.get("valueFrom", {}) for variable in container.get("env", ()))]
    kinds = {"secretRef": SECRET, "secretKeyRef": SECRET, "configMapRef": CONFIG_MAP, "configMapKeyRef": CONFIG_MAP}
    for holder in holders:
        for field in kinds.keys() & holder.keys():
            source = holder[field]
            yield Reference(kinds[field], source.get("name", ""), source.get("key"), source.get("optional", False))


def _in_mounts(container: Document, volumes: Mapping[str, Document]) -> Iterator[Reference]:
    for mount in container.get("volumeMounts", ()):
        volume, path = volumes.get(mount["name"], {}), mount.get("subPath")
        for field, kind, naming in ("secret", SECRET, "secretName"), ("configMap", CONFIG_MAP, "name"):
            if (source := volume.get(field)) is not None:
                key = None if "items" in source else path or None
                yield Reference(kind, source.get(naming, ""), key, source.get("optional", False), read_once=bool(path))
