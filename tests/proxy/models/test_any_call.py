"""Whatever an Agent sends, the proxy passes it on or refuses it, and goes on counting."""

import json

import pytest

from tests.support import oddities
from tests.support.full_plane import no_surprise
from tests.support.model_proxy import PATHS, request_for

PARTS = [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {"url": "data:,a"}}]
OPTIONS = {
    "messages": [{"role": "user", "content": PARTS}],
    "stream": True,
    "stream_options": {"include_usage": False},
    "tools": [{"type": "function", "model": "m1"}],
    "service_tier": "auto",
    "n": 1,
}


@pytest.mark.parametrize("api", PATHS)
def test_odd_values_and_headers_break_nothing(proxy, new_agent, provider, api):
    provider.replies("{}", content_type="application/json")
    proxied, good = new_agent(provider.base_url, api), request_for(api, **OPTIONS)
    if api != "openai-responses":
        assert proxy.live.api.put(f"{proxied.path}/budget", {"usd": 1_000_000_000}).status == 200
    changes = [(path, odd) for path, value in oddities.places(good) for odd in oddities.anything_for(value)]
    limits = [((name,), odd) for name in good if name.startswith("max_") for odd in oddities.NUMBERS]

    with no_surprise():
        for change in [*limits, *oddities.some(changes, 15, api)]:
            answer = proxied.http.post(PATHS[api], oddities.with_value(good, *change))
            assert (change, answer.status) in ((change, 200), (change, 400)), answer.text
        for name in "authorization", "x-api-key", "user-agent", "content-type", "expect", "anthropic-beta":
            assert proxied.call({name: "cpm_é\x80"}).status in (200, 401)
        for path in "/%00", "/%ff", "/v1/models?%ff", "//", "/%ED%A0%80":
            assert proxied.http.get(path).status in (200, 404)
        assert proxied.call().status == 200


def test_a_body_that_is_not_plain_utf_8_or_has_countless_values_is_refused_with_the_cause(new_agent, provider):
    proxied, body = new_agent(provider.base_url), json.dumps(request_for("openai-completions"))

    def refusal(raw):
        return proxied.http.post(PATHS[proxied.api], raw=raw).message

    assert all("UTF-8" in refusal(body.encode(each)) for each in ("utf-16", "utf-8-sig"))
    assert "JSON object" in refusal(b"[" * 100_000)
    assert "values" in refusal(body[:-1].encode() + b', "a": [' + b"[]," * 2_000_000)
    assert provider.requests == []
