"""A pod restarts when, and only when, something that it consumes has changed; and never just to fail."""

import asyncio
import json

import pytest

from clawplane.kube.kinds import CONFIG_MAP, POD, SECRET, STATEFUL_SET, Kind
from clawplane.operator.crd.instance import INSTANCE
from tests.support.kubernetes import condition, run

pytestmark = pytest.mark.cluster

QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
REFUSAL = 'Invalid config at /home/openclaw/.openclaw/openclaw.json:\n- <root>: Unrecognized key: "bogus"\n'
READING = {
    "config": {"configMapRef": {"name": "settings"}},
    "envFrom": [{"configMapRef": {"name": "variables"}}],
    "env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "used"}}}],
    "security": {"caBundle": {"configMapName": "authorities"}},
}


def crashed(code, message="", restarts=0):
    ended = {"terminated": {"exitCode": code, "message": message}}
    return {
        "ready": False,
        "restartCount": restarts,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": ended,
    }


async def supply(space):
    await space.config_map("settings", {"openclaw.json": "{}"})
    await space.config_map("variables", {"A": "1"})
    await space.config_map("authorities", {"ca-bundle.crt": "1"})
    await space.secret("keys", used="1", unused="1")


async def test_an_edit_to_anything_that_the_pod_reads_restarts_it(operator, space):
    await supply(space)
    await operator.deploy(READING)
    for kind, name, data in [
        (CONFIG_MAP, "settings", {"openclaw.json": '{"session": {}}'}),
        (CONFIG_MAP, "variables", {"B": "2"}),
        (CONFIG_MAP, "authorities", {"ca-bundle.crt": "2"}),
        (SECRET, "keys", {"used": "Mg=="}),
        (SECRET, "a-gateway-token", {"token": "Mg=="}),
    ]:
        before = await space.template()
        await space.edit(kind, {"data": data}, name)
        await space.until(STATEFUL_SET, lambda live, before=before: live["spec"]["template"] != before)


async def test_no_other_edit_does(operator, space):
    await supply(space)
    await operator.deploy(READING)
    async with operator.writing_nothing():
        await space.edit(SECRET, {"data": {"unused": "Mg=="}, "metadata": {"labels": {"a": "b"}}}, "keys")
        await space.config_map("settings", {"openclaw.json": "\ufeff{ /* the same */ }\r\n", "other": "x"})


@pytest.mark.parametrize(
    ("change", "name", "reason", "cause"),
    [
        ({"resources": {"limits": {"memory": "4GB"}}}, "SpecValid", "InvalidSpec", "spec.resources.limits.memory"),
        ({"workspace": {"initialFiles": {"../x": ""}}}, "SpecValid", "InvalidSpec", "initialFiles.../x"),
        ({"sidecars": [{"name": "root", "image": "i"}]}, "SpecValid", "PodRefused", "violates PodSecurity"),
        ({"config": {"configMapRef": {"name": "absent"}}}, "ConfigValid", "ConfigMapNotFound", "absent"),
        (
            {"config": {"configMapRef": {"name": "broken", "key": "k"}}},
            "ConfigValid",
            "ConfigMapKeyNotFound",
            "no key k",
        ),
        ({"config": {"configMapRef": {"name": "broken"}}}, "ConfigValid", "ConfigUnreadable", "line 2"),
        ({"gateway": {"existingSecret": "absent"}}, "SecretsReady", "SecretsMissing", "key token of Secret absent"),
        ({"storage": {"persistence": {"existingClaim": "absent"}}}, "StorageReady", "ExistingClaimNotFound", "absent"),
    ],
)
async def test_a_bad_change_is_explained_and_the_pod_kept(operator, space, change, name, reason, cause):
    await space.config_map("broken", {"openclaw.json": "{\n  a: }"})
    await operator.deploy({})
    pod, settings = await space.pod_id(), await space.get(CONFIG_MAP, "a-config")

    await operator.apply(change | {"skills": ["npm:also-new"]})

    instance = await space.status("Failed", Ready="ReconcileFailed", **{name: reason})
    assert cause in condition(instance, name)[2]
    assert (await space.pod_id(), await space.get(CONFIG_MAP, "a-config")) == (pod, settings)
    await operator.apply({})
    await space.status("Running")
    assert await space.pod_id() == pod


async def test_a_bad_instance_disturbs_no_other_and_can_still_be_suspended(operator, space):
    await operator.deploy({})
    await operator.apply({"skills": ["no good"]})
    await space.status("Failed")
    await operator.deploy({}, name="b")

    await operator.apply({"skills": ["no good"], "suspended": True})
    await space.status("Suspended", SpecValid="InvalidSpec")
    await space.gone(POD, "a-0")


async def test_an_error_that_an_instance_always_had_is_worked_around(operator, space):
    stored = {"resources": {"limits": {"memory": "4GB"}}, "skills": ["no good"]}
    instance = await operator.deploy(stored)
    assert condition(instance, "SpecValid")[:2] == ("False", "InvalidSpec")

    await operator.deploy(stored | {"config": {"raw": {"session": {}}}})
    assert "session" in await space.config()


