"""The main job, end to end: `clawplane up`, real OpenClaw, and a model server that the test starts.

A gateway takes 15 s or more to start, so these tests share one `up` and one Agent. They run in order.
"""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from clawplane.control.model_proxy import tokens
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION
from clawplane.testing.model_server import WITHOUT_PLUGINS, ModelServer, model_config
from clawplane.testing.waiting import until
from tests.support.stub_gateway import real_cache
from tests.support.up import Machine, arguments_of

pytestmark = [pytest.mark.openclaw, pytest.mark.xdist_group("up")]

KEY = "recognisable-model-key-5d41402a"
SOUL = "workspace/files/SOUL.md"
EDITED = "Be brief, as I have learned to be."


@pytest.fixture(scope="module")
def model():
    with ModelServer(keys=[KEY], reply="Words from the test's own model.") as server:
        yield server


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("up"), real_cache(DEFAULT_OPENCLAW_VERSION)).up() as running:
        running.first_reply = running.ok("chat", "starter", "Hello?")
        running.ok("agent", "delete", "starter", "--wait")
        yield running


@pytest.fixture(scope="module")
def apply(machine, model):
    def run(key=KEY, config=None, **changes):
        file = machine.folder / "helper.yaml"
        provider = {"id": "acme/m1", "baseUrl": model.base_url, "api": "openai-completions", "key": {"env": "ACME_KEY"}}
        provider["price"] = {"input": 3, "output": 15}
        agent = {"name": "helper", "model": provider | changes, "workspace": {"SOUL.md": "Be brief."}}
        file.write_text(json.dumps(agent | {"config": WITHOUT_PLUGINS | (config or {})}))
        return machine.run("apply", "-f", file, "--wait", ACME_KEY=key)

    return run


@pytest.fixture(scope="module")
def helper(machine, apply):
    """Applied from an agent file, and with one workspace file edited since."""
    applied = apply()
    assert applied.returncode == 0, applied.stdout + applied.stderr
    [agent] = machine.api.get("agents?name=helper").data
    assert machine.api.get(f"agents/{agent['id']}/{SOUL}").data["content"] == "Be brief."
    assert machine.api.put(f"agents/{agent['id']}/{SOUL}", {"content": EDITED}).status == 200
    return agent


def assert_serves(machine, agent, model):
    assert machine.ok("chat", agent["name"], "Are you there?").strip() == model.reply
    assert machine.api.get(f"agents/{agent['id']}/{SOUL}").data["content"] == EDITED
    assert len(machine.gateways()) == 1


def test_the_starter_answers_with_no_key(machine):
    assert "placeholder" in machine.first_reply
    assert "clawplane apply" in machine.first_reply


def test_an_applied_agent_returns_the_models_words(machine, helper, model, apply):
    assert_serves(machine, helper, model)
    assert EDITED in model.requests[-1].text

    base_url = f"{machine.api.url}/namespaces/{helper['namespaceId']}/agents/{helper['id']}/v1"
    with openai.OpenAI(base_url=base_url, api_key=machine.api.headers["x-api-key"]) as client:
        whole = client.chat.completions.create(model="any", messages=[{"role": "user", "content": "Hello"}])
    assert whole.choices[0].message.content == model.reply
    assert "Are you there?" not in model.requests[-1].text  # that was another conversation

    with model.running("echo from-a-tool"):
        machine.api.chat(helper, "[Two]\n  lines ✓", user="notes")
    resent = [{"role": role, "content": f"By the {role}"} for role in ("assistant", "user")]
    machine.api.chat(helper, messages=resent, user="notes")
    history = machine.api.get(f"agents/{helper['id']}/chat/history?conversation=notes").data
    assert [(said["role"], said["text"].strip(), "at" in said) for said in history] == [
        ("user", "[Two]\n  lines ✓", True),
        ("assistant", "from-a-tool", True),
        ("user", "By the user", True),
        ("assistant", model.reply, True),
    ]
    assert machine.api.get(f"agents/{helper['id']}/chat/history?conversation=unused").data == []
    assert "intact" in machine.ok("audit", "verify")

    revisions = machine.api.get(f"agents/{helper['id']}/revisions").data
    assert apply().returncode == 0
    assert machine.api.get(f"agents/{helper['id']}/revisions").data == revisions


