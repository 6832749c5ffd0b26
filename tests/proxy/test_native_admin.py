"""The proxy before a stand-in gateway. The Compute conformance suite tries its sign-in on a real one."""

import asyncio
import json
import socket
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import timedelta
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import parse_qs, urlsplit

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from clawplane.control.plane import NativeAdminSettings
from clawplane.proxy.masking import masked
from clawplane.proxy.native_admin import MAX_FRAME_BYTES
from tests.support.api import some_id
from tests.support.fake_gateway import TOKEN
from tests.support.plane import ADMIN

TICKETS = NativeAdminSettings(domain="agents.example.test", recheck_seconds=0.05)
NAVIGATE = {"sec-fetch-dest": "document", "sec-fetch-site": "cross-site"}
CONNECT = {"type": "req", "id": "1", "method": "connect", "params": {"auth": {"token": "mine"}, "device": {"id": "x"}}}
MEMBER = {"email": "member@example.test", "password": "another long password"}
UNWANTED = {
    "set-cookie": "planted=1; Domain=example.test",
    "clear-site-data": '"cookies"',
    "access-control-allow-origin": "*",
    "service-worker-allowed": "/",
    "location": "//elsewhere.example.test/",
    "x-accel-redirect": "/namespaces",
}


async def careless_ui(request):
    """Repeats whatever it is sent, its token included."""
    if "upgrade" not in request.headers:
        headers = {name.lower(): value for name, value in request.headers.items()}
        seen = {"target": request.raw_path, "headers": headers, "body": await request.text()}
        seen["authorized"] = headers["authorization"] == f"Bearer {TOKEN}"
        return web.json_response(seen, headers=UNWANTED | {"cache-control": "public, max-age=60"})
    channel = web.WebSocketResponse(max_msg_size=0)
    await channel.prepare(request)
    await channel.send_json({"type": "event", "event": "connect.challenge", "payload": {"nonce": "n", "ts": 1}})
    params = (await channel.receive_json())["params"]
    hello = {"auth": {"deviceToken": "device-secret"}, "params": params}
    await channel.send_json({"type": "res", "id": "1", "ok": params["auth"]["token"] == TOKEN, "payload": hello})
    async for message in channel:
        if message.data == "restart":
            await channel.close(code=1012, message=b"restarting")
        else:
            await (channel.send_str if isinstance(message.data, str) else channel.send_bytes)(message.data)
    return channel


def start(start_plane, native_admin=TICKETS, **options):
    live = start_plane(native_admin=native_admin, **options)
    live.gateway.ui = careless_ui
    return live


def target_of(url):
    return urlsplit(url)._replace(scheme="", netloc="").geturl()


def cookie_of(answer):
    return answer.headers["set-cookie"].partition(";")[0]


class Host:
    """A deployed Agent's host, as a browser talks to it."""

    def __init__(self, live, name="helper", values=None):
        self.agent = live.api.new_agent(name, values)
        self.revision = live.api.deployed(self.agent)
        self.port = urlsplit(live.url).port
        self.name = f"agent-{self.agent['id'][4:].replace('-', '')}.{TICKETS.domain}"
        self.origin = f"http://{self.name}:{self.port}"
        self.http = replace(live.api, headers={"host": f"{self.name}:{self.port}"})
        self.status_path = f"agents/{self.agent['id']}/native-admin"

    def ticket(self, person):
        """The path that redeems it, and the cookie of the browser that asked."""
        away = self.http.get("/", headers=NAVIGATE | {"cookie": None})
        back = person.get(target_of(away.headers["location"])).headers["refresh"].removeprefix("0; url=")
        assert back.startswith(self.origin + "/")
        return target_of(back), cookie_of(away)

    def redeem(self, path, cookie):
        return self.http.get(path, headers=NAVIGATE | {"cookie": cookie})

    def enter(self, person):
        self.http.headers["cookie"] = cookie_of(self.redeem(*self.ticket(person)))
        return self

    @contextmanager
    def socket(self, **options):
        """Yields it with the gateway's hello."""
        with (
            socket.create_connection(("127.0.0.1", self.port)) as wire,
            connect(
                self.origin.replace("http", "ws", 1),
                sock=wire,
                additional_headers={"cookie": self.http.headers.get("cookie", "")},
                max_size=None,
                **{"origin": self.origin} | options,
            ) as channel,
        ):
            channel.recv(30)
            channel.send(json.dumps(CONNECT))
            yield channel, channel.recv(30)


