from dataclasses import replace
from datetime import timedelta

import pytest

from clawplane.contracts import ServiceIdentity
from clawplane.control import rate_limits
from clawplane.control.auth import records, sessions
from tests.support.plane import ADMIN

SIGN_IN, KEYS, ACCOUNTS = "/api/auth/sign-in/email", "/api/auth/service-keys", "/api/auth/accounts"
MEMBER = {"email": "member@example.test", "password": "another long password"}


@pytest.fixture
def administrator(api):
    return api.signed_in(**ADMIN)


def test_a_session_from_sign_in_to_sign_out(live_plane, api):
    answer = api.anonymous.post(SIGN_IN, ADMIN | {"email": " Admin@Example.TEST "})
    cookie, device = answer.headers.get_all("set-cookie")
    assert cookie.startswith("openclaw_occ.session_token=")
    assert cookie.endswith("; Max-Age=604800; Path=/; HttpOnly; SameSite=Lax")
    assert device.endswith("; Max-Age=7776000; Path=/; HttpOnly; SameSite=Strict")

    person = replace(api, headers={"cookie": cookie.partition(";")[0], "origin": api.url})
    session = person.get("/api/auth/session").data
    assert (session["sessionKey"], session["user"]["email"]) == (answer.data["sessionKey"], ADMIN["email"])
    assert person.get("/installation", headers={"x-occ-session-key": session["sessionKey"]}).status == 200
    assert person.get("/installation", headers={"x-occ-session-key": "other"}).status == 401
    assert live_plane.events("authentication.login")[0]["actor"]["subject"] == session["user"]["id"]

    assert "Max-Age=0" in person.post("/api/auth/sign-out").headers["set-cookie"]
    assert person.get("/api/auth/session").data is None
    assert person.get("/installation").status == 401


def test_expired_sessions_and_spent_limits_are_forgotten(live_plane, api, administrator):
    def kept_after(days):
        live_plane.clock.ahead = timedelta(days=days)
        for chore in records.forget_expired, rate_limits.forget_lapsed:
            live_plane.run(chore(live_plane.plane))
        return [len(live_plane.sql(f"SELECT 1 FROM occ.{table}")) for table in ("sessions", "rate_limits")]

    assert api.anonymous.post(SIGN_IN, MEMBER).status == 401
    assert [kept_after(days) for days in (0, 1, 8)] == [[1, 1], [1, 0], [0, 0]]


def test_a_session_and_a_key_expire(live_plane, api, administrator):
    live_plane.clock.ahead = timedelta(days=7, minutes=1)
    assert (administrator.get("/installation").status, api.get("/installation").status) == (401, 200)
    live_plane.clock.ahead = timedelta(days=30, minutes=1)
    assert api.get("/installation").status == 401


def test_production_cookies_are_secure(start_plane):
    session, device = start_plane(mode="production").api.anonymous.post(SIGN_IN, ADMIN).headers.get_all("set-cookie")
    assert (session.partition("=")[0], device.partition("=")[0]) == (
        "__Secure-openclaw_occ.session_token",
        "__Host-occ_known_device",
    )
    assert session.endswith("; Secure")


def test_a_wrong_password_and_an_unknown_email_look_alike(live_plane, api):
    wrong = api.anonymous.post(SIGN_IN, ADMIN | {"password": "x" * 12})
    unknown = api.anonymous.post(SIGN_IN, MEMBER)

    assert (wrong.outcome, wrong.message) == ((401, "UNAUTHENTICATED"), unknown.message)
    assert [(event["actor"], event["reasonCode"]) for event in live_plane.events("authentication.login")] == [
        ({"unresolved": True}, "INVALID_CREDENTIALS")
    ] * 2
    assert api.anonymous.post(SIGN_IN, ADMIN | {"password": "short"}).details == {"/password": "INVALID_VALUE"}


def test_guessing_is_limited_without_locking_out_those_who_matter(live_plane, api, administrator, monkeypatch):
    monkeypatch.setattr(sessions, "LONGEST_DELAY_SECONDS", 0)
    administrator.post(ACCOUNTS, MEMBER)
    known_device = api.signed_in(**MEMBER)
    for person in MEMBER, ADMIN:
        assert [api.anonymous.post(SIGN_IN, person | {"password": "x" * 12}).status for _ in range(11)] == [
            *[401] * 10,
            429,
        ]

    refused = api.anonymous.post(SIGN_IN, MEMBER)
    assert refused.outcome == (429, "RATE_LIMITED")
    assert 1 <= int(refused.headers["retry-after"]) <= 60
    assert api.anonymous.post(SIGN_IN, ADMIN).status == 200
    assert known_device.post(SIGN_IN, MEMBER).status == 200
    live_plane.clock.ahead = timedelta(minutes=1)
    assert api.anonymous.post(SIGN_IN, MEMBER).status == 200


