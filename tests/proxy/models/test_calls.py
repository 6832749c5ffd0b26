"""Calls through the model proxy: real PostgreSQL and HTTP, and stand-ins for the provider."""

import asyncio
import gc
import http.client
import json
import logging
import socket
import ssl
import threading
import weakref
from contextlib import closing, contextmanager
from dataclasses import replace

import openai
import pytest

from clawplane.contracts import RevisionFailedError
from clawplane.control.model_proxy.tokens import token_for
from clawplane.egress import EgressPolicy
from clawplane.openclaw.config import LOOPBACK_GATEWAY, effective_config
from clawplane.openclaw.credentials import CredentialError, check_credential
from clawplane.openclaw.models import key_variable
from clawplane.proxy.models import door
from clawplane.server.model_proxy import serving_model_proxy
from clawplane.store.database import Database
from clawplane.testing.model_server_apis import Usage
from clawplane.testing.waiting import until
from tests.support.api import Api
from tests.support.background import in_background
from tests.support.certificates import self_signed
from tests.support.model_proxy import KEY, PATHS, request_for
from tests.support.network import free_port

pytestmark = pytest.mark.xdist_group("model proxy")

CHAT, RESPONSES, MESSAGES = PATHS
TOOLS = [{"type": "custom", "name": "exec"}]
WORD = b'data: {"choices": [{"index": 0, "delta": {"content": "Word"}}]}\n\n'
END = b'data: {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}\n\ndata: [DONE]\n\n'


def spent(proxy, agent, calls):
    return until(lambda: (total := proxy.live.api.get(f"{agent.path}/usage").data["total"])["calls"] == calls and total)


def set_budget(proxy, agent, usd):
    assert proxy.live.api.put(f"{agent.path}/budget", {"usd": usd}).status == 200


@contextmanager
def no_collector():
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def streaming(agent, **fields):
    with closing(http.client.HTTPConnection(agent.proxy_url.removeprefix("http://"), timeout=30)) as connection:
        body = json.dumps(request_for(agent.api, stream=True, **fields))
        connection.request("POST", PATHS[agent.api], body, agent.http.headers)
        with connection.getresponse() as response:
            yield response


@pytest.mark.parametrize("api", PATHS)
def test_a_reply_comes_back_unchanged_and_is_charged_as_the_provider_counts(proxy, new_agent, model, api, caplog):
    caplog.set_level(logging.INFO)
    agent, direct = new_agent(model.base_url, api), Api(model.origin, {"x-api-key": KEY})
    set_budget(proxy, agent, 20)
    model.usage = Usage(input=1000, cache_read=20_000, cache_write=400, output=50)
    ways = [{}, {"stream": True}, {"stream": True, "stream_options": {"include_usage": True}}]

    answers = [agent.call(**way) for way in ways]

    total = spent(proxy, agent, len(ways))
    assert Usage(*(total[f"{kind}Tokens"] for kind in ("input", "cacheRead", "cacheWrite", "output"))) == model.served
    assert (total["usd"], total["estimatedCalls"]) == (pytest.approx(3 * (3000 + 6000 + 1500 + 750) / 1e6), 0)
    assert {request.key for request in model.requests} == {KEY}
    assert not any(agent.token in str(request.headers) for request in model.requests)
    assert [each.text for each in answers] == [direct.post(PATHS[api], request_for(api, **way)).text for way in ways]
    assert "model-proxy.completed" in caplog.text
    assert not any(private in caplog.text for private in (KEY, agent.token, "Words of a prompt", model.reply))


