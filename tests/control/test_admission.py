"""What a deploy or a rollback freezes, and what it refuses before any work is queued."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from clawplane.contracts import ResourceConflictError, RevisionFailedError
from clawplane.testing.model_server import model_config
from clawplane.testing.waiting import until


def test_a_revision_freezes_the_draft(api):
    secret = api.new_secret()
    agent = api.new_keyed_agent(secret)
    revision = api.deployed(agent)
    api.patch(f"configurations/{agent['configurationId']}", {"values": {}})

    assert revision == api.get(f"agents/{agent['id']}/revisions/{revision['id']}").data
    assert revision == {
        "id": revision["id"],
        "namespaceId": api.namespace_id,
        "agentId": agent["id"],
        "revision": 1,
        "backendId": None,
        "configurationId": agent["configurationId"],
        "configurationKind": "agent",
        "configurationGeneration": 1,
        "configuration": model_config()
        | {"logging": {"level": "info", "consoleLevel": "info", "consoleStyle": "json"}}
        | {"diagnostics": {"otel": {"logs": False}}},
        "harness": {"id": "openclaw", "version": "2026.9.6", "mode": "embedded"},
        "compute": {"id": "compute-fake", "implementation": "tests/fake"},
        "harnessAuth": {"method": "api_key", "source": secret["ref"]},
        "secretDriverId": "secret-postgres",
        "createdAt": revision["createdAt"],
    }
    assert api.deployment(revision) == {
        "deploymentId": revision["id"],
        "namespaceId": api.namespace_id,
        "agentId": agent["id"],
        "status": "succeeded",
        "progress": None,
        "error": None,
        "warnings": [],
    }
    assert api.get(f"agents/{api.new_agent('other')['id']}/revisions/{revision['id']}").status == 404


def test_refusals_leave_no_revision(live_plane, api):
    no_runtime = model_config()
    del no_runtime["agents"]["defaults"]["models"]
    drafts = {
        "no auth": ({"harnessAuth": None}, 409),
        "no runtime": ({"values": no_runtime}, 400),
        "wrong mode": ({"executionMode": "dedicated"}, 400),
        "own logging": ({"values": {"logging": {"level": "trace"}}}, 409),
        "plugins": ({"plugins": {"p": {"enabled": True}}}, 501),
        "repositories": ({"repositoryBindings": [{"repositoryRef": "app"}]}, 503),
    }
    for name, (fields, status) in drafts.items():
        assert (name, api.post(f"agents/{api.new_agent(name, **fields)['id']}/deploy").status) == (name, status)
    live_plane.compute.fail("validate_revision", ResourceConflictError("This Driver cannot."))
    assert api.post(f"agents/{api.new_agent()['id']}/deploy").message == "This Driver cannot."

    assert live_plane.sql("SELECT FROM occ.revisions") == []
    assert {agent["desiredRuntimeState"] for agent in api.get("agents").data} == {"stopped"}


def test_a_key_that_could_be_for_either_of_two_providers_goes_to_neither(api):
    secret = api.new_secret()

    def deploy(name, **model):
        values = model_config()
        values["agents"]["entries"] = {"main": {"model": model}}
        return api.post(f"agents/{api.new_keyed_agent(secret, values, name)['id']}/deploy")

    unclear = deploy("unclear", fallbacks=["anthropic/claude-sonnet-5"])

    assert (unclear.status, "Add model.primary" in unclear.message) == (400, True)
    assert deploy("named", primary="acme/m1", fallbacks=["anthropic/claude-sonnet-5"]).status == 202
    assert deploy("one-provider", fallbacks=["acme/m1"]).status == 202


def test_both_the_deployer_and_the_agent_need_each_secret(live_plane, api):
    secret, (principal_id, program) = api.new_secret(), api.new_program()
    configuration = api.new_configuration(secretBindings={"X": {"source": secret["ref"]}})
    agent = api.new_agent(configurationId=configuration["id"])
    api.bind(principal_id, agent["id"], "agent:deploy")
    api.bind(principal_id, configuration["id"], "configuration:read")
    path = f"agents/{agent['id']}/deploy"

    assert principal_id in program.post(path).message
    api.bind(principal_id, secret["id"], "secret:operate")
    refused = program.post(path)
    assert (refused.status, agent["servicePrincipalId"] in refused.message) == (403, True)
    assert live_plane.events()[-1]["reasonCode"] == "AGENT_PRINCIPAL_NOT_AUTHORIZED"
    api.bind(agent["servicePrincipalId"], secret["id"], "secret:operate")
    assert api.finished(program.post(path).data)["status"] == "succeeded"


def test_a_deploy_that_a_deletion_overtakes_is_no_denial(live_plane, api, monkeypatch):
    agent, iam = api.new_keyed_agent(api.new_secret()), live_plane.plane.drivers.iam
    path, authorize = f"agents/{agent['id']}", iam.authorize

    def delete():
        api.delete(path)
        until(lambda: api.get(path).status == 404)

    async def overtaken(principal_id, action, resource):
        if principal_id == agent["servicePrincipalId"]:
            await asyncio.to_thread(delete)
        return await authorize(principal_id, action, resource)

    monkeypatch.setattr(iam, "authorize", overtaken)
    assert api.post(f"{path}/deploy").status == 404
    assert not live_plane.events("openclaw.agents.deploy")


def test_parallel_deploys_are_numbered_in_turn_and_the_last_one_serves(live_plane, api):
    agent = api.new_agent()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(api.deploy, [agent] * 8))
    live_plane.settle()

    def numbers(query=""):
        return [revision["revision"] for revision in api.get(f"agents/{agent['id']}/revisions{query}").data]

    assert (numbers(), numbers("?limit=3"), numbers("?limit=3&cursor=v1.6")) == ([*range(1, 9)], [8, 7, 6], [5, 4, 3])
    assert live_plane.compute.serving[agent["id"]].number == 8


def test_an_agent_stays_on_its_version_until_asked_to_move(live_plane, api):
    agent = api.new_agent()
    api.deployed(agent)
    live_plane.compute.default_openclaw_version = "2026.10.1"

    def version(**fields):
        api.patch(f"agents/{agent['id']}", {"configurationId": agent["configurationId"], **fields})
        revision = api.deploy(agent)
        api.finished(revision)
        return revision["harness"]["version"]

    live_plane.compute.fail("activate_revision", RevisionFailedError("Crashed."), number=3)
    assert [version(), version(openclawVersion="2026.11.1"), version(openclawVersion=None)] == [
        *("2026.9.6", "2026.11.1", "2026.9.6")
    ]
    assert api.deployed(api.new_agent("new"))["harness"]["version"] == "2026.10.1"


def test_a_rollback_deploys_what_served_before_as_a_new_revision(live_plane, api):
    agent = api.new_agent(values={"n": 1})
    path, configuration = f"agents/{agent['id']}/rollback", f"configurations/{agent['configurationId']}"
    first = api.deployed(agent)
    assert api.post(path, {}).status == 409

    live_plane.compute.fail("prepare_revision", RevisionFailedError("Invalid."), number=2)
    for number in 2, 3:
        api.patch(configuration, {"values": {"n": number}})
        latest = api.deploy(agent)
        api.finished(latest)
    back = api.post(path, {}).data

    assert (back["revision"], back["rollbackOf"], back["configuration"]) == (4, first["id"], first["configuration"])
    assert api.finished(back)["status"] == "succeeded"
    assert api.get(configuration).data["values"] == {"n": 3}
    forward = api.post(path, {"revisionId": latest["id"], "restoreState": True}).data
    api.finished(forward)
    assert (forward["configuration"]["n"], live_plane.compute.launches[forward["id"]].restore_state) == (3, True)

    api.post(f"agents/{agent['id']}/stop")
    live_plane.settle()
    assert api.post(path, {}).data["rollbackOf"] == back["id"]


def test_where_the_image_decides_every_new_revision_gets_its_version(live_plane, api):
    live_plane.compute.runs_any_version = False
    agent = api.new_agent(openclawVersion="2026.9.6")
    path, first = f"agents/{agent['id']}", api.deployed(agent)
    live_plane.compute.default_openclaw_version = "2026.10.1"

    refusal = api.post(f"{path}/deploy")
    assert (refusal.status, "image decides the version, and runs 2026.10.1" in refusal.message) == (409, True)
    assert "restoreState" in api.post(f"{path}/rollback", {"revisionId": first["id"], "restoreState": True}).message
    assert api.post(f"{path}/rollback", {"revisionId": first["id"]}).data["harness"]["version"] == "2026.10.1"
    live_plane.compute.default_openclaw_version = "2026.11.1"
    api.patch(path, {"configurationId": agent["configurationId"], "openclawVersion": None})
    assert api.deployed(agent)["harness"]["version"] == "2026.11.1"
