"""Credential sources through the API and the worker, with the OpenShell Drivers on the stand-in gateway."""

import asyncio
import itertools
import uuid
from datetime import timedelta

import pytest
from openshell._proto import openshell_pb2

from clawplane.contracts import HarnessSpec, NotReadyError, RevisionFailedError, Workload
from clawplane.control.credential_sources import writes
from clawplane.drivers.cluster import Cluster, digest, managed_namespace
from clawplane.drivers.compute.kubernetes.sandbox import as_namespace, as_ref
from clawplane.drivers.openshell.credential_gateway import OpenShellCredentialGateway
from clawplane.drivers.openshell.sandbox import OpenShellSandbox
from clawplane.schemas.runtime import LogSource
from clawplane.store.database import Database
from clawplane.testing.waiting import until
from tests.cli.conftest import Cli
from tests.console.test_pages import post, worked
from tests.support.api import some_id
from tests.support.background import in_background
from tests.support.fake_compute import FakeCompute
from tests.support.kubernetes_compute import codex_config
from tests.support.openshell import GATEWAY_OPTIONS, OpenShell, Status, plain_template, sandbox_options
from tests.support.plane import ADMIN, running_plane

KEY = "sk-held-by-the-gateway"
CONFLICT, UNAVAILABLE = (409, "RESOURCE_CONFLICT"), (503, "DEPENDENCY_UNAVAILABLE")


class SandboxedCompute(FakeCompute):
    """Calls the Sandbox as Kubernetes Compute does, with a Harness that OpenShell can run."""

    def __init__(self, db, sandbox):
        super().__init__(None, db)
        self.sandbox_driver, self.boxes = sandbox, {}

    async def delete_namespace(self, namespace):
        await self.sandbox_driver.cleanup(as_namespace(namespace))

    async def activate_revision(self, revision, launch):
        ref = as_ref(revision.agent, revision.id)
        await self.stop_agent(revision.agent, sparing=ref)
        self.boxes[revision.agent.id], template = ref, plain_template(revision.id)
        harness = HarnessSpec(
            sandbox=ref, revision=revision, name="a", template=template, attachments=launch.attachments
        )
        await self.sandbox_driver.provision_harness(harness)
        status = await self.sandbox_driver.harness_status(ref)
        if status.state != "running":
            raise (RevisionFailedError if status.state == "failed" else soon)(status.message)

    async def stop_agent(self, agent, sparing=None):
        if (ref := self.boxes.get(agent.id, sparing)) != sparing:
            try:
                await self.sandbox_driver.cleanup(ref)
            except NotReadyError as error:
                raise soon(error.message) from None

    delete_agent = stop_agent

    async def deactivate_revision(self, revision):
        await self.stop_agent(revision.agent)

    async def describe_runtime(self, revision):
        source = LogSource(id="sandbox", kind="sandbox", pods=[], available=True, retention="")
        return Workload(pods=[], sources=[source])

    async def read_logs(self, revision, request):
        return await self.sandbox_driver.read_logs(as_ref(revision.agent, revision.id), request)


def soon(message):
    return NotReadyError(message, recheck_seconds=0.05)


@pytest.fixture(scope="module")
def shell():
    with OpenShell().serving() as server:
        yield server


@pytest.fixture(scope="module")
def live(cluster, tmp_path_factory, shell):
    def drivers(db):
        sandbox = OpenShellSandbox(shell.connection(), sandbox_options(), Cluster(None), id="box")
        gateway = OpenShellCredentialGateway(shell.connection(), GATEWAY_OPTIONS, id="keys", backend_id="shell")
        return {"compute": SandboxedCompute(db, sandbox), "credential_gateway": gateway}

    plane = running_plane(Database(cluster.new_database()), tmp_path_factory.mktemp("plane"), drivers=drivers)
    with in_background(plane) as running:
        yield running


@pytest.fixture
def api(live, shell):
    """In a Namespace of the test's own."""
    yield live.api.new_namespace(uuid.uuid4().hex)
    shell.mend()
    tables = live.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'occ'")
    assert not [name for (name,) in tables if live.sql(f"SELECT FROM occ.{name} t WHERE t::text ~ %s", KEY)]


@pytest.fixture
def secret(api):
    return api.new_secret(value=KEY)


def create(api, secret, name="openai", **fields):
    body = {"name": name, "type": "openai", "secrets": {"api_key": secret["ref"]}}
    return api.post("credential-sources", body | fields)


