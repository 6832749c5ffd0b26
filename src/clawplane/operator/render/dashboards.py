"""The two Grafana dashboards. They expect the operator's metrics to be scraped with honorLabels."""

from typing import Any

_Json = dict[str, Any]

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24

_INSTANCE = 'namespace="$namespace",instance="$instance"'
_PODS = 'namespace="$namespace",pod=~"${instance}-[0-9]+"'
_CONTAINERS = f'{_PODS},container!="",container!="POD"'
_CLAIMS = 'namespace="$namespace",persistentvolumeclaim=~"${instance}-(chromium-)?data|data-${instance}-[0-9]+"'


def operator_dashboard() -> _Json:
    # Other controllers report under the names of controller-runtime too, so keep to the jobs that run this operator.
    job = 'job=~"$job"'
    fleet = [
        _stat("Instances", "max(openclaw_managed_instances)"),
        _stat("Ready", "sum(openclaw_instance_ready)"),
        _stat("Failed or degraded", 'sum(openclaw_instance_phase{phase=~"Failed|Degraded"})'),
        _stat("Leaders", f"sum(leader_election_master_status{{{job}}})"),
    ]
    instances = [
        _graph("Phases", "short", {"{{phase}}": "sum by (phase) (openclaw_instance_phase) > 0"}),
        _graph("Versions", "short", {"{{version}}": "count by (version) (openclaw_instance_info)"}),
        _graph("Not ready", "short", {"{{namespace}}/{{instance}}": "1 - openclaw_instance_ready > 0"}),
    ]
    failures = _rate("openclaw_resource_creation_failures_total", job, by="resource")
    passes = [*_pass_graphs(job), _graph("Failed writes", "ops", {"{{resource}}": failures})]
    process = [
        _graph("Work queue", "short", {"{{name}}": f"sum by (name) (workqueue_depth{{{job}}})"}),
        _graph(
            "API calls", "reqps", {"{{method}} {{code}}": _rate("rest_client_requests_total", job, by="method, code")}
        ),
        _graph("CPU cores", "short", {"{{instance}}": _rate("process_cpu_seconds_total", job, by="instance")}),
        _graph("Memory", "bytes", {"{{instance}}": f"process_resident_memory_bytes{{{job}}}"}),
    ]
    jobs = _variable("job", "openclaw_managed_instances") | {"includeAll": True, "multi": True}
    rows = [fleet, instances, _upkeep_graphs(job), passes, process]
    return _dashboard("openclaw-operator-overview", "OpenClaw operator", [jobs], rows)


def instance_dashboard() -> _Json:
    restarts = f"kube_pod_container_status_restarts_total{{{_PODS}}}"
    health = [
        _label("Phase", f"openclaw_instance_phase{{{_INSTANCE}}} == 1", "phase"),
        _stat("Ready", f"max(openclaw_instance_ready{{{_INSTANCE}}})"),
        _label("Version", f"openclaw_instance_info{{{_INSTANCE}}}", "version"),
        _stat("Restarts", f"sum({restarts})"),
    ]
    cpu = _rate("container_cpu_usage_seconds_total", _CONTAINERS, by="pod, container")
    memory = f"max by (pod, container) (container_memory_working_set_bytes{{{_CONTAINERS}}})"
    compute = [
        _graph("CPU cores", "short", {"{{pod}} {{container}}": cpu, "{{container}} limit": _limits("cpu")}),
        _graph("Memory", "bytes", {"{{pod}} {{container}}": memory, "{{container}} limit": _limits("memory")}),
    ]
    traffic = {
        "in": _rate("container_network_receive_bytes_total", _PODS),
        "out": _rate("container_network_transmit_bytes_total", _PODS),
    }
    fullness = f"kubelet_volume_stats_used_bytes{{{_CLAIMS}}} / kubelet_volume_stats_capacity_bytes{{{_CLAIMS}}}"
    use = [
        _graph("Network", "Bps", traffic),
        _graph("Storage", "percentunit", {"{{persistentvolumeclaim}}": fullness}),
        _graph("Restarts in 10 minutes", "short", {"{{container}}": f"sum by (container) (increase({restarts}[10m]))"}),
    ]
    variables = [
        _variable("namespace", "openclaw_instance_info"),
        _variable("instance", 'openclaw_instance_info{namespace="$namespace"}'),
    ]
    rows = [health, compute, use, _upkeep_graphs(_INSTANCE), _pass_graphs(_INSTANCE)]
    return _dashboard("openclaw-instance-detail", "OpenClaw instance", variables, rows)


def _upkeep_graphs(labels: str) -> list[_Json]:
    def hourly(counter: str, more: str = "") -> str:
        return f"round(sum(increase(openclaw_autoupdate_{counter}_total{{{labels}{more}}}[1h])))"

    updates = {
        "applied": hourly("applied"),
        "rolled back": hourly("rollbacks"),
        "failed checks": hourly("checks", ',result="error"'),
    }
    backups = f"max by (namespace, instance) (openclaw_backup_last_success_timestamp_seconds{{{labels}}})"
    return [
        _graph("Updates in an hour", "short", updates),
        _graph("Age of the last backup", "s", {"{{namespace}}/{{instance}}": f"topk(10, time() - {backups})"}),
    ]


def _pass_graphs(labels: str) -> list[_Json]:
    buckets = _rate("openclaw_reconcile_duration_seconds_bucket", labels, by="le")
    quantiles = {f"p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in (50, 99)}
    return [
        _graph("Reconciles", "ops", {"{{result}}": _rate("openclaw_reconcile_total", labels, by="result")}),
        _graph("Reconcile time", "s", quantiles),
    ]


def _rate(metric: str, labels: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({metric}{{{labels}}}[$__rate_interval]))"


def _limits(resource: str) -> str:
    return f'max by (container) (kube_pod_container_resource_limits{{{_PODS},resource="{resource}"}})'


def _graph(title: str, unit: str, expressions_by_legend: dict[str, str]) -> _Json:
    targets = [
        {"refId": chr(ord("A") + index), "expr": expression, "legendFormat": legend}
        for index, (legend, expression) in enumerate(expressions_by_legend.items())
    ]
    config = {"defaults": {"unit": unit, "min": 0}, "overrides": []}
    return {"type": "timeseries", "title": title, "targets": targets, "fieldConfig": config}


def _stat(title: str, expression: str, legend: str = "") -> _Json:
    target = {"refId": "A", "expr": expression, "legendFormat": legend, "instant": True}
    options = {"textMode": "name" if legend else "value", "colorMode": "none"}
    return {"type": "stat", "title": title, "targets": [target], "options": options}


def _label(title: str, expression: str, label: str) -> _Json:
    """A panel that shows the value of a label, not of the series."""
    return _stat(title, expression, "{{" + label + "}}")


def _variable(label: str, series: str) -> _Json:
    query = f"label_values({series}, {label})"
    return {"type": "query", "name": label, "datasource": _SOURCE, "query": query, "refresh": 2, "sort": 1}


def _dashboard(uid: str, title: str, variables: list[_Json], rows: list[list[_Json]]) -> _Json:
    panels: list[_Json] = []
    top = 0
    for row in rows:
        width, height = _GRID_WIDTH // len(row), 4 if row[0]["type"] == "stat" else 8
        for column, panel in enumerate(row):
            place = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, "datasource": _SOURCE, "gridPos": place, **panel})
        top += height
    return {
        "uid": uid,
        "title": title,
        "tags": ["openclaw"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {"list": [{"type": "datasource", "name": "datasource", "query": "prometheus"}, *variables]},
        "panels": panels,
    }