# Valid, but the gateway will not start with hooks that have no token.
FAILS_AT_START = {"hooks": {"enabled": True}}


@pytest.mark.parametrize(
    ("change", "code", "cause"),
    [
        ({"config": {"bogus": True}}, "CONFIGURATION_INVALID", "bogus"),
        ({"key": "a-wrong-key"}, "RUNTIME_AUTHENTICATION_FAILED", "key"),
        ({"config": FAILS_AT_START}, "RUNTIME_STARTUP_FAILED", "hooks"),
    ],
    ids=["bad config", "wrong key", "start-up failure"],
)
def test_a_bad_change_fails_and_the_agent_still_answers(machine, helper, model, apply, change, code, cause):
    [before] = machine.gateways()

    failed = apply(**change)

    error = machine.api.deployment(machine.api.get(f"agents/{helper['id']}/revisions").data[-1])["error"]
    assert (failed.returncode, error["code"]) == (1, code)
    assert cause in error["message"]
    assert error["message"] in failed.stderr
    assert_serves(machine, helper, model)
    assert machine.api.agent(helper)["activeRevisionId"] == helper["activeRevisionId"]
    assert (machine.gateways() == [before]) is (code != "RUNTIME_STARTUP_FAILED")


def test_a_new_model_needs_no_restart_and_a_turn_under_way_ends_on_the_old_one(machine, helper, model, apply):
    before, asked = machine.gateways(), len(model.requests)

    def progress():
        return str(machine.api.deployment(machine.api.get(f"agents/{helper['id']}/revisions").data[-1])["progress"])

    with ModelServer(keys=[KEY], reply="Newer words.", models=["m2"]) as newer, ThreadPoolExecutor() as pool:
        with model.running("echo from-a-tool"):
            with model.holding():
                turn = pool.submit(machine.api.chat, helper)
                until(lambda: len(model.requests) > asked, 120)
                applied = pool.submit(apply, id="acme/m2", baseUrl=newer.base_url)
                until(lambda: "earlier turns" in progress(), 120)
                assert machine.api.chat(helper).json["choices"][0]["message"]["content"] == newer.reply
            assert turn.result().json["choices"][0]["message"]["content"].strip() == "from-a-tool"
        assert applied.result().returncode == 0
        assert_serves(machine, helper, newer)
    assert apply().returncode == 0
    assert machine.gateways() == before


def test_the_key_is_in_no_log_argument_file_or_dump(machine, helper, model):
    assert_serves(machine, helper, model)
    socket_folder = (machine.data / "postgres/data/postmaster.pid").read_text().splitlines()[4]
    dump = [machine.cache.bin / "pg_dump", "--host", socket_folder, "--username", "clawplane", "postgres"]
    places = {
        "dump": subprocess.check_output(dump, text=True),
        "logs": machine.ok("agent", "logs", "helper", "--tail", 1000),
        "status": machine.ok("agent", "runtime", "helper", "-o", "json"),
        "arguments": repr([arguments_of(process) for process in machine.descendants()]),
    }
    files = subprocess.run(["grep", "-rlF", "-f-", machine.folder], input=KEY, capture_output=True, text=True)

    assert model.requests[-1].key == KEY
    assert ([name for name, text in places.items() if KEY in text or not text], files.stdout) == ([], "")
    assert model.reply not in places["logs"]


def search_for(name, word):
    """Prints only whether it is there, as OpenClaw masks what looks like a key. The brackets hide the word itself."""
    places = '/proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ "$OPENCLAW_STATE_DIR" /tmp /run'
    return f"grep -rqs -D skip '[{word[0]}]{word[1:]}' {places} && echo {name} found || echo {name} absent"


