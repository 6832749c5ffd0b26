"""ServiceAccounts, against a stand-in for ChatGPT and a Secret Driver outside the database."""

import asyncio
import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from prometheus_client import generate_latest
from structlog.testing import capture_logs

from clawplane.contracts import RevisionFailedError
from clawplane.control.metrics import Metrics
from clawplane.control.service_accounts import leftovers, upkeep
from clawplane.control.storage.settling import OLD_ENOUGH
from clawplane.drivers.chatgpt import client
from clawplane.drivers.secret.postgres import PostgresSecrets
from clawplane.testing.waiting import eventually
from tests.control.test_storage import OutsideSecrets
from tests.support.api import some_id
from tests.support.chatgpt import ADMIN_KEY, WORKSPACE, Fault
from tests.support.chatgpt_plane import auth_of, chatgpt_stage, swapping
from tests.support.crashes import crashing, outliving

UNAVAILABLE, CONFLICT = (503, "DEPENDENCY_UNAVAILABLE"), (409, "RESOURCE_CONFLICT")
MISMATCH, NO_DRIVER = (409, "SERVICE_ACCOUNT_BACKEND_MISMATCH"), (409, "SERVICE_ACCOUNT_DRIVER_NOT_CONFIGURED")


@pytest.fixture(scope="module")
def shared(cluster, tmp_path_factory):
    with chatgpt_stage(cluster, tmp_path_factory.mktemp("plane"), secret=OutsideSecrets) as stage:
        yield stage


@pytest.fixture
def stage(shared):
    """Whatever a test does, nothing private may get out."""
    with capture_logs() as logged:
        yield (stage := shared.afresh(logged))
    told = repr(logged) + json.dumps(stage.live.events())
    assert [each for each in (ADMIN_KEY, *stage.chatgpt.issued) if each in told] == []


def stored(stage):
    return set(stage.live.plane.drivers.secret.values.values())


def sweep(stage, *, later=True):
    """Two API processes at once."""

    async def both():
        return max(await asyncio.gather(*(leftovers.sweep(stage.live.plane) for _ in range(2))))

    stage.live.clock.ahead += OLD_ENOUGH if later else timedelta()
    return stage.live.run(both())


def assert_in_step(stage):
    """The provider and the Secret Driver hold what the ServiceAccounts stand for, and no more."""
    assert sweep(stage) == 0
    listed = stage.api.get("service-accounts").data
    rows = [stage.live.sql(f"SELECT external_id FROM occ.provider_{kind}") for kind in ("accounts", "credentials")]
    assert [{each for (each,) in found} for found in rows] == [{*stage.chatgpt.accounts}, {*stage.chatgpt.credentials}]
    assert len(stage.chatgpt.accounts) <= len(listed)
    assert len(stage.chatgpt.tokens) == sum("credential" in each for each in listed)
    assert stored(stage) == stage.chatgpt.tokens


def token_of(stage, revision):
    return stage.live.run(stage.live.compute.launches[revision["id"]].model_key.read())


def test_an_account_from_its_creation_to_its_deletion(stage):
    api, chatgpt = stage.api, stage.chatgpt
    account = api.post("service-accounts", {"name": "Käse / Team"}).data
    path, agent = f"service-accounts/{account['id']}", stage.new_agent(auth_of(account))
    assert [each["name"][:10] for each in chatgpt.accounts.values()] == ["k-se-team-"]
    assert api.post("service-accounts", {"name": "Käse / Team"}).outcome == CONFLICT
    assert "no issued credential" in api.post(f"agents/{agent['id']}/deploy").message
    assert api.post(f"{path}/credentials/rotate", {}).outcome == CONFLICT

    with ThreadPoolExecutor() as pool:
        answers = sorted(pool.map(lambda _: api.post(f"{path}/credentials", {}), range(3)), key=lambda a: a.status)
    assert [each.outcome for each in answers] == [201, CONFLICT, CONFLICT]
    assert answers[0].data == api.get(path).data == account | {"credential": {"kind": "access_token"}}
    assert api.patch(f"{path}/credential", {"kind": "api_key", "secretRef": {"name": "a", "key": "b"}}).status == 409
    assert_in_step(stage)

    [token_id] = stage.live.plane.drivers.secret.values
    as_secret = {"kind": "secret", "namespaceId": api.namespace_id, "id": token_id}
    assert (api.get("secrets").data, api.get(f"secrets/{token_id}").status) == ([], 404)
    assert stage.redraft(agent, {"method": "codex_pat", "source": as_secret}).status == 404

    older = {"method": "chatgpt_service_account", "serviceAccountId": account["id"]}
    assert stage.redraft(agent, older).data["harnessAuth"] == older
    revision = api.deployed(agent)
    assert ({token_of(stage, revision)}, revision["harnessAuth"]) == (chatgpt.tokens, older)
    assert stage.live.compute.launches[revision["id"]].model_workspace_id == WORKSPACE
    assert stage.live.compute.serving[agent["id"]].auth_method == "codex_pat"

    assert "Change its harnessAuth" in api.delete(path).message
    assert stage.redraft(agent, None).status == 200
    assert "runs on" in api.delete(f"{path}?force=true").message
    stage.stop(agent)
    chatgpt.calls.clear()
    assert api.delete(path).status == 204
    assert ["credentials" in called for _, called in chatgpt.calls] == [True, False]
    assert (chatgpt.accounts, stored(stage)) == ({}, set())
    assert api.post(f"agents/{agent['id']}/rollback", {"revisionId": revision["id"]}).status == 404


