"""Taking, restoring and keeping snapshots, through the API and the worker."""

import asyncio
import hashlib
import os
import threading
from dataclasses import replace
from datetime import timedelta

import pytest

from clawplane.contracts import DependencyUnavailableError, NotReadyError, NotSupportedError, RevisionFailedError
from clawplane.control.metrics import Metrics
from clawplane.control.snapshots import records, safeguards, schedules, taking, transfer, upkeep
from clawplane.control.snapshots.gauges import snapshot_gauges
from clawplane.control.snapshots.plans import is_newer
from clawplane.control.snapshots.stores import DirectoryStore
from clawplane.control.work.job import Job
from clawplane.control.work.queue import Queue
from clawplane.server.worker import HANDLERS
from clawplane.testing.waiting import until
from tests.support.crashes import crashing, outliving
from tests.support.snapshots import MEMORY, ended, live_plane, member, remembering, snapshot_plane, sweep, taken, tar

__all__ = ["live_plane", "snapshot_plane"]

OLDER, NEWER = "2026.9.5", "2026.10.1"


@pytest.fixture
def store(live_plane):
    return live_plane.plane.snapshots.store


def fill(store):
    store.inner = DirectoryStore(store.root, reserve_bytes=2**62)


def restore(api, agent, snapshot, **more):
    return api.post(f"agents/{agent['id']}/restore", {"snapshotId": snapshot["id"], **more})


def upload(api, content, version="2026.9.6", **fields):
    pending = api.post("snapshots", {"openclawVersion": version, **fields}).data
    return api.put(f"snapshots/{pending['id']}/archive", raw=content, headers={"content-type": "application/x-tar"})


def pin(api, agent, version):
    return api.patch(
        f"agents/{agent['id']}", {"configurationId": agent["configurationId"], "openclawVersion": version}
    ).data


def listed(api, *fields):
    return [tuple(each.get(field) for field in fields) for each in api.get("snapshots").data]


def deletion(api, agent, query=""):
    """The error that it ends with, or None once the Agent is gone."""
    assert api.delete(f"agents/{agent['id']}{query}").status == 202
    read = lambda: api.get(f"agents/{agent['id']}/operation")  # noqa: E731
    last = until(lambda: ((seen := read()).status == 404 or seen.data["status"] == "failed") and seen)
    return None if last.status == 404 else last.data["error"]


def is_intact(live, agent, memory):
    seen = live.api.agent(agent)
    assert (seen["status"], seen["desiredRuntimeState"]) == ("active", "running")
    assert live.compute.serving[agent["id"]].id == seen["activeRevisionId"]
    return live.compute.states[agent["id"]] == {MEMORY: memory}


def test_a_restore_brings_the_state_back_and_saves_what_it_replaces(live_plane, api, store):
    agent = remembering(live_plane, b"monday's secret")
    monday = taken(api, agent)
    live_plane.compute.states[agent["id"]] = {MEMORY: b"tuesday"}

    revision = restore(api, agent, monday).data
    assert api.finished(revision)["error"] is None

    assert is_intact(live_plane, agent, b"monday's secret")
    assert listed(api, "reason", "status", "beforeRevisionId") == [
        ("restore", "ready", revision["id"]),
        ("manual", "ready", None),
    ]
    [stored] = store.files(monday)
    assert (stored.stat().st_size, stored.stat().st_mode & 0o777) == (monday["storedBytes"], 0o600)
    assert b"secret" not in stored.read_bytes()
    assert "monday's secret" in api.get(f"snapshots/{monday['id']}/export").text
    about_it = [
        each["action"] for each in live_plane.events() if each.get("details", {}).get("snapshotId") == monday["id"]
    ]
    assert about_it == [
        *("openclaw.snapshots.take", "openclaw.snapshots.capture", "reconcile"),
        *("openclaw.snapshots.restore", "openclaw.snapshots.export"),
    ]
    assert api.finished(restore(api, agent, api.get("snapshots").data[0], skipSnapshot=True).data)["error"] is None
    assert is_intact(live_plane, agent, b"tuesday")
    assert len(api.get("snapshots").data) == 2


