import json
import re

import pytest

from clawplane.operator.render.dashboards import instance_dashboard, operator_dashboard
from clawplane.operator.telemetry.metrics import Metrics

both = pytest.mark.parametrize("dashboard", [operator_dashboard(), instance_dashboard()], ids=["operator", "instance"])


def expressions(dashboard):
    return [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]


def test_links_to_the_dashboards_of_the_go_operator_keep_working():
    assert operator_dashboard()["uid"] == "openclaw-operator-overview"
    assert instance_dashboard()["uid"] == "openclaw-instance-detail"


@both
def test_every_metric_of_the_operator_that_is_charted_is_exported(dashboard):
    metrics = Metrics()
    metrics.reconciled("team", "web", "success", 1)
    metrics.observed("team", "web", phase="Running", ready=True, version="1", image="a:1")
    metrics.creation_failed("team", "web", "Service")
    metrics.update_checked("team", "web", "success")
    metrics.backed_up("team", "web", 1_700_000_000)
    metrics.requested("GET", 200)
    metrics.track_queue("openclawinstance", lambda: 0)
    exported = {sample.name for family in metrics.registry.collect() for sample in family.samples}

    named = set(re.findall(r"\b(?:openclaw|workqueue|rest_client|leader_election|process)_\w+", json.dumps(dashboard)))

    assert named
    assert named <= exported


@both
def test_the_variables_used_are_those_declared(dashboard):
    used = set(re.findall(r"\$\{?([a-z]+)", json.dumps(dashboard["panels"])))
    assert used == {variable["name"] for variable in dashboard["templating"]["list"]}


@both
def test_panels_fill_the_grid_without_overlap(dashboard):
    places = [panel["gridPos"] for panel in dashboard["panels"]]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(places[-1]["y"] + places[-1]["h"])]


def test_every_query_of_the_instance_dashboard_keeps_to_the_chosen_instance():
    for expression in expressions(instance_dashboard()):
        assert 'namespace="$namespace"' in expression
        assert re.search(r"\$\{?instance", expression)