def path(source):
    return f"credential-sources/{source['id']}"


def keys_held(shell, api):
    space = shell.workspaces.get(managed_namespace(api.namespace_id))
    return [each.credentials["OPENAI_API_KEY"] for each in list(space.providers.values())] if space else []


def attached(shell, revision):
    """None if the revision has no sandbox."""
    sandboxes = shell.workspaces[managed_namespace(revision["namespaceId"])].sandboxes
    sandbox = sandboxes.get(f"sb-{digest(revision['id'], 16)}")
    return sandbox and len(sandbox.spec.providers)


def states(api):
    return [each["state"] for each in api.get("credential-sources").data]


def new_agent(api, source, name="helper", *, granted=True):
    use = {"sourceId": source["id"]}
    draft = {"harnessAuth": {"method": "credential_source", **use}, "credentialSources": [use]}
    agent = api.new_agent(name, codex_config("https://api.openai.com/v1"), executionMode="dedicated", **draft)
    if granted:
        api.bind(agent["servicePrincipalId"], source["id"], "credential_source:operate")
    return agent


def test_a_source_from_creation_to_the_end_of_its_namespace(live, api, shell, secret):
    source = create(api, secret).data
    ref = {"kind": "credential_source", "namespaceId": api.namespace_id, "id": source["id"]}
    listed = {"id": source["id"], "namespaceId": api.namespace_id, "name": "openai", "type": "openai", "ref": ref}
    listed |= {"config": {}, "secrets": {"api_key": secret["ref"]}, "state": "ready"}
    assert api.get("credential-sources").data == [listed]
    assert source == api.get(path(source)).data == listed | {"status": {"state": "ready"}}
    assert live.sql("SELECT backend_id, driver_id FROM occ.credential_sources WHERE id = %s", source["id"]) == [
        ("shell", "keys")
    ]
    assert create(api, secret).outcome == api.delete(f"secrets/{secret['id']}").outcome == CONFLICT
    assert api.get(f"secrets/{secret['id']}").data["consumers"]["credentialSources"] == [source["id"]]
    assert "CredentialSources" in api.delete("").message

    api.patch(f"secrets/{secret['id']}", {"value": "rotated"})
    assert keys_held(shell, api) == [KEY]
    assert api.patch(path(source), {}, headers={"if-match": '"1"'}).headers["etag"] == '"2"'
    assert keys_held(shell, api) == ["rotated"]
    assert api.patch(path(source), {}, headers={"if-match": '"1"'}).status == 412

    shell.workspaces[managed_namespace(api.namespace_id)].providers.clear()
    assert api.get(path(source)).data["status"] == {"state": "absent"}
    other = api.new_secret("other", "restored")
    assert api.patch(path(source), {"secrets": {"api_key": other["ref"]}}).data["status"] == {"state": "ready"}
    assert (keys_held(shell, api), api.delete(f"secrets/{secret['id']}").status) == (["restored"], 204)

    shell.faults["GetProvider"] = Status.INTERNAL
    assert api.get(path(source)).data["status"]["state"] == "failed"
    shell.mend()

    deleted = api.delete(path(source))
    assert (deleted.status, deleted.text, api.get(path(source)).status) == (204, "", 404)
    actions = [each["action"].rpartition(".")[2] for each in live.events() if each["resource"]["id"] == source["id"]]
    assert actions == ["create", "update", "update", "delete"]
    api.delete(f"secrets/{other['id']}")
    assert api.delete("").status == 202
    live.settle()
    assert managed_namespace(api.namespace_id) not in shell.workspaces
    assert not live.sql("SELECT FROM occ.controller_work WHERE lane = %s", source["id"])


def test_what_is_refused_never_reaches_the_gateway(live, api, shell, secret):
    elsewhere = secret["ref"] | {"namespaceId": live.namespace_id}
    assert create(api, secret, type="other").details == {"/type": "INVALID_VALUE"}
    assert create(api, secret, config={"a": "b"}).details == {"/config": "INVALID_VALUE"}
    assert create(api, secret, secrets={"key": secret["ref"]}).details == {
        "/secrets/api_key": "REQUIRED",
        "/secrets/key": "UNKNOWN_FIELD",
    }
    assert create(api, {"ref": elsewhere}).details == {"/secrets/api_key/namespaceId": "INVALID_VALUE"}
    assert create(api, {"ref": secret["ref"] | {"id": some_id("sec")}}).status == 404
    assert "api.openai.com" in create(api, api.new_secret("limited", allowedHosts=["models.test"])).message

    principal_id, program = api.new_program()
    live.grant(principal_id, "credential_source:create", "credential_source:update", namespace_id=api.namespace_id)
    assert create(program, secret).status == 403
    with live.audit_outage():
        assert create(api, secret).status == 503
    assert (shell.calls, states(api)) == ([], [])

    source = create(api, secret).data
    shell.calls.clear()
    assert program.patch(path(source), {}).status == 403
    with live.audit_outage():
        assert api.patch(path(source), {}).status == api.delete(path(source)).status == 503
    assert (shell.calls, states(api)) == ([], ["ready"])


