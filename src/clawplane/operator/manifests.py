"""Manifests in files, read as the API server and the operator would read them, but with no cluster."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from clawplane.documents import DocumentError, Parsed, read_documents, source_name
from clawplane.kube.kinds import CONFIG_MAP, SECRET
from clawplane.openclaw.values import items, section, text
from clawplane.operator.admission import AS_TEXT, MODELS, admit, key_of
from clawplane.operator.crd.base import Section
from clawplane.operator.crd.defaults import SINGLETON, DefaultsSpec, with_cluster_defaults
from clawplane.operator.crd.instance import InstanceSpec
from clawplane.operator.render.config import UnreadableConfigError, user_config
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.operator.render.objects import render
from clawplane.operator.render.skills import skills_by_workspace
from clawplane.operator.validation import Findings, validate
from clawplane.operator.validation.warnings import config_warnings
from clawplane.schemas.problems import FieldPath, Problem


@dataclass(frozen=True)
class Manifest:
    """One of our three resources."""

    parsed: Parsed
    spec: Section | None
    """None if the API server would refuse it, for the reasons in `refusals`."""
    refusals: list[Problem]

    @property
    def title(self) -> str:
        return f"{text(self.parsed.value, 'kind')}/{key_of(self.parsed.value).name}"


@dataclass(frozen=True)
class Manifests:
    resources: list[Manifest] = field(default_factory=list)
    config_maps: dict[str, dict[str, Mapping[str, bytes]]] = field(default_factory=dict)
    """By namespace and name, like `secrets`."""
    secrets: dict[str, dict[str, Mapping[str, bytes]]] = field(default_factory=dict, repr=False)
    defaults: list[DefaultsSpec] = field(default_factory=list)

    def instance(self, manifest: Manifest) -> Instance | None:
        if not isinstance(manifest.spec, InstanceSpec):
            return None
        spec = with_cluster_defaults(manifest.spec, self.defaults[-1]) if self.defaults else manifest.spec
        return Instance(*key_of(manifest.parsed.value), spec)

    def sources(self, instance: Instance) -> Sources:
        return Sources(self.config_maps.get(instance.namespace, {}), self.secrets.get(instance.namespace, {}))

    def stand_in_sources(self, instance: Instance) -> tuple[Sources, list[Problem]]:
        """Enough to render with, and a word on each thing that only a cluster or GitHub could supply."""
        sources, reference = self.sources(instance), instance.spec.config.config_map_ref
        gaps = [
            Problem(("spec",), f"names ConfigMap {instance.namespace}/{name}, which is in no file; add it with -f")
            for name in sorted(instance.source_config_maps - sources.config_maps.keys())
        ]
        if any(skills_by_workspace(instance, "pack").values()):
            gaps.append(Problem(("spec",), "lists skill packs, whose files only the running operator fetches"))
        empty = {reference.name: {reference.key or "openclaw.json": b""}} if reference else {}
        return replace(sources, config_maps=empty | dict(sources.config_maps)), gaps

    def findings(self, manifest: Manifest) -> Findings:
        if isinstance(manifest.spec, DefaultsSpec) and key_of(manifest.parsed.value).name != SINGLETON:
            return Findings([], [Problem(("metadata", "name"), f"is not {SINGLETON}, so these defaults are ignored")])
        if (instance := self.instance(manifest)) is None:
            return Findings(manifest.refusals, [])
        findings, sources = validate(instance), self.stand_in_sources(instance)[0]
        try:
            rendering = render(instance, sources)
        except UnreadableConfigError as error:
            findings.errors.append(Problem(("spec", "config"), f"cannot be read: {error}".rstrip(".")))
            return findings
        if instance.spec.config.config_map_ref:
            findings.warnings.extend(
                config_warnings(instance.spec, user_config(instance, sources), "config.configMapRef")
            )
        if sum(len(text.encode()) for text in rendering.config_maps[-1]["data"].values()) > 2**20:
            findings.errors.append(
                Problem(("spec", "config"), "is too large for a ConfigMap, once indented; shorten it")
            )
        for reason, message in filter(None, (workspace.skipped_source for workspace in rendering.workspaces)):
            if reason != "ConfigMapNotFound":  # it may be in the cluster
                findings.errors.append(Problem(("spec", "workspace"), f"lacks files: {message}".rstrip(".")))
        return findings


def read_manifests(paths: Sequence[Path]) -> Manifests:
    """Objects of other kinds are passed over. Raises `DocumentError`."""
    found = Manifests()
    for parsed in (
        each for path in paths for document in read_documents(path, as_kubectl=True) for each in _objects(document)
    ):
        document, kind, key = parsed.value, text(parsed.value, "kind"), key_of(parsed.value)
        if kind in (CONFIG_MAP.name, SECRET.name):
            held = found.config_maps if kind == CONFIG_MAP.name else found.secrets
            held.setdefault(key.namespace, {})[key.name] = _contents(parsed)
        elif kind in MODELS or text(document, "apiVersion").startswith("openclaw.rocks"):
            found.resources.append(manifest := Manifest(parsed, *admit(document)))
            if isinstance(manifest.spec, DefaultsSpec) and key.name == SINGLETON:
                found.defaults.append(manifest.spec)
    if not found.resources:
        raise DocumentError(
            f"{', '.join(map(source_name, paths))}: holds no OpenClawInstance; check the file and its kind"
        )
    return found


def _objects(parsed: Parsed) -> Iterator[Parsed]:
    kind = text(parsed.value, "kind")
    if not kind:
        raise DocumentError(f"{parsed.where()}: is no Kubernetes object; give it an apiVersion and a kind")
    if kind.endswith("List"):  # as `kubectl get -o yaml` writes
        lines: defaultdict[object, dict[FieldPath, int]] = defaultdict(dict)
        for path, line in parsed.lines.items():
            lines[path[:2]][path[2:]] = line
        for index, item in enumerate(items(parsed.value, "items")):
            yield from _objects(Parsed(item, parsed.source, lines["items", index]))
    else:
        yield parsed


def _contents(parsed: Parsed) -> dict[str, bytes]:
    plain, encoded = ("data", "binaryData") if parsed.value["kind"] == CONFIG_MAP.name else ("stringData", "data")
    if not key_of(parsed.value).name:
        raise DocumentError(f"{parsed.where(('metadata',))}: metadata.name is required, as text")
    contents = {}
    for part in encoded, plain:
        for key, value in section(parsed.value, part).items():
            try:
                raw = str.encode("" if value is None else value)
                contents[key] = base64.b64decode(b"".join(raw.split()), validate=True) if part == encoded else raw
            except (TypeError, ValueError):
                form = "base64" if part == encoded else f"{AS_TEXT}, or after |"
                raise DocumentError(f"{parsed.where((part, key))}: {part}.{key} must be {form}") from None
    return contents
