import asyncio
import socket

import aiohttp
import pytest
from structlog.testing import capture_logs

from clawplane.operator.telemetry import access
from clawplane.operator.telemetry.metrics import Metrics
from clawplane.operator.telemetry.serving import AddressError, serving_health, serving_metrics
from tests.support.network import free_port


class Reviews:
    """Answers the two reviews as the API server does: tokens `reader` and `stranger` exist, and one may read."""

    def __init__(self):
        self.asked = []
        self.readers = {"reader"}
        self.error = None
        self.answering = asyncio.Event()
        self.answering.set()

    async def __call__(self, path, body):
        spec = body["spec"]
        self.asked.append(spec)
        await self.answering.wait()
        if self.error:
            raise self.error
        if path == "/apis/authorization.k8s.io/v1/subjectaccessreviews":
            return {**body, "status": {"allowed": spec["user"] in self.readers}}
        assert path == "/apis/authentication.k8s.io/v1/tokenreviews"
        if spec["token"] not in ("reader", "stranger"):
            return {**body, "status": {"user": {}, "error": "invalid bearer token"}}
        return {**body, "status": {"authenticated": True, "user": {"username": spec["token"], "groups": ["staff"]}}}


async def get(url, **headers):
    async with aiohttp.ClientSession() as session, session.get(url, headers=headers, ssl=False) as response:
        return response.status, await response.text()


@pytest.mark.parametrize(("host", "reached_at"), [("", "127.0.0.1"), ("127.0.0.1", "127.0.0.1"), ("[::1]", "[::1]")])
async def test_probes_follow_readiness_and_end_with_the_block(host, reached_at):
    port, ready = free_port(), False
    url = f"http://{reached_at}:{port}"
    async with serving_health(f"{host}:{port}", lambda: ready):
        assert await get(f"{url}/healthz") == (200, "ok")
        assert await get(f"{url}/readyz") == (503, "not ready")
        ready = True
        assert await get(f"{url}/readyz") == (200, "ok")
    with pytest.raises(aiohttp.ClientConnectorError):
        await get(f"{url}/healthz")


async def test_address_zero_listens_nowhere(monkeypatch):
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("bound a port"))
    async with serving_health("0", lambda: True), serving_metrics("0", Metrics(), Reviews()):
        pass


@pytest.mark.parametrize(
    "address", ["", "8081", ":http", ":70000", "::1:80", "http://localhost:80", ":80\n", "a..b:80"]
)
async def test_a_malformed_address_is_named_in_one_line(address):
    with pytest.raises(AddressError, match=r"\ACannot serve health probes on '.*': .+\.\Z"):
        async with serving_health(address, lambda: True):
            pass


async def test_a_busy_address_says_so():
    address = f"127.0.0.1:{free_port()}"
    async with serving_health(address, lambda: True):
        with pytest.raises(AddressError, match=f"metrics on '{address}': address already in use"):
            async with serving_metrics(address, Metrics(), None):
                pass


async def test_plain_metrics_need_no_token():
    address = f"127.0.0.1:{free_port()}"
    async with serving_metrics(address, Metrics(), None):
        status, text = await get(f"http://{address}/metrics")
    assert status == 200
    assert "\nopenclaw_managed_instances 0.0\n" in text


@pytest.mark.parametrize(
    ("header", "expected"),
    [("Bearer reader", 200), ("Bearer stranger", 403), ("Bearer expired", 401), ("Basic reader", 401), ("", 401)],
)
async def test_secure_metrics_go_only_to_whom_the_api_server_allows(header, expected):
    address = f"127.0.0.1:{free_port()}"
    async with serving_metrics(address, Metrics(), Reviews()):
        status, text = await get(f"https://{address}/metrics", Authorization=header)
    assert status == expected
    assert ("openclaw_managed_instances" in text) == (expected == 200)


async def test_a_verdict_is_reused_until_it_expires():
    reviews, now = Reviews(), 0
    gate = access.MetricsAccess(reviews, lambda: now)
    assert await gate.verdict("Bearer reader") == 200
    reviews.readers.clear()

    assert await gate.verdict("Bearer reader") == 200
    assert reviews.asked == [
        {"token": "reader"},
        {"user": "reader", "groups": ["staff"], "nonResourceAttributes": {"path": "/metrics", "verb": "get"}},
    ]
    now += access.ALLOWED_SECONDS
    assert await gate.verdict("Bearer reader") == 403


async def test_many_bad_tokens_push_out_each_other_and_not_the_scraper():
    reviews = Reviews()
    gate = access.MetricsAccess(reviews, lambda: 0)
    for token in ("reader", *range(access.MAX_VERDICTS)):
        await gate.verdict(f"Bearer {token}")
    reviews.asked.clear()

    await gate.verdict("Bearer reader")
    await gate.verdict("Bearer 0")

    assert reviews.asked == [{"token": "0"}]


async def test_only_a_few_reviews_run_at_once():
    reviews = Reviews()
    reviews.answering.clear()
    gate = access.MetricsAccess(reviews)
    calls = [asyncio.create_task(gate.verdict(f"Bearer {n}")) for n in range(access.MAX_REVIEWS_AT_ONCE + 1)]

    assert await calls.pop() == 429
    reviews.answering.set()
    assert set(await asyncio.gather(*calls)) == {401}


async def test_a_failed_review_refuses_once_and_keeps_the_token_out_of_the_log():
    reviews = Reviews()
    reviews.error = ConnectionError("while sending reader")
    gate = access.MetricsAccess(reviews)
    with capture_logs() as logged:
        assert await gate.verdict("Bearer reader") == 503
    assert [entry["cause"] for entry in logged] == ["ConnectionError"]
    assert "reader" not in str(logged)

    reviews.error = None
    assert await gate.verdict("Bearer reader") == 200