async def test_a_deleted_secret_does_not_cost_the_pod(operator, space):
    await space.secret("keys", KEY="1")
    await operator.deploy(
        {"envFrom": [{"secretRef": {"name": "keys"}}, {"secretRef": {"name": "extra", "optional": True}}]}
    )
    pod = await space.pod_id()

    await space.delete(SECRET, "keys")
    await space.status("Degraded", SecretsReady="SecretsMissing")
    await space.events("SecretNotFound")
    await space.secret("keys", KEY="1")
    await space.status("Running")
    assert await space.pod_id() == pod


async def test_a_first_pod_that_the_cluster_refuses_is_explained(operator, space):
    await operator.apply({"ollama": {"enabled": True}})
    instance = await space.status("Provisioning", Ready="PodRefused")
    assert "PodSecurity" in condition(instance, "Ready")[2]


async def test_a_config_that_stops_the_gateway_is_taken_back_until_something_changes(operator, space):
    await operator.deploy({"config": {"raw": {"session": {}}}})
    template, config = await space.template(), await space.config()
    bad = {"config": {"raw": {"bogus": 1}}}

    await operator.apply(bad)
    await operator.set_pod(**crashed(78, REFUSAL))
    await space.status(ConfigValid="RolledBack")
    await operator.set_pod()

    instance = await space.status("Degraded")
    assert 'Unrecognized key: "bogus"' in condition(instance, "ConfigValid")[2]
    assert (await space.template(), await space.config()) == (template, config)
    async with operator.writing_nothing():
        await operator.stop()
        operator.start()

    await operator.deploy(bad | {"resources": {"limits": {"cpu": "3"}}}, "Degraded")
    assert await space.config() == config
    await operator.deploy(bad | {"image": {"tag": "2027.1.1"}})  # a release that knows the key
    assert "bogus" in await space.config()


async def test_one_ordinary_crash_is_no_reason_to_go_back_and_two_are(operator, space):
    await operator.deploy({})
    await operator.apply({"config": {"raw": {"gateway": {"auth": {"mode": "trusted-proxy"}}}}})
    await operator.set_pod(**crashed(1, "no trustedProxy block"))
    await space.status("Provisioning", Ready="CrashLooping", ConfigValid="ConfigMapCreated")

    await operator.set_pod(**crashed(1, "no trustedProxy block", restarts=1))
    await space.status(ConfigValid="RolledBack")
    assert (await space.config())["gateway"]["auth"]["mode"] == "token"


async def test_a_config_that_has_worked_is_not_blamed_for_a_later_crash(operator, space):
    await operator.deploy({})
    await operator.deploy({"config": {"raw": {"session": {}}}})
    await operator.set_pod(**crashed(78, REFUSAL, restarts=3))
    await space.status("Provisioning", Ready="ConfigInvalid", ConfigValid="ConfigMapCreated")


async def test_a_workspace_config_map_may_come_later(operator, space):
    instance = await operator.deploy({"workspace": {"configMapRef": {"name": "files"}}})
    assert condition(instance, "WorkspaceReady")[:2] == ("False", "ConfigMapNotFound")
    await space.config_map("files", {"SOUL.md": "Be brief."})
    await space.until(INSTANCE, lambda live: condition(live, "WorkspaceReady")[1] == "Resolved")
    assert (await space.get(CONFIG_MAP, "a-workspace"))["data"]["SOUL.md"] == "Be brief."


async def test_a_held_change_stays_held_when_the_pod_is_replaced(operator, space):
    await operator.deploy({})
    template = await space.template()
    await operator.apply({"envFrom": [{"secretRef": {"name": "mistyped"}}]})
    await space.status("Degraded", SecretsReady="SecretsMissing")

    await space.delete(POD, "a-0")
    await space.status("Provisioning")
    assert await space.template() == template


async def test_a_change_is_made_only_if_it_fits_the_quota_once_the_old_pod_has_gone(operator, space):
    def limited(memory):
        return {"resources": {"limits": {"memory": memory}}}

    await operator.deploy(limited("2Gi"))
    await space.put(QUOTA, spec={"hard": {"limits.memory": "4Gi", "pods": "1"}})
    await space.until(QUOTA, lambda quota: quota["status"].get("used", {}).get("pods") == "1")
    pod = await space.pod_id()

    await operator.apply(limited("4Gi"))  # the sidecars need some too
    await space.status("Failed", SpecValid="PodRefused")
    assert await space.pod_id() == pod
    await operator.deploy(limited("3Gi"))


async def test_an_instance_deeper_than_python_reads_disturbs_no_other(operator, space):
    shallow = INSTANCE.document({"name": "deep"}, spec={"config": {"raw": {"ui": "HERE"}}})
    manifest = json.dumps(shallow).replace('"HERE"', "[" * 3000 + "]" * 3000)
    await asyncio.to_thread(run, "kubectl", "create", "--raw", INSTANCE.path(space.name), "-f", "-", given=manifest)
    await space.status("Failed", "deep", ConfigValid="ConfigUnreadable")
    await operator.deploy({"podAnnotations": {"wide": "<" * 200_000}})
