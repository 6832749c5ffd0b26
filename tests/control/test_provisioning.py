"""Guided provisioning jobs."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from clawplane.client import Client, ClientError
from clawplane.contracts import NotReadyError, ResourceConflictError, Restriction
from clawplane.control.provisioning.work import provision
from clawplane.control.work.job import Job
from clawplane.control.work.queue import LeaseLostError, Queue
from clawplane.drivers.configuration.filesystem import FilesystemConfigurations
from clawplane.schemas.provisioning import AgentProvision
from clawplane.testing.model_server import model_config
from clawplane.testing.waiting import until
from tests.control.test_accounts import terminal_of
from tests.support.api import some_id
from tests.support.crashes import crashing, outliving
from tests.support.idle_plane import afresh, idle_plane
from tests.support.plane import ADMIN

PROVISION = ("agent:create", "configuration:create", "installation:administer", "secret:operate")
DEPLOY = ("configuration:read", "agent:read", "agent:operate", "agent:deploy")


@pytest.fixture(scope="module")
def shared(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plane")
    with idle_plane(cluster, folder, drivers=lambda db: {"configuration": FilesystemConfigurations(folder)}) as live:
        live.compute.provisioning_modes = ("embedded",)
        yield live


@pytest.fixture
def live_plane(shared):
    shared.compute.with_transport = set()
    return afresh(shared)


def request(secret, name="helper", variables=None, values=None, **fields):
    bindings = {name: {"source": each["ref"]} for name, each in (variables or {}).items()}
    return {
        "requestId": some_id("req"),
        "name": name,
        "harnessAuth": {"method": "api_key", "source": secret["ref"]},
        "configuration": {"kind": "agent", "values": values or model_config(), "secretBindings": bindings},
    } | fields


def start(api, body):
    answer = api.post("agents/provision", body)
    assert answer.status == 202, answer.text
    return answer.data["provisioning"]


def worked(live, job):
    with live.working():
        live.settle()
    return live.api.get(job["url"]).data


def counts(live):
    tables = ("configurations", "agents", "iam_bindings", "revisions")
    return [len(live.sql(f"SELECT FROM occ.{table} WHERE namespace_id = %s", live.namespace_id)) for table in tables]


def person(live, *permissions):
    """Their principal, the API as they see it, and the binding of each permission."""
    login = {"email": f"{some_id('p')}@example.test", "password": "p" * 12}
    principal_id = live.api.signed_in(**ADMIN).post("/api/auth/accounts", login).data["principalId"]
    return principal_id, live.api.signed_in(**login), {each: live.grant(principal_id, each) for each in permissions}


def test_one_request_gives_a_serving_agent(live_plane, api):
    key, token = api.new_secret(), api.new_secret("token")
    body = request(key, variables={"TOKEN": token}, initialWorkspaceFiles={"SOUL.md": "Be brief."})
    job = start(api, body)
    assert api.get("/installation").data["capabilities"] == {"agentProvisioning": {"executionModes": ["embedded"]}}
    assert job == {
        "workId": job["workId"],
        "status": "queued",
        "phase": "admitted",
        "attemptCount": 0,
        "updatedAt": job["updatedAt"],
        "url": f"/namespaces/{api.namespace_id}/agents/provision/{job['workId']}",
    }
    assert api.get("operation").status == 404  # a job is not the Namespace's own work

    done = worked(live_plane, job)
    [agent] = api.get("agents").data
    made = {
        "agentId": agent["id"],
        "configurationId": agent["configurationId"],
        "revisionId": agent["activeRevisionId"],
    }
    assert done == job | made | {
        "status": "succeeded",
        "phase": "handoff",
        "attemptCount": 1,
        "updatedAt": done["updatedAt"],
    }
    assert done["updatedAt"] > job["updatedAt"]
    launch = live_plane.compute.launches[done["revisionId"]]
    assert (launch.model_key.record.id, launch.environment["TOKEN"].record.id) == (key["id"], token["id"])
    assert launch.workspace_files == {"SOUL.md": "Be brief."}
    assert live_plane.compute.with_transport == {agent["id"]}
    assert live_plane.sql("SELECT request FROM occ.provisioning_jobs") == [(None,)]

    events = [event for event in live_plane.events() if event.get("details", {}).get("workId") == job["workId"]]
    assert [event["action"].removeprefix("openclaw.") for event in events] == [
        *("agents.provision", "configurations.create", "agents.create", "iam.roles.create"),
        *("iam.access_bindings.create", "iam.access_bindings.create", "agents.deploy", "reconcile"),
    ]
    assert len({event["actorId"] for event in events}) == 1
    assert start(api, body) == api.post(f"{job['url']}/retry").data == done


def test_each_step_is_audited_with_the_personal_token_that_asked(live_plane, api):
    job = worked(live_plane, start(terminal_of(api.signed_in(**ADMIN)), request(api.new_secret())))

    details = [event.get("details", {}) for event in live_plane.events() if event["action"] != "reconcile"]
    tokens = [each.get("actorPersonalTokenId") for each in details if each.get("workId") == job["workId"]]
    assert (len(tokens) > 3, len(set(tokens)), all(tokens)) == (True, 1, True)


def test_a_request_id_names_one_job_for_each_actor(live_plane, api):
    body = request(api.new_secret())
    with ThreadPoolExecutor() as pool:
        [work_id] = {job["workId"] for job in pool.map(lambda _: start(api, body), range(4))}

    assert start(api, dict(reversed(body.items())) | {"executionMode": "embedded"})["workId"] == work_id
    assert api.post("agents/provision", body | {"name": "other"}).outcome == (409, "RESOURCE_CONFLICT")
    assert start(person(live_plane, *PROVISION)[1], body)["workId"] != work_id
    assert api.get(f"agents/provision/{some_id('work')}").status == 404
    with live_plane.working():
        assert api.new_namespace("other").get(f"agents/provision/{work_id}").status == 404


def test_what_is_bound_to_fail_is_refused_at_once(live_plane, api):
    secret, limited = api.new_secret(), api.new_secret("limited", allowedHosts=["elsewhere.example.test"])
    missing, foreign = (
        {"ref": secret["ref"] | other} for other in ({"id": some_id("sec")}, {"namespaceId": some_id("ns")})
    )
    api.new_agent("taken")

    def send(key=secret, **changes):
        return api.post("agents/provision", request(key, **changes))

    source = {"method": "credential_source", "sourceId": some_id("cs")}
    for answer, details in [
        (send(harnessAuth=None), {"/harnessAuth": "REQUIRED"}),
        (send(harnessAuth={"method": "runtime"}), {"/harnessAuth/method": "INVALID_VALUE"}),
        (send(harnessAuth=source), {"/harnessAuth/method": "INVALID_VALUE"}),
        (send(credentialSources=[]), {"/credentialSources": "UNKNOWN_FIELD"}),
        (send(requestId="1"), {"/requestId": "INVALID_FORMAT"}),
        (send(executionMode="dedicated"), {"/executionMode": "INVALID_VALUE"}),
        (
            send(values=model_config("ftp://x")),
            {"/configuration/values/models/providers/acme/baseUrl": "INVALID_FORMAT"},
        ),
        (send(variables={"X": foreign}), {"/configuration/secretBindings/X/source/namespaceId": "INVALID_VALUE"}),
    ]:
        assert answer.details == details
    assert [each.status for each in (send(missing), send(variables={"X": missing}), send(backendId="b"))] == [404] * 3
    assert "name is taken" in send(name="taken").message
    assert "allowedHosts" in send(limited).message
    live_plane.compute.fail("validate_revision", ResourceConflictError("Never."))
    assert send().message == "Never."
    assert person(live_plane, *PROVISION[:-1])[1].post("agents/provision", request(secret)).status == 403
    live_plane.sql("UPDATE occ.namespaces SET status = 'provisioning' WHERE id = %s", api.namespace_id)
    assert send().outcome == (409, "NAMESPACE_NOT_READY")
    assert live_plane.sql("SELECT FROM occ.controller_work WHERE kind = 'provisioning'") == []


def test_a_live_job_holds_its_secrets(live_plane, api):
    secret, (principal_id, program) = api.new_secret(), api.new_program()
    api.bind(principal_id, secret["id"], "secret:read")
    job, path = start(api, request(secret)), f"secrets/{secret['id']}"

    assert job["workId"] in api.delete(path).message
    assert api.get(path).data["consumers"]["provisioningRequests"] == [job["workId"]]
    hidden = program.get(path).data["consumers"]
    assert (hidden["provisioningRequests"], hidden["unreadable"]) == ([], 1)

    live_plane.add_policy(restrictions=[Restriction("closed", "create", "agent")])
    with live_plane.working():
        live_plane.settle()
        live_plane.sql("DELETE FROM occ.iam_restrictions")
        assert api.delete(path).status == 204
        assert api.get(job["url"]).data["status"] == "failed"
        assert api.post(f"{job['url']}/retry").status == 404
        assert api.delete("").status == 202
        live_plane.settle()
    assert live_plane.sql("SELECT FROM occ.provisioning_jobs") == []


def test_the_worker_acts_only_with_the_actors_present_rights(live_plane, api):
    principal_id, actor, bindings = person(live_plane, *PROVISION, *DEPLOY[:-1])
    job = start(actor, request(api.new_secret()))
    live_plane.sql("DELETE FROM occ.iam_bindings WHERE id = %s", bindings["secret:operate"])
    failed = worked(live_plane, job)
    assert (failed["status"], failed["error"]["code"]) == ("failed", "AUTHORIZATION_DENIED")
    assert counts(live_plane) == [0, 0, 0, 0]
    assert actor.get(job["url"]).status == actor.post(f"{job['url']}/retry").status == 403
    assert "may retry it" in api.post(f"{job['url']}/retry").message

    live_plane.grant(principal_id, "secret:operate")
    retried = actor.post(f"{job['url']}/retry")
    assert (retried.status, retried.data["status"], "error" in retried.data) == (202, "queued", False)
    failed = worked(live_plane, job)
    assert (failed["phase"], "lacks agent:deploy" in failed["error"]["message"]) == ("handoff", True)

    live_plane.grant(principal_id, "agent:deploy")
    actor.post(f"{job['url']}/retry")
    assert worked(live_plane, job)["status"] == "succeeded"
    assert counts(live_plane) == [1, 1, 1, 1]


def test_a_job_whose_agent_is_deleted_meanwhile_makes_no_other(live_plane, api):
    live_plane.compute.fail("provision_runtime_credentials", NotReadyError("Waiting", recheck_seconds=0.02))
    job = start(api, request(api.new_secret()))
    with live_plane.working():
        waiting = until(lambda: (seen := api.get(job["url"]).data)["phase"] == "transport" and seen)
        assert api.delete(f"agents/{waiting['agentId']}").status == 202
        live_plane.settle()
    api.post(f"{job['url']}/retry")
    assert worked(live_plane, job)["error"]["code"] == "NOT_FOUND"
    assert counts(live_plane) == [1, 0, 0, 0]


def test_a_crash_at_each_step_makes_nothing_twice(live_plane):
    live = live_plane
    secret, queue = live.api.new_secret(), Queue(live.plane.db, lease=timedelta(minutes=1))
    calls = [(live.plane.drivers.configuration, "create"), (live.compute, "provision_runtime_credentials")]

    phases = set()
    for step in itertools.count():
        job = start(live.api, request(secret, f"agent {step}"))
        dying = Job(live.plane, queue, live.run(queue.claim()))
        with crashing(step, live.plane.db, *calls) as crash:
            live.run(outliving(provision(dying)))
        phases.add(live.api.get(job["url"]).data["phase"])
        if crash.happened:
            live.sql("UPDATE occ.controller_work SET lease_expires_at = now() WHERE state = 'claimed'")
            live.run(queue.recover())
            live.run(provision(Job(live.plane, queue, live.run(queue.claim()))))
        assert live.api.get(job["url"]).data["status"] == "succeeded"
        assert counts(live) == [step + 1] * 4
        live.sql("UPDATE occ.controller_work SET available_at = now() + '1 hour'")  # its deploy is not under test
        if not crash.happened:
            break
    assert phases == {"admitted", "configuration", "transport", "handoff"}
    assert len(live.api.get("iam/roles").data) == 1


def test_a_worker_that_lost_its_lease_commits_nothing(start_plane, monkeypatch):
    live_plane = start_plane(worker=None)  # with Configurations in the database, as no other test here has them
    live_plane.compute.provisioning_modes, api = ("embedded",), live_plane.api
    job, driver = start(api, request(api.new_secret())), live_plane.plane.drivers.configuration
    queue, create = Queue(live_plane.plane.db), driver.create

    async def frozen(record):
        live_plane.sql("UPDATE occ.controller_work SET lease_expires_at = now() WHERE state = 'claimed'")
        await create(record)

    with monkeypatch.context() as patch:
        patch.setattr(driver, "create", frozen)
        with pytest.raises(LeaseLostError):
            live_plane.run(provision(Job(live_plane.plane, queue, live_plane.run(queue.claim()))))
    assert counts(live_plane) == [0, 0, 0, 0]
    assert worked(live_plane, job)["attemptCount"] == 2
    assert counts(live_plane) == [1, 1, 1, 1]


async def test_the_client_follows_a_job_through_a_failure(live_plane, api):
    body = request(api.new_secret())
    live_plane.compute.fail("provision_runtime_credentials", ResourceConflictError("Refused."), times=1)
    with live_plane.working():
        async with Client(live_plane.url, live_plane.key) as client:
            namespace = await client.namespace(api.namespace_id)
            job = await namespace.provision_agent(AgentProvision.model_validate(body))
            with pytest.raises(ClientError, match="RESOURCE_CONFLICT: Refused"):
                await namespace.wait_until_provisioned(job.work_id)
            assert (await namespace.provision_agent(body)).phase == "transport"

            await namespace.retry_provisioning(job.work_id)
            job = await namespace.wait_until_provisioned(job.work_id)
            await (await namespace.agent(job.agent_id)).wait_until_deployed(job.revision_id)
    assert counts(live_plane) == [1, 1, 1, 1]