def close_of(channel):
    with pytest.raises(ConnectionClosed) as closed:
        channel.recv(30)
    return closed.value.rcvd.code


def test_status_says_where_the_ui_is_or_why_there_is_none(start_plane):
    live = start(start_plane)
    person = live.api.signed_in(**ADMIN)
    host = Host(live, values={"gateway": {"controlUi": {"basePath": "/ui"}}}).enter(person)
    without = Host(live, "without", {"gateway": {"controlUi": {"enabled": False}}}).enter(person)

    def outcome(host):
        return person.get(host.status_path).data["status"], host.http.get("/ui/").status

    assert person.get(host.status_path).data == {
        "status": "available",
        "host": host.name,
        "origin": host.origin,
        "url": host.origin + "/ui/",
        "activeRevisionId": host.revision["id"],
    }
    assert live.api.get(host.status_path).status == 401
    assert host.http.get("/", headers={"sec-fetch-dest": "document"}).headers["location"] == host.origin + "/ui/"
    assert outcome(without) == ("unsupported", 409)

    async def deployed_with_no_ui(request):
        return web.Response(status=404)

    live.gateway.ui = deployed_with_no_ui
    assert outcome(host) == ("unsupported", 409)
    assert "Deploy again" in host.http.get("/ui/").text
    live.settle()
    live.compute.serving.clear()
    assert person.get(host.status_path).data["status"] == "unavailable"
    live.api.post(f"agents/{host.agent['id']}/stop")
    assert outcome(host) == ("stopped", 409)


def test_a_ticket_works_once_and_briefly_for_one_browser_agent_and_session(start_plane):
    live = start(start_plane, mode="production")
    person, host, other = live.api.signed_in(**ADMIN), Host(live), Host(live, "other")

    away = host.http.get("/", headers=NAVIGATE)
    issue = target_of(away.headers["location"])
    login = urlsplit(live.api.anonymous.get(issue).headers["location"])
    assert (login.path, parse_qs(login.query)) == ("/console/login", {"next": [issue]})
    assert host.http.get("/assets/a.js").status == 401

    path, browser = host.ticket(person)
    entered = host.redeem(path, browser)
    assert (entered.status, host.redeem(path, browser).status) == (303, 403)
    # A page on one host of a site can set any other kind of cookie for the rest.
    for cookie in away.headers["set-cookie"], entered.headers["set-cookie"], *person.headers["cookie"].split("; "):
        assert cookie.startswith("__Host-")
        assert "Domain" not in cookie

    path, browser = host.ticket(person)
    assert host.redeem(path, cookie_of(away)).status == 403
    assert host.redeem(path, browser).status == 403, "a ticket that was shown in the wrong place is spent"
    assert other.redeem(*host.ticket(person)).status == 403
    late = host.ticket(person)
    live.clock.ahead = timedelta(seconds=61)
    assert host.redeem(*late).status == 403

    own = cookie_of(entered)
    assert host.http.get("/", headers={"cookie": own}).status == 200
    assert other.http.get("/", headers={"cookie": own}).status == 401
    assert host.http.get("/", headers={"cookie": f"{own}; {own}"}).status == 403
    for wrong in own[:-1], own.replace("=", "=ü"), person.headers["cookie"]:
        assert host.http.get("/", headers={"cookie": wrong}).status == 401
    assert person.get("/namespaces", headers={"cookie": own}).status == 401
    person.post("/api/auth/sign-out")
    assert host.http.get("/", headers={"cookie": own}).status == 401