def test_a_write_with_a_cookie_needs_the_exact_origin(api, administrator):
    def status(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return administrator.post("/namespaces", {"name": "a"}, headers=headers).status

    assert [status(origin=None), status(origin="http://127.0.0.1:1"), status(sec_fetch_site="same-site")] == [403] * 3
    assert status(sec_fetch_site="same-origin") == 201
    assert administrator.get("/namespaces", headers={"origin": None}).status == 200
    assert api.anonymous.post(SIGN_IN, ADMIN, headers={"origin": "http://127.0.0.1:1"}).status == 403
    assert api.anonymous.post(SIGN_IN, ADMIN, headers={"sec-fetch-site": "cross-site"}).status == 403


def test_doubtful_credentials_are_401(live_plane, api, administrator):
    cookie = administrator.headers["cookie"]
    assert administrator.get("/installation", headers={"cookie": f"{cookie}; {cookie}"}).status == 401
    assert administrator.get("/installation", headers={"x-api-key": "occ_wrong"}).status == 401
    assert api.get("/installation", headers={"authorization": "Basic eA=="}).status == 401
    assert api.anonymous.get("/installation", headers={"authorization": f"Bearer {live_plane.key}"}).status == 401
    assert api.post(ACCOUNTS, MEMBER).status == 401


def test_an_account_with_the_administrator_role_administers_the_installation_alone(live_plane, api, administrator):
    [(role_id,)] = live_plane.sql("SELECT id FROM occ.iam_roles")
    assert administrator.post(ACCOUNTS, MEMBER | {"roleId": "none"}).details == {"/roleId": "INVALID_VALUE"}
    account = administrator.post(ACCOUNTS, MEMBER | {"roleId": role_id}).data
    assert (set(account), account["name"]) == ({"id", "email", "name", "principalId"}, MEMBER["email"])
    assert administrator.post(ACCOUNTS, MEMBER | {"email": "MEMBER@example.test"}).status == 409

    member = api.signed_in(**MEMBER)
    assert (member.get("/backends").data, member.get("/namespaces").data, member.get("").status) == ([], [], 403)


def test_an_account_with_no_identity_is_403(live_plane, administrator):
    live_plane.sql("DELETE FROM occ.iam_subjects WHERE kind = 'principal'")
    assert administrator.get("/namespaces").outcome == (403, "FORBIDDEN")
    assert live_plane.events()[-1]["actor"] == {"unresolved": True}


def test_a_namespace_key_works_in_its_namespace_until_revoked(live_plane, api):
    principal_id, other = api.post("iam/service-principals", {}).data["id"], api.new_namespace("other")
    live_plane.grant(principal_id, "namespace:read")
    key = api.post(KEYS, {"servicePrincipalId": principal_id, "name": "ci", "namespaceId": api.namespace_id}).data
    program = replace(api, headers={"x-api-key": key["key"]})

    assert key["key"].startswith("occ_")
    assert [program.get(path).status for path in ("", "/namespaces", f"/namespaces/{other.namespace_id}")] == [
        200,
        403,
        403,
    ]
    assert api.delete(f"{KEYS}/{key['id']}").data == {"id": key["id"], "revoked": True}
    assert (program.get("").status, api.delete(f"{KEYS}/{key['id']}").status) == (401, 404)


def test_who_cannot_have_a_key(api):
    wanted = {"servicePrincipalId": api.post("iam/service-principals", {}).data["id"], "name": "ci"}
    scoped = wanted | {"namespaceId": api.namespace_id}
    agents_own = scoped | {"servicePrincipalId": api.new_agent()["servicePrincipalId"]}

    assert api.post(KEYS, wanted).details == {"/namespaceId": "INVALID_VALUE"}
    assert api.post(KEYS, agents_own).details == {"/servicePrincipalId": "INVALID_VALUE"}
    assert api.post(KEYS, scoped | {"name": "  "}).details == {"/name": "INVALID_FORMAT"}
    assert api.post(KEYS, scoped | {"expiresIn": 60}).details == {"/expiresIn": "INVALID_VALUE"}


def test_a_key_cannot_be_a_way_to_more_permissions(live_plane, api):
    live_plane.add_policy(service_principals=[ServiceIdentity("issuer"), ServiceIdentity("reader")])
    live_plane.grant("issuer", "installation:administer")
    live_plane.grant("issuer", "agent:administer", namespace_id=api.namespace_id)
    live_plane.grant("reader", "agent:read_logs", namespace_id=api.namespace_id)
    issuer = replace(
        api, headers={"x-api-key": api.post(KEYS, {"servicePrincipalId": "issuer", "name": "a"}).data["key"]}
    )

    key = issuer.post(KEYS, {"servicePrincipalId": "reader", "name": "a"}).data
    live_plane.grant("reader", "agent:read_logs")
    assert issuer.post(KEYS, {"servicePrincipalId": "reader", "name": "a"}).status == 403
    assert issuer.delete(f"{KEYS}/{key['id']}").status == 403