def test_each_event_is_passed_on_at_once_and_a_caller_that_leaves_cancels_the_call(proxy, new_agent, provider):
    agent, second, never = new_agent(provider.base_url), threading.Event(), threading.Event()
    set_budget(proxy, agent, 20)
    provider.streams(WORD, second, WORD, never, END)

    with streaming(agent, max_tokens=1_000_000) as response:
        assert response.read(len(WORD)) == WORD
        second.set()
        assert response.read(len(WORD)) == WORD

    until(lambda: provider.abandoned)
    never.set()
    total = spent(proxy, agent, 1)
    assert total["estimatedCalls"] == 1
    assert total["inputTokens"] > len("Words of a prompt.")
    assert len("WordWord") < total["outputTokens"] < 100_000
    assert proxy.live.api.get(f"{agent.path}/budget").data["reservedUsd"] == 0


def test_a_stream_that_the_provider_breaks_off_is_charged_and_does_not_look_whole(proxy, new_agent, provider):
    agent, seen = new_agent(provider.base_url), threading.Event()
    provider.streams(WORD, seen, None)

    with streaming(agent) as response:
        assert response.read(len(WORD)) == WORD
        seen.set()
        with pytest.raises(http.client.IncompleteRead):
            response.read()

    assert spent(proxy, agent, 1)["estimatedCalls"] == 1


def test_only_listed_headers_cross_and_the_key_never_comes_back(proxy, new_agent, provider):
    agent = new_agent(provider.base_url, MESSAGES, headers={"X-Team": "blue", "X-Route": "${ROUTE}"})
    sent = {"anthropic-beta": "b", "x-team": "red", "x-route": "r", "cookie": "c=1", "x-target-url": "elsewhere"}
    quoting = {"x-request-id": f"for {KEY}", "set-cookie": "c=2", "x-debug": KEY, "retry-after": "3"}
    escaped = KEY.replace("/", r"\/")
    provider.replies(f"No quota for {KEY}, or {escaped}", status=429, headers=quoting)

    limited = agent.call(headers=sent | {"user-agent": agent.token})

    heard = {name.lower(): value for name, value in provider.requests[0].headers.items()}
    assert {name: heard.get(name) for name in sent} == sent | {"x-team": "blue", "cookie": None, "x-target-url": None}
    assert (heard["x-api-key"], heard["authorization"], agent.token in str(heard)) == (KEY, f"Bearer {KEY}", False)
    assert (limited.status, limited.text) == (429, f"No quota for {'*' * len(KEY)}, or {'*' * len(escaped)}")
    assert (limited.headers["retry-after"], limited.headers["set-cookie"]) == ("3", None)
    assert KEY not in str(limited.headers)

    provider.replies(f"Incorrect API key provided: {KEY[:20]}***", status=401)
    refused = agent.call()
    assert (refused.outcome, KEY[:20] in refused.text) == ((401, "CLAWPLANE_KEY_REFUSED"), False)

    provider.replies(status=307, headers={"location": f"{provider.base_url}/elsewhere"})
    assert (agent.call().outcome, len(provider.requests)) == ((400, "CLAWPLANE_PROVIDER_REDIRECT"), 3)

    provider.replies(f"Whole, with {KEY}", status=200)
    assert agent.call().text == f"Whole, with {'*' * len(KEY)}"
    provider.streams(b"data: " + KEY[:9].encode(), KEY[9:].encode() + b"\n\n")
    assert agent.call(stream=True).text == f"data: {'*' * len(KEY)}\n\n"
    spent(proxy, agent, 2)  # the failures cost nothing


