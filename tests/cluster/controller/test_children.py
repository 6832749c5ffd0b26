import pytest

from clawplane.kube import kinds
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import (
    CONFIG_MAP,
    INGRESS,
    NETWORK_POLICY,
    ROLE,
    SECRET,
    SERVICE,
    SERVICE_MONITOR,
    STATEFUL_SET,
)
from clawplane.operator.crd.instance import INSTANCE
from tests.support.kubernetes import condition
from tests.support.specs import EVERYTHING, KEYS, ON, with_value

pytestmark = pytest.mark.cluster

FROM_THE_POD = {"env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]}


async def test_an_empty_spec_gives_upstreams_objects_status_and_events(operator, space):
    instance = await operator.deploy({})

    status = instance["status"]
    assert instance["metadata"]["finalizers"] == ["openclaw.rocks/finalizer"]
    assert (status["gatewayEndpoint"], status["canvasEndpoint"]) == (
        f"a.{space.name}.svc:18789",
        f"a.{space.name}.svc:18793",
    )
    named_a = (
        "statefulSet",
        "service",
        "networkPolicy",
        "podDisruptionBudget",
        "serviceAccount",
        "role",
        "roleBinding",
    )
    others = {"configMap": "a-config", "pvc": "a-data", "gatewayTokenSecret": "a-gateway-token"}
    assert status["managedResources"] == dict.fromkeys(named_a, "a") | others
    assert {each["type"]: each["reason"] for each in status["conditions"] if each["status"] == "True"} == {
        "SpecValid": "ValidWithWarnings",
        "ConfigValid": "ConfigMapCreated",
        "SecretsReady": "AllSecretsFound",
        "RBACReady": "RBACCreated",
        "NetworkPolicyReady": "NetworkPolicyCreated",
        "StorageReady": "PVCCreated",
        "ServiceReady": "ServiceCreated",
        "StatefulSetReady": "StatefulSetReady",
        "Ready": "ReconcileSucceeded",
    }
    events = await space.events("GatewayTokenCreated", "ReconcileSucceeded")
    assert len(events) == len(set(events))


async def test_touching_an_instance_writes_nothing(operator):
    await operator.deploy(FROM_THE_POD)
    async with operator.writing_nothing():
        for _ in range(10):
            await operator.settle()


async def test_a_new_operator_process_writes_nothing_whatever_the_spec_holds(operator, space):
    await space.kubectl("label", "namespace", space.name, "--overwrite", "pod-security.kubernetes.io/enforce=baseline")
    await space.secret("one", **dict.fromkeys(KEYS, "x"))
    await operator.deploy(with_value(EVERYTHING, ("chromium", "persistence", "storageClass"), "none"))
    async with operator.writing_nothing():
        await operator.stop()
        operator.start()


async def test_our_annotation_goes_and_a_hand_made_one_stays(operator, space):
    await operator.deploy({"networking": {"service": {"annotations": {"ours": "1"}}}})
    await space.edit(SERVICE, {"metadata": {"annotations": {"theirs": "2"}}})
    await operator.apply({})

    service = await space.until(SERVICE, lambda service: "ours" not in service["metadata"]["annotations"])
    assert service["metadata"]["annotations"]["theirs"] == "2"
    async with operator.writing_nothing():
        await operator.settle()


async def test_drift_is_repaired_whether_changed_removed_added_or_deleted(operator, space):
    await operator.deploy({})
    template, config, policy = await space.template(), await space.config(), (await space.get(NETWORK_POLICY))["spec"]

    await space.edit(NETWORK_POLICY, {"spec": {"egress": [{}]}})
    await space.edit(CONFIG_MAP, {"data": {"openclaw.json": None, "stray": "x"}}, "a-config")
    await space.edit(SERVICE, {"metadata": {"labels": None, "ownerReferences": None}})
    await space.delete(ROLE)
    await space.kubectl("set", "env", "statefulset/a", "--containers=openclaw", "STRAY=1")
    await space.kubectl("scale", "statefulset/a", "--replicas=2")

    await space.until(NETWORK_POLICY, lambda live: live["spec"] == policy)
    await space.until(
        CONFIG_MAP, lambda live: "openclaw.json" in live["data"] and "stray" not in live["data"], "a-config"
    )
    await space.until(SERVICE, lambda live: {"labels", "ownerReferences"} <= live["metadata"].keys())
    await space.until(ROLE, bool)
    await space.until(STATEFUL_SET, lambda live: (live["spec"]["template"], live["spec"]["replicas"]) == (template, 1))
    assert await space.config() == config


async def test_a_rollout_restart_is_not_undone(operator, space):
    await operator.deploy({})
    await space.kubectl("rollout", "restart", "statefulset/a")
    await operator.set_pod()
    await space.status("Running")
    assert "kubectl.kubernetes.io/restartedAt" in (await space.template())["metadata"]["annotations"]


async def test_what_is_switched_off_is_removed_with_its_condition(operator, space):
    login = {"enabled": True, "className": "traefik", "hosts": [{"host": "a.example"}], "security": {"basicAuth": ON}}
    monitoring = {"serviceMonitor": ON, "prometheusRule": ON, "grafanaDashboard": ON}
    await operator.deploy(
        {"networking": {"ingress": login, "httpRoute": ON}, "observability": {"metrics": monitoring}, "chromium": ON}
    )
    await space.events(
        "BasicAuthSecretCreated", "HTTPRouteReconciled", "PrometheusRuleReconciled", "GrafanaDashboardsReconciled"
    )
    children = [(SERVICE_MONITOR, "a"), (INGRESS, "a"), (kinds.HTTP_ROUTE, "a"), (kinds.MIDDLEWARE, "a-basic-auth")]
    children += [(kinds.PROMETHEUS_RULE, "a-alerts"), (CONFIG_MAP, "a-dashboard-instance"), (SERVICE, "a-cdp")]
    children += [(INGRESS, "a-operator-redirect"), (kinds.MIDDLEWARE, "a-operator-hsts")]
    assert all([await space.get(*child) for child in children])

    instance = await operator.deploy({"observability": {"metrics": {"serviceMonitor": {"enabled": False}}}})

    for child in children:
        await space.gone(*child)
    assert await space.get(SECRET, "a-basic-auth")
    assert condition(instance, "HTTPRouteReady") == (None, None, None)
    assert "httpRoute" not in instance["status"]["managedResources"]


async def test_a_hand_made_ingress_is_left_alone(operator, space):
    made = await space.put(INGRESS, spec={"defaultBackend": {"service": {"name": "a", "port": {"number": 80}}}})
    await operator.deploy({"networking": {"ingress": {"enabled": False}}})
    assert await space.get(INGRESS) == made


async def test_the_users_config_map_is_kept_though_it_has_our_name(operator, space):
    await space.config_map("a-config", {"openclaw.json": "{session: {mainKey: 'x'}} // mine"})
    made = await space.get(CONFIG_MAP, "a-config")
    instance = await operator.deploy({"config": {"configMapRef": {"name": "a-config"}}})
    assert await space.get(CONFIG_MAP, "a-config") == made
    assert instance["status"]["managedResources"]["configMap"] == "a-config-rendered"


async def test_an_unowned_object_is_adopted_and_another_controllers_is_not(operator, space):
    other = await space.put(CONFIG_MAP, "other")
    owner = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "other",
        "uid": other["metadata"]["uid"],
        "controller": True,
    }
    await space.put(ROLE)
    taken = await space.put(SERVICE, metadata={"ownerReferences": [owner]}, spec={"ports": [{"port": 80}]})
    await operator.apply({})

    instance = await space.status("Failed", ServiceReady="NameTaken")
    assert "belongs to ConfigMap other" in condition(instance, "Ready")[2]
    assert await space.get(SERVICE) == taken
    assert (await space.get(ROLE))["metadata"]["ownerReferences"][0]["kind"] == "OpenClawInstance"

    await space.delete(SERVICE)
    await space.status("Provisioning", ServiceReady="ServiceCreated")


