"""One life of an Installation, in order: install, lose workers, upgrade, run real Agents, and remove them.

Until the upgrade, gateways are stubs whose chat is a shell.
"""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from uuid import uuid4

import psycopg
import pytest

from clawplane.drivers.cluster import managed_namespace
from clawplane.testing.model_server import WITHOUT_PLUGINS, model_config
from clawplane.testing.waiting import until
from tests.support.installed import RELEASE, ready_to_install
from tests.support.kubernetes import HOST, kubectl, leftovers
from tests.support.kubernetes_compute import codex_config

pytestmark = pytest.mark.cluster

PATIENCE = 480
KEY, TOKEN = "test-key", "at-test-token"


def reply(answer):
    assert answer.status == 200, answer.text
    return answer.json["choices"][0]["message"]["content"]


def workloads(api, agent):
    found = kubectl(
        "get",
        "pods",
        "-n",
        managed_namespace(api.namespace_id),
        "-l",
        f"openclaw.dev/agent={agent['id']}",
        "-o",
        "json",
    )
    return json.loads(found.stdout)["items"]


def is_killed(plane, name):
    """Tries to, until it is. Nothing inside a pod can signal its first process, but the kernel can."""
    [status] = json.loads(plane.kubectl("get", "pod", name, "-o", "json"))["status"]["containerStatuses"]
    if 137 in (status[each].get("terminated", {}).get("exitCode") for each in ("state", "lastState")):
        return True
    plane.kubectl("exec", name, "--", "prlimit", "--pid=1", "--cpu=1:1", check=False)
    return False


def is_gone(api, path):
    return api.get(path).status == 404


