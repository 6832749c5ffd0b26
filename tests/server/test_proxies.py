"""Forwarded headers, and the sign-in limit for each client address."""

from dataclasses import replace
from ipaddress import ip_network

import pytest
from starlette.requests import Request

from clawplane.control.auth import sessions
from clawplane.control.errors import ApiError
from clawplane.control.http.origins import check_peer
from clawplane.control.http.proxies import client_of
from clawplane.control.plane import AuthSettings, TrustedProxies
from tests.support import plane
from tests.support.plane import ADMIN

PROXIES = TrustedProxies((ip_network("10.42.0.0/16"), ip_network("127.0.0.1/32")))
AUTH = AuthSettings(mode="production", base_url="https://a.test", secret="x" * 32)


def request(peer, *headers):
    return Request({"type": "http", "client": (peer, 1), "headers": [(n.encode(), v.encode()) for n, v in headers]})


@pytest.mark.parametrize(
    ("peer", "values", "client"),
    [
        ("10.42.0.1", ["192.0.2.7"], "192.0.2.7"),
        ("10.42.0.1", ["192.0.2.1, 192.0.2.7, 10.42.9.9"], "192.0.2.7"),
        ("::ffff:10.42.0.1", ["192.0.2.1", "192.0.2.7:4711"], "192.0.2.7"),
        ("10.42.0.1", ["[2001:db8::1]:4711"], "2001:db8::/64"),
        ("10.42.0.1", ["192.0.2.1, unknown"], "10.42.0.1"),
        ("10.42.0.1", [], "10.42.0.1"),
        ("192.0.2.9", ["192.0.2.7"], "192.0.2.9"),
    ],
)
def test_the_client_is_the_nearest_hop_that_is_no_proxy(peer, values, client):
    assert client_of(request(peer, *(("x-forwarded-for", value) for value in values)), PROXIES) == client


def test_a_generic_proxy_has_its_own_header():
    sent = request("10.42.0.1", ("x-forwarded-for", "192.0.2.1"), ("x-real-ip", "192.0.2.7"))
    assert client_of(sent, replace(PROXIES, header="x-real-ip")) == "192.0.2.7"


@pytest.mark.parametrize("header", ["forwarded", "x-forwarded-proto", "x-real-ip"])
def test_only_a_trusted_peer_may_forward(header):
    check_peer(request("10.42.0.1", (header, "a")), replace(AUTH, proxies=PROXIES))
    for peer, proxies in ("10.43.0.1", PROXIES), ("10.42.0.1", None):
        with pytest.raises(ApiError, match="trusted proxy"):
            check_peer(request(peer, (header, "a")), replace(AUTH, proxies=proxies))


def test_a_development_bridge_counts_as_loopback():
    auth = replace(AUTH, mode="development", bridge=ip_network("172.18.0.0/16"))
    check_peer(request("172.18.0.1", ("host", "localhost:3000")), auth)
    for peer, host in ("172.19.0.1", "localhost"), ("172.18.0.1", "a.test"):
        with pytest.raises(ApiError, match="loopback only"):
            check_peer(request(peer, ("host", host)), auth)


def test_an_address_has_twenty_failures_a_minute(start_plane, monkeypatch):
    monkeypatch.setattr(sessions, "LONGEST_DELAY_SECONDS", 0)
    monkeypatch.setattr(plane, "AuthSettings", lambda **settings: AuthSettings(**settings, proxies=PROXIES))
    api = start_plane(mode="production", worker=None).api.anonymous

    def sign_in(address, body, **headers):
        return api.post("/api/auth/sign-in/email", body, headers={"x-forwarded-for": address, **headers})

    def guess(address, number):
        return sign_in(address, {"email": f"{number}@example.test", "password": "not the password"}).status

    assert [guess("192.0.2.7", number) for number in range(19)] == [401] * 19
    welcome = sign_in("192.0.2.7", ADMIN)  # which neither costs a failure nor forgives one
    assert [guess("192.0.2.7", 19), guess("192.0.2.7", 20), guess("192.0.2.1, 192.0.2.7", 21)] == [401, 429, 429]
    assert guess("192.0.2.8", 20) == 401

    typo, device = ADMIN | {"password": "not the password"}, welcome.headers.get_all("set-cookie")[1].partition(";")[0]
    assert [sign_in("192.0.2.7", typo).status, sign_in("192.0.2.7", typo, cookie=device).status] == [429, 401]
    assert sign_in("192.0.2.7", ADMIN).status == 200
