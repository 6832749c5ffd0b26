"""How SSH and Docker Compute read the report of a gateway that has ended."""

from types import SimpleNamespace

from clawplane.drivers.compute.hosted.berth import Run, Sighting
from clawplane.drivers.compute.hosted.verdicts import failed_trial
from clawplane.testing.deploys import Agent

REVISION = Agent(SimpleNamespace(default_openclaw_version="2026.9.6"), {}).revision()


def verdict_on(last_words, restarts):
    report = {"exitCode": 78, "output": [last_words]}
    return failed_trial(REVISION, Sighting(stage="trial", run=Run(state="down", restarts=restarts), report=report))


def test_only_a_start_that_lost_a_lease_is_tried_again():
    lost = "agent database maintenance lease core:agent-database-maintenance/global was lost"
    assert verdict_on(lost, restarts=1) is None
    assert verdict_on(lost, restarts=2).code == "RUNTIME_CPU_STARVED"
    assert verdict_on("It cannot go on.", restarts=0).code == "RUNTIME_STARTUP_FAILED"