def test_a_failed_registration_outlasts_any_late_write_and_then_leaves_nothing(live, api, shell, secret, monkeypatch):
    faults = [Status.RESOURCE_EXHAUSTED, Status.INTERNAL, "empty", "garbage", "silent"]
    shell.after = True
    for fault in faults:
        shell.faults["CreateProvider"] = fault
        with monkeypatch.context() as patch:
            patch.setattr(writes, "WRITE_SECONDS", 3 if fault == "silent" else 60)
            answer = create(api, secret)
        assert (answer.outcome, KEY in answer.text) == (UNAVAILABLE, False)
    shell.mend()
    until(lambda: keys_held(shell, api) == [])
    doomed = api.get("credential-sources").data
    assert [each["state"] for each in doomed] == ["deleting"] * len(faults)
    assert api.patch(path(doomed[0]), {}).outcome == CONFLICT
    assert (api.delete(path(doomed[0])).status, len(states(api))) == (204, len(faults))

    kept = create(api, secret).data
    providers = shell.workspaces[managed_namespace(api.namespace_id)].providers
    late = openshell_pb2.ProviderResponse(provider=providers[f"oce-cs-{digest(kept['id'], 24)}"]).provider
    late.metadata.name = f"oce-cs-{digest(doomed[0]['id'], 24)}"
    late.metadata.labels["openclaw.dev/credential-source-id"] = doomed[0]["id"]
    providers[late.metadata.name] = late
    live.clock.ahead += timedelta(seconds=70)
    until(lambda: states(api) == ["ready"])
    assert keys_held(shell, api) == [KEY]


@pytest.mark.parametrize("is_after_the_call", [False, True])
def test_the_worker_finishes_what_a_crash_of_the_api_leaves(live, api, shell, secret, monkeypatch, is_after_the_call):
    gateway, crashes = live.plane.drivers.credential_gateway, itertools.count()

    def crash_the_api_in(name):
        async def crash(*arguments):
            if asyncio.current_task().get_coro().__qualname__.startswith("Worker"):
                return await real(*arguments)
            if is_after_the_call:
                await real(*arguments)
            next(crashes)
            raise asyncio.CancelledError

        real = getattr(gateway, name)
        monkeypatch.setattr(gateway, name, crash)

    source, other = create(api, secret).data, api.new_secret("other", "second")
    crash_the_api_in("put_source")
    crash_the_api_in("remove_source")

    create(api, secret, "crashed")
    api.patch(path(source), {"secrets": {"api_key": other["ref"]}})
    assert states(api) == ["ready", "registering"]
    until(lambda: api.get(path(source)).data["status"] == {"state": "ready"})
    assert keys_held(shell, api) == ["second", *[KEY] * is_after_the_call]

    api.delete(path(source))
    live.clock.ahead += timedelta(seconds=70)
    until(lambda: states(api) == [])
    assert (keys_held(shell, api), next(crashes)) == ([], 3)


def test_the_worker_finishes_an_update_and_a_deletion_that_the_gateway_failed(api, shell, secret):
    source = create(api, secret).data
    api.patch(f"secrets/{secret['id']}", {"value": "rotated"})
    shell.faults = dict.fromkeys(["UpdateProvider", "DeleteProvider"], Status.UNAVAILABLE)
    assert "The change is saved" in api.patch(path(source), {}).message
    assert api.get(path(source)).data["status"]["state"] == "pending"
    del shell.faults["UpdateProvider"]
    until(lambda: api.get(path(source)).data["status"]["state"] == "ready")
    assert keys_held(shell, api) == ["rotated"]

    assert (api.delete(path(source)).outcome, states(api)) == (UNAVAILABLE, ["deleting"])
    shell.mend()
    until(lambda: states(api) == [])
    assert keys_held(shell, api) == []