def test_a_damaged_snapshot_or_a_full_disk_leaves_the_state_intact(live_plane, api, store):
    agent = remembering(live_plane, os.urandom(1_500_000))
    snapshot, other = taken(api, agent), taken(api, agent)
    live_plane.compute.states[agent["id"]] = {MEMORY: b"now"}
    [stored] = store.files(snapshot)
    whole = stored.read_bytes()

    def failure():
        error = api.finished(restore(api, agent, snapshot).data)["error"]
        assert is_intact(live_plane, agent, b"now")
        return f"{error['code']}: {error['message']}"

    for content, reason in [
        (whole[:-20], "is cut short"),
        (whole[:-1000] + bytes([whole[-1000] ^ 1]) + whole[-999:], "was altered"),
        (store.files(other)[0].read_bytes(), "does not open"),
        (b"", "is missing from the store"),
    ]:
        stored.write_bytes(content)
        assert f"SNAPSHOT_DAMAGED: Snapshot {snapshot['id']} {reason}" in failure()
    assert api.get(f"snapshots/{snapshot['id']}/export").status == 409

    stored.write_bytes(whole)
    live_plane.compute.fail("stage_state", RevisionFailedError("No room.", code="INSUFFICIENT_DISK"), times=1)
    assert failure() == "INSUFFICIENT_DISK: No room."
    live_plane.compute.fail("activate_revision", RevisionFailedError("It crashed."), number=7)
    assert failure() == "RUNTIME_STARTUP_FAILED: It crashed."
    fill(store)
    assert "store is full" in failure()


def test_an_importer_goes_on_with_their_conversations_and_can_claim_no_one_elses(live_plane, api):
    agent = remembering(live_plane, b"")

    def key_after_restoring(snapshot):
        revision = api.post(f"agents/{agent['id']}/restore", {"snapshotId": snapshot["id"]}).data
        assert api.finished(revision)["status"] == "succeeded"
        api.chat(agent, user="cli")
        return live_plane.gateway.turns[-1][1]["user"]

    state, own = tar(member(MEMORY)), taken(api, agent)
    former = hashlib.sha256(b"someone-elsewhere\0cli").hexdigest()[:32]
    assert key_after_restoring(upload(api, state, callerId="someone-elsewhere").data) == former
    later = taken(api, agent)
    assert (later["callerId"], own["callerId"]) == ("someone-elsewhere", own["createdBy"])

    present = key_after_restoring(own)
    assert present != former
    assert key_after_restoring(later) == former
    assert key_after_restoring(upload(api, state, callerId=agent["servicePrincipalId"]).data) == present


def test_a_bad_upload_is_refused_and_leaves_nothing(live_plane, api, store):
    sweep(live_plane)
    good, before = tar(member(MEMORY, content=b"x" * 3000)), store.files()

    for content, reason in [
        (tar(member(".openclaw/../../x")), "outside"),
        (good[:2000], "cut short"),
        (tar(), "no .openclaw"),
    ]:
        answer = upload(api, content)
        assert (answer.status, reason in answer.message) == (400, True)
    pending = api.post("snapshots", {"openclawVersion": OLDER}).data
    too_long = {"content-type": "application/x-tar; charset=binary", "content-length": "8000001"}
    assert api.put(f"snapshots/{pending['id']}/archive", headers=too_long).status == 413
    fill(store)
    assert "store is full" in upload(api, good).message
    assert (api.get("snapshots").data, store.files()) == ([], before)

    abandoned = api.post("snapshots", {"openclawVersion": OLDER}).data
    assert restore(api, api.new_agent(), abandoned).outcome == (409, "SNAPSHOT_NOT_READY")
    live_plane.clock.ahead = timedelta(minutes=3)
    sweep(live_plane)
    assert api.get("snapshots").data == []


