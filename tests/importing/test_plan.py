import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clawplane.client.errors import InputError
from clawplane.importing.plan import plan_import
from clawplane.importing.source import Source
from clawplane.openclaw.config import LOOPBACK_GATEWAY, effective_config, with_platform_logging
from clawplane.openclaw.models import harness_of, model_problems
from clawplane.openclaw.values import expand, walk, with_defaults
from tests.support.openclaw_homes import MODEL_KEY, VERSION, onboarded, write_shared_database

CLAUDE = {"agents": {"defaults": {"model": "anthropic/claude-opus-5"}}}
KEYED = {
    "channels": {
        "telegram": {"botToken": "12345:telegram-1"},
        "slack": {"accounts": {"work": {"botToken": "xoxb-slack-2"}}},
        "googlechat": {"serviceAccount": {"client_email": "a@example.test", "private_key": "one\ntwo-3"}},
    },
    "skills": {"entries": {"notion": {"apiKey": "notion-4", "env": {"OTHER": "a8f5f167f44f4964e6c998dee827110c"}}}},
    "mcp": {
        "servers": {
            "db": {"args": ["--api-key", "argument-5", "postgres://me:database-6@db/x", "--verbose"]},
            "web": {"headers": {"Authorization": "Bearer header-key-7", "Accept": "text/plain"}},
        }
    },
    "tts": {"providers": {"openai": {"apiKey": "${OPENAI_API_KEY}"}}},
    "hooks": {"token": "hook-token-8", "gmail": {"hookUrl": "https://example.test/hook-token-8"}},
}


def profile(provider, key):
    return {"type": "api_key", "provider": provider, "key": key}


def test_every_key_moves_to_a_variable_and_means_what_it_did(read):
    own = {"env": {"BRAVE_API_KEY": "brave-key-9", "vars": {"TZ": "Europe/Oslo"}}}
    reading = read(KEYED | own, {".env": "OPENAI_API_KEY=speech-key-10\nANYTHING=at all"})

    for name, section in KEYED.items():
        now = {path: expand(value, reading.keys) for path, value in walk(reading.config[name])}
        assert now == {path: expand(value, {"OPENAI_API_KEY": "speech-key-10"}) for path, value in walk(section)}
    assert reading.config["env"] == {"vars": {"TZ": "Europe/Oslo"}}
    assert reading.keys.keys() == {
        *("model-key", "TELEGRAM_BOT_TOKEN", "SLACK_WORK_BOT_TOKEN", "GOOGLECHAT_SERVICE_ACCOUNT_PRIVATE_KEY"),
        *("NOTION_API_KEY", "NOTION_OTHER", "MCP_DB_ARGS_1", "MCP_DB_ARGS_2", "MCP_WEB_HEADERS_AUTHORIZATION"),
        *("IMPORTED_OPENAI_API_KEY", "HOOKS_TOKEN", "HOOKS_GMAIL_HOOK_URL", "BRAVE_API_KEY", "ANYTHING"),
    }
    shown = json.dumps(reading.config) + repr(reading.plan) + repr(reading.source)
    assert [key for key in reading.keys.values() if json.dumps(key)[1:-1] in shown] == []
    assert "Both would answer on telegram, slack, googlechat" in reading.notes


def test_the_platform_accepts_what_is_left(read):
    config = {
        "gateway": {"bind": "lan", "trustedProxies": ["10.0.0.1"], "tools": {"deny": ["exec"]}},
        "logging": {"level": "debug", "file": "/var/log/openclaw.log"},
        "env": {"shellEnv": {"enabled": True}, "vars": {"NODE_OPTIONS": "--inspect"}},
        "agents": {"defaults": {"models": {"acme/m1": {"agentRuntime": {"id": "codex"}}}}},
    }
    reading = read(config)
    spec = reading.plan.spec()

    effective_config(with_platform_logging(spec.values, "info"), LOOPBACK_GATEWAY, has_model_key=True)
    assert (model_problems(spec.values), harness_of(spec.values), spec.openclaw_version) == ([], "openclaw", VERSION)
    assert spec.values["gateway"] == {"tools": {"deny": ["exec"]}}
    assert all(name in reading.notes for name in ("NODE_OPTIONS", "shellEnv", "agentRuntime"))


