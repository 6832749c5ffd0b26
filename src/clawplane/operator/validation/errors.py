"""What is wrong with an instance. Each message reads on from the name of its field."""

import ipaddress
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from clawplane.kube.values import duration, is_object_name, quantity
from clawplane.operator.crd.content import Seeds
from clawplane.operator.crd.images import Amounts, Image, Resources
from clawplane.operator.crd.instance import InstanceSpec
from clawplane.operator.crd.operations import Probe
from clawplane.operator.render.entries import (
    directory_fault,
    file_fault,
    force_path_fault,
    is_safe_entry,
    is_safe_path,
    plugin_fault,
    skill_fault,
)
from clawplane.operator.render.ingress import controller_of
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.monitoring import OTLP_PORT
from clawplane.operator.render.pod import GATEWAY_CONTAINER, features_of
from clawplane.operator.render.storage import claim_templates
from clawplane.operator.validation.fields import UNKNOWN_FIELD, Quibble, at, sections_in, unknown_fields
from clawplane.operator.validation.rules import IMAGE_MESSAGE, RULES
from clawplane.schemas.base import Document
from clawplane.schemas.problems import FieldPath, Problem

_NO_QUANTITY = "must be a quantity, such as 500m, 512Mi or 10Gi"
_RESERVED_INIT = re.compile(r"init-(config|pnpm|python|skills|plugins|ollama|plugin-runtime-deps|uv|pip|tailscale-bin)")


def errors_in(instance: Instance) -> Iterator[Problem]:
    spec = instance.spec
    # A pod's revision label holds the name and 11 more characters, and a Service's name starts with a letter.
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,50}[a-z0-9])?", instance.name):
        yield Problem(
            ("metadata", "name"), "must be up to 52 lower-case letters, digits and hyphens, and start with a letter"
        )
    for path in unknown_fields(spec, stored=False):
        yield Problem(path, UNKNOWN_FIELD)
    yield from (at(rule.field, rule.message) for rule in RULES if rule.broken(spec))
    for check in _numbers, _content, _networking, _references:
        yield from check(spec)
    yield from _clashes(instance)
    if not (spec.image.tag or spec.image.digest):
        yield at("image", IMAGE_MESSAGE)
    if spec.suspended and spec.availability.auto_scaling.enabled:
        yield Quibble(("spec", "suspended"), "does not go with autoScaling; switch that off first")
    if spec.security.container_security_context.run_as_user == 0:
        yield at("security.containerSecurityContext.runAsUser", "must not be 0, which is root")
    if spec.web_terminal.credential and not spec.web_terminal.credential.secret_ref.get("name"):
        yield at("webTerminal.credential.secretRef.name", "must name a Secret, or there is no terminal")
    if spec.tailscale.enabled and spec.netbird.enabled:
        yield at("netbird.enabled", "does not go with tailscale; keep one")


def _numbers(spec: InstanceSpec) -> Iterator[Problem]:
    for path, section in sections_in(spec):
        if isinstance(section, Resources):
            yield from _resources(path, section)
        elif isinstance(section, Probe):
            for name, value in section.model_dump(exclude={"enabled"}).items():
                if isinstance(value, int) and value < 0:
                    yield Problem((*path, name), "must not be negative")
    sizes = {
        "storage.persistence.size": spec.storage.persistence.size,
        "chromium.persistence.size": spec.chromium.persistence.size,
        "ollama.storage.sizeLimit": spec.ollama.storage.size_limit,
        "probes.diskReadiness.minFree": spec.probes.disk_readiness.min_free,
    }
    yield from (at(field, _NO_QUANTITY) for field, size in sizes.items() if size and quantity(size) is None)
    for field, chosen, shortest, longest in (
        ("autoUpdate.checkInterval", spec.auto_update.check_interval, "1h", "168h"),
        ("autoUpdate.healthCheckTimeout", spec.auto_update.health_check_timeout, "2m", "30m"),
        ("backup.timeout", spec.backup.timeout, "5m", "24h"),
    ):
        if chosen and not (duration(shortest) or 0) <= (duration(chosen) or 0) <= (duration(longest) or 0):
            yield Quibble(("spec", *field.split(".")), f"must be a duration from {shortest} to {longest}")
    if (scaling := spec.availability.auto_scaling).enabled and scaling.min_replicas > scaling.max_replicas:
        yield at("availability.autoScaling.minReplicas", "must not be above maxReplicas")
    if spec.availability.pod_disruption_budget.max_unavailable < 0:
        yield at("availability.podDisruptionBudget.maxUnavailable", "must not be negative")