def test_a_credential_is_warned_about_and_replaced_with_the_agent_serving(stage):
    api, live, account = stage.api, stage.live, stage.new_account()
    path, agent = f"service-accounts/{account['id']}", stage.new_agent(auth_of(account))
    first = api.deployed(agent)
    old, running = token_of(stage, first), f"agents/{agent['id']}/service-account-credential"

    async def one_round():
        plane = replace(live.plane, metrics=Metrics("api"))
        async with upkeep.keeping_accounts(plane):
            await eventually(lambda: b"validity" in generate_latest(plane.metrics))
        return generate_latest(plane.metrics).decode()

    live.sql("UPDATE occ.service_keys SET expires_at = expires_at + interval '1 year'")
    for days, validity in (22, "valid"), (24, "expiring"), (31, "expired"):
        live.clock.ahead = timedelta(days=days)
        assert f'credentials{{service="api",validity="{validity}"}} 1.0' in live.run(one_round())
        assert api.get(f"{path}/credential").data["validity"] == api.get(running).data["validity"] == validity
    warned = [each["code"] for each in stage.logged if each["event"] == "service-account.expiry-warning"]
    assert warned == ["CREDENTIAL_EXPIRING", "CREDENTIAL_EXPIRED"]
    assert "Rotate it" in api.post(f"agents/{agent['id']}/deploy").message

    live.clock.ahead = timedelta()
    assert api.post(f"{path}/credentials/rotate", {}).status == 201
    live.compute.fail("activate_revision", RevisionFailedError("No."), number=2)
    assert api.finished(api.deploy(agent))["status"] == "failed"
    assert (sweep(stage), old in stage.chatgpt.tokens) == (0, True)
    [seen] = api.get(f"{path}/credential").data["agents"]
    assert (seen["revisionId"], seen["replaced"]) == (first["id"], True)

    again = api.post(f"agents/{agent['id']}/rollback", {"revisionId": first["id"]}).data
    assert api.finished(again)["error"] is None
    assert_in_step(stage)
    assert {token_of(stage, again)} == stage.chatgpt.tokens != {old}
    assert api.get(running).data["replaced"] is False


def test_deploying_takes_the_right_to_read_the_account(stage):
    api, account = stage.api, stage.new_account()
    agent = stage.new_agent(auth_of(account))
    first, (principal_id, program) = api.deployed(agent), api.new_program()
    api.post(f"agents/{agent['id']}/shares", {"subjectId": principal_id, "role": "editor"})
    for action, body in ("deploy", None), ("rollback", {"revisionId": first["id"]}):
        assert "service_account:read" in program.post(f"agents/{agent['id']}/{action}", body).message
    assert program.get(f"agents/{agent['id']}/service-account-credential").data["validity"] == "valid"

    other_id, other = api.new_program()
    api.bind(other_id, account["id"], "service_account:read")
    assert other.get(f"service-accounts/{account['id']}/credential").data["agents"] == []


BROKEN = [
    Fault(429),
    Fault(401, f'{{"error": {{"message": "{ADMIN_KEY}"}}}}'.encode()),
    Fault(503),
    Fault(307),
    Fault(502, b"<html>", lands=True),
    Fault(200, b"", lands=True),
    Fault(200, b'{"id": ', lands=True),
    Fault(200, b"[" * 100_000, lands=True),
    Fault(200, b'{"padding": "%s"}' % (b"x" * client.MAX_REPLY_BYTES), lands=True),
    Fault(changes={"workspace_id": "another", "deleted": False}),
    Fault(changes={"id": ".."}),
]