def test_an_agents_own_archive_is_not_trusted_and_a_failure_is_announced(live_plane, api, store, monkeypatch):
    told = []
    monkeypatch.setattr(records, "announce", lambda *event: asyncio.sleep(0, told.append(event[1::2])))
    agent = remembering(live_plane, b"")
    live_plane.compute.states[agent["id"]] = {"../neighbour": b"x"}

    failed = taken(api, agent)

    assert (failed["status"], failed["error"]["code"], store.files(failed)) == ("failed", "ARCHIVE_INVALID", [])
    assert [(event, data["snapshotId"], data["agentName"]) for event, data in told] == [
        ("snapshot.failed", failed["id"], "helper")
    ]


def test_state_from_a_newer_release_is_refused(api):
    agent, snapshot = api.new_agent(), upload(api, tar(member(MEMORY)), NEWER).data

    refused = restore(api, agent, snapshot)
    assert (refused.outcome, f"Set openclawVersion to {NEWER}" in refused.message) == ((409, "SNAPSHOT_TOO_NEW"), True)
    assert api.post(f"agents/{agent['id']}/snapshots").status == 409
    pin(api, agent, NEWER)
    assert api.finished(restore(api, agent, snapshot).data)["error"] is None
    assert listed(api, "reason") == [("upload",)]


def test_releases_are_ordered():
    order = ["2026.9.6", "2026.10.1-beta.2", "2026.10.1-beta.10", "2026.10.1", "2026.10.1-1", "2027.1.1"]
    assert all(is_newer(a, b) == (order.index(a) > order.index(b)) for a in order for b in order)
    assert not is_newer("2026.9.6", "latest")


def test_a_version_change_takes_a_snapshot_that_brings_back_version_and_state(live_plane, api):
    agent = remembering(live_plane, b"old schema", openclawVersion=OLDER)
    api.deployed(agent)
    assert listed(api) == []

    live_plane.compute.fail("read_state", NotReadyError("Starting a pod", recheck_seconds=0.01), times=2)
    upgraded = api.deployed(pin(api, agent, NEWER))
    live_plane.compute.states[agent["id"]] = {MEMORY: b"new schema"}

    [snapshot] = api.get("snapshots").data
    assert (snapshot["reason"], snapshot["openclawVersion"], snapshot["beforeRevisionId"]) == (
        "upgrade",
        OLDER,
        upgraded["id"],
    )
    back = restore(api, agent, snapshot, revisionId=snapshot["revisionId"]).data
    assert (api.finished(back)["error"], back["harness"]["version"]) == (None, OLDER)
    assert is_intact(live_plane, agent, b"old schema")


def test_a_failed_automatic_snapshot_stops_the_change_until_it_is_waived(live_plane, api, store):
    agent = remembering(live_plane, b"precious", openclawVersion=OLDER)
    fill(store)

    for error in api.finished(api.deploy(pin(api, agent, NEWER)))["error"], deletion(api, agent):
        assert (error["code"], "--no-snapshot" in error["message"]) == ("SNAPSHOT_FAILED", True)
        assert is_intact(live_plane, agent, b"precious")
    assert listed(api, "reason", "status") == [("delete", "failed"), ("upgrade", "failed")]

    assert api.finished(api.post(f"agents/{agent['id']}/deploy?skipSnapshot=true").data)["error"] is None
    assert deletion(api, agent, "?skipSnapshot=true") is None
    assert len(api.get("snapshots").data) == 2


def test_an_unreadable_revision_fails_the_snapshot_with_the_way_past_it(live_plane, api):
    agent = remembering(live_plane, b"precious", openclawVersion=OLDER)
    live_plane.settle()
    spoil = """UPDATE occ.revisions SET content = content::jsonb || '{"harness": 7}' WHERE agent_id = %s"""
    live_plane.sql(spoil, agent["id"])

    for error in api.finished(api.deploy(pin(api, agent, NEWER)))["error"], deletion(api, agent):
        assert (error["code"], "--no-snapshot" in error["message"]) == ("SNAPSHOT_FAILED", True)
        assert is_intact(live_plane, agent, b"precious")
    assert deletion(api, agent, "?skipSnapshot=true") is None