class TestAnInstallation:
    @pytest.fixture(scope="class")
    @classmethod
    def plane(cls, cluster, crds):
        with ready_to_install(cluster) as plane:
            images = os.environ["TEST_OPERATOR_IMAGE"], f"{HOST}:5000/stub-runtime:1", f"{HOST}:5000/runtime:2026.9.6"
            controller, stub, plane.runtime_image = plane.pinned(*images)
            plane.configure(stub)
            plane.helm_upgrade(images={"controller": controller})
            yield plane

    @pytest.fixture(scope="class")
    @classmethod
    def default(cls, plane):
        api = plane.administrator()
        [namespace] = api.get("/namespaces").data
        yield replace(api, namespace_id=namespace["id"])
        kubectl("delete", "namespace", managed_namespace(namespace["id"]), "--wait=false")

    @pytest.fixture(scope="class")
    @classmethod
    def made(cls):
        """What one test leaves for the next."""
        return SimpleNamespace()

    def test_a_namespace_waits_for_its_roles_to_be_bound_by_hand(self, plane, default):
        name = managed_namespace(default.namespace_id)
        until(lambda: "tenant roles to be bound" in default.get("operation").text)
        assert default.get("").data["status"] == "provisioning"
        for role, account in ("worker", "worker"), ("api", "api"), ("configuration", "api"):
            role = f"{RELEASE}-openclaw-tenant-{role}"
            subject = f"--serviceaccount={plane.namespace}:openclaw-enterprise-{account}"
            kubectl("create", "rolebinding", role, "--namespace", name, f"--clusterrole={role}", subject)
        until(lambda: default.get("").data["status"] == "ready")
        assert len(default.get("presets").data) == 3

    def test_the_api_answers_through_a_port_forward(self, plane, default):
        with plane.port_forward() as url:
            assert replace(default, url=url).get("").status == 200

    def test_killed_workers_leave_one_active_revision_and_one_workload(self, plane, default, made):
        made.stub = agent = default.new_agent("stub")
        default.deployed(agent, PATIENCE)
        reply(default.chat(agent, "echo remembered >notes"))

        with psycopg.connect(plane.database_url) as holder, psycopg.connect(plane.database_url, autocommit=True) as db:
            revision = default.deploy(agent)
            until(
                lambda: db.execute("SELECT FROM occ.agents WHERE candidate_revision_id IS NOT NULL").rowcount, PATIENCE
            )
            # The worker that finds the new gateway ready now stops short of saying so, with its claim in hand.
            holder.execute("SELECT FROM occ.agents FOR NO KEY UPDATE")
            until(lambda: db.execute("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'").rowcount, PATIENCE)
            first, second = (pod["metadata"]["name"] for pod in plane.pods("worker"))
            until(lambda: all([is_killed(plane, first), is_killed(plane, second)]), PATIENCE)
            assert default.deployment(revision)["status"] != "succeeded"

        assert default.finished(revision, PATIENCE)["error"] is None
        assert default.agent(agent)["activeRevisionId"] == revision["id"]
        assert [pod["metadata"]["labels"]["openclaw.dev/revision"] for pod in workloads(default, agent)] == [
            revision["id"]
        ]
        assert reply(default.chat(agent, "cat notes")) == "remembered"

    def test_a_rolling_upgrade_fails_no_request_and_restarts_no_agent(self, plane, default, made):
        def names():
            return {pod["metadata"]["name"] for pod in plane.pods("api") if "deletionTimestamp" not in pod["metadata"]}

        def keep_asking():
            statuses = []
            while not upgraded.wait(0.05):
                statuses += default.get("agents").status, default.chat(made.stub, "true").status
            return statuses

        upgraded, before, [gateway] = threading.Event(), names(), workloads(default, made.stub)
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(keep_asking)
            long_turn = pool.submit(
                default.chat, made.stub, "timeout 240 sh -c 'until rm done; do sleep 1; done' 2>&-; echo $?"
            )
            try:
                plane.configure(plane.runtime_image)
                plane.helm_upgrade(
                    tenantAccess={"manageRoleBindings": True},
                    controlPlane={"installationChecksum": "a" * 64},
                    modelProxy={"enabled": True, "replicas": 1},
                )
                for component in "api", "worker":
                    plane.kubectl("rollout", "status", f"deployment/openclaw-enterprise-{component}")
                until(
                    lambda: len(plane.pods("api")) == 3 and len(plane.pods("worker")) == 2, 60
                )  # one has the long turn
                reply(default.chat(made.stub, "touch done"))
                assert reply(long_turn.result()) == "0"
            finally:
                upgraded.set()
        assert set(asking.result()) == {200}
        assert not before & names()
        assert [pod["metadata"]["uid"] for pod in workloads(default, made.stub)] == [gateway["metadata"]["uid"]]

    @pytest.mark.alone
    def test_an_embedded_and_a_dedicated_agent_each_write_a_file_with_a_tool(self, default, made, model):
        made.team = team = default.new_namespace("team")
        made.key = key = team.new_secret(value=KEY)
        files = {"initialWorkspaceFiles": {"SOUL.md": "Answer as a lighthouse keeper would."}}
        made.embedded = team.new_keyed_agent(
            key, model_config(model.base_url) | WITHOUT_PLUGINS, "embedded", modelProxy="required", **files
        )
        made.first = team.deploy(made.embedded)
        wanted = {
            "requestId": f"req_{uuid4()}",
            "name": "dedicated",
            "executionMode": "dedicated",
            "harnessAuth": {"method": "api_key", "source": key["ref"]},
            "configuration": {"kind": "agent", "values": codex_config(model.base_url)},
        }
        path = f"agents/provision/{team.post('agents/provision', wanted | files).data['provisioning']['workId']}"
        job = until(lambda: (seen := team.get(path).data)["status"] in ("succeeded", "failed") and seen, PATIENCE)
        assert job["status"] == "succeeded", job
        made.dedicated = team.get(f"agents/{job['agentId']}").data

        for agent, revision_id in (made.embedded, made.first["id"]), (made.dedicated, job["revisionId"]):
            assert team.finished({"agentId": agent["id"], "id": revision_id}, PATIENCE)["error"] is None
            with model.running(f"printf {agent['name']} >USER.md; hostname"):
                assert ("agent-" if agent is made.dedicated else "gateway-") in reply(team.chat(agent))
            assert (model.requests[-1].key, "lighthouse keeper" in model.requests[-1].text) == (KEY, True)
            assert team.get(f"agents/{agent['id']}/workspace/files/USER.md").data["content"] == agent["name"]

    def test_the_embedded_agent_holds_a_token_and_its_key_changes_with_no_restart(self, made, model):
        team, secret = made.team, f"secrets/{made.key['id']}"
        [pod] = workloads(team, made.embedded)
        variables = kubectl("exec", "-n", pod["metadata"]["namespace"], pod["metadata"]["name"], "--", "env").stdout
        assert ("CLAWPLANE_MODEL_KEY=cpm_" in variables, KEY in variables) == (True, False)

        assert {each["outcome"] for each in team.post(f"{secret}/trial", {"value": "wrong"}).data} == {"rejected"}
        for key in TOKEN, KEY:
            assert team.patch(secret, {"value": key}).status == 200
            assert (reply(team.chat(made.embedded)), model.requests[-1].key) == (model.reply, key)
        assert workloads(team, made.embedded)[0]["metadata"]["uid"] == pod["metadata"]["uid"]

    def test_only_the_harness_has_the_key_and_the_api_shows_both_pods(self, made):
        team, agent = made.team, made.team.agent(made.dedicated)
        path = f"agents/{agent['id']}/deployments/{agent['activeRevisionId']}"
        pods = team.get(f"{path}/runtime").data["pods"]
        assert [(pod["role"], pod["ready"], bool(pod["events"])) for pod in pods] == [
            ("gateway", True, True),
            ("agent", True, True),
        ]
        for pod in pods:
            variables = kubectl("exec", "-n", managed_namespace(team.namespace_id), pod["name"], "--", "env").stdout
            assert (KEY in variables) == (pod["role"] == "agent")
            assert team.get(f"{path}/runtime/logs?source={pod['role']}").data["records"]
        assert "failed" not in {check["state"] for check in team.post(f"{path}/diagnostics").data["checks"]}
        assert team.put(f"agents/{agent['id']}/workspace/files/IDENTITY.md", {"content": "Keeper"}).status == 200
        read = ("--", "cat", "/home/node/workspace/IDENTITY.md")
        assert kubectl("exec", "-n", managed_namespace(team.namespace_id), pods[1]["name"], *read).stdout == "Keeper"

    def test_a_bad_redeploy_leaves_each_agent_serving(self, made, model):
        team = made.team
        before = [pod["metadata"]["uid"] for agent in (made.embedded, made.dedicated) for pod in workloads(team, agent)]
        values = model_config(model.base_url) | {"bogus": 1}
        assert team.patch(f"configurations/{made.embedded['configurationId']}", {"values": values}).status == 200
        made.token = team.new_secret("token", "at-a-wrong-token")
        team.bind(made.dedicated["servicePrincipalId"], made.token["id"], "secret:operate")
        draft = {
            "configurationId": made.dedicated["configurationId"],
            "harnessAuth": {"method": "codex_pat", "source": made.token["ref"]},
        }
        assert team.patch(f"agents/{made.dedicated['id']}", draft).status == 200

        revisions = [team.deploy(agent) for agent in (made.embedded, made.dedicated)]
        codes = [team.finished(revision, PATIENCE)["error"]["code"] for revision in revisions]
        assert codes == ["CONFIGURATION_INVALID", "RUNTIME_LOGIN_FAILED"]
        for agent in made.embedded, made.dedicated:
            assert reply(team.chat(agent)) == model.reply
        until(
            lambda: (
                [pod["metadata"]["uid"] for agent in (made.embedded, made.dedicated) for pod in workloads(team, agent)]
                == before
            )
        )

    @pytest.mark.alone
    @pytest.mark.exhaustive
    def test_a_rollback_and_a_personal_token_keep_the_workspace(self, made, model):
        team = made.team
        assert team.patch(f"secrets/{made.token['id']}", {"value": TOKEN}).status == 200
        rolled_back = team.post(f"agents/{made.embedded['id']}/rollback", {"revisionId": made.first["id"]}).data
        for agent, revision in (made.embedded, rolled_back), (made.dedicated, team.deploy(made.dedicated)):
            assert team.finished(revision, PATIENCE)["error"] is None
            assert team.get(f"agents/{agent['id']}/workspace/files/USER.md").data["content"] == agent["name"]
        assert (reply(team.chat(made.dedicated)), model.requests[-1].key) == (model.reply, TOKEN)

    @pytest.mark.exhaustive
    def test_a_harness_that_is_replaced_finds_its_gateway_again(self, made, model):
        harness = ("pods", "-n", managed_namespace(made.team.namespace_id), "-l", "openclaw.dev/workload-role=agent")
        kubectl("delete", *harness)
        until(lambda: made.team.get(f"agents/{made.dedicated['id']}/workspace/files/USER.md").status == 200, PATIENCE)
        assert reply(made.team.chat(made.dedicated)) == model.reply

    def test_stopping_keeps_the_disks_and_deleting_leaves_nothing(self, plane, made):
        team, agents = made.team, (made.embedded, made.dedicated)
        name = managed_namespace(team.namespace_id)
        for agent in agents:
            assert team.post(f"agents/{agent['id']}/stop").status == 202
        until(lambda: not any("activeRevisionId" in team.agent(agent) for agent in agents), 120)  # well within a drain
        kinds = [each.partition("/")[0] for each in leftovers(name)]
        assert (kinds.count("persistentvolumeclaim"), kinds.count("pod"), kinds.count("deployment")) == (3, 0, 0)

        for agent in agents:
            assert team.delete(f"agents/{agent['id']}").status == 202
        until(lambda: all(is_gone(team, f"agents/{agent['id']}") for agent in agents), 120)
        for path in (
            *(f"configurations/{agent['configurationId']}" for agent in agents),
            *(f"secrets/{each['id']}" for each in (made.key, made.token)),
        ):
            assert team.delete(path).status == 204
        assert {each.partition("/")[0] for each in leftovers(name)} == {
            "limitrange",
            "networkpolicy",
            "resourcequota",
            "rolebinding",
        }
        assert sum(each.startswith("networkpolicy") for each in leftovers(name)) == 3

        assert team.delete("").status == 202
        until(lambda: is_gone(team, ""), 120)
        assert not kubectl("get", "namespace", name, "--ignore-not-found").stdout
        logs = plane.logs()
        assert not [line for line in logs.splitlines() if json.loads(line)["severity"] == "ERROR"]
        assert KEY not in logs
        assert TOKEN not in logs
