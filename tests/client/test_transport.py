"""Answers that this release's server never gives: a later server's, a proxy's, and broken ones."""

import asyncio
import json
from contextlib import aclosing

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from clawplane.client import ApiError, Client, ClientError, InputError, UnreachableError
from clawplane.client.transport import to_wire
from clawplane.schemas.logs import LogQuery
from tests.support.network import free_port

UUID = "11111111-1111-4111-8111-111111111111"
NOW = "2026-01-01T00:00:00.000Z"
INSTALLATION = {"id": "i", "name": "n", "createdAt": NOW}


def success(data, **meta):
    return web.json_response({"data": data, "meta": {"requestId": "r", **meta}})


def failure(status, code, **headers):
    body = {"error": {"code": code, "message": "No."}, "meta": {"requestId": "r"}}
    return web.json_response(body, status=status, headers=headers)


def events(*items):
    return web.Response(text="".join(f": ping\r\n\r\ndata: {item}\r\n\r\n" for item in items))


def delta(text):
    return json.dumps({"choices": [{"delta": {"content": text}}]})


class Script:
    """Gives each request the next answer. A number is a pause before the answer that follows it."""

    def __init__(self):
        self.answers, self.requests = [], []

    async def __call__(self, request):
        self.requests.append(request)
        if isinstance(self.answers[0], float):
            await asyncio.sleep(self.answers.pop(0))
        return self.answers.pop(0)


@pytest.fixture
def script():
    return Script()


@pytest.fixture
async def url(script):
    async with RawTestServer(script.__call__) as server:
        yield str(server.make_url(""))


@pytest.fixture
async def client(url):
    async with Client(url, "occ_key") as client:
        yield client


async def agent_of(client):
    return await (await client.namespace(f"ns_{UUID}")).agent(f"agt_{UUID}")


async def test_fields_of_a_later_server_are_kept_at_every_depth(client, script):
    role = {"id": "r", "later": None, "permissions": [{"action": "read", "resourceKind": "agent", "when": [1]}]}
    script.answers = [success([role], nextCursor="v1.7", later=1), success([role])]

    roles = await (await client.namespace(f"ns_{UUID}")).roles.list()

    assert [to_wire(each) for each in roles] == [role, role]
    assert script.requests[1].query["cursor"] == "v1.7"


async def test_a_redirect_is_not_followed(client, script):
    script.answers = [web.Response(status=307, headers={"location": "/elsewhere"})]

    with pytest.raises(ApiError, match=r"HTTP 307.*never followed"):
        await client.installation()
    assert len(script.requests) == 1


async def test_no_proxy_or_credential_comes_from_the_environment(client, script, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    script.answers = [success(INSTALLATION)]

    assert (await client.installation()).name == "n"
    assert "authorization" not in script.requests[0].headers


@pytest.mark.parametrize("status", [200, 204, 502])
async def test_an_answer_from_something_else_is_one_line(client, script, status):
    script.answers = [web.Response(status=status, text="<html>\nhello</html>")]

    with pytest.raises(ClientError, match="not Clawplane's"):
        await client.installation()


async def test_an_id_stays_one_step_of_the_path(client, script):
    roles = (await client.namespace(f"ns_{UUID}")).roles
    script.answers = [web.Response(status=204)]

    await roles.delete("../../x?y#z")

    assert script.requests[0].raw_path.endswith("/iam/roles/..%2F..%2Fx%3Fy%23z")
    with pytest.raises(InputError):
        await roles.delete("..")


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "ftp://h", "http://", "http://h/api", "http://u:hunter2@h", "http://h:x"]
)
def test_a_url_must_be_a_bare_origin(url):
    with pytest.raises(InputError, match="bare origin") as raised:
        Client(url, "occ_key")
    assert "hunter2" not in str(raised.value)


async def test_no_value_of_an_answer_is_kept_for_the_next(client, script):
    script.answers = [success(INSTALLATION | {"id": "twice"}) for _ in range(2)]

    assert (await client.installation()).id is not (await client.installation()).id


async def test_the_timeout_binds_a_request_and_not_a_turn(url, script):
    script.answers = [2.2, events(delta("slow"), "[DONE]"), 2.2, success(INSTALLATION)]
    async with Client(url, "occ_key", timeout_seconds=2) as client:
        assert [text async for text in (await agent_of(client)).chat("hi")] == ["slow"]
        with pytest.raises(UnreachableError, match=r"did not answer within 2 s"):
            await client.installation()


@pytest.mark.parametrize(
    ("ending", "complaint"), [([], "broke off"), (['{"error": {"message": "quota"}}', "[DONE]"], "failed: quota")]
)
async def test_a_reply_that_ends_badly_is_an_error(client, script, ending, complaint):
    script.answers = [events(delta("x" * 300_000), *ending)]
    reply = (await agent_of(client)).chat("hi")

    assert len(await anext(reply)) == 300_000
    with pytest.raises(ClientError, match=complaint):
        await anext(reply)


async def test_following_logs_outlasts_limits_timeouts_and_a_rejected_cursor(client, script):
    def page(cursor):
        fixed = {"revisionId": "r", "source": "gateway", "stream": None, "observedAt": NOW, "records": []}
        return success(fixed | {"withheld": 0, "truncated": False, "cursor": cursor})

    script.answers = [
        page("one"),
        failure(429, "RUNTIME_LOGS_RATE_LIMITED"),
        failure(504, "RUNTIME_LOGS_TIMEOUT"),
        failure(400, "RUNTIME_LOGS_CURSOR_INVALID"),
        page("two"),
        failure(403, "FORBIDDEN"),
    ]
    agent = await agent_of(client)

    async with aclosing(agent.follow_logs("r", LogQuery(source="gateway"), interval_seconds=0)) as pages:
        assert [(await anext(pages)).cursor, (await anext(pages)).cursor] == ["one", "two"]
        with pytest.raises(ApiError, match="FORBIDDEN"):
            await anext(pages)
    assert [request.query.get("cursor") for request in script.requests] == [None, "one", "one", "one", None, "two"]


async def test_a_wait_sits_out_an_outage(client, script):
    ready = {"id": "n", "name": "n", "status": "ready", "createdAt": NOW}
    script.answers = [failure(503, "DEPENDENCY_UNAVAILABLE"), success(ready)]

    assert (await (await client.namespace(f"ns_{UUID}")).wait_until_ready()).status == "ready"
