from contextlib import suppress

import pytest

from clawplane.openclaw.config import (
    LOOPBACK_GATEWAY,
    effective_config,
    with_platform_logging,
)
from clawplane.openclaw.credentials import CredentialError, probe_for
from clawplane.openclaw.launcher import workspace_of
from clawplane.openclaw.models import default_agent_id, harness_of, key_hosts, model_problems, with_named_primary
from clawplane.openclaw.values import ConfigError, dig, walk, with_defaults

ACME = {"baseUrl": "https://acme.example/v1", "api": "openai-completions"}


def at(path, value):
    for step in reversed(path.split(".")):
        value = {step: value}
    return value


def config(model, runtime=None, **providers):
    policies = {model: {"agentRuntime": {"id": runtime}}} if runtime else {}
    return {"agents": {"defaults": {"model": model, "models": policies}}, "models": {"providers": providers}}


def effective(values, has_model_key=True):
    return effective_config(values, LOOPBACK_GATEWAY, has_model_key=has_model_key)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("gateway", "local"),
        ("gateway.mode", "remote"),
        ("gateway.bind", "lan"),
        ("gateway.port", 1234),
        ("gateway.auth.mode", "none"),
        ("gateway.auth.token", "mine"),
        ("gateway.auth.password", "mine"),
        ("gateway.auth.trustedProxy", {"allowLoopback": True}),
        ("gateway.trustedProxies", ["127.0.0.1"]),
        ("gateway.tailscale.mode", "funnel"),
        ("gateway.http.endpoints.chatCompletions.enabled", False),
        ("logging.consoleStyle", "pretty"),
        ("env.OPENCLAW_GATEWAY_PASSWORD", "mine"),
        ("env.vars.NODE_OPTIONS", "--inspect"),
        ("env.shellEnv", {"enabled": True}),
    ],
)
def test_a_platform_key_is_refused_by_name(path, value):
    with pytest.raises(ConfigError, match=f"^{path} "):
        effective(at(path, value))


def test_an_include_or_a_reserved_key_variable_is_no_way_round():
    with pytest.raises(ConfigError, match=r"\$include"):
        effective(at("gateway.$include", "./mine.json"))
    with pytest.raises(ConfigError, match="OPENCLAW_GATEWAY_TOKEN"):
        effective(config("acme/m", acme=ACME | {"apiKey": "${OPENCLAW_GATEWAY_TOKEN}"}))


def test_a_config_that_agrees_with_the_platform_is_accepted():
    gateway = {"mode": "local", "auth": {"mode": "token", "token": "${OPENCLAW_GATEWAY_TOKEN}"}}
    assert effective({"gateway": gateway}) == effective({})
    assert "allowLoopback" not in str(effective({}))


def test_the_quiet_defaults_give_way_to_the_tenant():
    assert dig(effective({}), "agents", "defaults", "heartbeat") == {"every": "0m"}
    mine = effective(at("agents.defaults.heartbeat.every", "1h"))
    assert dig(mine, "agents", "defaults", "heartbeat") == {"every": "1h"}


@pytest.mark.parametrize(
    ("values", "has_model_key", "key"),
    [
        (config("acme/m", acme=ACME), True, {"source": "env", "provider": "default", "id": "CLAWPLANE_MODEL_KEY"}),
        (config("acme/m", acme=ACME | {"apiKey": "${OPENAI_API_KEY}"}), True, "${OPENAI_API_KEY}"),
        (config("anthropic/m"), True, None),
        (config("ollama/m"), False, "ollama-local"),
        (config("xai/m"), False, None),
    ],
)
def test_the_primary_provider_is_told_of_its_key(values, has_model_key, key):
    provider = values["agents"]["defaults"]["model"].partition("/")[0]
    assert dig(effective(values, has_model_key), "models", "providers", provider, "apiKey") == key


def test_logging_is_stamped_once_and_a_conflict_is_refused():
    stamped = with_platform_logging({"logging": {"file": "x"}}, "warn")
    assert stamped["logging"] == {"file": "x", "level": "warn", "consoleLevel": "warn", "consoleStyle": "json"}
    assert with_platform_logging(stamped, "warn") == stamped
    with pytest.raises(ConfigError, match=r"diagnostics\.otel\.logs"):
        with_platform_logging(at("diagnostics.otel.logs", True), "info")


@pytest.mark.parametrize(
    ("values", "harness"),
    [
        ({}, "openclaw"),
        (config("anthropic/m"), "openclaw"),
        (config("openai/m", "codex"), "codex"),
        (config("acme/m", acme=ACME | at("agentRuntime.id", "openclaw")), "openclaw"),
        (config("openai/m"), "is required"),
        (config("acme/" + "m" * 500, acme=ACME), "is required"),
        (config("anthropic/m", "pi"), "must be"),
        (config("openai/m", "codex", openai=at("agentRuntime.id", "openclaw")), "the same"),
    ],
)
def test_harness(values, harness):
    if harness in ("openclaw", "codex"):
        assert harness_of(values) == harness
    else:
        with pytest.raises(ConfigError, match=harness) as refused:
            harness_of(values)
        assert len(str(refused.value)) < 230


