"""The gateway's log and metrics, and the objects that tell Prometheus and Grafana of them."""

import json
from functools import cache

from clawplane.kube.kinds import CONFIG_MAP, PROMETHEUS_RULE, SERVICE_MONITOR
from clawplane.kube.pods import mount, port, restricted
from clawplane.operator.crd.operations import Metrics
from clawplane.operator.render.alerts import alert_rules
from clawplane.operator.render.containers import container, resources
from clawplane.operator.render.dashboards import instance_dashboard, operator_dashboard
from clawplane.operator.render.feature import NOTHING, Feature
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document

OTLP_PORT = 4318
_COLLECTOR_FILE = "otel-collector.yaml"


def logging(instance: Instance) -> Feature:
    settings = instance.spec.observability.logging
    style = "json" if settings.format == "json" else "pretty"
    return Feature(config={"logging": {"level": settings.level, "consoleLevel": settings.level, "consoleStyle": style}})


def metrics(instance: Instance) -> Feature:
    settings, number = instance.spec.observability.metrics, metrics_port(instance)
    if number is None:
        return NOTHING
    collector = container(
        instance,
        "otel-collector",
        settings.collector.image,
        args=[f"--config=/etc/otel-collector/{_COLLECTOR_FILE}"],
        ports=[port("metrics", number)],
        volumeMounts=[mount("otel-collector-config", "/etc/otel-collector", read_only=True)],
        resources=resources(settings.collector.resources, cpu=("25m", "100m"), memory=("32Mi", "128Mi")),
        securityContext=restricted(user=10001),
    )
    source = {"name": instance.config_map_name("config"), "items": [{"key": _COLLECTOR_FILE, "path": _COLLECTOR_FILE}]}
    return Feature(
        containers=[collector],
        volumes=[{"name": "otel-collector-config", "configMap": source}],
        config={
            "diagnostics": {"otel": {"enabled": True, "metrics": True, "endpoint": f"http://localhost:{OTLP_PORT}"}},
            "plugins": {"entries": {"diagnostics-otel": {"enabled": True}}},  # it does the exporting
        },
        files={_COLLECTOR_FILE: json.dumps(_collector_config(number), indent=2)},
    )


def metrics_port(instance: Instance) -> int | None:
    settings = instance.spec.observability.metrics
    if not settings.enabled:
        return None
    return settings.port if 0 < settings.port < 65536 else Metrics().port


def monitoring_objects(instance: Instance) -> list[Document]:
    settings = instance.spec.observability.metrics
    return [
        *([_service_monitor(instance)] if settings.enabled and settings.service_monitor.enabled else []),
        *([_alerts(instance)] if settings.prometheus_rule.enabled else []),
        *([_dashboard(instance, of) for of in ("operator", "instance")] if settings.grafana_dashboard.enabled else []),
    ]


def _collector_config(number: int) -> Document:
    exporters = {"metrics": "prometheus", "traces": "nop"}  # the gateway sends traces unasked, and logs each refusal
    return {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{OTLP_PORT}"}}}},
        "exporters": {"prometheus": {"endpoint": f":{number}", "metric_expiration": "8760h"}, "nop": {}},
        "service": {
            "pipelines": {signal: {"receivers": ["otlp"], "exporters": [to]} for signal, to in exporters.items()}
        },
    }


def _service_monitor(instance: Instance) -> Document:
    settings = instance.spec.observability.metrics.service_monitor
    endpoint = {"port": "metrics", "path": "/metrics", "interval": settings.interval or "30s"}
    spec = {"selector": {"matchLabels": instance.selector}, "endpoints": [endpoint]}
    return instance.child(SERVICE_MONITOR, labels=settings.labels, spec=spec)


def _alerts(instance: Instance) -> Document:
    settings = instance.spec.observability.metrics.prometheus_rule
    claim = instance.spec.storage.persistence.existing_claim or None
    rules = alert_rules(instance.namespace, instance.name, settings.runbook_base_url, claim=claim)
    spec = {"groups": [{"name": "openclaw-operator", "rules": rules}]}
    return instance.child(PROMETHEUS_RULE, f"{instance.name}-alerts", settings.labels, spec=spec)


def _dashboard(instance: Instance, of: str) -> Document:
    settings = instance.spec.observability.metrics.grafana_dashboard
    return instance.child(
        CONFIG_MAP,
        f"{instance.name}-dashboard-{of}",
        labels={"grafana_dashboard": "1"} | settings.labels,
        annotations={"grafana_folder": settings.folder or "OpenClaw"},
        data={f"openclaw-{of}.json": _dashboard_text(of)},
    )


@cache
def _dashboard_text(of: str) -> str:
    return json.dumps(operator_dashboard() if of == "operator" else instance_dashboard(), indent=2)
