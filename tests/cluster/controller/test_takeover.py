"""Objects as the Go operator leaves them, written here from its documented behaviour."""

import pytest

from clawplane.kube.kinds import CLAIM, CONFIG_MAP, DEPLOYMENT, JOB, POD, SECRET, SERVICE, STATEFUL_SET
from clawplane.operator.crd.instance import INSTANCE
from tests.support.kubernetes import condition

pytestmark = pytest.mark.cluster

SELECTOR = {"app.kubernetes.io/name": "openclaw", "app.kubernetes.io/instance": "a"}
LABELS = SELECTOR | {"app.kubernetes.io/managed-by": "openclaw-operator"}
HARDENED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
SPEC = {
    "image": {"tag": "1.0.0"},
    "env": [{"name": "HOME", "value": "/mine"}],
    "envFrom": [{"secretRef": {"name": "keys"}}],
}
TEMPLATE = {
    "metadata": {
        "labels": LABELS,
        "annotations": {"openclaw.rocks/config-hash": "0" * 16, "openclaw.rocks/secret-hash": "1" * 16},
    },
    "spec": {
        "nodeSelector": {"no-such": "node"},
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "initContainers": [
            {"name": name, "image": "busybox", "securityContext": HARDENED} for name in ("init-config", "init-pip")
        ],
        "containers": [
            {
                "name": "openclaw",
                "image": "ghcr.io/openclaw/openclaw:1.0.0",
                "env": [
                    {"name": name, "value": value}
                    for name, value in (("HOME", "/h"), ("STALE", "1"), ("HOME", "/mine"))
                ],
                "securityContext": HARDENED,
            },
            {"name": "stale", "image": "i", "securityContext": HARDENED},
        ],
        "volumes": [{"name": "config", "configMap": {"name": "a-config"}}, {"name": "stale", "emptyDir": {}}],
    },
}


@pytest.fixture
async def go_operator(operator, space):
    """Stops ours, and lays out a running instance. It gives a way to write more as the Go operator."""
    await operator.stop()
    await space.secret("keys", KEY="1")
    await operator.apply(SPEC)
    instance = await space.edit(INSTANCE, {"metadata": {"finalizers": ["openclaw.rocks/finalizer"]}}, manager="manager")
    owner = {"apiVersion": INSTANCE.api_version, "kind": INSTANCE.name, "name": "a", "uid": instance["metadata"]["uid"]}

    async def write(kind, name="a", labels=LABELS, annotations=None, **body):
        if kind is INSTANCE:
            return await space.api.patch(kind, space.key(name), body, manager="manager", subresource="status")
        metadata = {"labels": labels, "annotations": annotations, "ownerReferences": [owner | {"controller": True}]}
        return await space.api.create(
            kind, kind.document(space.key(name)._asdict() | metadata, **body), manager="manager"
        )

    fixed = {
        "selector": {"matchLabels": SELECTOR},
        "serviceName": "a",
        "podManagementPolicy": "Parallel",
        "revisionHistoryLimit": 10,
    }
    ports = [{"name": "gateway", "port": 18789, "targetPort": 18790}, {"name": "stale", "port": 1}]
    size = {"requests": {"storage": "10Gi"}}
    await write(SECRET, "a-gateway-token", stringData={"token": "the token"})
    await write(
        CONFIG_MAP, "a-config", data={"openclaw.json": '{"gateway": {"auth": {"token": "the token"}}}', "stale": "1"}
    )
    await write(CONFIG_MAP, "a-workspace", data={"ENVIRONMENT.md": "Theirs."})
    await write(CLAIM, "a-data", spec={"accessModes": ["ReadWriteOnce"], "storageClassName": "none", "resources": size})
    await write(SERVICE, annotations={"stale": "1"}, spec={"selector": SELECTOR, "ports": ports})
    await write(STATEFUL_SET, spec=fixed | {"replicas": 1, "template": TEMPLATE})
    await write(INSTANCE, status={"phase": "Running", "observedGeneration": 1})
    await operator.report_pod()
    return write


async def untouchable(space):
    kept = [
        await space.get(CONFIG_MAP, "a-config"),
        await space.get(CONFIG_MAP, "a-workspace"),
        await space.get(SECRET, "a-gateway-token"),
    ]
    return await space.pod_id(), await space.template(), kept, (await space.get(SERVICE))["spec"]["clusterIP"]


async def test_a_running_instance_is_adopted_and_its_pod_left_alone(go_operator, operator, space):
    before = await untouchable(space)
    await space.edit(SERVICE, {"metadata": {"annotations": {"by-hand": "1"}}})
    operator.dying, space.patience = True, 150
    operator.start()
    await space.status("Running", ServiceReady="ServiceCreated")
    operator.dying = False

    await operator.apply(SPEC | {"networking": {"service": {"annotations": {"new": "1"}}}})
    service = await space.until(SERVICE, lambda live: "new" in live["metadata"]["annotations"])
    async with operator.writing_nothing():
        await operator.restart()
    assert await untouchable(space) == before
    assert [port["name"] for port in service["spec"]["ports"]] == ["gateway", "canvas", "metrics"]
    assert service["metadata"]["annotations"].keys() & {"stale", "by-hand"} == {"by-hand"}
    assert "ownerReferences" not in (await space.get(CLAIM, "a-data"))["metadata"]