@pytest.mark.parametrize(
    ("provider", "field"),
    [
        (ACME | {"apiKey": "${KEY}", "headers": {"Authorization": "Bearer ${KEY}", "X-Team": "a"}}, None),
        ({"baseUrl": " ", "api": "${API}", "apiKey": {"source": "env", "id": "KEY"}}, None),
        ({"baseUrl": "${URL}/v1", "apiKey": "ollama-local"}, None),
        ({"baseUrl": "acme.example"}, "baseUrl"),
        ({"baseUrl": "ftp://acme.example"}, "baseUrl"),
        ({"baseUrl": "http://[oops"}, "baseUrl"),
        ({"baseUrl": "https://me:mine@acme.example"}, "baseUrl"),
        ({"baseUrl": 5}, "baseUrl"),
        ({"api": "soap"}, "api"),
        ({"models": [{"id": "m", "api": []}]}, "models.0.api"),
        ({"apiKey": "sk-mine"}, "apiKey"),
        ({"headers": {"X-API-Key": "mine"}}, "headers.X-API-Key"),
    ],
)
def test_model_problems(provider, field):
    fields = [problem.field for problem in model_problems(config("acme/m", acme=provider))]
    assert fields == ([f"models.providers.acme.{field}"] if field else [])


@pytest.mark.parametrize(
    ("values", "hosts"),
    [
        (config("anthropic/m"), {"api.anthropic.com"}),
        (config("openai/m", openai=ACME), {"acme.example"}),
        (config("acme/m", acme=ACME, other={"baseUrl": "https://other.example"}), {"acme.example"}),
        (config("acme/m", acme=ACME | {"models": [{"baseUrl": "https://b.example"}]}), {"acme.example", "b.example"}),
        (config("acme/m", acme=ACME | {"apiKey": "${OPENAI_API_KEY}"}), {"acme.example", "api.openai.com"}),
        (config("openai/m", acme=ACME | {"apiKey": "$OPENAI_API_KEY"}), {"acme.example", "api.openai.com"}),
        (config("acme/m", acme={"baseUrl": "https://${HOST}/v1"}), None),
        (config("acme/m", acme={"baseUrl": "https://other.example\\@acme.example"}), None),
        (config("anthropic/m") | at("mcp.servers.a.url", "https://b.example/${ANTHROPIC_API_KEY}"), None),
        (config("unknown/m"), None),
    ],
)
def test_key_hosts(values, hosts):
    assert key_hosts(values) == hosts


def test_the_default_agent_and_its_workspace():
    assert (default_agent_id({}), workspace_of({}, "/h")) == ("main", "/h/.openclaw/workspace")
    values = at("agents.entries", {"a": {}, "b": {"workspace": "~/b"}})
    values = with_defaults(values, at("agents.defaults.systemAgent.agentId", "b"))
    assert (default_agent_id(values), workspace_of(values, "/h")) == ("b", "/h/b")


WHOLE = config("acme/m", "openclaw", acme=ACME | {"models": [{"id": "m"}], "apiKey": "$A", "headers": {"a": "b"}})
WHOLE |= {"env": {"vars": {}}, "gateway": {"auth": {"token": "$OPENCLAW_GATEWAY_TOKEN"}}, "logging": {}}
WHOLE["agents"] |= {"entries": {"a": {"model": {"fallbacks": ["b/c"]}}}, "list": [{"id": "a"}]}


def replaced(node, path, value):
    if not path:
        return value
    copy = node.copy()
    copy[path[0]] = replaced(node[path[0]], path[1:], value)
    return copy


@pytest.mark.parametrize("value", [None, True, 1, "", "/", "${A}", [], [[]], {}, {"id": {}}, {"source": "env"}])
def test_any_shape_in_any_place_gets_an_answer_or_a_clear_refusal(value):
    for values in (replaced(WHOLE, path, value) for path, _ in walk(WHOLE) if path):
        assert isinstance(model_problems(values), list)
        assert isinstance(key_hosts(values), set | None)
        assert workspace_of(values, "/h").startswith("/")
        assert with_named_primary(values).keys() == values.keys()
        with suppress(ConfigError):
            assert harness_of(values) in ("openclaw", "codex")
        with suppress(ConfigError, CredentialError):
            probe_for(effective(with_platform_logging(values, "info")), {"CLAWPLANE_MODEL_KEY": "k", "A": "a"})
