from pathlib import Path

import pytest

from clawplane.client import InputError
from clawplane.client.agent_file import MODEL_KEY, AgentSpec, KeyInSecret, KeyValue, read_agent_files
from clawplane.openclaw.config import LOOPBACK_GATEWAY, effective_config
from clawplane.openclaw.models import harness_of, model_problems

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAD = "name: a\nmodel:\n  id: acme/large\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "agent.yaml").write_text(text)
        return read_agent_files([tmp_path / "agent.yaml"])

    return read


@pytest.mark.parametrize(
    "path", sorted([*EXAMPLES.glob("*.yaml"), *EXAMPLES.glob("full/*.yaml")]), ids=lambda path: path.name
)
def test_each_example_gives_a_config_that_admission_takes(path, monkeypatch):
    for name in "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ACME_KEY", "TRACKER_TOKEN", "TELEGRAM_BOT_TOKEN":
        monkeypatch.setenv(name, "123:abc")

    for spec in read_agent_files([path]):
        assert (harness_of(spec.values), model_problems(spec.values)) == ("openclaw", [])
        assert effective_config(spec.values, LOOPBACK_GATEWAY, has_model_key=MODEL_KEY in spec.keys)
        assert spec.name == "starter" or path.parent != EXAMPLES


def test_the_model_becomes_native_config_under_the_users_own():
    model = {
        "id": "acme/org/large",
        "baseUrl": "https://m.test/v1",
        "api": "ollama",
        "price": {"input": 3, "output": 9},
    }
    config = {"agents": {"defaults": {"skills": []}}, "models": {"providers": {"acme": {"api": "openai-responses"}}}}

    spec = AgentSpec.from_dict({"name": "a", "model": model, "config": config}, key="hunter2")

    assert spec.values["agents"]["defaults"] == {
        "model": {"primary": "acme/org/large"},
        "models": {"acme/org/large": {"agentRuntime": {"id": "openclaw"}}},
        "skills": [],
    }
    assert spec.values["models"]["providers"]["acme"] == {
        "baseUrl": "https://m.test/v1",
        "api": "openai-responses",
        "models": [{"id": "org/large", "name": "org/large", "cost": {"input": 3, "output": 9}}],
    }
    assert spec.keys == {MODEL_KEY: KeyValue("hunter2")}
    assert "hunter2" not in repr(spec)


def test_keys_and_files_are_read_from_beside_the_agent_file(read, tmp_path, monkeypatch):
    (tmp_path / "key.txt").write_bytes("from-file\r\n".encode("utf-16"))
    (tmp_path / "soul.md").write_bytes(b"\xef\xbb\xbfBe brief.\r\n")
    monkeypatch.setenv("TOKEN", "from-env")

    [spec] = read(
        HEAD + "  key: {file: key.txt, hosts: [m.test]}\n"
        "env: {A: {env: TOKEN}, B: {secret: shared}}\n"
        "files: {SOUL.md: {file: soul.md}}\nworkspace: {USER.md: Ann}\n"
    )

    assert spec.keys == {
        MODEL_KEY: KeyValue("from-file", ("m.test",)),
        "A": KeyValue("from-env"),
        "B": KeyInSecret("shared"),
    }
    assert (spec.files, spec.workspace) == ({"SOUL.md": "Be brief.\n"}, {"USER.md": "Ann"})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# nothing\n", "describes no Agent"),
        ("- a list\n", "line 1: an agent must be a mapping"),
        ("name: a\nmodle: {id: a/b}\n", "line 2: modle is not a known field; did you mean model?"),
        (HEAD + "  base_url: http://m.test\n", "line 4: model.base_url is not a known field; did you mean baseUrl?"),
        (HEAD + "  price: {inptu: 1, output: 1}\n", "did you mean input?"),
        (HEAD + "  key: {env: B, host: []}\n", "did you mean hosts?"),
        (HEAD + "env: {A: {env: B, hosts: []}}\n", "env.A.hosts is not a known field; use one of env, file, secret"),
        (HEAD + "zzz: 1\n", "use one of name, namespace, model"),
        ("name: a\nmodel: {id: large}\n", "model.id must be PROVIDER/MODEL"),
        (HEAD + "  baseUrl: http://m.test\n", "needs api beside baseUrl"),
        (HEAD + "  key: hunter2\n", "line 4: model.key must be one of {env: VARIABLE}"),
        (HEAD + "  key: {hunter2}\n", "model.key must be one of"),
        (HEAD + "  key:\n", "model.key must be one of"),
        (HEAD + "  key: {env: A, file: b}\n", "model.key must be one of"),
        (HEAD + "  key: {env: UNSET_KEY}\n", "model.key comes from UNSET_KEY, which is not set"),
        (HEAD + "  key: {env: gsk_hunter2}\n", "comes from a variable, which is not set"),
        (HEAD + "  key: {file: absent}\n", "absent: cannot be read"),
        (HEAD + "  key: {file: agent.yaml}\n", "must hold the key alone, on one line"),
        (HEAD + "  key: {secret: s, hosts: [m.test]}\n", "set allowedHosts on the Secret itself"),
        (HEAD + "config: {models: {providers: {acme: {apiKey: hunter2}}}}\n", "give it as model.key"),
        (HEAD + "env: {TOKEN: hunter2}\n", "env.TOKEN must be one of"),
        (HEAD + "env: {PATH: {env: HOME}}\n", "env.PATH is a variable name that the platform reserves"),
        (HEAD + "budget: {usd: 20, per: week}\n", "line 4: budget.per must be 'day' or 'month'"),
        (HEAD + "budget: {usd: true}\n", "budget.usd must be a valid number"),
        (HEAD + "budget: {us: 20}\n", "did you mean usd?"),
        (HEAD + "  proxy: off\nbudget: {usd: 20}\n", "only the model proxy can enforce"),
        (HEAD + "  proxy: true\n", "model.proxy must be 'auto', 'required' or 'off'"),
        (HEAD + "labels: {team: a b}\n", "line 4: labels must have values of"),
        (HEAD + "openclaw: latest\n", "openclaw must be an exact version"),
        (HEAD + "files: {notes.md: x}\n", "files.notes.md must be 'AGENTS.md', 'SOUL.md'"),
        (HEAD + "files: {SOUL.md: 5}\n", "must be the file's text, or {file: PATH}"),
        (HEAD + f"files: {{SOUL.md: {'x' * 17_000}}}\n", "at most 16384 bytes"),
        (HEAD + "files: {SOUL.md: a}\nworkspace: {SOUL.md: b}\n", "under both workspace and files"),
        (HEAD + "---\nname: b\n", "line 5: model is required"),
    ],
    ids=lambda value: value.removeprefix(HEAD)[:30],
)
def test_a_fault_names_the_place_and_never_a_key(read, text, complaint):
    with pytest.raises(InputError) as raised:
        read(text)

    assert "agent.yaml" in str(raised.value)
    assert complaint in str(raised.value)
    assert "hunter2" not in str(raised.value)
