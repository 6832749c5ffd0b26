"""The Kubernetes Compute Driver under faults. Its gateways are stubs, whose chat is a shell."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest

from clawplane.contracts import (
    Launch,
    LifecycleHooks,
    NamespaceRef,
    NotReadyError,
    ResourceConflictError,
    RevisionFailedError,
    ScopeViolationError,
)
from clawplane.drivers.cluster import Cluster, digest, managed_namespace
from clawplane.drivers.compute.kubernetes import start
from clawplane.drivers.compute.kubernetes.driver import KubernetesCompute
from clawplane.drivers.compute.kubernetes.render.names import Names
from clawplane.drivers.compute.kubernetes.render.tenant import RESTRICTED
from clawplane.drivers.compute.kubernetes.render.transfer import transfer_pod
from clawplane.kube.api import connect
from clawplane.kube.kinds import CLAIM, CONFIG_MAP, DEPLOYMENT, NAMESPACE, NETWORK_POLICY, POD, QUOTA, SERVICE, Key
from clawplane.kube.status import is_ready
from clawplane.openclaw.values import dig
from clawplane.testing.deploys import Agent, Secret, finish
from clawplane.testing.waiting import eventually
from tests.support.kubernetes import HOST, Space, leftovers
from tests.support.kubernetes_compute import options
from tests.support.reloads import until_waiting
from tests.support.state_transfers import check_round_trip
from tests.support.stub_gateway import crash, restarted
from tests.support.upgrade_soaks import upgrade_and_hold_back

pytestmark = pytest.mark.cluster

STUB = f"{HOST}:5000/stub-runtime:1"
NEXT_STUB = f"{HOST}:5000/stub-runtime:2"
EXTERNAL = {"openclaw.dev/namespace-lifecycle": "external"}
TOKEN = "a-recognisable-value"


def new_tenant(existing=None):
    return NamespaceRef(id=f"ns_{uuid4()}", name="team", existing_namespace=existing)


class Placeholders(LifecycleHooks):
    stopped = frozenset()

    async def before_workload_start(self, revision):
        return {"HOOKED": f"opaque-{revision.number}"}

    async def before_workload_stop(self, agent, revision_id):
        self.stopped |= {revision_id}


class TestNamespaces:
    @pytest.fixture
    def driver(self, kubernetes):
        return KubernetesCompute(kubernetes, options(STUB))

    @pytest.fixture
    async def offered(self, space):
        await space.kubectl("label", "namespace", space.name, *map("=".join, RESTRICTED.items()))
        await space.kubectl("annotate", "namespace", space.name, *map("=".join, EXTERNAL.items()))
        return space

    async def test_an_adopted_namespace_is_given_back_as_it_was(self, driver, offered, api):
        await offered.config_map("theirs", {"kept": "yes"})
        before, tenant = await api.get(NAMESPACE, Key("", offered.name)), new_tenant(offered.name)
        for _ in range(2):
            await finish(driver.ensure_namespace, tenant)
        assert "networkpolicy/default-deny" in leftovers(offered.name)
        with pytest.raises(ScopeViolationError, match="another Namespace"):
            await driver.ensure_namespace(rival := new_tenant(offered.name))
        await finish(driver.delete_namespace, rival)
        assert await offered.get(QUOTA, "openclaw-quota")

        for _ in range(2):
            await finish(driver.delete_namespace, tenant)
        after = await api.get(NAMESPACE, Key("", offered.name))
        assert [after["metadata"][part] for part in ("labels", "annotations")] == [
            before["metadata"][part] for part in ("labels", "annotations")
        ]
        assert leftovers(offered.name) == []
        assert await offered.get(CONFIG_MAP, "theirs")

    @pytest.mark.parametrize(
        ("change", "words"),
        [
            (("annotate", "openclaw.dev/namespace-lifecycle-"), "annotate it"),
            (("label", "pod-security.kubernetes.io/warn-"), "warn=restricted"),
        ],
    )
    async def test_a_namespace_must_be_offered_and_restricted(self, driver, offered, change, words):
        await offered.kubectl(change[0], "namespace", offered.name, change[1])
        with pytest.raises(ScopeViolationError, match=words):
            await driver.ensure_namespace(new_tenant(offered.name))

    async def test_a_foreign_policy_stops_an_adoption_and_stays(self, driver, offered):
        await offered.put(NETWORK_POLICY, "default-deny", spec={"podSelector": {}, "ingress": [{}]})
        with pytest.raises(ScopeViolationError, match="default-deny"):
            await driver.ensure_namespace(tenant := new_tenant(offered.name))
        await finish(driver.delete_namespace, tenant)
        assert (await offered.get(NETWORK_POLICY, "default-deny"))["spec"]["ingress"] == [{}]

    async def test_a_missing_namespace_and_a_taken_name_are_refused(self, driver, api):
        with pytest.raises(ResourceConflictError, match="does not exist"):
            await driver.ensure_namespace(new_tenant("no-such-namespace"))
        name = managed_namespace((tenant := new_tenant()).id)
        theirs = await api.create(NAMESPACE, NAMESPACE.document({"name": name}), manager="test")
        with pytest.raises(ScopeViolationError, match="not Clawplane's"):
            await driver.ensure_namespace(tenant)
        await finish(driver.delete_namespace, tenant)
        assert "deletionTimestamp" not in (await api.get(NAMESPACE, Key("", name)))["metadata"]
        await api.delete(NAMESPACE, Key("", name), uid=theirs["metadata"]["uid"])


class TestAnAgent:
    """The tests share one Agent, and each leaves it serving."""

    @pytest.fixture(scope="class")
    @classmethod
    def hooks(cls):
        return Placeholders()

    @pytest.fixture(scope="class")
    @classmethod
    async def agent(cls, kubernetes, hooks):
        driver, tenant = KubernetesCompute(kubernetes, options(STUB), hooks=[hooks]), new_tenant()
        launch = Launch(environment={"BOUND": Secret(TOKEN).handle()})
        agent = Agent(driver, {}, launch, namespace=tenant)
        await finish(driver.ensure_namespace, tenant)
        furnished = leftovers(managed_namespace(tenant.id))
        await agent.deploy()
        yield agent
        await finish(driver.delete_agent, agent.ref)
        assert leftovers(managed_namespace(tenant.id)) == furnished
        with suppress(NotReadyError):
            await driver.delete_namespace(tenant)

    @pytest.fixture
    def space(self, agent, api):
        return Space(api, managed_namespace(agent.ref.namespace.id))

    @pytest.fixture
    def reconfigure(self, agent, kubernetes, hooks):
        """As a restart of the worker with another Installation file does."""

        def reconfigure(image=STUB, **changes):
            agent.driver = KubernetesCompute(kubernetes, options(image, **changes), hooks=[hooks])

        yield reconfigure
        reconfigure()

    async def test_the_pod_is_hardened_and_holds_only_its_own_identity(self, agent):
        assert await agent.chat("id -u; grep -c 'CapEff:.0*$' /proc/self/status; touch /app/x || echo read-only") == (
            "1000\n1\nread-only"
        )
        assert await agent.chat("find /var/run/secrets -name token -type l") == (
            "/var/run/secrets/openclaw/service-principal/token"
        )
        assert (
            await agent.chat("echo $HOOKED $BOUND $OPENCLAW_GATEWAY_PASSWORD")
            == f"opaque-{agent.active.number} {TOKEN}"
        )

    async def test_a_secret_that_the_gateway_prints_reaches_no_log(self, agent):
        await agent.chat('echo "it is $BOUND" >&2')

        async def logged():
            return [line.text for line in (await agent.logs()).lines if "it is" in line.text]

        assert await eventually(logged) == ["it is [redacted:secret]"]

    async def test_maintenance_writes_nothing_at_rest_and_a_new_installation_restarts_nothing(self, agent, kubeconfig):
        before, methods = await agent.pod(), []
        changed = options(NEXT_STUB, resources={"gateway": {"limits": {"memory": "129Mi"}}})
        async with connect(kubeconfig, lambda method, _: methods.append(method)) as api:
            driver = KubernetesCompute(Cluster(api), changed)
            await driver.activate_revision(agent.active, Launch())
            await driver.retire_revisions(agent.ref, {agent.active.id})
        assert set(methods) == {"GET"}
        assert (await agent.pod()).uid == before.uid

    async def test_drift_is_repaired(self, agent, space):
        await agent.chat("echo remembered >notes")
        name = f"gateway-{digest(agent.ref.id, 12)}"
        await space.edit(NETWORK_POLICY, {"spec": {"ingress": [{}]}}, "default-deny")
        await space.kubectl(
            "label", "namespace", space.name, "pod-security.kubernetes.io/enforce=privileged", "--overwrite"
        )
        await space.delete(QUOTA, "openclaw-quota")
        await space.delete(SERVICE, name)
        await space.kubectl("scale", "deployment", name, "--replicas=0")
        await space.kubectl("set", "image", f"deployment/{name}", "gateway=no-such-image:1")
        await space.kubectl("set", "env", f"deployment/{name}", "ADDED=by-hand")
        await eventually(lambda: agent_is_down(agent))

        await agent.resume()
        assert await agent.chat("cat notes; echo $ADDED") == "remembered"
        assert "ingress" not in (await space.get(NETWORK_POLICY, "default-deny"))["spec"]
        assert await space.get(QUOTA, "openclaw-quota")
        assert agent.active.id in (await space.get(SERVICE, name))["spec"]["selector"].values()
        assert RESTRICTED.items() <= (await space.api.get(NAMESPACE, Key("", space.name)))["metadata"]["labels"].items()

    async def test_a_gateway_that_crashes_comes_back_and_its_last_run_can_be_read(self, agent):
        await agent.chat("echo last words >&2")
        position = (await agent.logs()).position
        await crash(agent)

        gateway = (await restarted(agent, 1, seconds=120)).containers[0]
        assert (gateway.restart_count, gateway.last_termination.exit_code) == (1, 137)
        assert "last words" in [line.text for line in (await agent.logs(previous=True)).lines]
        assert (await agent.logs(position=position)).gap == "stream_replaced"

    async def test_the_successor_of_an_evicted_gateway_waits_for_its_last_turn(self, agent, space):
        old = await agent.pod()
        turn = asyncio.create_task(
            agent.chat("touch begun; timeout 240 sh -c 'until rm release; do sleep 0.1; done' 2>&-; echo $?")
        )
        await eventually(lambda: agent.chat("ls begun 2>/dev/null"))
        await space.delete(POD, old.name)

        async def successor():
            pods = (await agent.driver.describe_runtime(agent.active)).pods
            return next((pod for pod in pods if pod.uid != old.uid and pod.phase == "Running"), None)

        new = await eventually(successor, 180)
        programs = await space.kubectl("exec", new.name, "--", "ps", "-eo", "comm=")
        assert "flock" in programs.stdout
        assert "node" not in programs.stdout.lower()
        await space.kubectl("exec", new.name, "--", "touch", "/home/node/release")
        assert await turn == "0"
        await agent.resume()

    async def test_a_new_image_that_damages_the_state_and_fails_is_undone(self, agent, reconfigure, hooks):
        await agent.chat("echo whole >notes")
        reconfigure(NEXT_STUB)
        bad = agent.revision({"stub": {"start": "echo damaged >notes; echo cannot use $BOUND; exit 3"}})
        with pytest.raises(RevisionFailedError, match=r"code 3.*cannot use \[redacted:secret\]"):
            await agent.deploy(bad)
        assert await agent.chat("cat notes") == "whole"
        assert [each.image for each in await agent.driver.runtime_images(agent.active)] == [STUB]
        assert bad.id in hooks.stopped

    async def test_a_new_image_that_has_served_gives_way_to_the_old_one_and_its_state(self, agent, reconfigure):
        await agent.chat("echo whole >notes")
        reconfigure(NEXT_STUB)
        left = await upgrade_and_hold_back(agent)
        await agent.chat("echo migrated >notes")
        assert [each.image for each in await agent.driver.runtime_images(agent.active)] == [NEXT_STUB]

        await agent.deploy(restore_state=True, image_of=left)
        assert await agent.chat("cat notes") == "whole"
        assert [each.image for each in await agent.driver.runtime_images(agent.active)] == [STUB]

    @pytest.mark.parametrize(
        ("changes", "words"),
        [
            ({"resources": {"namespace": {"quota": {"pods": "1"}}}}, "quota has no room"),
            ({"runtime": {"nodeSelector": {"pool": "none"}}}, "No node can take"),
            ({"image": "no-such-image:1"}, "cannot be pulled"),
        ],
    )
    async def test_what_the_cluster_cannot_run_waits_while_the_old_revision_serves(
        self, agent, space, reconfigure, changes, words
    ):
        before, revision = await agent.pod(), agent.revision()
        reconfigure(**changes)
        await agent.resume()
        await space.until(QUOTA, lambda quota: quota["status"].get("hard") == quota["spec"]["hard"], "openclaw-quota")

        async def explained():
            with pytest.raises(NotReadyError) as waiting:
                await agent.driver.prepare_revision(revision, agent.launch)
            await asyncio.sleep(0.2)  # a step makes a score of requests
            return words in waiting.value.message

        await eventually(explained, 60)
        await finish(agent.driver.retire_revisions, agent.ref, {agent.active.id})
        assert (await agent.pod()).uid == before.uid

    async def test_a_pod_that_cannot_start_after_the_cutover_gives_way(self, agent, space, monkeypatch):
        revision = agent.revision()
        await agent.prepare(revision)
        bundle = await space.get(CONFIG_MAP, f"gateway-{digest(agent.ref.id, 12)}-rev-{digest(revision.id, 12)}")
        # A volume that will not mount, which shows in events alone.
        bundle["data"]["objects.json"] = bundle["data"]["objects.json"].replace('"optional": true', '"optional": false')
        await space.delete(CONFIG_MAP, bundle["metadata"]["name"])
        marks = {part: bundle["metadata"][part] for part in ("labels", "annotations")}
        await space.put(CONFIG_MAP, bundle["metadata"]["name"], marks, data=bundle["data"])
        await until_waiting(agent, revision, replace(agent.launch, predecessor=agent.active), "start: MountVolume")
        monkeypatch.setattr(start, "STALL", timedelta(0))
        with pytest.raises(RevisionFailedError, match="cannot start: MountVolume"):
            await agent.deploy(revision)
        assert await agent.chat("echo back") == "back"

    async def test_a_deleted_bundle_is_made_again_with_the_image_that_runs(self, agent, space, reconfigure):
        before = await agent.pod()
        await space.delete(CONFIG_MAP, f"gateway-{digest(agent.ref.id, 12)}-rev-{digest(agent.active.id, 12)}")
        reconfigure(NEXT_STUB)
        await agent.resume()
        assert (await agent.pod()).uid == before.uid

    async def test_a_claim_that_never_got_a_disk_follows_a_corrected_class(self, agent, space, reconfigure):
        other = Agent(agent.driver, {}, Launch(), namespace=agent.ref.namespace)
        name = f"gateway-state-{digest(other.ref.id, 12)}"
        for storage_class in "mistyped", "also-mistyped":
            reconfigure(runtime={"gatewayStorageClassName": storage_class, "nodeSelector": {"pool": "none"}})
            revision = other.revision()

            async def claimed(revision=revision, storage_class=storage_class):
                with suppress(NotReadyError):
                    await agent.driver.prepare_revision(revision, other.launch)
                return dig(await space.get(CLAIM, name), "spec", "storageClassName") == storage_class

            await eventually(claimed)
        await finish(agent.driver.delete_agent, other.ref)

    async def test_an_earlier_revision_cannot_replace_a_later_one(self, agent, space):
        stale = replace(agent.revision(), number=agent.active.number - 1)
        with pytest.raises(ResourceConflictError, match="later revision"):
            await agent.driver.activate_revision(stale, agent.launch)
        await finish(agent.driver.retire_revisions, agent.ref, {agent.active.id})
        assert len(await space.list(DEPLOYMENT)) == 1
        assert await agent.chat("echo serving") == "serving"


async def test_a_state_is_read_and_replaced(kubernetes, tmp_path):
    driver, tenant = KubernetesCompute(kubernetes, options(STUB)), new_tenant()
    agent, space = Agent(driver, {}, Launch(), namespace=tenant), Space(kubernetes.api, managed_namespace(tenant.id))
    await finish(driver.ensure_namespace, tenant)
    furnished = leftovers(space.name)

    async def staged_files():
        """A gateway sees only its home, so a pod of the Driver's own kind looks."""
        [gateway] = await space.list(DEPLOYMENT)
        pod = transfer_pod(Names(agent.ref, space.name), f"look-{uuid4().hex[:6]}", gateway, None)
        name = Key.of(await space.api.create(POD, pod, manager="test")).name
        await space.until(POD, is_ready, name)
        found = await space.kubectl("exec", name, "--", "find", "/volume/staged", "-type", "f", "-size", "+0")
        await space.delete(POD, name)
        return found.stdout.split()

    await check_round_trip(agent, tmp_path, staged_files)
    await finish(driver.delete_agent, agent.ref)
    assert leftovers(space.name) == furnished
    with suppress(NotReadyError):
        await driver.delete_namespace(tenant)


async def agent_is_down(agent):
    return await agent.pod() is None
