"""Backups, restores and updates with real Jobs, rclone and S3. The gateway is a stub, so that pods start quickly."""

import pytest

from clawplane.kube.kinds import CLAIM, CRON_JOB, JOB, POD, SECRET, STATEFUL_SET
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.lifecycle import bucket
from clawplane.operator.reconcile.view import View
from tests.support.kubernetes import HOST, condition

pytestmark = pytest.mark.cluster

NOTES = "/home/openclaw/.openclaw/workspace/notes.md"
QUICK = {"initialDelaySeconds": 0, "periodSeconds": 1}
STUB = {
    "image": {"repository": f"{HOST}:5000/stub", "tag": "1.0.0"},
    "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
    "gateway": {"enabled": False},
    "observability": {"metrics": {"enabled": False}},
    "probes": {"startup": {"enabled": False}, "readiness": QUICK},
}
YEARLY = {"backup": {"schedule": "0 0 1 1 *"}}
EXPENDABLE = {"storage": {"persistence": {"orphan": False}}}


def saying(name, words):
    return lambda instance: words in (condition(instance, name)[2] or "")


@pytest.fixture
async def agent(operator, space, s3):
    """Starts an instance that has a note on its volume. The namespace has an S3 Secret of its own."""
    space.patience = 150
    await space.secret("s3-backup-credentials", **s3.secret)

    async def start(spec=None):
        await space.put(INSTANCE, spec=STUB | (spec or {}))
        await space.status("Running")
        await space.inside(f"echo precious >{NOTES}")

    return start


def note_in(s3, path):
    return s3.read(f"{path}/workspace/notes.md").decode().strip()


def upstream_backup(s3, path, note):
    s3.write(f"{path}/openclaw.json", "{}")
    s3.write(f"{path}/workspace/notes.md", note)
    return path


async def restored(space, path):
    await space.until(
        INSTANCE, lambda live: live["status"].get("restoredFrom") == path and "restoreFrom" not in live["spec"]
    )
    await space.status("Running", RestoreComplete="RestoreSucceeded")
    return await space.inside(f"cat {NOTES}")


async def test_a_deletion_ends_correctly_with_the_operator_killed_at_each_step(agent, operator, space, s3):
    await agent(EXPENDABLE)
    operator.dying = True
    await space.kubectl("delete", "openclawinstance", "a", "--cascade=foreground", "--wait=false")

    await space.gone(INSTANCE)
    await space.gone(CLAIM, "a-data")
    await space.gone(JOB, "a-backup")
    (note,) = (path for path in s3.files(f"backups/{space.name}/a") if path.endswith("notes.md"))
    assert (s3.read(note), operator.deaths >= 5) == (b"precious\n", True)


async def test_restores_end_correctly_with_the_operator_killed_at_each_step(agent, operator, space, s3):
    await agent()
    first, second = (upstream_backup(s3, f"backups/{space.name}/old/{name}", name) for name in ("first", "second"))
    operator.dying = True
    for path, note in (first, "first"), (second, "second"):
        await space.edit(INSTANCE, {"spec": {"restoreFrom": path}})
        assert await restored(space, path) == note
    assert operator.deaths >= 14

    operator.dying = False
    await space.inside(f"echo since >{NOTES}")
    await space.edit(INSTANCE, {"spec": {"restoreFrom": second}})  # as a GitOps tool would
    await space.status("Running")
    assert await space.inside(f"cat {NOTES}") == "since"


async def test_updates_end_correctly_with_the_operator_killed_at_each_step(agent, operator, space, image_registry):
    await operator.restart(plain_http_registries=[image_registry.address])
    await agent()
    image_registry.push("stub", "0.9.0", "1.0.0", "1.0.0-slim", "1.1.0")  # the newest, which is bad, on the second page
    operator.dying = True
    await space.edit(INSTANCE, {"spec": {"autoUpdate": {"enabled": True}}})

    state = await space.update_ends(failedVersion="1.1.0")
    await space.status("Running")
    assert (state["currentVersion"], state["rollbackCount"], await space.inside(f"cat {NOTES}")) == (
        "1.0.0",
        1,
        "precious",
    )

    image_registry.push("stub", "1.2.0")
    overdue = {"status": {"autoUpdate": {"lastCheckTime": None}}}
    await space.api.patch(INSTANCE, space.key("a"), overdue, manager="test", subresource="status")
    state = await space.update_ends(currentVersion="1.2.0")
    assert (await space.get(POD, "a-0"))["spec"]["containers"][0]["image"].endswith(":1.2.0")
    assert not {"rollbackCount", "failedVersion", "lastUpdateError"} & state.keys()
    assert operator.deaths >= 25