def test_what_is_not_allowed_reaches_no_provider(new_agent, model, monkeypatch):
    agent, path = new_agent(model.base_url), PATHS[CHAT]

    def raw(content, **headers):
        return agent.http.post(path, raw=content, headers=headers).outcome

    unknown = replace(agent, token=agent.token[:-1] + "x")
    assert {unknown.call().outcome, agent.http.anonymous.post(path, {}).outcome} == {(401, "CLAWPLANE_TOKEN_REFUSED")}
    for method, other in ("POST", "/v1/embeddings"), ("POST", PATHS[MESSAGES]), ("GET", path), ("POST", f"{path}/../x"):
        assert agent.http.send(method, other, {}).outcome == (404, "CLAWPLANE_NOT_SERVED")
    for fields in {"model": "m2"}, {"model": ["m1"]}, {"model": None}, {"tools": [{"type": "advisor", "model": "m2"}]}:
        assert agent.call(**fields).outcome == (400, "CLAWPLANE_MODEL_NOT_ALLOWED")
    invalid = {
        *(raw(each) for each in (b"", b"[]", b"{", b"\xff", b"[" * 100_000, '{"model": "m1"}'.encode("utf-16"))),
        *(raw(b'{"model": "m2", "%s": "m1"}' % again) for again in (b"model", rb"mod\u0065l")),
        raw(b'{"model": "m1"}', **{"content-encoding": "gzip"}),
        *(agent.call(**{name: ["m2"]}).outcome for name in ("MODEL", "models", "fallbacks", "api_base")),
    }
    assert invalid == {(400, "CLAWPLANE_INVALID_REQUEST")}
    monkeypatch.setattr(door, "MAX_BODY_BYTES", 10)
    assert {agent.call().outcome, raw(iter([b" " * 11]))} == {(413, "CLAWPLANE_TOO_LARGE")}
    assert model.requests == []
    monkeypatch.undo()
    assert agent.call(user="half an emoji: \ud83d", stream=True).outcome == 200
    assert [each["id"] for each in agent.http.get("/v1/models").json["data"]] == ["m1"]


def test_one_agents_calls_leave_room_for_anothers(new_agent, provider, model, monkeypatch):
    busy, other, finish = new_agent(provider.base_url), new_agent(model.base_url), threading.Event()
    monkeypatch.setattr(door, "ROOM_BYTES", door.LEAST_WEIGHT)
    provider.streams(WORD, finish, END)
    with streaming(busy) as response:
        assert (busy.call().outcome, other.call().outcome) == ((429, "CLAWPLANE_BUSY"), 200)
        finish.set()
        response.read()
    assert busy.call().outcome == 200


def test_a_provider_that_is_away_or_may_not_be_called_is_named(proxy, new_agent, model):
    assert new_agent(f"http://127.0.0.1:{free_port()}/v1").call().outcome == (502, "CLAWPLANE_PROVIDER_UNREACHABLE")

    agent, strict = new_agent(model.base_url), replace(proxy.live.plane, egress=EgressPolicy())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = serving_model_proxy(strict, listener)
        proxy.live.run(serving.__aenter__())
        try:
            refused = replace(agent, proxy_url=f"http://127.0.0.1:{listener.getsockname()[1]}").call()
        finally:
            proxy.live.run(serving.__aexit__(None, None, None))
    assert (refused.outcome, model.requests) == ((400, "CLAWPLANE_EGRESS_REFUSED"), [])
    assert "egress.privateHosts" in refused.message


def test_a_changed_secret_counts_from_the_next_call(proxy, new_agent, model):
    agent, model.keys = new_agent(model.base_url), None

    def update(value, **fields):
        assert proxy.live.api.patch(f"secrets/{agent.secret['id']}", {"value": value, **fields}).status == 200
        return agent.call().outcome

    assert (agent.call().outcome, update("second\n", allowedHosts=["127.0.0.1"])) == (200, 200)
    assert update("third", allowedHosts=["models.example.test"]) == (400, "CLAWPLANE_KEY_UNUSABLE")
    assert update("two\nlines", allowedHosts=[]) == (400, "CLAWPLANE_KEY_UNUSABLE")
    assert [request.key for request in model.requests] == [KEY, "second"]