def test_what_a_deploy_needs(live, api, shell, secret, monkeypatch):
    source, twin = create(api, secret).data, create(api, secret, "twin").data
    agent = new_agent(api, source, granted=False)
    at, draft = f"agents/{agent['id']}", {"configurationId": agent["configurationId"]}
    assert agent["servicePrincipalId"] in api.post(f"{at}/deploy").message
    assert agent["id"] in api.delete(path(source)).message
    api.bind(agent["servicePrincipalId"], twin["id"], "credential_source:operate")
    binding = api.bind(agent["servicePrincipalId"], source["id"], "credential_source:operate")

    principal_id, program = api.new_program()
    live.grant(principal_id, "agent:deploy", "configuration:read", namespace_id=api.namespace_id)
    assert "credential_source:operate" in program.post(f"{at}/deploy").message

    keyed = api.new_keyed_agent(secret, codex_config("https://api.openai.com/v1"), "keyed", executionMode="dedicated")
    assert 'must be "credential_source"' in api.post(f"agents/{keyed['id']}/deploy").message
    api.patch(at, draft | {"credentialSources": [{"sourceId": each["id"]} for each in (source, twin)]})
    assert "two of the type openai" in api.post(f"{at}/deploy").message
    api.patch(at, draft | {"credentialSources": agent["credentialSources"]})
    assert api.delete(path(twin)).status == 204

    with monkeypatch.context() as patch:
        patch.setattr(live.plane.drivers.credential_gateway, "id", "renamed")
        assert api.post(f"{at}/deploy").outcome == api.delete(path(source)).outcome == CONFLICT

    shell.readiness = "PENDING", "WAITING_FOR_POLICY"
    revision = api.deploy(agent)
    assert revision["credentialSources"] == agent["credentialSources"]
    until(lambda: "waiting for policy" in str(api.deployment(revision)["progress"]))
    assert "activeRevisionId" not in api.agent(agent)
    api.delete(f"iam/access-bindings/{binding['id']}")
    assert (api.finished(revision)["error"]["code"], attached(shell, revision)) == ("AUTHORIZATION_DENIED", None)

    api.bind(agent["servicePrincipalId"], source["id"], "credential_source:operate")
    shell.readiness = "WITHHELD", "CREDENTIALS_WITHHELD"
    assert "credentials withheld" in api.finished(api.deploy(agent))["error"]["message"]
    shell.workspaces[managed_namespace(api.namespace_id)].providers.clear()
    assert api.finished(api.deploy(agent))["error"]["code"] == "HARNESS_AUTH_SOURCE_UNAVAILABLE"


def test_a_withdrawn_source_comes_back_only_with_a_new_revision(live, api, shell, secret):
    source = create(api, secret).data
    agent = new_agent(api, source)
    at = f"agents/{agent['id']}/{path(source)}"
    assert (api.post(f"{at}/withdraw").outcome, api.get(f"{at}/withdrawal").status) == (CONFLICT, 404)
    first = api.deployed(agent)
    assert attached(shell, first) == 1

    def withdrawal(**expected):
        return until(lambda: expected.items() <= (seen := api.get(f"{at}/withdrawal").data).items() and seen)

    def hold(revision):
        raise soon("Checking.")

    live.compute.before["prepare_revision"] = hold
    under_way = api.deploy(agent)
    shell.faults["DetachSandboxProvider"] = Status.INTERNAL
    asked = api.post(f"{at}/withdraw")
    assert (asked.status, asked.data["state"], asked.data["revisionId"]) == (202, "pending", first["id"])
    assert api.finished(under_way)["error"]["code"] == "HARNESS_AUTH_SOURCE_UNAVAILABLE"
    live.compute.before.clear()
    withdrawal(state="pending", withdrawalInProgress=False, reason="DEPENDENCY_UNAVAILABLE")

    shell.mend()
    shell.readiness = "PENDING", "SUPERVISOR_DISCONNECTED"
    assert api.post(f"{at}/withdraw").data["withdrawalInProgress"]
    withdrawal(state="pending", reason="CREDENTIAL_WITHDRAWAL_PENDING")
    shell.mend()
    done = withdrawal(state="revoked", withdrawalInProgress=False, requestedAt=asked.data["requestedAt"])
    assert (api.post(f"{at}/withdraw").data, attached(shell, first)) == (done, 0)

    shell.readiness = "FAILED", "POLICY_ACTIVATION_FAILED"
    shell.calls.clear()
    failed = api.deploy(agent)
    assert api.finished(failed)["status"] == "failed"
    live.settle()
    assert shell.calls.count("CreateSandbox") == 2  # the second is the fall-back's
    assert (attached(shell, failed), attached(shell, first)) == (None, 0)

    shell.mend()
    last = api.deployed(agent)
    assert attached(shell, last) == 1
    cleared = {"configurationId": agent["configurationId"], "harnessAuth": None, "credentialSources": []}
    api.patch(f"agents/{agent['id']}", cleared)
    assert api.delete(path(source)).outcome == CONFLICT
    api.post(f"agents/{agent['id']}/stop")
    live.settle()
    assert (api.delete(path(source)).status, attached(shell, last), keys_held(shell, api)) == (204, None, [])