@pytest.mark.parametrize("outcome", ["ready", "failed"])
def test_a_snapshot_does_not_use_up_the_deadline_of_a_deploy_that_it_holds_up(live_plane, api, store, outcome):
    agent = remembering(live_plane, b"x")
    live_plane.compute.fail("prepare_revision", NotReadyError("Pulling the image", recheck_seconds=0.05))
    revision = api.deploy(agent)
    clock = "SELECT phase_started_at FROM occ.controller_work WHERE revision_id = %s AND attempted_at IS NOT NULL"
    before = until(lambda: live_plane.sql(clock, revision["id"]))
    if outcome == "failed":
        fill(store)

    assert taken(api, agent)["status"] == outcome
    until(lambda: live_plane.sql(clock, revision["id"]) > before)
    live_plane.compute.before.clear()
    assert api.finished(revision)["error"] is None


def test_a_stopped_agent_stays_stopped_when_its_deletion_is_called_off(live_plane, api, store):
    agent = remembering(live_plane, b"")
    live_plane.compute.fail("stop_agent", NotReadyError("Draining", recheck_seconds=0.05))
    live_plane.compute.fail("read_state", NotReadyError("Starting a pod", recheck_seconds=0.05))
    api.post(f"agents/{agent['id']}/stop")
    api.delete(f"agents/{agent['id']}")
    superseded = "SELECT FROM occ.controller_work WHERE agent_id = %s AND kind = 'agent_stop' AND state = 'succeeded'"
    until(lambda: live_plane.sql(superseded, agent["id"]))
    fill(store)
    live_plane.compute.before.clear()
    live_plane.settle()

    assert api.get(f"agents/{agent['id']}/operation").data["error"]["code"] == "SNAPSHOT_FAILED"
    assert (api.agent(agent)["desiredRuntimeState"], agent["id"] in live_plane.compute.serving) == ("stopped", False)


def test_a_driver_that_cannot_read_this_state_holds_nothing_up(live_plane, api):
    agent = remembering(live_plane, b"")
    live_plane.compute.fail("read_state", NotSupportedError("Not this kind."))

    assert (deletion(api, agent), listed(api)) == (None, [])


def test_a_deletion_that_hangs_on_its_snapshot_can_be_told_to_go_on(live_plane, api, store, monkeypatch):
    monkeypatch.setattr(transfer, "HEARTBEAT_SECONDS", 0.02)
    agent, hanging = remembering(live_plane, b"x"), threading.Event()
    live_plane.compute.before["read_state_midway"] = lambda _: hanging.set() or asyncio.Future()
    api.delete(f"agents/{agent['id']}")
    assert hanging.wait(30)
    [pending] = api.get("snapshots").data

    assert deletion(api, agent, "?skipSnapshot=true") is None
    assert (listed(api), store.files(pending)) == ([], [])


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_waiver_that_arrives_while_a_deletion_is_being_called_off_is_not_lost(
    live_plane, api, store, monkeypatch, moment
):
    agent, answers = remembering(live_plane, b"x"), []
    fill(store)

    async def insist(now):
        if now == moment and not answers:
            answers.append(await asyncio.to_thread(api.delete, f"agents/{agent['id']}?skipSnapshot=true"))

    async def call_off(job):
        await insist("before")
        await safeguards.call_off_deletion(job)
        await insist("after")

    monkeypatch.setitem(HANDLERS, "agent_delete", replace(HANDLERS["agent_delete"], undo=call_off))
    api.delete(f"agents/{agent['id']}")
    live_plane.settle()

    assert ([each.status for each in answers], api.get(f"agents/{agent['id']}").status) == ([202], 404)


