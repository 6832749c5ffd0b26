"""Kubernetes Compute under a Sandbox that runs each Harness as a bare pod. OpenClaw and Codex are stubs."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest

from clawplane.contracts import (
    HarnessStatus,
    LogChunk,
    NamespaceRef,
    NotReadyError,
    RawLine,
    ResourceConflictError,
    RevisionFailedError,
    SandboxDriver,
    SandboxRef,
    SandboxSecretsUnsupportedError,
)
from clawplane.drivers.cluster import managed_namespace
from clawplane.drivers.compute.bundles import scripts
from clawplane.drivers.compute.kubernetes import start
from clawplane.drivers.compute.kubernetes.driver import KubernetesCompute
from clawplane.drivers.compute.kubernetes.render import bundle
from clawplane.kube.kinds import DEPLOYMENT, POD, Key
from clawplane.schemas.logs import LogStream
from clawplane.testing.deploys import Agent, finish
from clawplane.testing.waiting import eventually
from tests.support.kubernetes import HOST, Space, leftovers
from tests.support.kubernetes_compute import CODEX, codex_config, options

pytestmark = pytest.mark.cluster

STUB = f"{HOST}:5000/stub-runtime:1"
# Codex answers every request with a variable that only the Sandbox sets, and the workspace's link is always up.
STAND_INS = {
    "codex.mjs": """
        import { start } from "./pod.mjs";
        export const { env } = process, logIn = () => {};
        const serve = "http.createServer((_, reply) => reply.end(process.env.BOX)).listen(18790)";
        export const startCodex = () => start("node", ["-e", serve]);""",
    "link.mjs": """
        export const isUp = () => true, sha256 = Buffer.from, nodeIdentity = () => ({ deviceId: "0" });
        export const awaitGateway = isUp, holdToHarness = isUp, keepWatchesEnded = isUp;""",
}
ASK_THE_HARNESS = (
    """node -e 'fetch("http" + process.env.APP_SERVER_URL.slice(2)).then(r => r.text()).then(console.log)'"""
)


class PodSandbox(SandboxDriver):
    """A revision's config says, under `stub.box`, how it is to go wrong."""

    id, implementation, facets = "box", "tests/box", frozenset({"networking", "process"})

    def __init__(self, api):
        self.api, self.namespaces, self.boxes = api, set(), {}

    async def ensure_namespace(self, namespace):
        self.namespaces.add(namespace.kubernetes_name)

    def validate_harness(self, harness):
        if fault_of(harness) == "secrets":
            raise SandboxSecretsUnsupportedError("The box takes no Secrets.")

    async def provision_harness(self, harness):
        self.boxes[harness.sandbox.revision_id] = harness
        key, spec = key_of(harness), harness.template["spec"]
        if not (fault_of(harness) or await self.api.get(POD, key)):
            spec["containers"][0]["env"].append({"name": "BOX", "value": f"box-{harness.revision.number}"})
            pod = POD.document(harness.template["metadata"] | key._asdict(), spec=spec)
            await self.api.create(POD, pod, manager="box")

    async def harness_status(self, sandbox):
        return HarnessStatus(state=fault_of(self.boxes[sandbox.revision_id]) or "running", message="No room.")

    async def read_logs(self, sandbox, request):
        name = self.boxes[sandbox.revision_id].name
        return LogChunk(stream=LogStream(source="sandbox", sandbox=name), lines=[RawLine(None, "denied")])

    async def cleanup(self, subject):
        if not isinstance(subject, SandboxRef):
            self.namespaces.discard(subject.kubernetes_name)
        elif harness := self.boxes.pop(subject.revision_id, None):
            assert not await self.api.select(POD, key_of(harness).namespace, "openclaw.dev/workload-role=gateway")
            if pod := await self.api.get(POD, key_of(harness)):
                await self.api.delete(POD, key_of(harness), uid=pod["metadata"]["uid"])


def key_of(harness):
    return Key(harness.sandbox.namespace.kubernetes_name, harness.name)


def fault_of(harness):
    return harness.revision.configuration.get("stub", {}).get("box")


class BoxedAgent(Agent):
    def revision(self, fault=None):
        return replace(super().revision({"stub": {"box": fault}} if fault else {}), sandbox_id="box")