def test_the_sandboxs_log_and_why_it_cannot_be_read(api, shell, secret):
    revision = api.deployed(new_agent(api, create(api, secret).data))
    line = openshell_pb2.SandboxLogLine(level="WARN", target="proxy", message=f"denied Bearer {KEY}")
    shell.logs[f"sb-{digest(revision['id'], 16)}"].append(line)
    logs = f"agents/{revision['agentId']}/deployments/{revision['id']}/runtime/logs?source=sandbox"
    [record] = api.get(logs).data["records"]
    assert (record["kind"], record["level"], record["subsystem"]) == ("sandbox", "warn", "proxy")
    assert record["message"] == "denied Bearer [redacted:authorization]"
    assert api.get(f"{logs}&pod=a").outcome == (400, "RUNTIME_LOGS_POD_INVALID")

    codes = {Status.NOT_FOUND: "SANDBOX_NOT_FOUND", Status.PERMISSION_DENIED: "CLUSTER_RBAC", "garbage": "UNAVAILABLE"}
    for fault, code in codes.items():
        shell.faults["GetSandboxLogs"] = fault
        assert api.get(logs).outcome == (503, f"RUNTIME_LOGS_{code}")


def test_the_command_line(live, api, secret, capsys, monkeypatch):
    cli = Cli(capsys, monkeypatch)
    settings = {"URL": live.url, "SERVICE_KEY_FILE": live.key_file, "NAMESPACE": api.namespace_id}
    for name, value in settings.items():
        monkeypatch.setenv(f"OCC_{name}", str(value))
    assert "credential-source list" in cli.error("credential-source get openai")

    body = {"name": "openai", "type": "openai", "secrets": {"api_key": secret["ref"]}}
    [created] = cli("credential-source create --file -", body).rows
    listed = {"ID": created["ID"], "NAME": "openai", "TYPE": "openai", "STATE": "ready"}
    assert cli("credential-source list").rows == [listed]
    assert (
        cli("credential-source update openai --file -", {}).rows == [created] == [listed | {"GATEWAY STATUS": "ready"}]
    )

    revision = api.deployed(new_agent(api, {"id": created["ID"]}))
    [asked] = cli("agent credential-withdrawal request helper openai").rows
    assert list(asked) == ["AGENT", "REVISION", "CREDENTIAL SOURCE", "STATE", "REQUESTED BY", "REASON", "IN PROGRESS"]
    assert (asked["REVISION"], asked["STATE"]) == (revision["id"], "pending")
    live.settle()
    assert cli.json("agent credential-withdrawal get helper openai")["state"] == "revoked"
    spare = create(api, secret, "spare").data
    assert cli("credential-source delete spare").out == f"Deleted credential-source {spare['id']}.\n"


def test_the_console(live, api, shell, secret):
    person, here = api.signed_in(**ADMIN), f"?namespace={api.namespace_id}"
    worked(post(person, f"credential-sources{here}", name="<b>ours", secret=secret["name"]))
    [source] = api.get("credential-sources").data
    assert "&lt;b&gt;ours" in person.get(f"/console/credential-sources{here}").text
    assert f"/console/credential-sources{here}" in person.get(f"/console/secrets{here}").text
    worked(post(person, f"{path(source)}{here}", secret=api.new_secret("other", "second")["name"]))
    assert keys_held(shell, api) == ["second"]

    agent = new_agent(api, source)
    api.deployed(agent)
    until(lambda: "is withdrawn" in worked(post(person, f"{path(source)}/withdraw{here}", agent="helper")))
    assert "uses this source" in post(person, f"{path(source)}/delete{here}").text
    api.delete(f"agents/{agent['id']}")
    live.settle()
    worked(post(person, f"{path(source)}/delete{here}"))
    assert keys_held(shell, api) == []