def test_whatever_chatgpt_answers_nothing_is_orphaned(stage, monkeypatch):
    api, chatgpt = stage.api, stage.chatgpt
    for name in "abc":  # so that a lost one is not on the first page
        api.post("service-accounts", {"name": name})
    path = f"service-accounts/{stage.new_account()['id']}"
    before = {*chatgpt.accounts}, chatgpt.tokens

    def both_fail(fault):
        with chatgpt.failing("POST", fault):
            answers = api.post("service-accounts", {"name": "new"}), api.post(f"{path}/credentials/rotate", {})
        assert [each.outcome for each in answers] == [UNAVAILABLE] * 2, fault
        assert ADMIN_KEY not in repr(answers)

    for fault in BROKEN:
        both_fail(fault)
    for changes in {"scopes": ["all"]}, {"expires_at": "soon"}, {"access_token": ""}, {"service_account_id": "x"}:
        with chatgpt.failing("POST", Fault(changes=changes)):
            tokens = chatgpt.tokens
            assert (api.post(f"{path}/credentials/rotate", {}).outcome, chatgpt.tokens) == (UNAVAILABLE, tokens)
    with monkeypatch.context() as patch:
        patch.setattr(client, "SECONDS", 2)
        both_fail(Fault(lands=True))
    with stage.live.audit_outage():
        assert api.post("service-accounts", {"name": "new"}).status >= 400
        assert api.post(f"{path}/credentials/rotate", {}).status >= 400

    assert len(chatgpt.accounts) > len(before[0])
    with chatgpt.failing("GET", Fault(429)):
        assert sweep(stage) > 0
    assert_in_step(stage)
    assert ({*chatgpt.accounts}, chatgpt.tokens) == before
    assert ("POST", "/moved") not in chatgpt.calls

    for fault in Fault(404, b"{}"), *BROKEN[:4], Fault(200):
        with chatgpt.failing("DELETE", fault):
            assert (api.delete(path).outcome, chatgpt.tokens) == (UNAVAILABLE, before[1]), fault
    with chatgpt.failing("DELETE", Fault(502, lands=True)):
        assert api.delete(path).outcome == UNAVAILABLE
    assert api.delete(path).status == 204
    assert (len(chatgpt.accounts), stored(stage)) == (3, set())


def test_a_lost_account_that_cannot_be_listed_is_named_in_the_log(stage):
    stage.chatgpt.may_list = False
    with stage.chatgpt.failing("POST", Fault(502, lands=True)):
        assert stage.api.post("service-accounts", {"name": "lost"}).outcome == UNAVAILABLE
    assert (sweep(stage, later=False), sweep(stage)) == (1, 0)
    [lost] = stage.chatgpt.accounts.values()
    warning = next(each for each in stage.logged if each["event"] == "service-account.orphan-warning")
    assert lost["name"] in warning["message"]


@pytest.fixture
def idle(stage):
    """Only the test itself can meet a crash."""
    with stage.paused():
        yield stage


@pytest.mark.parametrize("action", ["create", "issue", "rotate", "delete"])
def test_a_crash_at_any_step_leaves_nothing_behind(stage, idle, action):
    api, drivers = stage.api, stage.live.plane.drivers
    verbs = itertools.product(("create", "delete"), ("account", "credential"))
    calls = [*((drivers.service_account, "_".join(each)) for each in verbs), (drivers.secret, "create")]
    for at in itertools.count():
        path = f"service-accounts/{stage.new_account(str(at), issue=action in ('rotate', 'delete'))['id']}"
        request = {
            "create": ("POST", "service-accounts", {"name": f"new-{at}"}),
            "issue": ("POST", f"{path}/credentials", {}),
            "rotate": ("POST", f"{path}/credentials/rotate", {}),
            "delete": ("DELETE", path),
        }[action]
        with crashing(at, stage.live.plane.db, *calls, (drivers.secret, "delete")) as crash:
            answer = api.send(*request)
        assert_in_step(stage)
        if action == "rotate":
            assert "credential" in api.get(path).data
        if not crash.happened:
            break
    assert (at >= 5, answer.status < 300) == (True, True)


def test_a_sweep_that_crashes_is_finished_by_the_next(stage, idle):
    plane = stage.live.plane
    calls = [(plane.drivers.service_account, f"delete_{kind}") for kind in ("account", "credential")]
    for at in itertools.count():
        path = f"service-accounts/{stage.new_account(str(at))['id']}"
        with stage.chatgpt.failing("DELETE", Fault(503)):
            assert stage.api.delete(path).outcome == UNAVAILABLE
        with crashing(at, plane.db, *calls, (plane.drivers.secret, "delete")) as crash:
            stage.live.run(outliving(leftovers.sweep(plane)))
        assert_in_step(stage)
        assert stage.chatgpt.accounts == {}
        if not crash.happened:
            break
    assert at >= 6