async def test_a_refused_ingress_holds_up_nothing_else(operator, space):
    ingress = {"enabled": True, "hosts": [{"host": "Not A Host"}]}
    instance = await operator.deploy({"networking": {"ingress": ingress, "httpRoute": ON}}, "Failed")
    assert condition(instance, "IngressReady")[:2] == ("False", "Refused")
    assert await space.get(kinds.HTTP_ROUTE)


async def test_a_conflict_while_resuming_is_retried_silently(operator, space):
    await operator.apply({"suspended": True})
    await space.status("Suspended", StatefulSetReady="StatefulSetSuspended")
    conflicts = [ApiError(409, "the object has been modified")]

    def conflict_once(method, path):
        if "statefulsets" in path and conflicts:
            raise conflicts.pop()

    operator.interfere = conflict_once
    await operator.deploy({})

    assert not conflicts
    assert "ReconcileFailed" not in await space.events("Suspended", "ReconcileSucceeded")


async def test_an_autoscaled_instance_keeps_its_count_and_wakes_from_suspension(operator, space):
    scaled = {"availability": {"autoScaling": {"enabled": True, "minReplicas": 2}}}
    await operator.deploy({})
    await operator.apply(scaled)
    await space.until(STATEFUL_SET, lambda live: "volumeClaimTemplates" in live["spec"])
    await space.events("OrphanedPVC")
    await space.kubectl("scale", "statefulset/a", "--replicas=3")
    await operator.apply(scaled | {"podAnnotations": {"a": "b"}})
    live = await space.until(STATEFUL_SET, lambda live: "a" in live["spec"]["template"]["metadata"]["annotations"])
    assert live["spec"]["replicas"] == 3

    await operator.apply(scaled | {"suspended": True})
    await space.status("Suspended")
    await operator.apply(scaled)
    await space.until(STATEFUL_SET, lambda live: live["spec"]["replicas"] >= 2)
    assert await space.get(kinds.CLAIM, "a-data")


async def test_awkward_text_reaches_the_pod_as_it_was_written(operator, space):
    text = "emoji \U0001f99e, next line \x85, separator \u2028, delete \x7f, mark \ufeff, $(HOME)"
    await operator.deploy({"workspace": {"initialFiles": {"a.md": text}}})
    assert (await space.get(CONFIG_MAP, "a-workspace"))["data"]["a.md"] == text
    assert (await space.get(INSTANCE))["spec"]["workspace"]["initialFiles"]["a.md"] == text