def test_the_agents_shell_finds_neither_the_model_key_nor_the_control_planes_secrets(machine, helper, model):
    searches = f"{search_for('key', KEY)}; {search_for('token', tokens.PREFIX)}"
    with model.running(f"ls {machine.data}; cat {machine.data}/*.key; cat /proc/*/cmdline; {searches}"):
        seen = machine.ok("chat", "helper", "Look around.")

    assert ("key absent" in seen, "token found" in seen) == (True, True)
    assert (machine.data / "secret.key").read_text().strip() not in seen
    assert "service-key.json" not in seen
    assert "listen_addresses" not in seen  # among PostgreSQL's arguments


def test_at_the_cap_the_agent_says_why_and_answers_again_once_it_is_raised(machine, helper, model):
    budget, asked = f"agents/{helper['id']}/budget", len(model.requests)
    assert machine.api.put(budget, {"usd": 0.01}).status == 200

    told = machine.api.chat(helper).json["choices"][0]["message"]["content"]

    assert told.startswith("[Clawplane] The budget of Agent helper, $0.01 a month")
    assert ("clawplane budget set" in told, len(model.requests)) == (True, asked)
    assert machine.api.put(budget, {"usd": 20}).status == 200
    assert machine.api.chat(helper).json["choices"][0]["message"]["content"] == model.reply


def test_after_kill_9_the_agent_comes_back_once_and_control_c_drains_it(machine, helper, model):
    orphans = machine.descendants()
    machine.process.kill()
    machine.process.wait()
    machine.start()

    assert_serves(machine, helper, model)
    assert not any(map(arguments_of, orphans))
    assert [agent["name"] for agent in machine.api.get("agents").data] == ["helper"]  # no second starter

    everything, asked = machine.descendants(), len(model.requests)
    with ThreadPoolExecutor() as pool:
        with model.holding():
            turn = pool.submit(machine.api.chat, helper)
            until(lambda: len(model.requests) > asked, 120)
            machine.press_control_c()
            until(lambda: "Stopping" in machine.output)
        assert turn.result().json["choices"][0]["message"]["content"] == model.reply
    assert machine.process.wait(400) == 0
    assert not any(map(arguments_of, everything))


@pytest.mark.slow
def test_the_first_agent_sequence_with_plain_http(tmp_path, model):
    config = model_config(model.base_url) | WITHOUT_PLUGINS
    config["models"]["providers"]["acme"]["apiKey"] = "${OPENAI_API_KEY}"
    with Machine(tmp_path, real_cache(DEFAULT_OPENCLAW_VERSION)).up("--no-starter") as machine:
        api = machine.api.new_namespace("team")
        secret = api.post("secrets", {"name": "model", "value": KEY}).data
        configuration = api.post("configurations", {"kind": "agent", "values": config}).data
        draft = {"name": "first", "configurationId": configuration["id"], "initialWorkspaceFiles": {"SOUL.md": "Hi."}}
        agent = api.post("agents", draft | {"harnessAuth": {"method": "api_key", "source": secret["ref"]}}).data
        api.bind(agent["servicePrincipalId"], secret["id"], "secret:operate")
        api.deployed(agent, 300)
        assert api.put(f"agents/{agent['id']}/{SOUL}", {"content": EDITED}).status == 200

        changed = {"values": config | {"tools": {"deny": ["exec"]}}}
        assert api.patch(f"configurations/{configuration['id']}", changed).status == 200
        api.deployed(agent, 300)

        assert api.get(f"agents/{agent['id']}/{SOUL}").data["content"] == EDITED
        assert api.chat(agent).json["choices"][0]["message"]["content"] == model.reply
        assert "exec" not in [tool["function"]["name"] for tool in model.requests[-1].body["tools"]]
