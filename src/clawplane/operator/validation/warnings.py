"""What is allowed, and probably not what was meant."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from clawplane.openclaw.values import dig, has_reference, section
from clawplane.operator.crd.instance import InstanceSpec
from clawplane.operator.render.feature import GATEWAY_PORT
from clawplane.operator.render.inputs import Instance
from clawplane.operator.validation.fields import at, unknown_fields
from clawplane.schemas.base import Document
from clawplane.schemas.problems import Problem

BIND_CONFLICT = "is loopback, which nothing can reach with gateway.enabled off; remove it"

_PROVIDER_VARIABLE = re.compile(r".*_API_KEY|AWS_ACCESS_KEY_ID|GOOGLE_APPLICATION_CREDENTIALS|OLLAMA_HOST")
_CONFIG_KEY = re.compile(
    r"\$schema|\$include|accessGroups|acp|agents|approvals|attachments|auth|bindings|broadcast|browser|channels"
    r"|cloudWorkers|commands|cron|desktop|diagnostics|discovery|env|gateway|hooks|logging|mcp|memory|messages|meta"
    r"|models|nodeHost|plugins|proxy|secrets|security|session|skills|surfaces|talk|telemetry|tools|transcripts|tts|ui"
    r"|update|wizard|worktreeAcceleration|worktreeRoot"
)


def warnings_in(instance: Instance) -> Iterator[Problem]:
    for path in unknown_fields(instance.spec, stored=True):
        yield Problem(path, "is kept, but means nothing to this release")
    for check in _isolation, _images, _config, _reach:
        yield from check(instance.spec)


def _isolation(spec: InstanceSpec) -> Iterator[Problem]:
    pod, own = spec.security.pod_security_context, spec.security.container_security_context
    ingress = spec.networking.ingress
    if not pod.run_as_non_root:
        yield at("security.podSecurityContext.runAsNonRoot", "is off, so the agent may run as root")
    if own.run_as_non_root is False:
        yield at("security.containerSecurityContext.runAsNonRoot", "is off, so the agent may run as root")
    if own.allow_privilege_escalation:
        yield at("security.containerSecurityContext.allowPrivilegeEscalation", "lets the agent gain rights")
    if not own.read_only_root_filesystem:
        yield at("security.containerSecurityContext.readOnlyRootFilesystem", "is off, so the agent can alter OpenClaw")
    if not spec.security.network_policy.enabled:
        yield at("security.networkPolicy.enabled", "is off, so the agent can reach the whole cluster")
    if ingress.enabled and not ingress.tls:
        yield at("networking.ingress.tls", "is empty, so the gateway token may travel in clear; add a certificate")
    if ingress.enabled and not ingress.security.force_https:
        yield at("networking.ingress.security.forceHTTPS", "is off, so the gateway token may travel in clear")
    if spec.ollama.enabled:
        yield at("ollama.enabled", "runs Ollama as root, which restricted Pod Security refuses")
    if spec.storage.fix_ownership:
        yield at("storage.fixOwnership", "runs a container as root, which restricted Pod Security refuses")
    if spec.web_terminal.enabled and not (spec.web_terminal.credential or spec.web_terminal.read_only):
        yield at("webTerminal.credential", "is unset, so whoever reaches the port has a shell")


def _images(spec: InstanceSpec) -> Iterator[Problem]:
    for field, sidecar in ("chromium", spec.chromium), ("ollama", spec.ollama), ("webTerminal", spec.web_terminal):
        if sidecar.enabled and not sidecar.image.digest:
            yield at(f"{field}.image.digest", "is unset, so the image can change under its tag")
    if spec.image.tag == "latest" and not spec.image.digest:
        yield at("image.tag", "is latest, so a new pod may get another release; name one")
    if spec.auto_update.enabled and spec.image.digest:
        yield at("autoUpdate.enabled", "does nothing while image.digest pins the image")


def _config(spec: InstanceSpec) -> Iterator[Problem]:
    raw = spec.config.raw or {}
    has_key = any(
        "secretKeyRef" in section(each, "valueFrom") or _PROVIDER_VARIABLE.fullmatch(each["name"]) for each in spec.env
    )
    if not (has_key or spec.env_from or spec.ollama.enabled or section(raw, "models", "providers")):
        yield at("envFrom", "is empty, and no model provider's key is in sight; name a Secret that holds one")
    if raw and spec.config.config_map_ref:
        yield at("config.raw", "is ignored beside configMapRef; use overlay to add to that config")
    else:
        yield from config_warnings(spec, raw, "config.raw")
    yield from config_warnings(spec, spec.config.overlay or {}, "config.overlay")


def config_warnings(spec: InstanceSpec, config: Document, field: str) -> Iterator[Problem]:
    for key in filterfalse(_CONFIG_KEY.fullmatch, config):
        yield at(field, "is no key of OpenClaw 2026.9, which does not start with one that it does not know", key)
    if isinstance(token := dig(config, "gateway", "auth", "token"), str) and token and not has_reference(token):
        yield at(f"{field}.gateway.auth.token", "is in clear here and in a ConfigMap; use gateway.existingSecret")
    if dig(config, "gateway", "port") not in (None, GATEWAY_PORT):
        yield at(f"{field}.gateway.port", f"is not {GATEWAY_PORT}, where the probes and the Service look; remove it")
    if not spec.gateway.enabled and dig(config, "gateway", "bind") in ("loopback", "127.0.0.1"):
        yield at(f"{field}.gateway.bind", BIND_CONFLICT)


def _reach(spec: InstanceSpec) -> Iterator[Problem]:
    scraping, metrics = spec.networking.metrics_ingress, spec.observability.metrics
    for index, port in enumerate(spec.networking.service.ports):
        if spec.gateway.enabled and (port.target_port or port.port) == GATEWAY_PORT:
            yield at("networking.service.ports", "leads to the gateway's loopback port; set targetPort 18790", index)
    if scraping and scraping.source == "AllowedPeers" and not (scraping.allowed_namespaces or scraping.allowed_cidrs):
        yield at("networking.metricsIngress.from", "is AllowedPeers with no peer, so nothing can scrape")
    if metrics.service_monitor.enabled and not metrics.enabled:
        yield at("observability.metrics.serviceMonitor", "does nothing while metrics are off")
    if spec.netbird.enabled and not spec.netbird.setup_key_secret_ref:
        yield at("netbird.setupKeySecretRef", "is unset, so the peer cannot enrol")
    if spec.availability.auto_scaling.enabled and spec.storage.persistence.existing_claim:
        yield at(
            "storage.persistence.existingClaim", "is ignored under autoScaling, where each replica has a new claim"
        )
