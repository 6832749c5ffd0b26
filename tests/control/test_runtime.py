"""Workspace files, status, logs and chat, against a stand-in gateway. tests/local runs them on the real one."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import openai
import pytest

from clawplane.contracts import ComputeDriver, NotReadyError, Restriction
from clawplane.control.runtime import logs
from clawplane.testing.waiting import until
from tests.support.fake_gateway import TOKEN


@pytest.fixture
def agent(api):
    return api.new_agent()


@pytest.fixture
def revision(api, agent):
    return api.deployed(agent)


@pytest.fixture
def deployment(revision):
    return f"agents/{revision['agentId']}/deployments/{revision['id']}"


def line(message, level="info"):
    return json.dumps({"time": "2026-01-01T00:00:00Z", "level": level, "subsystem": "gateway", "message": message})


def test_workspace_files(live_plane, api, agent):
    path = f"agents/{agent['id']}/workspace/files/SOUL.md"
    assert api.get(path).outcome == (503, "DEPENDENCY_UNAVAILABLE")
    api.deployed(agent)

    assert api.get(path).status == 404
    assert api.put(path, {"content": "é"}).data == {"name": "SOUL.md", "size": 2}
    read = api.get(path)
    assert read.data == {"name": "SOUL.md", "content": "é"}
    assert [api.put(path, {"content": ""}, headers={"if-match": read.headers["etag"]}).status for _ in range(2)] == [
        200,
        412,
    ]
    assert api.get(path).data["content"] == ""
    assert api.put(path, {"content": "x" * 16_385}).details == {"/content": "TOO_LONG"}
    assert api.get(path.replace("SOUL", "notes")).details == {"/name": "INVALID_VALUE"}
    assert live_plane.events("openclaw.agents.workspace.files.write")[0]["details"]["workspaceFileName"] == "SOUL.md"

    with live_plane.audit_outage():
        assert api.put(path, {"content": "unrecorded"}).status == 503
    assert api.get(path).data["content"] == ""
    live_plane.gateway.hangs_up = True
    assert api.put(path, {"content": "maybe"}).outcome == (503, "UNKNOWN_OUTCOME")
    live_plane.compute.fail("stop_agent", NotReadyError("Draining"))
    api.post(f"agents/{agent['id']}/stop")
    assert api.get(path).status == 409


def test_workspace_files_are_unavailable_on_a_driver_that_reaches_no_gateway(live_plane, api, revision):
    live_plane.compute.gateway = lambda revision: ComputeDriver.gateway(None, revision)
    path = f"agents/{revision['agentId']}/workspace/files/SOUL.md"

    assert api.get(path).outcome == api.put(path, {"content": "x"}).outcome == (503, "DEPENDENCY_UNAVAILABLE")


def test_status_and_diagnostics_are_the_drivers_present_view(live_plane, api, revision, deployment):
    assert api.get(f"{deployment}/runtime").data["pods"][0]["ready"] is True
    live_plane.settle()
    live_plane.compute.serving.clear()

    assert api.get(f"{deployment}/runtime").data["pods"] == []
    assert api.post(f"{deployment}/diagnostics").data["checks"][0]["state"] == "failed"
    assert api.get(f"agents/{revision['agentId']}/runtime-images").data == {"status": "unsupported", "images": []}
    live_plane.compute.describe_runtime = lambda revision: ComputeDriver.describe_runtime(None, revision)
    assert api.get(f"{deployment}/runtime").outcome == (501, "NOT_IMPLEMENTED")


def test_a_log_cursor_yields_newer_lines_to_its_own_caller_for_an_hour(live_plane, api, revision, deployment):
    written, path = live_plane.compute.logs[revision["id"]], f"{deployment}/runtime/logs?source=gateway"
    written += [line("one"), line("two", "warn")]
    first = api.get(path).data
    written.append(line("three"))
    onward = f"{path}&cursor={first['cursor']}"

    def messages(page):
        return [record.get("message") or record["reason"] for record in page["records"]]

    assert re.fullmatch(r"v1\.[\w-]+\.[\w-]{43}", first["cursor"])
    assert (messages(first), messages(api.get(onward).data)) == (["one", "two"], ["three"])
    assert len(live_plane.events("openclaw.agents.runtime_logs.view")) == 1
    assert messages(api.get(f"{path}&minLevel=warn").data) == ["two"]

    principal_id, program = api.new_program()
    api.bind(principal_id, revision["agentId"], "agent:read", "agent:read_logs")
    for answer in program.get(onward), api.get(f"{onward}&previous=true"), api.get(f"{path}&cursor=v1.%C3%A9.x"):
        assert answer.outcome == (400, "RUNTIME_LOGS_CURSOR_INVALID")
    live_plane.clock.ahead = timedelta(minutes=61)
    assert messages(api.get(f"{onward}&tailLines=1").data) == ["cursor_expired", "three"]


def test_logs_are_filtered_and_bounded_also_as_a_download(live_plane, api, revision, deployment):
    written, path = live_plane.compute.logs[revision["id"]], f"{deployment}/runtime/logs?source=gateway"
    written += [line("x " * 4000)] * 200 + ['{"prompt": "private"}', line("key sk-abcdefghijklmnopqrstuvwx")]
    page, file = api.get(path), api.get(f"{path}&download=true")

    assert (page.data["truncated"], page.data["withheld"], len(page.text) <= 512 * 1024) == (True, 1, True)
    assert file.headers["content-disposition"].startswith("attachment")
    for text in page.text, file.text:
        assert ("[redacted:" in text, "sk-abc" in text, "private" in text) == (True, False, False)
    assert len(live_plane.events("openclaw.agents.runtime_logs.download")) == 1


def test_log_refusals(live_plane, api, revision, deployment, monkeypatch):
    path = f"{deployment}/runtime/logs"
    assert api.get(path).details == {"/source": "REQUIRED"}
    assert api.get(f"{path}?source=gateway&tailLines=null").details == {"/tailLines": "INVALID_TYPE"}
    assert api.get(f"{path}?source=sandbox").outcome == (400, "RUNTIME_LOGS_SOURCE_UNAVAILABLE")
    assert api.get(f"{path}?source=gateway&pod=null").outcome == (400, "RUNTIME_LOGS_POD_INVALID")
    with live_plane.audit_outage():
        assert api.get(f"{path}?source=gateway").outcome == (503, "RUNTIME_LOGS_AUDIT_UNAVAILABLE")

    monkeypatch.setattr(logs, "READS", logs.RateLimit("slow", uses=1, seconds=60))
    allowed, limited = (api.get(f"{path}?source=gateway") for _ in range(2))
    assert (allowed.status, limited.outcome) == (200, (429, "RUNTIME_LOGS_RATE_LIMITED"))
    assert 1 <= int(limited.headers["retry-after"]) <= 60
    live_plane.add_policy(restrictions=[Restriction("r", "read_logs", "agent")])
    assert api.get(f"{path}?source=gateway").status == 403


def test_the_official_openai_package_chats(live_plane, api, agent, revision):
    base_url = f"{api.url}/namespaces/{api.namespace_id}/agents/{agent['id']}/v1"
    turn = {"model": "anything", "messages": [{"role": "user", "content": "Hello"}]}
    with openai.OpenAI(base_url=base_url, api_key=live_plane.key) as client:
        whole = client.chat.completions.create(**turn).choices[0].message.content
        streamed = "".join(
            part.choices[0].delta.content for part in client.chat.completions.create(**turn, stream=True)
        )
        assert whole == streamed == live_plane.gateway.reply

        live_plane.gateway.hangs_up = True
        with pytest.raises(openai.APIError, match="went away"):
            list(client.chat.completions.create(**turn, stream=True))
        live_plane.gateway.chat_status = 401
        with pytest.raises(openai.InternalServerError, match="refused the Agent's key") as refusal:
            client.chat.completions.create(**turn)
    assert len(live_plane.gateway.turns) == 4  # none was sent twice
    assert TOKEN not in str(refusal.value)


def test_chat_is_its_own_permission_and_conversations_are_the_callers_own(live_plane, api, agent, revision):
    principal_id, program = api.new_program()
    api.bind(principal_id, agent["id"], "agent:read", "agent:operate", "agent:administer")
    assert program.chat(agent).status == 403
    api.bind(principal_id, agent["id"], "agent:chat")

    steering = {"x-openclaw-session-key": "theirs", "x-openclaw-model": "dear/model"}
    for caller in api, api, program:
        assert caller.chat(agent, "private words", headers=steering, user="notes", model="openclaw/other").status == 200

    (headers, mine), (_, again), (_, theirs) = live_plane.gateway.turns
    assert mine["user"] == again["user"] != theirs["user"]
    assert mine["model"] == "openclaw"
    assert not [name for name in headers if name.lower().startswith("x-")]
    assert "private words" not in json.dumps(live_plane.events("openclaw.agents.chat"))


def test_a_turn_waits_out_a_cutover(live_plane, api, agent, revision):
    live_plane.compute.fail("activate_revision", NotReadyError("Starting", recheck_seconds=0.02), number=2)
    api.deploy(agent)
    until(lambda: live_plane.compute.starting)
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(api.chat, agent)
        until(lambda: live_plane.events("openclaw.agents.chat"))
        live_plane.compute.before.clear()
        assert turn.result().status == 200
    assert len(live_plane.gateway.turns) == 1


def test_a_stopped_agent_refuses_a_turn_at_once(api, agent):
    assert api.chat(agent).outcome == (409, "RESOURCE_CONFLICT")