def test_only_listed_headers_cross_and_only_for_the_agents_own_page(start_plane):
    live = start(start_plane)
    person = live.api.signed_in(**ADMIN)
    host, other = Host(live).enter(person), Host(live, "other")
    identity = {"x-api-key": live.key, "x-occ-identity": "x", "x-openclaw-scopes": "x", "x-forwarded-for": "192.0.2.1"}
    own = {"origin": host.origin, "sec-fetch-site": "same-origin", "authorization": "Bearer mine"}

    answer = host.http.post("/namespaces?a=%2F", {"name": "x"}, headers=identity | own)
    seen = answer.json
    assert (seen["target"], seen["body"]) == (f"/{host.agent['id']}/namespaces?a=%2F", '{"name": "x"}')
    assert seen["authorized"]
    assert TOKEN not in answer.text
    assert not {"cookie", *identity} & seen["headers"].keys()
    assert not [name for name in UNWANTED if name in answer.headers]
    assert answer.headers["cache-control"] == "private, max-age=60"
    assert answer.headers["content-security-policy"] == "frame-ancestors 'self'"
    for spelling in host.name.upper(), host.name + ".", f"agent-{some_id('')[1:].replace('-', '')}.{TICKETS.domain}":
        assert host.http.get("/healthz", headers={"host": spelling, "cookie": None}).status == 401

    assert host.http.post("/", {}).status == 403
    assert host.http.post("/", {}, headers={"origin": other.origin}).status == 403
    assert host.http.get("/a.png", headers={"sec-fetch-site": "same-site"}).status == 403
    assert host.http.get("/sw.js", headers={"service-worker": "script"}).status == 403
    assert host.http.get("/do?this", headers=NAVIGATE).headers["location"] == host.origin + "/"
    assert host.http.get("/", headers=NAVIGATE).status == 200
    for dots in "/..", "/a/%2e%2E", "/a%2f..", "/a\\..":
        assert host.http.get(f"{dots}/{other.agent['id']}/").status == 400
    assert person.post("/namespaces", {"name": "x"}, headers={"origin": host.origin}).status == 403
    opened = live.events("openclaw.agents.native_admin.open")
    assert [event["details"]["channel"] for event in opened] == ["request", "page"]


def test_odd_paths_headers_and_tickets_are_passed_on_or_refused(start_plane):
    live = start(start_plane)
    host = Host(live).enter(live.api.signed_in(**ADMIN))
    paths = ["/%00", "/%ff?%ff", "/%", "//", "/a%2F..%2Fb", "/?" + "a" * 60_000, "/[#]", "*"]
    tickets = ["", "%00", "%ED%A0%80", "a&ticket=b"]
    cookies = ["occ_agent_pass=é.é", "occ_agent_pass=zz.", "occ_agent_browser=é", "=;;="]

    def status(target="/", **headers):
        with closing(HTTPConnection("127.0.0.1", host.port)) as connection:
            connection.request("GET", target, headers=host.http.headers | headers)
            return connection.getresponse().status

    assert {status(path) for path in paths} <= {200, 400, 404}
    assert {status(f"/.clawplane/enter?ticket={each}") for each in tickets} == {403}
    assert {status(cookie=each, **NAVIGATE) for each in cookies} == {303}
    assert {status(**{name: "é\x80\t"}) for name in ("accept", "range", "user-agent", "if-match")} == {200}