@pytest.mark.parametrize("dying", [False, True])
async def test_the_first_change_of_an_input_replaces_the_template_once_and_wholly(go_operator, operator, space, dying):
    operator.start()
    await space.events("Adopted")
    await operator.settle()
    operator.dying = dying
    await space.secret("keys", KEY="2")

    live = await space.until(STATEFUL_SET, lambda live: "openclaw.rocks/applied" in live["metadata"]["annotations"])
    pod = live["spec"]["template"]["spec"]
    assert [each["name"] for each in pod["initContainers"]] == ["init-config", "init-uv"]
    assert "stale" not in str(pod).lower()
    assert [each["value"] for each in pod["containers"][0]["env"] if each["name"] == "HOME"] == ["/mine"]
    assert len((await space.kubectl("get", "controllerrevisions", "--output=name")).stdout.split()) <= 2
    assert not {"stale", "the token"} & {
        *(data := (await space.get(CONFIG_MAP, "a-config"))["data"]),
        *data["openclaw.json"].split('"'),
    }

    operator.dying = False
    await operator.deploy(SPEC | {"observability": {"metrics": {"enabled": False}}})
    assert "otel" not in str(await space.template())


async def test_a_change_that_the_go_operator_never_saw_is_carried_out(go_operator, operator, space):
    await operator.apply(SPEC | {"image": {"tag": "2.0.0"}})
    operator.start()
    await space.until(STATEFUL_SET, lambda live: "openclaw:2.0.0" in str(live["spec"]))


async def test_a_bad_first_config_goes_back_to_the_inherited_one(go_operator, operator, space):
    operator.start()
    await space.until(CONFIG_MAP, bool, "a-last-good-config")
    await operator.apply(SPEC | {"config": {"raw": {"bogus": 1}}})
    await operator.set_pod(ready=False, state={"terminated": {"exitCode": 78, "message": "Invalid config"}})
    await space.status(ConfigValid="RolledBack")


async def test_an_update_in_flight_is_judged_on_the_new_pod(go_operator, operator, space):
    await operator.apply(SPEC | {"image": {"tag": "2.0.0"}, "autoUpdate": {"enabled": True}})
    state = {
        "updatePhase": "HealthCheck",
        "pendingVersion": "2.0.0",
        "previousVersion": "1.0.0",
        "lastCheckTime": "2999-01-01T00:00:00Z",
    }
    await go_operator(INSTANCE, status={"autoUpdate": state, "observedGeneration": 2})
    operator.start()

    instance = await space.status("Updating")
    assert "HealthCheck" in condition(instance, "Ready")[2]
    await operator.set_pod()
    await space.update_ends(currentVersion="2.0.0")


async def test_a_backup_in_flight_is_awaited_and_keeps_its_path(go_operator, operator, space, s3):
    await space.secret("s3-backup-credentials", **s3.secret)
    pod = {"metadata": {}, "spec": TEMPLATE["spec"] | {"restartPolicy": "OnFailure"}}
    theirs = await go_operator(
        JOB, "a-backup", {"openclaw.rocks/instance": "a", "openclaw.rocks/job-type": "backup"}, spec={"template": pod}
    )
    begun = {"phase": "BackingUp", "backupJobName": "a-backup", "lastBackupPath": "backups/t/a/theirs"}
    await go_operator(INSTANCE, status=begun | {"backingUpSince": theirs["metadata"]["creationTimestamp"]})
    await space.delete(INSTANCE)
    operator.start()

    await space.gone(POD, "a-0")
    await operator.settle()
    assert "deletionTimestamp" not in (await space.get(JOB, "a-backup"))["metadata"]
    await space.edit(JOB, {"spec": {"activeDeadlineSeconds": 1}}, "a-backup")
    ours = await space.until(JOB, lambda job: job["metadata"]["uid"] != theirs["metadata"]["uid"], "a-backup")
    assert {"name": "BACKUP_PATH", "value": "backups/t/a/theirs"} in ours["spec"]["template"]["spec"]["containers"][0][
        "env"
    ]


async def test_the_deployment_of_an_early_release_is_removed(go_operator, operator, space):
    await space.delete(STATEFUL_SET)
    await go_operator(DEPLOYMENT, spec={"replicas": 0, "selector": {"matchLabels": SELECTOR}, "template": TEMPLATE})
    await go_operator(INSTANCE, status={"managedResources": {"deployment": "a"}})
    operator.start()
    await space.events("MigrationDeploymentDeleted")
    assert (await space.get(DEPLOYMENT), bool(await space.get(STATEFUL_SET))) == (None, True)


async def test_a_restore_that_the_go_operator_ignored_is_not_sprung_on_the_agent(go_operator, operator, space):
    await operator.apply(SPEC | {"restoreFrom": f"backups/{space.name}/a/2"})
    await go_operator(INSTANCE, status={"restoredFrom": f"backups/{space.name}/a/1", "observedGeneration": 2})
    operator.start()
    await space.status("Running", RestoreComplete="RestoreIgnored")

    await space.edit(INSTANCE, {"metadata": {"annotations": {"openclaw.rocks/ignored-restore": None}}})
    await space.status(RestoreComplete="RestoreFailed")  # it is tried, and there is no bucket