def test_a_restore_stages_once_however_long_its_automatic_snapshot_waits(live_plane, api):
    agent = remembering(live_plane, b"monday")
    monday = taken(api, agent)
    live_plane.compute.fail("read_state", NotReadyError("Starting a pod", recheck_seconds=0.01), times=3)
    live_plane.compute.calls.clear()

    assert api.finished(restore(api, agent, monday).data)["error"] is None
    steps = [step for step, _ in live_plane.compute.calls]
    assert (steps.count("stage_state"), steps.count("read_state")) == (1, 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [('{"harness": 7}', "Revision 1 cannot be read"), ('{"compute": {"id": "other"}}', "Another Compute Driver")],
)
def test_a_scheduled_snapshot_that_cannot_be_taken_is_reported(live_plane, api, change, cause):
    agent = remembering(live_plane, b"x")
    webhook = api.post("webhooks", {"name": "a", "url": "http://127.0.0.1:1/", "events": ["snapshot.failed"]}).data
    live_plane.settle()
    live_plane.sql("UPDATE occ.revisions SET content = content::jsonb || %s WHERE agent_id = %s", change, agent["id"])
    api.put(f"agents/{agent['id']}/snapshot-schedule", {"everyHours": 6, "keep": 2})
    live_plane.run(schedules.start_due(live_plane.plane))

    [failed] = until(lambda: api.get("snapshots").data)
    assert (failed["status"], failed["reason"], cause in failed["error"]["message"]) == ("failed", "schedule", True)
    [delivery] = api.get(f"webhooks/{webhook['id']}/deliveries").data
    assert delivery["event"]["data"]["snapshotId"] == failed["id"]
    api.delete(f"agents/{agent['id']}/snapshot-schedule")


def test_an_agent_that_stalls_its_snapshot_loses_it(live_plane, api, monkeypatch):
    monkeypatch.setattr(transfer, "HEARTBEAT_SECONDS", 0.02)
    monkeypatch.setattr(transfer, "STALL_SECONDS", 0.05)
    live_plane.compute.before["read_state_midway"] = lambda _: asyncio.Future()

    assert taken(api, remembering(live_plane, b"x"))["error"]["code"] == "SNAPSHOT_STALLED"


def test_snapshots_outlive_their_agent_and_go_with_their_namespace(live_plane, api, store):
    agent = remembering(live_plane, b"last words")
    live_plane.compute.fail("read_state_midway", DependencyUnavailableError("The pod went away."), times=1)
    manual = api.post(f"agents/{agent['id']}/snapshots").data
    assert deletion(api, agent) is None
    assert listed(api, "reason", "status", "agentName") == [
        ("delete", "ready", "helper"),
        ("manual", "ready", "helper"),
    ]

    heir = api.new_agent("heir", configurationId=agent["configurationId"])
    assert api.finished(restore(api, heir, api.get("snapshots").data[0]).data)["error"] is None
    assert is_intact(live_plane, heir, b"last words")
    live_plane.clock.ahead = timedelta(days=31)
    sweep(live_plane)
    live_plane.clock.ahead = timedelta(0)
    assert (listed(api, "id"), len(store.files(manual))) == ([(manual["id"],)], 1)

    deletion(api, heir)
    api.delete(f"configurations/{agent['configurationId']}")
    assert api.delete("").status == 202
    live_plane.settle()
    sweep(live_plane)
    assert store.files(manual) == []


def test_a_schedule_keeps_the_newest_that_are_ready(live_plane, api, store):
    agent = remembering(live_plane, b"x")
    path, manual = f"agents/{agent['id']}/snapshot-schedule", taken(api, agent)
    api.put(path, {"everyHours": 6, "keep": 2})

    def at(hours):
        live_plane.clock.ahead = timedelta(hours=hours)
        live_plane.run(schedules.start_due(live_plane.plane))
        until(lambda: api.get(path).data["nextAt"] > live_plane.clock().isoformat())
        newest = ended(api, api.get("snapshots").data[0])
        sweep(live_plane)
        return newest

    first, same, second, third = at(0), at(5), at(7), at(14)
    fill(store)
    failed = at(21)

    assert same == first
    assert listed(api, "id") == [(each["id"],) for each in (failed, third, second, manual)]
    assert store.files(first) == []
    assert (api.delete(path).status, api.get(path).status) == (204, 404)


def test_a_snapshot_that_is_being_restored_cannot_be_deleted(live_plane, api):
    agent = remembering(live_plane, b"x")
    snapshot = taken(api, agent)
    live_plane.compute.fail("stage_state", NotReadyError("Starting a pod", recheck_seconds=0.05))
    revision = restore(api, agent, snapshot).data

    assert api.delete(f"snapshots/{snapshot['id']}").status == 409
    live_plane.compute.before.clear()
    api.finished(revision)
    assert api.delete(f"snapshots/{snapshot['id']}").status == 204