def test_an_account_stays_with_its_backend_and_workspace(stage, monkeypatch):
    api, live, account = stage.api, stage.live, stage.new_account()
    path, agent = f"service-accounts/{account['id']}", stage.new_agent(auth_of(account))
    deploy, driver = f"agents/{agent['id']}/deploy", live.plane.drivers.service_account
    api.deployed(agent)
    stage.chatgpt.calls.clear()
    for field in "backend_id", "workspace_id":
        with monkeypatch.context() as patch:
            patch.setattr(driver, field, "another")
            answers = api.post(deploy), api.post(f"{path}/credentials/rotate", {}), api.delete(path)
            assert [each.outcome for each in answers] == [MISMATCH] * 3

    with swapping(live.plane.drivers, service_account=None):  # as in a worker
        api.deployed(agent)
        with stage.paused():
            revision = api.deploy(agent)
            monkeypatch.setitem(vars(live.plane), "backends", ())
        assert api.finished(revision)["error"]["code"] == MISMATCH[1]
        assert live.compute.serving[agent["id"]].number == 2

        stage.redraft(agent, None)
        stage.stop(agent)
        assert api.delete(path).outcome == NO_DRIVER
        skipped = api.delete(f"{path}?force=true")
        assert skipped.status == 200
        assert skipped.data == {
            "id": account["id"],
            "namespaceId": api.namespace_id,
            "revocation": "skipped",
            "backendId": "chatgpt-main",
        }
        before_the_backend = api.post("service-accounts", {"name": "early"}).data
    [there] = stage.chatgpt.accounts.values()
    assert live.events("openclaw.service_accounts.delete")[-1]["details"]["providerName"] == there["name"]
    assert (sweep(stage), stored(stage), stage.chatgpt.calls) == (0, set(), [])
    assert api.post(f"service-accounts/{before_the_backend['id']}/credentials", {}).status == 201


def test_a_provisioning_job_holds_its_account_and_needs_no_driver(stage, monkeypatch):
    api, live, account = stage.api, stage.live, stage.new_account()
    monkeypatch.setattr(live.compute, "provisioning_modes", ("dedicated",), raising=False)
    wanted = {"requestId": some_id("req"), "name": "new", "executionMode": "dedicated", "harnessAuth": auth_of(account)}
    with stage.paused():
        job = api.post("agents/provision", wanted | {"configuration": {"kind": "agent", "values": stage.values}}).data
        assert "provisioning job" in api.delete(f"service-accounts/{account['id']}").message
        monkeypatch.setitem(vars(live.plane.drivers), "service_account", None)
    live.settle()
    job = api.get(f"agents/provision/{job['provisioning']['workId']}").data
    assert {token_of(stage, {"id": job["revisionId"]})} == stage.chatgpt.tokens


def test_a_token_in_postgres_is_sealed_and_moves_to_a_new_key(stage):
    live, old, new = stage.live, os.urandom(32), os.urandom(32)
    with swapping(live.plane.drivers, secret=PostgresSecrets(live.plane.db, old)):
        account = stage.new_account()
    assert live.run(PostgresSecrets(live.plane.db, new, old).reseal()) == 1
    with swapping(live.plane.drivers, secret=PostgresSecrets(live.plane.db, new)):
        agent = stage.new_agent(auth_of(account))
        assert {token_of(stage, stage.api.deployed(agent))} == stage.chatgpt.tokens
        stage.redraft(agent, None)
        stage.stop(agent)
        assert stage.api.delete(f"service-accounts/{account['id']}").status == 204
    assert live.sql("SELECT FROM occ.secret_values") == []


def test_a_token_lists_the_models_of_its_workspace(stage):
    stage.new_account()
    [token] = stage.chatgpt.tokens
    wanted = {"provider": "openai", "authMethod": "codex_pat", "apiKey": token}
    for more in {}, {"baseUrl": f"{stage.chatgpt.origin}/v1"}:
        assert stage.api.post("agents/models", wanted | more).data == [{"id": "gpt-5.5", "name": "GPT-5.5"}]
    refused = stage.api.post("agents/models", wanted | {"apiKey": "at-wrong"})
    assert refused.outcome == (400, "MODEL_DISCOVERY_CREDENTIALS_REJECTED")
    assert list(stage.api.post("agents/models", wanted | {"provider": "anthropic"}).details) == ["/authMethod"]
    for path in "whoami", "models":
        with stage.chatgpt.failing("GET", Fault(200, b"{}"), path):
            assert stage.api.post("agents/models", wanted).outcome == (503, "MODEL_DISCOVERY_INVALID_RESPONSE")
