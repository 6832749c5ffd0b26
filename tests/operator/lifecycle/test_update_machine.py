from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clawplane.operator.crd.status import UpdateStatus
from clawplane.operator.crd.storage import AutoUpdate
from clawplane.operator.lifecycle.jobs import Progress
from clawplane.operator.lifecycle.update_machine import Facts, Work, advance, checked, is_due, work_of

DONE, FAILED = Progress(done=True), Progress(failed=True, cause="No bucket.")


class Run:
    """The machine in a world that is only its facts. Nothing but the stored state passes from step to step."""

    def __init__(self, **settings):
        chosen = AutoUpdate.model_validate({"enabled": True, **settings})
        self.facts = Facts(now=datetime(2026, 1, 1, tzinfo=UTC), settings=chosen, tag="1.0", backup_path="backup")
        self.state, self.events, self.work = UpdateStatus(), [], []
        self.tags = ("1.0", "1.1")

    def step(self, progress=DONE, minutes=0, **facts):
        self.facts = replace(self.facts, now=self.facts.now + timedelta(minutes=minutes, seconds=1), **facts)
        if is_due(self.state, self.facts):
            step = checked(self.state, self.facts, self.tags)
        else:
            if (work := work_of(self.state, self.facts)) != Work():
                self.work.append(work)
            if work.tag and progress.done:
                self.facts = replace(self.facts, tag=work.tag)
            step = advance(self.state, self.facts, progress)
        self.state = UpdateStatus.model_validate(step.state.model_dump(exclude_defaults=True))
        self.events += [event.reason for event in step.events]
        return self.state.update_phase

    def until(self, phase, **facts):
        assert any(self.step(**facts) == phase for _ in range(8)), self.state
        return self


def test_a_good_release_is_backed_up_for_applied_and_confirmed():
    run = Run().until("HealthCheck").until("", new_pod_ready=True)
    assert run.work == [Work(back_up_to="backup"), Work(tag="1.1", stop=True)]
    assert run.events == [
        "AutoUpdateAvailable",
        "PreUpdateBackupStarted",
        "PreUpdateBackupComplete",
        "AutoUpdateApplied",
        "AutoUpdateConfirmed",
    ]
    assert run.state.current_version == "1.1"


@pytest.mark.parametrize("failure", [{"minutes": 11}, {"new_pod_hopeless": True}, {"tag": "1.0"}])
def test_a_bad_one_puts_tag_and_data_back_and_is_not_tried_again(failure):
    run = Run().until("HealthCheck").until("RollingBack", **failure).until("")
    assert run.work[-1] == Work(restore_from="backup", tag="1.0", stop=True)
    assert (run.facts.tag, run.state.failed_version, run.state.rollback_count) == ("1.0", "1.1", 1)
    assert {run.step(minutes=1500) for _ in range(5)} == {""}


def test_the_old_pods_drain_does_not_count_against_the_new_one():
    run = Run().until("HealthCheck")
    assert run.step(minutes=11, old_pod_draining=True) == "HealthCheck"


def test_three_failures_pause_it_until_somebody_sets_a_tag():
    run = Run()
    for minor in 1, 2, 3:
        run.tags = (f"1.{minor}",)
        run.step(minutes=1500)
        run.until("HealthCheck", new_pod_hopeless=False).until("", new_pod_hopeless=True)
    run.tags = ("2.0",)
    assert (run.events[-1], {run.step(minutes=1500) for _ in range(5)}) == ("AutoUpdatePaused", {""})
    run.until("BackingUp", tag="1.4")


def test_a_failed_backup_gives_the_update_up_until_the_next_check():
    run = Run().until("BackingUp").until("", progress=FAILED)
    assert (run.facts.tag, run.state.pre_update_backup_path, run.state.failed_version) == ("1.0", "", "")
    assert {run.step() for _ in range(5)} == {""}
    run.step(minutes=1500)
    run.until("BackingUp")


def test_a_failed_restore_keeps_the_old_release_off_the_damaged_volume_until_its_owner_says():
    run = Run().until("HealthCheck").until("RollingBack", new_pod_hopeless=True)
    assert {run.step(FAILED, minutes=60) for _ in range(5)} == {"RollingBack"}
    run.until("", settings=AutoUpdate(enabled=True, rollbackOnFailure=False))
    assert run.work[-1] == Work(tag="1.0")


def test_with_no_rollback_a_failure_is_still_noted_for_the_fleet():
    run = Run(rollbackOnFailure=False, backupBeforeUpdate=False).until("HealthCheck").until("", minutes=11)
    assert (run.work, run.state.current_version, run.state.failed_version) == ([Work(tag="1.1")], "1.1", "1.1")


def test_suspension_stops_the_clock():
    run = Run().until("HealthCheck")
    assert [run.step(minutes=600, suspended=True), run.step(minutes=600, suspended=False), run.step(minutes=9)] == [
        "HealthCheck"
    ] * 3


@pytest.mark.parametrize("phase", ["BackingUp", "ApplyingUpdate", "HealthCheck"])
@pytest.mark.parametrize("choice", [{"tag": "3.0"}, {"pinned": True}])
def test_an_image_that_somebody_chooses_meanwhile_is_left_as_chosen(phase, choice):
    run = Run().until(phase)
    done = len(run.work)
    assert run.step(Progress(needs_stop=True), **choice) == phase  # a Job is still on the volume
    assert (run.step(**choice), run.work[done:], run.events[-1]) == ("", [], "AutoUpdateAborted")


@pytest.mark.parametrize(
    "hindrance", [{"serving": False}, {"objection": lambda version: "Halted."}, {"tag": "nightly"}, {"pinned": True}]
)
def test_nothing_begins_while_there_is_a_hindrance(hindrance):
    run = Run()
    assert {run.step(**hindrance) for _ in range(5)} == {""}


def test_a_failed_check_counts_as_a_check():
    run = Run()
    run.tags = OSError("The registry is down.")
    for _ in range(5):
        run.step()
    assert (run.events, run.state.last_update_error) == (["AutoUpdateCheckFailed"], "The registry is down.")


happenings = st.fixed_dictionaries(
    {"progress": st.sampled_from([DONE, DONE, FAILED, Progress()]), "minutes": st.sampled_from([0, 0, 20, 1500])},
    optional={"suspended": st.booleans(), "new_pod_hopeless": st.booleans()},
)


@given(st.lists(happenings, max_size=30))
def test_whatever_happens_a_release_that_is_never_ready_ends_undone(history):
    run = Run()
    for happening in history:
        run.step(**happening)
    for _ in range(10):
        run.step(minutes=20, suspended=False)

    assert (run.state.update_phase, run.facts.tag) == ("", "1.0")
    tags = [work for work in run.work if work.tag]
    assert not tags or tags[-1] == Work(restore_from="backup", tag="1.0", stop=True)