def test_reading_anothers_state_takes_administer_on_that_agent(live_plane, api):
    mine, theirs = remembering(live_plane, b"mine", "mine"), remembering(live_plane, b"theirs", "theirs")
    private, uploaded = taken(api, theirs), upload(api, tar(member(MEMORY))).data
    principal_id, program = api.new_program()
    api.bind(principal_id, api.namespace_id, "namespace:read")
    api.bind(principal_id, mine["id"], "agent:read", "agent:operate")
    own = taken(program, mine)

    def reach(snapshot):
        path = f"snapshots/{snapshot['id']}"
        return [
            program.get(f"{path}/export").status,
            program.get(f"{path}/draft").status,
            restore(program, mine, snapshot).status,
        ]

    assert (listed(program, "id"), reach(own)) == ([(own["id"],)], [403] * 3)
    api.bind(principal_id, mine["id"], "agent:administer", "agent:deploy")
    api.bind(principal_id, mine["configurationId"], "configuration:read")
    assert [reach(private), reach(uploaded), reach(own)] == [[403] * 3, [403] * 3, [200, 200, 202]]
    assert program.delete(f"snapshots/{private['id']}").status == 403
    assert api.new_namespace("elsewhere").get(f"snapshots/{private['id']}/export").status == 404


def test_a_new_key_takes_over_and_the_old_one_can_go(live_plane, api, store):
    snapshot, keys = taken(api, remembering(live_plane, b"kept")), live_plane.plane.snapshots.keys
    export, old, new = f"snapshots/{snapshot['id']}/export", keys[0], os.urandom(32)

    keys[:] = [new]
    assert f"needs the key {snapshot['keyId']}" in api.get(export).message
    keys[:] = [new, old]
    sweep(live_plane)
    keys[:] = [new]
    assert "kept" in api.get(export).text

    metrics = Metrics("worker")
    live_plane.run(snapshot_gauges(metrics, live_plane.plane.db)())
    [stored] = next(each for each in metrics.collect() if each.name == "occ_snapshot_stored_bytes").samples
    assert stored.labels["key_id"] == live_plane.plane.snapshots.key_ids[0]
    assert stored.value == sum(file.stat().st_size for file in store.files())


def test_with_no_store_changes_go_on_and_a_snapshot_says_why_not(start_plane):
    live = start_plane()
    agent = remembering(live, b"")

    assert live.api.post(f"agents/{agent['id']}/snapshots").outcome == (409, "SNAPSHOTS_NOT_CONFIGURED")
    assert (deletion(live.api, agent), listed(live.api)) == (None, [])


def test_a_crash_at_any_step_leaves_one_whole_snapshot_and_no_orphan(start_plane, snapshot_plane, tmp_path):
    store = type(snapshot_plane.plane.snapshots.store)(tmp_path / "store")
    live = start_plane(worker=None, snapshots=replace(snapshot_plane.plane.snapshots, store=store))
    with live.working():
        agent = remembering(live, b"whole")
        live.settle()
    queue = Queue(live.plane.db, lease=timedelta(minutes=5))

    async def crashed_then_resumed(at):
        job = Job(live.plane, queue, await queue.claim())
        with crashing(at, live.plane.db, (store, "put")) as crash:
            await outliving(taking.take(job))
        live.sql("UPDATE occ.controller_work SET lease_expires_at = now() WHERE state = 'claimed'")
        if await queue.recover():
            await taking.take(Job(live.plane, queue, await queue.claim()))
        await upkeep.sweep(live.plane)
        return crash.happened

    for at in range(30):
        snapshot = live.api.post(f"agents/{agent['id']}/snapshots").data
        happened = live.run(crashed_then_resumed(at))
        assert "whole" in live.api.get(f"snapshots/{snapshot['id']}/export").text
        assert len(store.files()) == at + 1
        if not happened:
            break
    assert 5 < at < 29
