import json
import re
from pathlib import Path

import pytest

from clawplane.operator.render.alerts import alert_rules
from clawplane.operator.telemetry.metrics import Metrics

RUNBOOKS = Path(__file__).parents[3] / "docs/operator-runbooks.md"


def rules(name="web", base="https://example.test/runbooks", **options):
    return {rule["alert"]: rule for rule in alert_rules("team", name, base, **options)}


def selected(rule, label, candidates):
    """The candidates that the rule's regular expression for `label` matches. Prometheus anchors it at both ends."""
    (pattern,) = set(re.findall(rf'{label}=~("(?:[^"\\]|\\.)*")', rule["expr"]))
    return [candidate for candidate in candidates if re.fullmatch(json.loads(pattern), candidate)]


def test_the_seven_alerts_keep_their_names_waits_and_severities():
    assert {name: (rule["for"], rule["labels"]["severity"]) for name, rule in rules().items()} == {
        "OpenClawReconcileErrors": ("5m", "warning"),
        "OpenClawInstanceDegraded": ("5m", "critical"),
        "OpenClawSlowReconciliation": ("5m", "warning"),
        "OpenClawPodCrashLooping": ("0m", "critical"),
        "OpenClawPodOOMKilled": ("0m", "warning"),
        "OpenClawPVCNearlyFull": ("5m", "warning"),
        "OpenClawAutoUpdateRollback": ("0m", "warning"),
    }


def test_each_alert_has_a_runbook_and_links_to_it():
    assert re.findall(r"^## (.+)", RUNBOOKS.read_text(), re.MULTILINE) == list(rules())
    for name, rule in rules(base="https://example.test/{{ops/").items():
        assert rule["annotations"]["runbook_url"] == f"https://example.test/%7B%7Bops/{name}"


@pytest.mark.parametrize("alert", ["OpenClawPodCrashLooping", "OpenClawPodOOMKilled"])
def test_pod_alerts_leave_out_instances_with_similar_names(alert):
    pods = ["web-0", "web-12", "web-x-0", "web-1-0", "my-web-0"]
    assert selected(rules()[alert], "pod", pods) == ["web-0", "web-12"]


@pytest.mark.parametrize(
    ("claim", "expected"), [(None, ["web-data", "data-web-0"]), ("old.disk", ["data-web-0", "old.disk"])]
)
def test_the_claim_alert_watches_the_claims_of_this_instance_alone(claim, expected):
    claims = ["web-data", "data-web-0", "old.disk", "old-disk", "web-x-data", "data-web-x-0", "data-web-1-0"]
    assert selected(rules(claim=claim)["OpenClawPVCNearlyFull"], "persistentvolumeclaim", claims) == expected


def test_alerts_name_only_metrics_that_the_operator_exports():
    metrics = Metrics()
    metrics.reconciled("team", "web", "success", 1)
    metrics.observed("team", "web", phase="Running", ready=True, version="1", image="a:1")
    exported = {sample.name for family in metrics.registry.collect() for sample in family.samples}

    named = {name for rule in rules().values() for name in re.findall(r"openclaw_\w+", rule["expr"])}

    assert "openclaw_autoupdate_rollbacks_total" in named
    assert named <= exported
