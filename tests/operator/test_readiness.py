import pytest

from clawplane.operator.reconcile.readiness import conclude
from clawplane.operator.reconcile.report import Report


@pytest.mark.parametrize(("stopped", "reason"), [(False, "StatefulSetScalingDown"), (True, "StatefulSetSuspended")])
def test_an_instance_with_no_pod_counts_as_suspended_only_when_none_is_on_its_way(stopped, reason):
    report = Report()
    conclude(report, None, [], suspended=True, busy=None, stopping=False, stopped=stopped)
    assert report.verdicts["StatefulSetReady"].reason == reason