async def test_a_restore_that_cannot_work_costs_neither_the_pod_nor_the_data(agent, operator, space, s3):
    await agent()
    pod, theirs = await space.pod_id(), upstream_backup(s3, "backups/rival/a/1", "theirs")
    upstream_backup(s3, f"backups/{space.name}/a/1", "ours")
    await space.edit(INSTANCE, {"metadata": {"labels": {"openclaw.rocks/tenant": "rival"}}})

    for path, cause in [
        (theirs, f"--allow-restore-from {space.name}=rival"),
        (f"backups/{space.name}/../rival/a/1", "plain path"),
        (f"backups/{space.name}/a/2", f"no backup at s3://agents/backups/{space.name}/a/2"),
        (f"backups/{space.name}/a", f"no backup at s3://agents/backups/{space.name}/a."),
    ]:
        await space.edit(INSTANCE, {"spec": {"restoreFrom": path}})
        await space.until(INSTANCE, lambda live, cause=cause: cause in (condition(live, "RestoreComplete")[2] or ""))
        await space.status("Running", RestoreComplete="RestoreFailed")
    assert (await space.pod_id(), await space.inside(f"cat {NOTES}")) == (pod, "precious")

    await operator.restart(restore_grants=[(space.name, "rival")])
    await space.edit(INSTANCE, {"spec": {"restoreFrom": theirs}})
    assert await restored(space, theirs) == "theirs"


async def test_each_fault_of_the_bucket_is_named_and_loses_nothing(agent, operator, space, s3):
    await agent(YEARLY | EXPENDABLE)
    await space.back_up_now()
    status = (await space.until(INSTANCE, lambda live: "lastBackupTime" in live["status"]))["status"]
    assert note_in(s3, status["lastBackupPath"]) == "precious"
    assert await space.get(SECRET, "a-s3-credentials") is None  # the namespace's own keys need no copy

    with s3.outage():
        await space.back_up_now(job="in-an-outage")
        await space.until(INSTANCE, saying("ScheduledBackupReady", "cannot be reached"))
        instance = await space.status("Running", ScheduledBackupReady="BackupFailed")
        await space.delete(JOB, "in-an-outage")
    assert instance["status"]["lastBackupTime"] == status["lastBackupTime"]

    await space.delete(SECRET, "s3-backup-credentials")
    await space.status("Running", ScheduledBackupReady="S3CredentialsMissing")
    assert await space.get(CRON_JOB, "a-backup-periodic")

    await space.secret("s3-backup-credentials", **s3.secret | {"S3_SECRET_ACCESS_KEY": "wrong"})
    await space.delete(INSTANCE)
    instance = await space.until(INSTANCE, saying("BackupComplete", "refused the credentials"))
    assert condition(instance, "BackupComplete")[1] == "BackupFailed"
    assert "deletionTimestamp" not in (await space.get(CLAIM, "a-data"))["metadata"]

    await space.secret("s3-backup-credentials", **s3.secret)
    await space.gone(INSTANCE)
    assert note_in(s3, instance["status"]["lastBackupPath"]) == "precious"


async def test_an_update_with_no_backup_to_go_back_to_never_stops_the_agent(agent, operator, space, s3, image_registry):
    await operator.restart(plain_http_registries=[image_registry.address])
    await agent()
    pod = await space.pod_id()
    image_registry.push("stub", "1.1.0")
    await space.secret("s3-backup-credentials", **s3.secret | {"S3_BUCKET": "mistyped"})
    await space.edit(INSTANCE, {"spec": {"autoUpdate": {"enabled": True}}})

    await space.events("AutoUpdateAborted")
    assert "mistyped does not exist" in (await space.update_ends(currentVersion="1.0.0"))["lastUpdateError"]
    assert await space.pod_id() == pod