def test_a_socket_is_signed_in_by_the_proxy_and_ends_with_the_access(start_plane):
    live = start(start_plane)
    administrator, host = live.api.signed_in(**ADMIN), Host(live)
    account = administrator.post("/api/auth/accounts", MEMBER).data
    host.enter(live.api.signed_in(**MEMBER))

    def refusal(**options):
        with pytest.raises(InvalidStatus) as refused, host.socket(**options):
            pass
        return refused.value.response.status_code

    assert refusal() == 403
    assert "agent:administer" in host.http.get("/").text
    binding = live.api.bind(account["principalId"], host.agent["id"], "agent:administer")
    assert (refusal(origin=None), refusal(origin=live.url)) == (403, 403)
    with live.audit_outage():
        assert refusal() >= 400

    with host.socket() as (channel, hello):
        assert json.loads(hello)["ok"]
        assert json.loads(hello)["payload"]["params"]["device"]["nonce"] == "n"
        assert TOKEN not in hello
        assert "device-secret" not in hello
        for frame, echo in (f"a {TOKEN}", "a " + "*" * len(TOKEN)), (TOKEN.encode(), b"*" * len(TOKEN)):
            channel.send(frame)
            assert channel.recv(30) == echo
        channel.send(bytes(MAX_FRAME_BYTES))
        assert len(channel.recv(30)) == MAX_FRAME_BYTES
        channel.send("restart")
        assert close_of(channel) == 1012
    with host.socket() as (channel, _):
        live.sql("UPDATE occ.accounts SET disabled = true WHERE id = %s", account["id"])
        assert close_of(channel) == 1008
    live.sql("UPDATE occ.accounts SET disabled = false")
    with host.socket() as (channel, _):
        live.api.delete(f"iam/access-bindings/{binding['id']}")
        assert close_of(channel) == 1008
    with host.enter(administrator).socket() as (channel, _):
        administrator.post("/api/auth/sign-out")
        assert close_of(channel) == 1008

    events = live.events("openclaw.agents.native_admin.open")
    assert [event["details"]["channel"] for event in events if event["kind"] == "access"] == ["socket"] * 4
    assert events[-2]["kind"] == "authorization_denial"


def test_a_stream_flows_at_once_and_ends_with_the_session(start_plane):
    async def endless(request):
        reply = web.StreamResponse()
        await reply.prepare(request)
        await reply.write(b"first\n")
        await asyncio.Future()

    live = start(start_plane)
    person = live.api.signed_in(**ADMIN)
    host, live.gateway.ui = Host(live).enter(person), endless

    with closing(HTTPConnection("127.0.0.1", host.port, timeout=30)) as connection:
        connection.request("GET", "/events", headers=host.http.headers)
        stream = connection.getresponse()
        assert stream.readline() == b"first\n"
        person.post("/api/auth/sign-out")
        with pytest.raises(IncompleteRead):
            stream.read()


def test_the_shared_cookie_opens_every_host_and_reaches_no_gateway(start_plane):
    live = start(start_plane, replace(TICKETS, cookie_domain="example.test"), mode="production")
    host = Host(live)
    signed_in = live.api.anonymous.post("/api/auth/sign-in/email", ADMIN)
    session, device = signed_in.headers.get_all("set-cookie")
    assert session.startswith("__Secure-openclaw_occ_shared.session_token=")
    assert session.endswith("; Secure; Domain=example.test")
    assert "Domain" not in device

    cookie = {"cookie": cookie_of(signed_in)}
    issue = target_of(host.http.get("/", headers=NAVIGATE).headers["location"])
    assert live.api.anonymous.get(issue, headers=cookie).headers["refresh"] == f"0; url={host.origin}"
    assert "cookie" not in host.http.get("/", headers=cookie).json["headers"]
    signed_out = live.api.anonymous.post("/api/auth/sign-out", headers=cookie | {"origin": live.url})
    assert "Domain=example.test" in signed_out.headers["set-cookie"]
    assert host.http.get("/", headers=cookie).status == 401


def test_a_pages_many_files_share_one_way_to_the_gateway(start_plane, monkeypatch):
    live = start(start_plane)
    host, opened, gateway = Host(live).enter(live.api.signed_in(**ADMIN)), [], live.compute.gateway
    monkeypatch.setattr(live.compute, "gateway", lambda revision: opened.append(revision) or gateway(revision))
    monkeypatch.setattr("clawplane.proxy.native_admin.links.SHARED_SECONDS", 60)

    assert {host.http.get(f"/assets/{number}.js").status for number in range(10)} == {200}
    assert len(opened) == 1


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.sampled_from([b"abac", b"ab", b"a", b"c", b"-"])), st.integers(1, 6))
def test_the_token_is_masked_wherever_a_reply_is_cut(parts, size):
    whole = b"".join(parts)

    async def chunks():
        for start in range(0, len(whole), size):
            yield whole[start : start + size]

    async def relayed():
        return b"".join([chunk async for chunk in masked(chunks(), "abac")])

    assert asyncio.run(relayed()) == whole.replace(b"abac", b"****")
