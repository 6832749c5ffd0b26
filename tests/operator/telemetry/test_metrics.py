import pytest
from prometheus_client import generate_latest

from clawplane.operator.telemetry.metrics import Metrics

HELPER = {"namespace": "team", "instance": "helper"}


@pytest.fixture
def metrics():
    return Metrics()


def value(metrics, metric, **labels):
    return metrics.registry.get_sample_value(metric, labels)


def samples(metrics, name):
    return [sample for family in metrics.registry.collect() for sample in family.samples if sample.name == name]


def observe(metrics, name="helper", namespace="team", **changes):
    metrics.observed(namespace, name, **{"phase": "Running", "ready": True, "version": "1", "image": "a:1", **changes})


def test_passes_are_counted_by_result_and_every_result_starts_at_zero(metrics):
    for result in ("success", "success", "conflict"):
        metrics.reconciled("team", "helper", result, 0.1)

    counts = {sample.labels["result"]: sample.value for sample in samples(metrics, "openclaw_reconcile_total")}
    assert counts == {"success": 2, "conflict": 1, "error": 0}


def test_durations_tell_a_pass_over_thirty_seconds_from_one_under(metrics):
    for seconds in (1, 30, 45, 600):
        metrics.reconciled("team", "helper", "success", seconds)

    name = "openclaw_reconcile_duration_seconds"
    buckets = {sample.labels["le"]: sample.value for sample in samples(metrics, f"{name}_bucket")}
    assert [buckets[bound] for bound in ("0.25", "1", "30", "60", "+Inf")] == [0, 1, 2, 3, 4]
    assert value(metrics, f"{name}_count", **HELPER) == 4
    assert value(metrics, f"{name}_sum", **HELPER) == 676


def test_an_observation_replaces_the_one_before(metrics):
    observe(metrics)
    observe(metrics, phase="Provisioning", ready=False, version="2", image="a:2")

    phases = samples(metrics, "openclaw_instance_phase")
    assert len(phases) == 10
    assert [sample.labels["phase"] for sample in phases if sample.value] == ["Provisioning"]
    assert value(metrics, "openclaw_instance_ready", **HELPER) == 0
    (info,) = samples(metrics, "openclaw_instance_info")
    assert info.labels == {**HELPER, "version": "2", "image": "a:2"}


def test_updates_are_counted_and_every_counter_starts_at_zero(metrics):
    def counts():
        checks = {each.labels["result"]: each.value for each in samples(metrics, "openclaw_autoupdate_checks_total")}
        applied = value(metrics, "openclaw_autoupdate_applied_total", **HELPER)
        return checks, applied, value(metrics, "openclaw_autoupdate_rollbacks_total", **HELPER)

    metrics.update_checked("team", "helper", "success")
    assert counts() == ({"success": 1, "error": 0}, 0, 0)

    metrics.update_checked("team", "helper", "error")
    metrics.update_applied("team", "helper")
    metrics.update_applied("team", "helper")
    metrics.update_rolled_back("team", "helper")
    assert counts() == ({"success": 1, "error": 1}, 2, 1)


def test_a_process_that_resumes_an_update_counts_rollbacks_from_zero_without_a_check(metrics):
    observe(metrics, phase="Updating")
    assert value(metrics, "openclaw_autoupdate_rollbacks_total", **HELPER) == 0


def test_only_an_instance_with_a_backup_reports_its_time(metrics):
    observe(metrics, name="other")
    metrics.backed_up("team", "helper", 1_700_000_000)
    metrics.backed_up("team", "helper", 1_700_086_400)

    (last,) = samples(metrics, "openclaw_backup_last_success_timestamp_seconds")
    assert (last.labels, last.value) == (HELPER, 1_700_086_400)


def test_forgetting_an_instance_drops_all_its_series_and_no_others(metrics):
    for namespace in ("team", "other"):
        observe(metrics, namespace=namespace)
        metrics.reconciled(namespace, "helper", "error", 1)
        metrics.creation_failed(namespace, "helper", "Service")
        metrics.update_checked(namespace, "helper", "error")
        metrics.backed_up(namespace, "helper", 1_700_000_000)
    assert value(metrics, "openclaw_managed_instances") == 2

    metrics.forget("other", "helper")
    metrics.forget("other", "never-seen")

    assert b'"other"' not in generate_latest(metrics.registry)
    assert value(metrics, "openclaw_managed_instances") == 1
    assert value(metrics, "openclaw_resource_creation_failures_total", **HELPER, resource="Service") == 1


def test_the_process_reports_under_the_names_of_controller_runtime(metrics):
    waiting = []
    metrics.track_queue("openclawinstance", waiting.__len__)
    waiting += ["a", "b"]
    for status in (200, 200, None):
        metrics.requested("GET", status)
    lease = {"name": "openclaw-operator.openclaw.rocks"}
    assert value(metrics, "leader_election_master_status", **lease) == 0
    metrics.leading(True)

    assert value(metrics, "workqueue_depth", name="openclawinstance", controller="openclawinstance") == 2
    assert value(metrics, "rest_client_requests_total", method="GET", code="200") == 2
    assert value(metrics, "rest_client_requests_total", method="GET", code="<error>") == 1
    assert value(metrics, "leader_election_master_status", **lease) == 1
    assert value(metrics, "process_resident_memory_bytes") > 0