async def test_the_shared_keys_are_copied_for_a_backup_that_outlives_the_instances_other_objects(
    operator, space, new_space, s3
):
    async with new_space() as home:
        await home.secret("s3-backup-credentials", **s3.secret)
        await operator.restart(home=home.name)
        space.patience = 150
        await space.put(INSTANCE, metadata={"labels": {"openclaw.rocks/tenant": space.name + "-t"}}, spec=STUB | YEARLY)
        await space.status("Running", ScheduledBackupReady="CronJobReady")
        assert (await space.get(SECRET, "a-s3-credentials"))["data"].keys() == {
            "S3_ACCESS_KEY_ID",
            "S3_SECRET_ACCESS_KEY",
        }
        async with operator.writing_nothing():
            await operator.restart()

        await space.kubectl("delete", "openclawinstance", "a", "--cascade=foreground")
    assert s3.files(f"backups/{space.name}-t/a")
    await space.gone(SECRET, "a-backup-credentials")
    assert await space.get(CLAIM, "a-data")


@pytest.mark.parametrize("secret", [{}, {"S3_BUCKET": "agents"}])
async def test_a_claim_that_was_to_go_stays_if_its_backup_was_never_made(operator, space, secret):
    await operator.deploy(YEARLY | EXPENDABLE)
    if secret:
        await space.secret("s3-backup-credentials", **secret)
        await space.status(ScheduledBackupReady="S3CredentialsMissing")
        await operator.settle()
    await space.delete(INSTANCE)
    if secret:
        await space.events("BackupCredentialsFailed")
        await space.until(INSTANCE, saying("BackupComplete", "lacks S3_ENDPOINT"))
        await space.delete(SECRET, "s3-backup-credentials")  # to make it anew
        await space.until(INSTANCE, saying("BackupComplete", "no Secret"))
        long_ago = {"status": {"backingUpSince": "2020-01-01T00:00:00Z"}}
        await space.api.patch(INSTANCE, space.key("a"), long_ago, manager="test", subresource="status")

    await space.gone(INSTANCE)
    await space.events("BackupTimedOut" if secret else "BackupSkipped")
    assert "deletionTimestamp" not in (await space.get(CLAIM, "a-data"))["metadata"]


@pytest.mark.parametrize("shared", [False, True])
async def test_a_last_backup_is_not_skipped_for_a_secret_that_no_cache_has_yet(
    operator, space, new_space, monkeypatch, shared
):
    get = View.get
    monkeypatch.setattr(bucket, "_FRESH_SECONDS", 3600)
    async with new_space() as home:
        await operator.restart(home=home.name)
        await operator.deploy(YEARLY)
        await space.status(ScheduledBackupReady="S3CredentialsMissing")
        monkeypatch.setattr(
            View, "get", lambda view, kind, name: None if name == bucket.SECRET_NAME else get(view, kind, name)
        )
        await (home if shared else space).secret(bucket.SECRET_NAME, S3_BUCKET="agents")
        await space.delete(INSTANCE)
        await space.until(INSTANCE, saying("BackupComplete", "lacks S3_ENDPOINT"))


async def test_a_new_instance_does_not_start_before_its_restore(operator, space):
    await operator.apply({"restoreFrom": f"backups/{space.name}/a/1"})
    instance = await space.status("Restoring", RestoreComplete="RestoreFailed")
    assert "no Secret s3-backup-credentials" in condition(instance, "Ready")[2]
    assert await space.get(STATEFUL_SET) is None

    instance = await operator.deploy({})
    assert condition(instance, "RestoreComplete") == (None, None, None)


async def test_each_replica_of_an_autoscaled_instance_has_its_own_schedule(operator, space, s3):
    await space.secret("s3-backup-credentials", **s3.secret)
    await operator.apply(YEARLY | {"availability": {"autoScaling": {"enabled": True}}})
    await space.until(CRON_JOB, bool, "a-backup-periodic")
    await space.kubectl("scale", "statefulset/a", "--replicas=2")

    pod = (await space.until(CRON_JOB, bool, "a-backup-periodic-1"))["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert pod["volumes"][0]["persistentVolumeClaim"]["claimName"] == "data-a-1"
    assert {"name": "BACKUP_PATH", "value": f"backups/{space.name}/a/periodic-replica-1"} in pod["containers"][0]["env"]
