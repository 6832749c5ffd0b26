"""Device logins, against a stand-in for ChatGPT's sign-in."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from clawplane.control.device_logins import chatgpt as sign_in
from clawplane.control.device_logins.service import TURN, remove_expired
from clawplane.control.storage import settling
from tests.control.test_storage import OutsideSecrets
from tests.support.chatgpt import WORKSPACE, Fault
from tests.support.chatgpt_plane import chatgpt_stage
from tests.support.crashes import crashing

LOGINS, CODEX = "agents/device-authorizations", {"harnessId": "codex"}
UNAVAILABLE = (503, "DEPENDENCY_UNAVAILABLE")


@pytest.fixture(scope="module")
def shared(cluster, tmp_path_factory):
    with chatgpt_stage(cluster, tmp_path_factory.mktemp("plane"), secret=OutsideSecrets) as stage:
        yield stage


@pytest.fixture
def stage(shared, monkeypatch):
    """Its clock stands still, and nothing private may reach the log, the audit log or a login's row."""
    with capture_logs() as logged:
        stage = shared.afresh()
        clock, began = stage.live.clock, stage.live.clock()
        monkeypatch.setitem(vars(stage.live.plane), "now", lambda: began + clock.ahead)
        yield stage
    told = repr([logged, stage.live.events(), stage.live.sql("SELECT * FROM occ.device_logins")])
    assert [each for each in stage.chatgpt.issued if each in told] == []


def poll(stage, login, after=1, path=LOGINS, api=None):
    stage.live.clock.ahead += timedelta(seconds=after)
    return (api or stage.api).post(f"{path}/{login['source']['id']}/poll", {})


def polls(stage):
    return stage.chatgpt.calls.count(("POST", "/api/accounts/deviceauth/token"))


def value_of(stage, login):
    return json.loads(stage.live.plane.drivers.secret.values[login["source"]["id"]])


def test_a_login_ends_in_a_secret_that_one_agent_gets(stage):
    api = stage.api
    assert list(api.post(LOGINS, {"harnessId": "openclaw"}).details) == ["/harnessId"]
    login = api.post(LOGINS, CODEX).data
    assert set(login) == {"source", "status", "verificationUrl", "userCode", "expiresAt", "intervalSeconds"}
    assert (login["verificationUrl"], login["intervalSeconds"]) == (f"{stage.chatgpt.origin}/codex/device", 1)
    agents = [stage.new_agent({"method": "oauth", "source": login["source"]}, name) for name in "ab"]
    for agent in agents:
        api.put(f"agents/{agent['id']}/secret-grants/{login['source']['id']}")
    assert "has not been approved" in api.post(f"agents/{agents[0]['id']}/deploy").message

    assert (poll(stage, login, after=0).data, polls(stage)) == (login, 0)
    stage.live.clock.ahead += timedelta(seconds=1)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: poll(stage, login, after=0).data, range(4))) == [login] * 4
    assert polls(stage) == 1

    stage.chatgpt.approve(login["userCode"])
    assert [poll(stage, login).data for _ in range(2)] == [login | {"status": "ready"}] * 2
    saved = value_of(stage, login)
    assert (polls(stage), saved["auth_mode"], saved["tokens"]["account_id"]) == (2, "chatgpt", WORKSPACE)
    assert {saved["tokens"]["refresh_token"]} == stage.chatgpt.refresh_tokens

    for _ in range(2):
        launch = stage.live.compute.launches[api.deployed(agents[0])["id"]]
        assert json.loads(stage.live.run(launch.model_key.read())) == saved
    assert api.delete(f"{LOGINS}/{login['source']['id']}").status == 409
    api.delete(f"agents/{agents[0]['id']}")
    stage.live.settle()
    assert f"went to Agent {agents[0]['id']}" in api.post(f"agents/{agents[1]['id']}/deploy").message


def test_a_login_is_for_whoever_started_it_and_leaves_nothing_if_given_up(stage):
    api, agent = stage.api, stage.new_agent(None)
    path = f"agents/{agent['id']}/device-authorizations"
    cancelled, expired = api.post(path, CODEX | {"name": "mine"}).data, api.post(path, CODEX).data
    principal_id, colleague = api.new_program()
    api.post("shares", {"subjectId": principal_id, "role": "editor"})
    assert [poll(stage, expired, path=path, api=colleague).status, poll(stage, expired).status] == [404, 404]
    assert colleague.delete(f"{path}/{expired['source']['id']}").status == 404
    assert api.delete(f"{path}/{(ordinary := api.new_secret())['id']}").status == 404

    assert api.delete(f"{path}/{cancelled['source']['id']}").status == 204
    stage.live.run(remove_expired(stage.live.plane))
    assert poll(stage, expired, path=path).data["status"] == "pending"
    assert "has expired" in poll(stage, expired, after=20 * 60, path=path).message
    stage.live.run(remove_expired(stage.live.plane))
    assert [each["id"] for each in api.get("secrets").data] == [ordinary["id"]]
    assert list(stage.live.plane.drivers.secret.values) == [ordinary["id"]]
    assert [api.post(LOGINS, CODEX).status for _ in range(11)] == [200] * 10 + [429]


def test_a_login_outlasts_chatgpts_faults(stage, monkeypatch):
    api, chatgpt = stage.api, stage.chatgpt
    faults = [Fault(503), Fault(302), Fault(200), Fault(200, b"{}"), Fault(200, b"[1"), Fault(200, b" " * 99_999)]
    for fault in *faults, Fault(changes={"user_code": "<b>"}):
        with chatgpt.failing("POST", fault):
            assert api.post(LOGINS, CODEX).outcome == UNAVAILABLE, fault
    with chatgpt.failing("POST", Fault(429)):
        assert api.post(LOGINS, CODEX).headers["retry-after"] == "40"
    assert api.get("secrets").data == []

    chatgpt.approve((login := api.post(LOGINS, CODEX).data)["userCode"])
    for fault, path in itertools.product(faults, ("deviceauth/token", "oauth/token")):
        with chatgpt.failing("POST", fault, path):
            assert poll(stage, login).outcome == UNAVAILABLE, (fault, path)
    with chatgpt.failing("POST", Fault()), monkeypatch.context() as patch:
        patch.setattr(sign_in, "SECONDS", 2)
        assert "did not answer" in poll(stage, login).message
    with chatgpt.failing("POST", Fault(429)):
        assert poll(stage, login).data["status"] == "pending"
    assert [poll(stage, login, after=20).data["status"] for _ in range(2)] == ["pending", "ready"]


def test_after_a_crash_a_login_is_whole_or_says_to_start_again(stage):
    api, plane, outcomes = stage.api, stage.live.plane, set()
    calls = [(sign_in, "redeem"), (plane.drivers.secret, "update")]
    with stage.paused():
        for at in itertools.count():
            stage.chatgpt.approve((login := api.post(LOGINS, CODEX).data)["userCode"])
            with crashing(at, plane.db, *calls) as crash:
                poll(stage, login)
            stage.live.sql("UPDATE occ.storage_intents SET created_at = created_at - %s", settling.OLD_ENOUGH)
            stage.live.run(settling.sweep(plane))
            answer = poll(stage, login, after=TURN.seconds)
            outcomes.add((answer.status, "tokens" in value_of(stage, login)))
            assert api.delete(f"{LOGINS}/{login['source']['id']}").status == 204
            if not crash.happened:
                break
    assert (outcomes, plane.drivers.secret.values) == ({(200, True), (409, False)}, {})