def test_a_token_works_until_its_revision_has_drained_or_it_is_revoked(proxy, new_agent, model, monkeypatch):
    api, first, during = proxy.live.api, new_agent(model.base_url), {}

    def calling_during(step):
        async def call(_):
            during[step] = (await asyncio.to_thread(holder.call)).outcome

        monkeypatch.setitem(proxy.live.compute.before, step, call)

    holder = first
    calling_during("prepare_revision")
    second = proxy.redeployed(first)
    assert (first.call().status, second.call().status) == (401, 200)

    program = api.new_program()[1]
    assert (program.delete(f"{second.path}/model-token").status, second.call().status) == (403, 200)
    assert (api.delete(f"{second.path}/model-token").status, second.call().status) == (204, 401)
    assert proxy.live.events("openclaw.agents.model_token.revoke")[-1]["resource"]["id"] == second.agent["id"]
    assert during.pop("prepare_revision") == 200

    holder = third = proxy.redeployed(second)
    calling_during("stop_agent")
    api.post(f"{third.path}/stop")
    until(lambda: third.call().status == 401)
    assert during["stop_agent"] == 200


def test_every_worker_gives_the_same_token_and_one_outlives_a_new_database_password(proxy, new_agent, model):
    agent, plane = new_agent(model.base_url), proxy.live.plane
    ids = agent.agent["namespaceId"], agent.agent["id"], proxy.live.api.agent(agent.agent)["activeRevisionId"]
    other_worker = replace(plane, auth=replace(plane.auth, secret="another" * 5))
    assert proxy.live.run(token_for(other_worker, *ids)) == agent.token

    moved = replace(plane, db=Database(f"{plane.db.conninfo} password=new"))
    second = replace(agent, token=proxy.live.run(token_for(moved, *ids)))
    proxy.live.run(moved.db.close())
    assert (second.token != agent.token, agent.call().status, second.call().status) == (True, 200, 200)
    assert agent.token.removeprefix("cpm_") not in str(proxy.live.sql("SELECT t::text FROM occ.model_tokens t"))


def words_of(agent, streamed):
    """As OpenAI's own client reads a reply. Anthropic's is read by hand."""
    request = request_for(agent.api, tools=TOOLS)
    if agent.api == MESSAGES:
        answer = agent.call(tools=TOOLS, stream=streamed)
        if not streamed:
            return answer.json["content"][0]["text"]
        events = [json.loads(line[6:]) for line in answer.text.splitlines() if line.startswith("data: ")]
        assert (events[0]["type"], events[-1]["type"]) == ("message_start", "message_stop")
        return "".join(event["delta"]["text"] for event in events if event["type"] == "content_block_delta")
    with openai.OpenAI(base_url=f"{agent.proxy_url}/v1", api_key=agent.token) as client:
        if agent.api == CHAT and streamed:
            chunks = client.chat.completions.create(**request, stream=True)
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        if agent.api == CHAT:
            return client.chat.completions.create(**request).choices[0].message.content
        if not streamed:
            return client.responses.create(**request).output_text
        with client.responses.stream(**request) as stream:
            return stream.get_final_response().output_text


@pytest.mark.parametrize("api", PATHS)
def test_at_the_cap_a_turn_is_told_why_and_a_higher_cap_works_at_once(proxy, new_agent, model, api):
    agent = new_agent(model.base_url, api)
    set_budget(proxy, agent, 0)

    for streamed in False, True:
        assert words_of(agent, streamed).startswith(f"[Clawplane] The budget of Agent {agent.agent['name']}")
    assert agent.call(tools=TOOLS).headers["x-clawplane-refusal"] == "CLAWPLANE_OVER_BUDGET"
    assert (agent.call().outcome, model.requests) == ((400, "CLAWPLANE_OVER_BUDGET"), [])  # a summary has no tools

    set_budget(proxy, agent, 1)
    assert words_of(agent, streamed=True) == model.reply


