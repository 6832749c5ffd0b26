"""Each check can fail: evidence of a good run is spoiled in one way at a time."""

from dataclasses import replace
from types import SimpleNamespace as Row

import pytest

from tests.chaos import checks
from tests.chaos.callers import Exchange


def exchange(action, status, request_id=None, *, at=0, took=1, made=None):
    times = {"began": at, "ended": at + took}
    return Exchange(action=action, agent_id="a", api="api", status=status, request_id=request_id, made=made, **times)


def event(action, request_id=None, **details):
    return {"action": action, "requestId": request_id, "resource": {"id": "a"}, "details": details}


def writes(*lines):
    """Each is "process transaction what"."""
    parts = (line.split(" ", 2) for line in lines)
    return [Row(lane="a", process=process, transaction=xid, what=what) for process, xid, what in parts]


def agent(desired="running", active="r1", candidate=None):
    return {"a": Row(desired=desired, active=active, candidate=candidate)}


CREATED, ASKED = event("openclaw.agents.create", "q1"), event("openclaw.agents.deploy", "q2", revisionId="r1")
ENDED = event("reconcile", revisionId="r1")
FIRST = {"r1": Row(agent_id="a", number=1, state="succeeded")}
GOOD = checks.Evidence(
    exchanges=[
        exchange("create", 201, "q1"),
        exchange("deploy", 202, "q2", made="r1"),
        exchange("stop", 503, "q3", at=100),
        exchange("stop", None, at=50),
    ],
    agents=agent(),
    revisions=FIRST,
    events=[CREATED, ASKED, ENDED],
    chain_links=3,
    chain_faults=[],
    workloads={"a": ["r1"]},
    unfinished=[],
    writes=writes("w1 1 claim", "w2 2 recovery", "w2 3 claim", "w2 4 release", "w2 4 change of audit_events"),
    outages=[(100, 130)],
    absences={"api": [(50, 60)]},
    probes=[(101, "a", 200)],
    kept_locks=[],
    late_calls=1,
    log=['{"event":"worker.started"}'],
)
SPOILED = {
    checks.acknowledged_writes_exist: [
        {"events": [CREATED, ENDED]},
        {"events": [CREATED, ASKED, ASKED, ENDED]},
        {"revisions": {}},
        {"exchanges": [exchange("deploy", 409, "q2")]},
        {"exchanges": [exchange("delete", 202, "q9")]},
    ],
    checks.agents_are_as_the_log_says: [
        {"agents": {}},
        {"agents": agent("stopped")},
        {"events": [CREATED, ASKED, ENDED, event("openclaw.agents.delete")]},
        {"events": [CREATED, ASKED]},
        {"events": [CREATED, ASKED, ENDED, ENDED]},
    ],
    checks.audit_chain_verifies: [{"chain_links": 2}, {"chain_faults": [{"kind": "changed"}]}],
    checks.only_active_revisions_run: [
        {"workloads": {}},
        {"workloads": {"a": ["r0"]}},
        {"workloads": {"a": ["r0", "r1"]}},
        {"agents": agent("stopped", None)},
        {"agents": {}},
        {"agents": agent(candidate="r2")},
        {"revisions": FIRST | {"r2": Row(agent_id="a", number=2, state="succeeded")}},
    ],
    checks.no_work_is_stuck: [{"unfinished": [("key", "claimed")]}, {"kept_locks": ["worker-1.1"]}],
    checks.no_stale_worker_has_written: [
        {"writes": writes("w1 1 claim", "w2 2 recovery", "w1 3 change of agents")},
        {"writes": writes("w1 1 claim", "w2 2 recovery", "w2 3 claim", "w1 4 release")},
        {"writes": writes("w1 1 claim", "w1 2 release", "w1 3 change of agents")},
        {"writes": writes("w1 1 claim", "w1 2 write on an expired lease")},
        {"writes": writes("w1 1 claim", "w2 2 claim")},
    ],
    checks.the_api_answers: [
        {"exchanges": [exchange("read", 500)]},
        {"exchanges": [exchange("read", None)]},
        {"exchanges": [exchange("read", 200, at=100)]},
        {"exchanges": [exchange("read", 503, at=100, took=20)]},
    ],
    checks.running_agents_keep_serving: [{"probes": [(101, "a", 503)]}],
    checks.no_process_was_surprised: [
        {"log": ['{"code":"INTERNAL_ERROR"}']},
        {"log": ['{"event":"worker.error","cause":"TypeError at repairs.py:43"}']},
    ],
}


@pytest.mark.parametrize("check", SPOILED, ids=lambda check: check.__name__)
def test_a_check_passes_good_evidence_and_no_other(check):
    assert list(check(GOOD)) == []
    assert [change for change in SPOILED[check] if not list(check(replace(GOOD, **change)))] == []


def test_a_run_in_which_a_fault_never_happened_fails():
    def misses(evidence):
        return {line.partition("it has no ")[2] for line in checks.the_faults_happened(evidence)}

    quiet = replace(GOOD, writes=[], outages=[], late_calls=0)
    expected = {"expired leases", "late Driver calls", "503s in an outage", "turns served in an outage"}
    assert misses(quiet) - misses(GOOD) == expected
    assert {*SPOILED, checks.the_faults_happened} == set(checks.CHECKS)
