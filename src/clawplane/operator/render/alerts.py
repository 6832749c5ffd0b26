"""The Prometheus alerts of one instance. Each has a runbook in docs/operator-runbooks.md."""

import json
import re
from typing import Any


def alert_rules(namespace: str, name: str, runbook_base: str, *, claim: str | None = None) -> list[dict[str, Any]]:
    """The rules of a PrometheusRule group. `claim` is the instance's `existingClaim`, if it has one."""
    ns, instance = json.dumps(namespace), json.dumps(name)
    pods = json.dumps(f"{_literal(name)}-[0-9]+")
    claims = json.dumps(f"{_literal(claim or f'{name}-data')}|data-{_literal(name)}-[0-9]+")
    container = f'namespace={ns},pod=~{pods},container="openclaw"'
    volume = f"namespace={ns},persistentvolumeclaim=~{claims}"
    # Prometheus reads annotations as templates, and the base is the user's text.
    runbooks = runbook_base.rstrip("/").replace("{", "%7B")

    def own(series: str) -> str:
        """Fill in `%s`. A scrape without honorLabels renames `instance`, and `namespace` if the target has one."""
        spellings = (
            f"namespace={ns},instance={instance}",
            f"exported_namespace={ns},exported_instance={instance}",
            f'namespace={ns},exported_namespace="",exported_instance={instance}',
        )
        return " or ".join(series % labels for labels in spellings)

    def rule(alert: str, severity: str, wait: str, summary: str, expression: str) -> dict[str, Any]:
        return {
            "alert": alert,
            "expr": expression,
            "for": wait,
            "labels": {"severity": severity, "namespace": namespace, "instance": name},
            "annotations": {"summary": f"{namespace}/{name}: {summary}", "runbook_url": f"{runbooks}/{alert}"},
        }

    errors = own('rate(openclaw_reconcile_total{%s,result="error"}[5m])')
    bad_phases = own('openclaw_instance_phase{%s,phase=~"Failed|Degraded"}')
    durations = own("rate(openclaw_reconcile_duration_seconds_bucket{%s}[5m])")
    rollbacks = own("increase(openclaw_autoupdate_rollbacks_total{%s}[1h])")
    return [
        rule("OpenClawReconcileErrors", "warning", "5m", "the operator keeps failing", f"sum({errors}) > 0"),
        rule("OpenClawInstanceDegraded", "critical", "5m", "Failed or Degraded", f"max({bad_phases}) == 1"),
        rule(
            "OpenClawSlowReconciliation",
            "warning",
            "5m",
            "the operator takes over 30 s for a pass",
            f"histogram_quantile(0.99, sum by (le) ({durations})) > 30",
        ),
        rule(
            "OpenClawPodCrashLooping",
            "critical",
            "0m",
            "the agent restarted more than twice in 10 minutes",
            f"max by (pod) (increase(kube_pod_container_status_restarts_total{{{container}}}[10m])) > 2",
        ),
        rule(
            "OpenClawPodOOMKilled",
            "warning",
            "0m",
            "the agent ran out of memory",
            f'max by (pod) (kube_pod_container_status_last_terminated_reason{{{container},reason="OOMKilled"}}) == 1',
        ),
        rule(
            "OpenClawPVCNearlyFull",
            "warning",
            "5m",
            "the data volume is over 80% full",
            f"max by (persistentvolumeclaim) (kubelet_volume_stats_used_bytes{{{volume}}}"
            f" / kubelet_volume_stats_capacity_bytes{{{volume}}}) > 0.8",
        ),
        rule("OpenClawAutoUpdateRollback", "warning", "0m", "an update was rolled back", f"sum({rollbacks}) > 0"),
    ]


def _literal(name: str) -> str:
    """A regular expression that matches `name` alone, with its hyphens left readable."""
    return "-".join(map(re.escape, name.split("-")))