def test_the_model_key_is_the_one_that_openclaw_would_use(read, state):
    literal = CLAUDE | {"models": {"providers": {"anthropic": {"apiKey": "from-config"}}}}
    assert read(literal).keys["model-key"] == "from-config"
    assert read(files={".env": "ANTHROPIC_API_KEY=from-dotenv"}).keys["model-key"] == "from-dotenv"

    write_shared_database(state, {"anthropic:a": profile("anthropic", "shared-a")})
    assert read().keys["model-key"] == "shared-a"
    own = {"agents/main/agent/auth-profiles.json": {"profiles": {"anthropic:b": profile("anthropic", "own-b")}}}
    assert read(files=own).keys["model-key"] == "own-b"

    reading = read(literal | {"auth": {"order": {"anthropic": ["anthropic:a"]}}})
    assert reading.keys["model-key"] == "shared-a"
    assert "anthropic:b stays behind" in reading.notes
    assert "auth" not in reading.config
    assert {"from-config", "from-dotenv", "shared-a", "own-b"} <= reading.plan.masked
    assert read(ANTHROPIC_API_KEY="asked-for").keys["model-key"] == "asked-for"


def test_the_model_is_the_inherited_one_if_the_default_agent_lists_only_fallbacks(read):
    own = {"agents": {"entries": {"main": {"model": {"fallbacks": ["openrouter/spare"]}}}}}
    reading = read(with_defaults(own, CLAUDE), ANTHROPIC_API_KEY="for-the-primary")

    assert reading.plan.document["model"] == {"id": "anthropic/claude-opus-5"}
    assert reading.config["agents"]["entries"]["main"]["model"]["primary"] == "anthropic/claude-opus-5"
    assert reading.keys["model-key"] == "for-the-primary"


def test_the_model_key_is_in_no_variable_unless_another_setting_needs_it(read):
    files = {".env": f"ACME_KEY={MODEL_KEY}"}
    config = {"models": {"providers": {"acme": {"apiKey": {"source": "env", "id": "ACME_KEY"}}}}}
    assert read(config, files).keys == {"model-key": MODEL_KEY}

    reading = read(config | {"memory": {"search": {"remote": {"apiKey": "$ACME_KEY"}}}})
    assert reading.keys == {"model-key": MODEL_KEY, "ACME_KEY": MODEL_KEY}
    assert "memory.search.remote.apiKey has the model key too" in reading.notes


def test_a_copy_of_the_model_key_with_a_line_end_stays_behind(read):
    """A Kubernetes Secret that was made with `echo` has one."""
    reading = read(files={".env": f'ACME_API_KEY="{MODEL_KEY}\\n"'})

    assert reading.keys == {"model-key": MODEL_KEY}
    assert "ACME_API_KEY" not in reading.notes


def test_a_variable_that_holds_the_model_key_among_other_text_is_named(read):
    reading = read(files={".env": f"ACME_API_KEYS={MODEL_KEY},spare-key-2"})

    assert "ACME_API_KEYS has the model key too" in reading.notes


