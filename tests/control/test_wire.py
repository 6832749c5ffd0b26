"""The conventions that every route follows."""

import gzip
import http.client
import json
import re
import socket
import tracemalloc
from urllib.parse import urlsplit

import pytest

from clawplane.control.errors import ApiError
from clawplane.control.http import screening
from clawplane.control.plane import NativeAdminSettings
from tests.support.api import Answer, some_id

UUID = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"


def nested(levels):
    return json.loads('{"a":' * levels + "1" + "}" * levels)


def exchange(api, *pieces):
    """For what no HTTP library would send."""
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port), timeout=60) as wire:
        for piece in pieces:
            wire.sendall(piece)
        with http.client.HTTPResponse(wire) as response:
            response.begin()
            return Answer(response.status, response.headers, response.read().decode())


def test_a_success_has_the_envelope_and_the_headers(api):
    answer = api.post("/namespaces", {"name": "team"}, headers={"x-request-id": "mine"})

    assert answer.status == 201
    assert set(answer.data) == {"id", "name", "status", "createdAt"}
    assert re.fullmatch(f"ns_{UUID}", answer.data["id"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", answer.data["createdAt"])
    assert answer.json["meta"] == {"requestId": answer.headers["x-request-id"]}
    assert re.fullmatch(f"req_{UUID}", answer.headers["x-request-id"])
    assert answer.headers["content-type"] == "application/json; charset=utf-8"
    assert (answer.headers["cache-control"], answer.headers["x-content-type-options"]) == ("no-store", "nosniff")


def test_the_probes_are_public_and_unwrapped(api):
    assert api.anonymous.get("/healthz").json == {"status": "ok"}
    assert api.anonymous.get("/readyz").json == {"status": "ready"}


def test_unknown_paths_and_wrong_methods(api):
    assert api.get("/nothing").outcome == (404, "NOT_FOUND")
    assert api.get("/namespaces/").outcome == (404, "NOT_FOUND")
    wrong = api.put("/namespaces")
    assert (wrong.outcome, wrong.headers["allow"]) == ((405, "METHOD_NOT_ALLOWED"), "POST, GET")
    assert api.get("agents/provision").headers["allow"] == "POST"
    group = api.post("/iam/groups", {"name": "a"}).data
    assert api.get(f"/iam/groups/{group['id']}%2Fmembers").outcome == (404, "NOT_FOUND")


def test_a_bad_path_or_query_is_400_and_names_the_field(api):
    cases = {
        "/namespaces/not-a-uuid": {"/namespaceId": "INVALID_FORMAT"},
        f"agents/{some_id('cfg')}": {"/agentId": "INVALID_FORMAT"},
        f"agents/{some_id('agt')}%0A/revisions": {"/agentId": "INVALID_FORMAT"},
        "iam/roles/a%00b": {"/roleId": "INVALID_FORMAT"},
        "iam/roles/" + "r" * 201: {"/roleId": "TOO_LONG"},
        "/namespaces/%zz": {},
        "/namespaces/%ED%A0%80": {},
        "/installation?x=1": {"/x": "UNKNOWN_FIELD"},
        "agents?sort=name": {"/sort": "UNKNOWN_FIELD"},
        "agents?limit=null": {"/limit": "INVALID_TYPE"},
        "agents?cursor=null": {"/cursor": "INVALID_FORMAT"},
        "agents?cursor=v1.99999999999999999999": {"/cursor": "INVALID_FORMAT"},
        "agents?limit=0": {"/limit": "INVALID_VALUE"},
        "agents?limit=1&limit=2": {"/limit": "INVALID_VALUE"},
        "agents?name=%00": {"/name": "INVALID_FORMAT"},
    }
    answers = {path: api.get(path) for path in cases}

    assert {path: answer.details for path, answer in answers.items()} == cases
    assert all(field[1:] in answers[path].message for path, fields in cases.items() for field in fields)


def test_a_bad_body_is_400_and_names_the_field(api):
    cases = [
        ({}, {"/name": "REQUIRED"}),
        ({"name": 1}, {"/name": "INVALID_TYPE"}),
        ({"name": "a", "colour": "red"}, {"/colour": "UNKNOWN_FIELD"}),
        ({"name": "a", "existing_namespace": "a"}, {"/existing_namespace": "UNKNOWN_FIELD"}),
        ({"name": "a", "existingNamespace": None}, {"/existingNamespace": "INVALID_TYPE"}),
        ({"name": "a", "a/b~": 1}, {"/a~1b~0": "UNKNOWN_FIELD"}),
        ({"name": ""}, {"/name": "INVALID_VALUE"}),
        ({"name": " a"}, {"/name": "INVALID_FORMAT"}),
        ({"name": "a\u2028b"}, {"/name": "INVALID_FORMAT"}),
        ({"name": "é" * 201}, {"/name": "TOO_LONG"}),
        ({"name": "a\0"}, {"/name": "INVALID_FORMAT"}),
        ({"name": "\ud800"}, {"/name": "INVALID_VALUE"}),
        ({"name": "a", "\ud800": 1}, {"/?": "INVALID_VALUE"}),
        ([], {"": "INVALID_TYPE"}),
    ]
    assert [(body, api.post("/namespaces", body).details) for body, _ in cases] == cases
    assert api.post("/namespaces", {"name": "😀" * 200}).status == 201


def test_native_documents_are_open_but_not_unsafe(api):
    def outcome(values):
        return api.post("configurations", {"kind": "agent", "values": values})

    assert outcome(nested(23)).status == 201
    assert outcome(nested(24)).details == {"/values" + "/a" * 23: "TOO_DEEP"}
    assert outcome({"x": [{"__proto__": 1}]}).details == {"/values/x/0/__proto__": "INVALID_VALUE"}
    assert outcome({"x": float("nan")}).details == {"/values/x": "INVALID_VALUE"}


def test_a_body_that_is_not_json_is_400_and_names_the_cause(api):
    causes = {
        b"{": "line 1, column 2",
        b" ": "not valid JSON",
        b"[" * 60_000: "nested more than 24",
        b'{"name":' + b"9" * 5000 + b"}": "too many digits",
        b'{"name":1e999}': "finite",
        '{"name":"équipe"}'.encode("cp1252"): "charset=utf-8",  # a string in Windows PowerShell's -Body
        b"'{name:team}'": "double quotes",  # what cmd.exe leaves of '{"name":"team"}'
        b"{name:team}": "double quotes",  # and what PowerShell does
        b"team.json": "put @ before it",
        b"name=team": "form",
        gzip.compress(b'{"name":"team"}'): "compressed",
    }
    answers = {raw: api.post("/namespaces", raw=raw) for raw in causes}

    assert {answer.outcome for answer in answers.values()} == {(400, "INVALID_REQUEST")}
    assert [answers[raw].message for raw, cause in causes.items() if cause not in answers[raw].message] == []
    as_curl_sends = api.post(
        "/namespaces", {"name": "a"}, headers={"content-type": "application/x-www-form-urlencoded"}
    )
    assert "Content-Type: application/json" in as_curl_sends.message


def test_a_body_as_windows_saves_it_is_read_whatever_charset_it_claims(api):
    for encoding in "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32":
        for charset in "", f'; charset="{encoding}"', ";charset=ISO-8859-1":
            name = f"équipe 😀 {encoding} {len(charset)}."
            raw = f'{{\r\n"name": "first",\r\n"name": "{name}"\r\n}}\r\n'.encode(encoding)
            made = api.post("/iam/groups", raw=raw, headers={"content-type": f"application/json{charset}"})
            assert made.data["name"] == name


def test_an_offer_of_http_2_is_declined_and_its_body_is_read(api):
    head = b"POST /iam/groups HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"
    head += (
        b"HTTP2-Settings: AAMAAABk\r\nContent-Type: application/json\r\nx-api-key: %s\r\n"
        % api.headers["x-api-key"].encode()
    )

    assert exchange(api, head + b'Content-Length: 12\r\n\r\n{"name":"a"}').data["name"] == "a"
    chunked = exchange(api, head + b"Transfer-Encoding: chunked\r\n\r\n", b'c\r\n{"name":"b"}\r\n0\r\n\r\n')
    assert chunked.data["name"] == "b"


def test_a_head_that_is_too_large_or_is_not_http_is_refused_in_the_envelope(api):
    assert api.get("/installation", headers={"cookie": "a" * 60_000}).status == 200
    assert api.get("/installation", headers={"cookie": "a" * 66_000}).outcome == (431, "HEADERS_TOO_LARGE")
    assert api.get("/installation?" + "a" * 66_000).status == 431
    assert exchange(api, b"GET / HTTP/1.1\r\nnever-ending: ".ljust(65_537, b"a")).status == 431
    for target in b"/namespaces?name=my team", "/namespaces?name=équipe".encode():
        refused = exchange(api, b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % target)
        assert (refused.status, "Percent-encode" in refused.message) == (400, True)
        assert refused.json["meta"]["requestId"] == refused.headers["x-request-id"]


def test_if_match_is_read_as_proxies_and_shells_leave_it(api):
    path = f"presets/{api.post('presets', {'name': 'a', 'template': {}}).data['id']}"
    tags = ['"1"', 'W/"2"', "3", '"0", "4"', "*", '"5"', "", ",", "é", '"' * 9000]
    statuses = [api.patch(path, {"name": "a"}, headers={"if-match": tag}).status for tag in tags]
    assert statuses == [200] * 5 + [412] * 5


def test_no_host_header_breaks_a_production_server(start_plane):
    live = start_plane(mode="production", native_admin=NativeAdminSettings(domain="agents.example.test"), worker=None)
    for host in "[", "a:b", "é", "":
        paths = "/healthz", "/console/login", f"/api/auth/native-admin/{some_id('agt')}"
        assert [live.api.anonymous.get(path, headers={"host": host}).status for path in paths] == [200, 200, 303]


def test_an_error_is_bounded_and_never_quotes_a_value(api):
    many = api.post("/namespaces", {"name": "a"} | {f"{n}{'k' * 600}": 1 for n in range(50)}).json["error"]
    assert (len(many["details"]), len(many["message"])) == (32, 256)
    assert max(len(detail["path"]) for detail in many["details"]) == 512
    assert "hunter2" not in api.post("secrets", {"name": "a", "value": ["hunter2"]}).text


def test_a_body_of_countless_values_is_refused_before_it_is_validated(api):
    assert api.chat({"id": some_id("agt")}, messages=[0] * 1_000_000).details == {"": "TOO_LONG"}


@pytest.mark.parametrize("item", [b"[],", b'"",', b'{"a":', b"["])
def test_a_body_of_countless_values_is_refused_in_less_memory_than_it_has_bytes(item):
    raw = b"[" + item * (8_000_000 // len(item))
    tracemalloc.start()
    try:
        with pytest.raises(ApiError, match="more than 50000 values"):
            screening.parse(raw)
        assert tracemalloc.get_traced_memory()[1] < len(raw)
    finally:
        tracemalloc.stop()


def test_the_largest_bodies_are_not_taken_for_countless_ones():
    for document in {str(number): {} for number in range(49_999)}, ['[{,"\\' * 100_000]:
        assert screening.parse(json.dumps(document).encode()) == document


def test_a_long_key_is_refused_before_each_error_under_it_copies_it(api):
    tools = {"k" * 20_000: dict.fromkeys(map(str, range(2000)), 0)}
    body = {"name": "a", "configurationId": some_id("cfg"), "plugins": {"a": {"enabled": True, "tools": tools}}}
    assert api.post("agents", body).details == {"/plugins/a/tools": "TOO_LONG"}


def test_bodies_are_required_or_refused_as_the_route_says(api):
    agent = api.new_agent()
    assert api.post(f"agents/{agent['id']}/deploy", {}).outcome == (400, "INVALID_REQUEST")
    assert api.post("iam/service-principals").outcome == (400, "INVALID_REQUEST")
    assert api.post("/namespaces", {"name": "a"}, headers={"content-type": "text/plain"}).status == 415
    assert api.post("/namespaces", {"name": "a"}, headers={"content-type": "Application/JSON; charset=utf-8"}).data


def test_each_cap_fits_the_largest_valid_body(api):
    control = "\x01"  # six bytes of JSON each
    assert api.post("/namespaces", {"name": "a" * 65_536}).outcome == (413, "PAYLOAD_TOO_LARGE")
    assert api.post("/namespaces", raw=iter([b" " * 40_000] * 2)).outcome == (413, "PAYLOAD_TOO_LARGE")
    assert api.post("secrets", {"name": "a", "value": control * 65_536}).status == 201
    assert api.post("secrets", {"name": "b", "value": "é" * 32_769}).details == {"/value": "TOO_LONG"}
    files = dict.fromkeys(["AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md"], control * 16_384)
    agent = api.new_agent(initialWorkspaceFiles=files)
    api.deployed(agent)
    assert api.put(f"agents/{agent['id']}/workspace/files/SOUL.md", {"content": control * 16_384}).status == 200


def test_the_first_failing_check_is_the_answer(live_plane, api):
    """Each step mends one fault of a request that starts with all of them."""
    principal_id, program = api.new_program()
    missing = some_id("pre")
    path = f"presets/{missing}?stray=1"
    body = {"name": "n" * 600_000}
    headers = {"x-real-ip": "192.0.2.1", "x-api-key": "occ_wrong", "content-type": "text/plain"}

    def status():
        return program.patch(path, body, headers=headers).status

    assert program.patch(path, raw=b"{}", headers=headers | {"content-length": "600000"}).status == 413
    body = {"name": 5}
    assert status() == 400
    path = f"presets/{missing}"
    assert status() == 403
    del headers["x-real-ip"]
    assert status() == 401
    del headers["x-api-key"]
    assert status() == 415
    del headers["content-type"]
    assert status() == 400
    body = {"name": "fine"}
    assert status() == 403
    live_plane.grant(principal_id, "preset:update")
    assert status() == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example.test"},
        {"origin": "https://example.test"},
        {"forwarded": "for=192.0.2.1"},
        {"host": "["},
    ],
)
def test_a_development_server_answers_on_loopback_only(api, headers):
    assert api.get("/installation", headers=headers).outcome == (403, "FORBIDDEN")
    assert api.get("/installation", headers={"host": "localhost:1"}).status == 200


def test_the_factory_takes_ids_a_body_limit_and_an_audit_sink(start_plane):
    events, numbers = [], iter(range(1000))

    async def sink(db, event):
        events.append(event.action)

    def new_id(prefix):
        return f"{prefix}_00000000-0000-4000-8000-{next(numbers):012}"

    live = start_plane(new_id=new_id, body_limit=40, audit_sink=sink)

    assert live.api.post("/namespaces", {"name": "a"}).data["id"].startswith("ns_00000000-0000-4000-8000-")
    assert live.api.post("secrets", {"name": "a", "value": "v" * 40}).status == 413
    assert "openclaw.namespaces.create" in events
    assert live.events() == []


def test_a_database_outage_is_503_and_passes(cluster, live_plane, api):
    [(name,)] = live_plane.sql("SELECT current_database()")
    cluster.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    cluster.run(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
    assert api.get("/namespaces").outcome == (503, "DEPENDENCY_UNAVAILABLE")
    assert (api.get("/readyz").status, api.get("/healthz").status) == (503, 200)

    cluster.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert api.deployed(api.new_agent())
