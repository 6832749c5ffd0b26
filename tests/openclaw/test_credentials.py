import pytest

from clawplane.egress import EgressPolicy
from clawplane.openclaw.credentials import CredentialError, check_credential, probe_for
from clawplane.testing.model_server import ModelServer
from tests.support.network import free_port

REFUSED, FAILED = "RUNTIME_AUTHENTICATION_FAILED", "RUNTIME_MODEL_PROBE_FAILED"


@pytest.fixture
def model():
    with ModelServer(models={"m1"}) as server:
        yield server


def config(model_id="acme/m1", **provider):
    return {"agents": {"defaults": {"model": model_id}}, "models": {"providers": {"acme": provider}}}


async def check(url, key="test-key", model_id="acme/m1", seconds=30, **provider):
    values = config(model_id, baseUrl=url, apiKey="${KEY}", **provider)
    await check_credential(values, {"KEY": key} if key else {}, EgressPolicy(allow_loopback=True), seconds)


async def refusal(*arguments, **options):
    with pytest.raises(CredentialError) as refused:
        await check(*arguments, **options)
    assert "own words" not in str(refused.value)
    return refused.value


@pytest.mark.parametrize("api", ["openai-completions", "openai-responses", "anthropic-messages", "ollama"])
async def test_one_small_streaming_call_tells_a_good_key_from_a_bad_one(model, api):
    await check(model.base_url, api=api)
    [request] = model.requests
    assert request.body["stream"] is True
    assert len(request.text) < 200
    error = await refusal(model.base_url, "wrong-key", api=api)
    assert error.code == REFUSED
    assert "wrong-key" not in str(error)


@pytest.mark.parametrize(
    ("status", "provider_code", "code", "words"),
    [
        (403, None, REFUSED, "Check the key"),
        (401, "CLAWPLANE_KEY_REFUSED", REFUSED, "refused the model key"),
        (401, "CLAWPLANE_TOKEN_REFUSED", FAILED, "proxy refused the revision's token"),
        (400, "CLAWPLANE_KEY_UNUSABLE", REFUSED, "allowedHosts"),
        (402, None, FAILED, "out of credit"),
        (429, "insufficient_quota", FAILED, "out of credit"),
        (400, None, FAILED, "Check the model id"),
        (500, None, FAILED, "later"),
        (302, None, FAILED, "redirect"),
    ],
)
async def test_a_provider_s_refusal_gets_a_remedy(model, status, provider_code, code, words):
    with model.failing(status, provider_code):
        error = await refusal(model.base_url)
    assert error.code == code
    assert words in str(error)


async def test_a_plain_rate_limit_passes(model):
    with model.failing(429, "rate_limit_exceeded"):
        await check(model.base_url)
    assert len(model.requests) == 1


async def test_other_faults_are_named(model):
    assert "does not serve m2" in str(await refusal(model.base_url, model_id="acme/m2"))
    assert "cannot be reached" in str(await refusal(f"http://127.0.0.1:{free_port()}"))
    assert "${KEY}, which is not set" in str(await refusal(model.base_url, None))
    assert "line break" in str(await refusal(model.base_url, "two\nlines"))
    with model.holding():
        assert (await refusal(model.base_url, seconds=0.1)).code == "RUNTIME_MODEL_PROBE_TIMEOUT"


@pytest.mark.parametrize(
    ("model_id", "url"),
    [("anthropic/m", "https://api.anthropic.com/v1/messages"), ("openai/m", "https://api.openai.com/v1/responses")],
)
def test_a_built_in_provider_is_probed_at_its_own_address_and_needs_a_key(model_id, url):
    assert probe_for(config(model_id), {"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": "k"}).url == url
    with pytest.raises(CredentialError, match="needs a key"):
        probe_for(config(model_id), {})
    assert probe_for(config(model_id) | {"auth": {"profiles": {"mine": {}}}}, {}) is None
