import pytest
from aiohttp import InvalidURL, web
from aiohttp.test_utils import TestServer
from yarl import URL

from clawplane.egress import EgressPolicy, EgressRefusedError

NOT_PUBLIC = [
    "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.0.7", "0.0.0.0", "224.0.0.1", "255.255.255.255",
    "::", "fd00::1", "fe80::1%eth0", "fec0::1", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1",
    "64:ff9b::7f00:1", "2002:a00:1::1",
]  # fmt: skip
LOOPBACK = ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"]
SHORTHANDS = ["127.1", "2130706433"]


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_a_private_address_is_allowed_only_by_name(address):
    policy = EgressPolicy(allow_loopback=True, private_hosts=frozenset({"Models.Internal"}))
    policy.check("http", "models.internal.", address)
    with pytest.raises(EgressRefusedError, match="not a public address"):
        policy.check("https", "models.example", address)


@pytest.mark.parametrize("address", LOOPBACK)
def test_loopback_must_be_allowed(address):
    EgressPolicy(allow_loopback=True).check("http", "models.example", address)
    with pytest.raises(EgressRefusedError, match="loopback"):
        EgressPolicy().check("https", "models.example", address)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::1", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"])
def test_a_public_address_needs_https(address):
    EgressPolicy().check("https", "models.example", address)
    with pytest.raises(EgressRefusedError, match="HTTPS"):
        EgressPolicy(allow_loopback=True).check("http", "models.example", address)


@pytest.fixture
async def server():
    async def redirect(request):
        server.seen.append(request)
        raise web.HTTPFound("/elsewhere")

    app = web.Application()
    app.router.add_get("/{path:.*}", redirect)
    async with TestServer(app) as server:
        server.seen = []
        yield server


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "0x7f.1", *SHORTHANDS])
async def test_a_request_is_judged_on_the_address_however_it_is_spelled(server, host):
    with pytest.raises(InvalidURL if host in SHORTHANDS else EgressRefusedError):
        async with EgressPolicy().request("GET", f"http://{host}:{server.port}/"):
            pass
    assert not server.seen


async def test_a_request_follows_no_redirect_and_takes_nothing_from_the_environment(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine localhost login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.port}")
    policy = EgressPolicy(private_hosts=frozenset({"localhost"}))
    async with policy.request("GET", f"http://localhost:{server.port}/first") as response:
        assert response.status == 302
    [request] = server.seen
    assert request.raw_path == "/first"  # a proxy would be sent the whole URL
    assert "Authorization" not in request.headers


async def test_only_http_urls_are_called():
    with pytest.raises(InvalidURL):
        async with EgressPolicy().request("GET", "file:///tmp/x"):
            pass


async def test_a_pool_keeps_its_connections_and_follows_no_redirect(server):
    async with EgressPolicy(private_hosts=frozenset({"localhost"})).pool() as pool:
        for _ in range(2):
            async with await pool.request("GET", URL(f"http://localhost:{server.port}/")) as response:
                assert (response.status, await response.text()) == (302, "302: Found")
        first, second = server.seen
        assert first.protocol is second.protocol