def _resources(path: FieldPath, resources: Resources) -> Iterator[Problem]:
    for name in Amounts.model_fields:
        chosen = {"requests": getattr(resources.requests, name), "limits": getattr(resources.limits, name)}
        for bound, text in chosen.items():
            if text and quantity(text) is None:
                yield Problem((*path, bound, name), _NO_QUANTITY)
        request, limit = map(quantity, chosen.values())
        if request and limit and request > limit:
            yield Problem((*path, "requests", name), "must not be above the limit")


def _content(spec: InstanceSpec) -> Iterator[Problem]:
    others = spec.workspace.additional_workspaces
    yield from _each(("spec", "config", "forcePaths"), spec.config.force_paths, force_path_fault)
    yield from _each(("spec", "plugins"), spec.plugins, plugin_fault, is_safe_entry)
    yield from _repeats(("spec", "config", "forcePaths"), spec.config.force_paths)
    yield from _repeats(("spec", "env"), [variable["name"] for variable in spec.env])
    yield from _repeats(("spec", "workspace", "additionalWorkspaces"), [each.name for each in others])
    for path, section in sections_in(spec):
        skills = getattr(section, "skills", []) if "skills" in type(section).model_fields else []
        yield from _each((*path, "skills"), skills, skill_fault, is_safe_entry)
        yield from _repeats((*path, "skills"), skills)
        if isinstance(section, Seeds):
            managed = [file.path for file in section.managed_files]
            yield from _each((*path, "initialDirectories"), section.initial_directories, directory_fault, is_safe_path)
            yield from _each((*path, "managedFiles"), managed, file_fault, is_safe_path)
            yield from _repeats((*path, "managedFiles"), managed)
            for name, text in section.initial_files.items():
                if fault := file_fault(name):
                    yield (Quibble if is_safe_path(name) else Problem)((*path, "initialFiles", name), fault)
                if len(text.encode()) > 1000 * 1000:
                    yield Problem((*path, "initialFiles", name), "must be at most 1 MB")


def _networking(spec: InstanceSpec) -> Iterator[Problem]:
    ingress, scraping, policy = spec.networking.ingress, spec.networking.metrics_ingress, spec.security.network_policy
    ports = spec.networking.service.ports
    if ingress.enabled and not ingress.hosts:
        yield at("networking.ingress.hosts", "must list a host, or there is no Ingress")
    if ingress.enabled and ingress.security.basic_auth.enabled and not controller_of(ingress):
        remedy = "name an nginx or Traefik class in className, or use your controller's annotations instead"
        yield at("networking.ingress.security.basicAuth", f"cannot be enforced, so there is no Ingress; {remedy}")
    if ":" in ingress.security.basic_auth.username:
        yield at("networking.ingress.security.basicAuth.username", "must have no colon")
    yield from _repeats(("spec", "networking", "service", "ports"), [port.name for port in ports])
    yield from _repeats(("spec", "networking", "service", "ports"), [(port.port, port.protocol) for port in ports])
    yield from _each(("spec", "security", "networkPolicy", "allowedIngressCIDRs"), policy.allowed_ingress_cidrs, _cidr)
    yield from _each(("spec", "security", "networkPolicy", "allowedEgressCIDRs"), policy.allowed_egress_cidrs, _cidr)
    if scraping:
        yield from _each(("spec", "networking", "metricsIngress", "allowedCIDRs"), scraping.allowed_cidrs, _cidr)
        if scraping.source != "AllowedPeers" and (
            scraping.allowed_namespaces or scraping.allowed_cidrs or scraping.pod_selector
        ):
            yield at("networking.metricsIngress.from", "must be AllowedPeers for the peers beside it to count")