class TestASandboxedAgent:
    """The tests share one Agent, in order."""

    @pytest.fixture(scope="class")
    @classmethod
    def box(cls, api):
        return PodSandbox(api)

    @pytest.fixture(scope="class")
    @classmethod
    async def agent(cls, kubernetes, box, model):
        driver = KubernetesCompute(kubernetes, options(STUB), sandbox=box)
        tenant = NamespaceRef(id=f"ns_{uuid4()}", name="team")
        agent = BoxedAgent(driver, codex_config(model.base_url), namespace=tenant, harness=CODEX)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(bundle, "scripts", lambda folder: scripts(folder) | STAND_INS)
            await finish(driver.ensure_namespace, tenant)
            assert box.namespaces == {managed_namespace(tenant.id)}
            try:
                await agent.deploy()
                yield agent
            finally:
                with suppress(NotReadyError):
                    await driver.delete_namespace(tenant)
        assert not box.namespaces

    @pytest.fixture
    def space(self, agent, api):
        return Space(api, managed_namespace(agent.ref.namespace.id))

    async def test_the_gateway_reaches_a_harness_that_the_sandbox_runs(self, agent, space):
        assert await eventually(lambda: agent.chat(ASK_THE_HARNESS)) == f"box-{agent.active.number}"
        assert [Key.of(each).name.split("-")[0] for each in await space.list(DEPLOYMENT)] == ["gateway"]

        runtime = await agent.driver.describe_runtime(agent.active)
        assert [(pod.role, pod.ready) for pod in runtime.pods] == [("gateway", True), ("agent", True)]
        assert [source.id for source in runtime.sources] == ["gateway", "agent", "sandbox"]
        chunk = await agent.logs(source="sandbox")
        assert (chunk.stream.sandbox, chunk.lines[0].text) == (runtime.pods[1].name, "denied")
        assert ("sandbox", "succeeded") in [
            (each.check, each.state) for each in await agent.driver.diagnose(agent.active)
        ]

    async def test_what_is_known_to_fail_stops_nothing(self, agent, kubernetes):
        before = await agent.pod()
        with pytest.raises(SandboxSecretsUnsupportedError):
            await agent.deploy(agent.revision("secrets"))
        unconfined = replace(agent.revision(), sandbox_id=None)
        with pytest.raises(ResourceConflictError, match="before the Sandbox was selected"):
            await agent.prepare(unconfined)

        without = KubernetesCompute(kubernetes, options(STUB))
        with pytest.raises(ResourceConflictError, match="for the Sandbox box"):
            await without.activate_revision(agent.active, agent.launch)
        with pytest.raises(ResourceConflictError, match="Select it again"):
            await without.prepare_revision(unconfined, agent.launch)
        with pytest.raises(ResourceConflictError, match="Select it again"):
            await without.stop_agent(agent.ref)
        await agent.resume()
        assert (await agent.pod()).uid == before.uid

    async def test_a_harness_that_the_sandbox_fails_to_run_gives_way(self, agent, box, monkeypatch):
        bad = agent.revision("failed")
        await agent.prepare(bad)
        launch = replace(agent.launch, predecessor=agent.active)
        with pytest.raises(RevisionFailedError, match="No room") as failed:
            await finish(agent.driver.activate_revision, bad, launch)
        assert (failed.value.failure.check, list(box.boxes)) == ("sandbox", [bad.id])

        bad.configuration["stub"]["box"] = "starting"
        with pytest.raises(NotReadyError):
            await agent.driver.activate_revision(bad, launch)

        async def gateway_is_ready():
            return (pod := await agent.pod(bad)) and pod.ready

        await eventually(gateway_is_ready, 120)  # or a passing warning about its pod could be the cause
        monkeypatch.setattr(start, "STALL", timedelta(0))
        with pytest.raises(RevisionFailedError, match="No room"):
            await agent.driver.activate_revision(bad, launch)

        await finish(agent.driver.deactivate_revision, bad)
        await agent.resume()
        await finish(agent.driver.retire_revisions, agent.ref, {agent.active.id})
        assert list(box.boxes) == [agent.active.id]
        assert await eventually(lambda: agent.chat(ASK_THE_HARNESS)) == f"box-{agent.active.number}"

    async def test_stopping_and_deleting_leave_no_sandbox(self, agent, box, space):
        harness = box.boxes[agent.active.id]
        await finish(agent.driver.stop_agent, agent.ref)
        assert (box.boxes, await space.list(POD)) == ({}, [])
        box.boxes[agent.active.id] = harness  # with no pod, it is still cleaned up
        await finish(agent.driver.delete_agent, agent.ref)
        assert box.boxes == {}
        assert not [each for each in leftovers(space.name) if harness.name.split("-")[1] in each]