@pytest.mark.parametrize(
    ("usd", "tools", "code"),
    [(0, TOOLS, "CLAWPLANE_OVER_BUDGET"), (0, [], "CLAWPLANE_OVER_BUDGET"), (20, [], "CLAWPLANE_KEY_REFUSED")],
)
def test_a_refused_call_is_freed_with_no_collector(proxy, new_agent, model, monkeypatch, usd, tools, code):
    agent, read, bodies = new_agent(model.base_url, key="wrong"), door.read_request, []
    set_budget(proxy, agent, usd)

    def watched(*arguments):
        bodies.append(weakref.ref(asked := read(*arguments)))
        return asked

    monkeypatch.setattr(door, "read_request", watched)
    with no_collector():
        for _ in range(2):  # the ledger remembers its last verdicts
            assert agent.call(tools=tools).headers["x-clawplane-refusal"] == code
        until(lambda: bodies[0]() is None, 10)


def test_a_call_with_no_bound_or_no_price_is_refused_under_a_budget_alone(proxy, new_agent, model):
    priced, unpriced = new_agent(model.base_url, RESPONSES), new_agent(model.base_url, price=None)
    assert (priced.call(previous_response_id="resp_1").outcome, unpriced.call().outcome) == (200, 200)
    for agent in priced, unpriced:
        set_budget(proxy, agent, 20)

    unbounded = priced.call(previous_response_id="resp_1")

    assert (unbounded.outcome, "previous_response_id" in unbounded.message) == ((400, "CLAWPLANE_UNBOUNDED_CALL"), True)
    assert (unpriced.call().outcome, len(model.requests)) == ((400, "CLAWPLANE_UNPRICED_MODEL"), 2)


@pytest.mark.parametrize("usd", [0, 20], ids=["at the cap", "under it"])
def test_a_deploys_check_tells_a_wrong_key_from_a_right_one(proxy, new_agent, model, monkeypatch, usd):
    agent, api = new_agent(model.base_url), proxy.live.api
    set_budget(proxy, agent, usd)

    async def check(revision):
        token = await proxy.live.compute.launches[revision.id].model_key.read()
        config = effective_config(revision.configuration, LOOPBACK_GATEWAY, has_model_key=True)
        try:
            await check_credential(config, {key_variable(config): token}, EgressPolicy(allow_loopback=True))
        except CredentialError as error:
            raise RevisionFailedError(str(error), code=error.code) from None

    monkeypatch.setitem(proxy.live.compute.before, "prepare_revision", check)
    api.deployed(agent.agent)
    model.keys = {"another"}
    assert api.finished(api.deploy(agent.agent))["error"]["code"] == "RUNTIME_AUTHENTICATION_FAILED"
    assert any(model.served) is bool(usd)


def test_serve_proxy_trusts_only_known_certificates_and_drains(proxy, new_agent, provider, tmp_path):
    certificate, key = self_signed(tmp_path, "127.0.0.1")
    tls, finish, port = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), threading.Event(), free_port()
    tls.load_cert_chain(certificate, key)
    metrics = {"OCC_METRICS_ENABLED": "true", "OCC_METRICS_HOST": "127.0.0.1", "OCC_METRICS_PORT": str(port)}
    with (
        in_background(type(provider)().serving(tls)) as secure,
        proxy.process(NODE_EXTRA_CA_CERTS=str(certificate), **metrics) as (url, process),
    ):
        agent = new_agent(secure.base_url)
        assert agent.call().outcome == (502, "CLAWPLANE_PROVIDER_TLS")
        agent = replace(agent, proxy_url=url)
        assert [agent.http.anonymous.get(path).status for path in ("/healthz", "/readyz", "/")] == [200, 200, 401]
        assert 'status_class="4xx"' in Api(f"http://127.0.0.1:{port}", {}).get("/metrics").text

        secure.streams(WORD, finish, END)
        with streaming(agent) as response:
            process.terminate()
            until(lambda: "model-proxy.draining" in (proxy.folder / f"proxy-{url.split(':')[2]}.log").read_text())
            finish.set()
            assert response.read() == WORD + b"data: [DONE]\n\n"
        assert process.wait(60) == 0
    assert (spent(proxy, agent, 1)["inputTokens"], spent(proxy, agent, 1)["estimatedCalls"]) == (10, 0)