def test_other_providers_keep_their_keys_and_logins_stay_behind(read, state):
    login = {"type": "oauth", "provider": "openai", "access": "access-token-1", "refresh": "refresh-token-2"}
    profiles = {"a": profile("anthropic", "claude-key-3"), "g": profile("groq", "groq-key-4"), "openai:me": login}
    write_shared_database(state, profiles)

    reading = read()

    assert reading.config["models"]["providers"]["anthropic"] == {"apiKey": "${IMPORTED_ANTHROPIC_API_KEY}"}
    assert reading.keys == {
        "model-key": MODEL_KEY,
        "IMPORTED_ANTHROPIC_API_KEY": "claude-key-3",
        "GROQ_API_KEY": "groq-key-4",
    }
    assert "The login openai:me stays behind" in reading.notes
    with pytest.raises(InputError, match="add --env OPENAI_API_KEY"):
        read({"agents": {"defaults": {"model": "openai/gpt-5.5"}}})


def test_references_are_followed_into_files_and_the_store_but_no_command_is_run(read, state):
    write_shared_database(state, stored={"STORED": "stored-1", "SPARE": "spare-2"})
    providers = {
        "many": {"source": "file", "path": "~/.openclaw/keys.json"},
        "one": {"source": "file", "path": f"{state}/one.txt", "mode": "singleValue"},
        "vault": {"source": "exec", "command": "/usr/bin/touch", "args": [f"{state}/ran"]},
    }
    references = {
        "a": {"source": "file", "provider": "many", "id": "/a~1b/key"},
        "b": {"source": "file", "provider": "one", "id": "value"},
        "c": {"source": "store", "provider": "default", "id": "STORED"},
        "d": {"source": "exec", "provider": "vault", "id": "d"},
    }
    config = {
        "secrets": {"providers": providers},
        "skills": {"entries": {name: {"apiKey": each} for name, each in references.items()}},
        "channels": {"telegram": {"tokenFile": f"{state}/bot"}},
    }

    reading = read(config, {"keys.json": {"a/b": {"key": "json-3"}}, "one.txt": "single-4\n", "bot": "1:bot-5\n"})

    found = {"A_API_KEY": "json-3", "B_API_KEY": "single-4", "C_API_KEY": "stored-1", "TELEGRAM_BOT_TOKEN": "1:bot-5"}
    assert reading.keys == {"model-key": MODEL_KEY} | found
    assert reading.config["channels"] == {"telegram": {"botToken": "${TELEGRAM_BOT_TOKEN}"}}
    assert list(reading.files) == ["state/openclaw.sqlite"]
    assert "comes from a command. Set D_API_KEY" in reading.notes
    assert "SPARE" in reading.notes
    assert read(D_API_KEY="by-hand").keys["D_API_KEY"] == "by-hand"


def test_this_shells_variables_are_not_picked_up(read, monkeypatch):
    monkeypatch.setenv("SEARCH_KEY", "ambient")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ambient")

    reading = read({"skills": {"entries": {"search": {"apiKey": "${SEARCH_KEY}"}}}})

    assert reading.keys == {"model-key": MODEL_KEY}
    assert "add --env SEARCH_KEY" in reading.notes
    with pytest.raises(InputError, match="add --env ANTHROPIC_API_KEY"):
        read(CLAUDE)


def test_a_local_model_needs_no_key(read):
    assert read({"models": {"providers": {"acme": {"apiKey": "lmstudio-local"}}}}).keys == {}


NAMES = "agents defaults entries list model primary models providers acme apiKey baseUrl env vars channels tokenFile"
NAMES += " telegram secrets source id provider auth order headers gateway agentRuntime token"
LEAVES = st.sampled_from(
    [None, 7, True, "", " ", "${A}", "$A", "env", "file", "store", "--token", "a/b", "sk-" + "a1" * 9]
)
SHAPES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=3),
)


@settings(max_examples=60)
@given(st.sampled_from([path for path, _ in walk(onboarded() | KEYED) if path and int not in map(type, path)]), SHAPES)
def test_a_config_of_any_shape_is_planned_or_refused(path, shape):
    for name in reversed(path):
        shape = {name: shape}
    try:
        values = plan_import(Source(config=with_defaults(shape, onboarded()), version=VERSION), "a").spec().values
    except InputError:
        return
    assert "sk-a1" not in json.dumps(values)