def _references(spec: InstanceSpec) -> Iterator[Problem]:
    naming = {
        "existing_claim",
        "existing_secret",
        "config_map_name",
        "secret_name",
        "service_account_name",
        "storage_class",
    }
    for path, section in sections_in(spec):
        for name in naming & section.model_fields_set & type(section).model_fields.keys():
            if (text := getattr(section, name)) and not is_object_name(text):
                alias = type(section).model_fields[name].alias or name
                yield Problem((*path, alias), "must be an object's name: lower-case letters, digits, hyphens and dots")
        if isinstance(section, Image):
            if not {":", "@"}.isdisjoint(section.repository.rpartition("/")[2]):
                yield Problem((*path, "repository"), "must have no tag or digest; they have fields of their own")
            if section.tag and not re.fullmatch(r"\w[\w.-]{0,127}(@sha256:[0-9a-f]{64})?", section.tag, re.ASCII):
                yield Problem((*path, "tag"), "must be a tag, such as 2026.9.6")
            if section.digest and not re.fullmatch(r"[a-z0-9]+:[0-9a-f]{32,}", section.digest):
                yield Problem((*path, "digest"), "must be a digest: sha256: and 64 hex digits")
    if "://" in spec.registry:
        yield at("registry", "must be a host, with no https:// before it")


def _clashes(instance: Instance) -> Iterator[Problem]:
    """The user's containers, volumes and ports share the pod with the generated ones."""
    spec, features, metrics = instance.spec, features_of(instance), instance.spec.observability.metrics
    containers = Counter(
        [GATEWAY_CONTAINER, *(each["name"] for each in features.init_containers + features.containers)]
    )
    volumes = Counter(["workspace-init", *(each["name"] for each in features.volumes)])
    volumes.update("data" for _ in claim_templates(instance))
    for field, chosen, taken in (
        ("initContainers", spec.init_containers, containers),
        ("sidecars", spec.sidecars, containers),
        ("sidecarVolumes", spec.sidecar_volumes, volumes),
        ("extraVolumes", spec.extra_volumes, volumes),
    ):
        for index, each in enumerate(chosen):
            if not each["name"]:
                yield at(field, "must not be empty", index, "name")
            elif taken[each["name"]] > 1 or (field == "initContainers" and _RESERVED_INIT.fullmatch(each["name"])):
                yield at(field, "is taken in the pod; choose another", index, "name")
            yield from _unknown_volumes(("spec", field, index, "volumeMounts"), each.get("volumeMounts", ()), volumes)
    yield from _unknown_volumes(("spec", "extraVolumeMounts"), spec.extra_volume_mounts, volumes)
    in_use = {OTLP_PORT, *(number for pair in features.ports.values() for number in pair)}
    if metrics.enabled and (not 0 < metrics.port < 65536 or metrics.port in in_use):
        yield at("observability.metrics.port", "must be a port from 1 to 65535 that the pod does not use already")


def _unknown_volumes(path: FieldPath, mounts: Iterable[Document], volumes: Counter[str]) -> Iterator[Problem]:
    for index, mount in enumerate(mounts):
        if mount["name"] not in volumes:
            yield Problem((*path, index, "name"), "is no volume of the pod; add it to extraVolumes")


def _each(
    path: FieldPath,
    entries: Iterable[str],
    fault_of: Callable[[str], str | None],
    works: Callable[[str], bool] = lambda _: False,
) -> Iterator[Problem]:
    for index, entry in enumerate(entries):
        if fault := fault_of(entry):
            yield (Quibble if works(entry) else Problem)((*path, index), fault)


def _repeats(path: FieldPath, identities: Sequence[Hashable]) -> Iterator[Problem]:
    first: dict[Hashable, int] = {}
    for index, identity in enumerate(identities):
        if first.setdefault(identity, index) != index:
            yield Problem((*path, index), "repeats an earlier entry; keep one")


def _cidr(text: str) -> str | None:
    try:
        ipaddress.ip_network(text if "/" in text else "", strict=False)
    except ValueError:
        return "must be an address range, such as 10.0.0.0/8"
    return None
