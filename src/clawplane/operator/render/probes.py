"""The gateway's health checks."""

import math

from clawplane.kube.pods import literal, present
from clawplane.kube.values import quantity
from clawplane.operator.crd.operations import DiskReadiness, Probe
from clawplane.operator.render.feature import SCRIPTS, STATE
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document


def probes(instance: Instance, port: int) -> Document:
    settings = instance.spec.probes
    alive = {"httpGet": {"path": "/healthz", "port": port}}
    ready, patience = {"httpGet": {"path": "/readyz", "port": port}}, 3
    if settings.disk_readiness.enabled:
        ready, patience = _disk_check(settings.disk_readiness, port), 5  # it gives the gateway 3 s itself
    return present(
        livenessProbe=_probe(settings.liveness, alive, delay=30, period=10, timeout=5, failures=3),
        readinessProbe=_probe(settings.readiness, ready, delay=5, period=5, timeout=patience, failures=3),
        startupProbe=_probe(settings.startup, alive, delay=5, period=5, timeout=3, failures=60),
    )


def _probe(chosen: Probe, check: Document, *, delay: int, period: int, timeout: int, failures: int) -> Document | None:
    def setting(value: int | None, default: int, least: int = 1) -> int:
        return value if value is not None and value >= least else default

    timing = {
        "initialDelaySeconds": setting(chosen.initial_delay_seconds, delay, least=0),
        "periodSeconds": setting(chosen.period_seconds, period),
        "timeoutSeconds": setting(chosen.timeout_seconds, timeout),
        "failureThreshold": setting(chosen.failure_threshold, failures),
    }
    return check | timing if chosen.enabled else None


def _disk_check(settings: DiskReadiness, port: int) -> Document:
    room = quantity(settings.min_free)
    arguments = [literal(settings.path or STATE), str(64 * 2**20 if room is None else math.ceil(room)), str(port)]
    return {"exec": {"command": ["node", f"{SCRIPTS}/disk-ready.mjs", *arguments]}}
