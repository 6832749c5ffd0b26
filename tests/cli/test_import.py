import os
import signal
from pathlib import Path

import pytest

from clawplane.client import ClientError
from clawplane.client.collection import Collection
from clawplane.contracts import NotReadyError, RevisionFailedError
from clawplane.documents import read_document
from tests.support.openclaw_homes import MODEL_KEY, VERSION, fingerprint, onboarded, write_files
from tests.support.snapshots import live_plane, snapshot_plane

__all__ = ["live_plane", "snapshot_plane"]

SKILL_KEY = "skill-key-3c59dc048e88"
KINDS = "agent", "configuration", "secret", "snapshot"


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    config = onboarded() | {"skills": {"entries": {"notion": {"apiKey": SKILL_KEY}}}}
    return write_files(tmp_path / "home/.openclaw", {"openclaw.json": config, "workspace/MEMORY.md": "Marmalade."})


def everything(cli):
    return {kind: found for kind in KINDS if (found := cli.json(f"{kind} list"))}


def test_a_plan_then_an_agent_that_its_file_describes(cli, live_plane, state):
    before = fingerprint(state)
    planned = cli("import --dry-run").out
    assert planned.splitlines()[:3] == [
        f"openclaw: a new Agent with the model acme/m1, on OpenClaw {VERSION}",
        "  a Secret for the model key, from models.providers.acme.apiKey",
        "  a Secret for NOTION_API_KEY, from skills.entries.notion.apiKey",
    ]
    assert everything(cli) == {}

    result = cli("import --out agent.yaml")

    agent = cli.json("agent get openclaw")
    assert result.out.startswith(f"{planned}openclaw: revision 1 is serving")
    assert (agent["openclawVersion"], agent["modelProxy"]) == (VERSION, "auto")
    assert live_plane.compute.states[agent["id"]] == {".openclaw/workspace/MEMORY.md": b"Marmalade."}
    assert fingerprint(state) == before
    shown = result.out + result.err + Path("agent.yaml").read_text() + str(everything(cli)) + str(live_plane.events())
    assert MODEL_KEY not in shown
    assert SKILL_KEY not in shown
    assert cli("apply -f agent.yaml").out == "openclaw: unchanged\n"
    assert "Choose another name" in cli.error("import")


def test_a_failed_import_leaves_nothing_and_can_be_run_again(cli, live_plane, state):
    live_plane.compute.fail("activate_revision", RevisionFailedError("OpenClaw refused the config."), times=1)

    assert "OpenClaw refused the config." in cli.error("import --name mine --out agent.yaml")

    assert everything(cli) == {}
    assert cli.json("import --name mine --out agent.yaml")["result"] == "serving"


def test_control_c_undoes_the_import(cli, live_plane, state):
    def interrupt(_):
        del live_plane.compute.before["prepare_revision"]
        os.kill(os.getpid(), signal.SIGINT)
        raise NotReadyError("Still installing.")

    live_plane.compute.before["prepare_revision"] = interrupt

    with pytest.raises(SystemExit, match="130"):
        cli("import")
    assert everything(cli) == {}


def test_what_cannot_be_undone_is_named(cli, live_plane, state, monkeypatch):
    async def unreachable(*_):
        raise ClientError("The server is gone.")

    live_plane.compute.fail("prepare_revision", RevisionFailedError("The key was refused."))
    with monkeypatch.context() as outage:
        outage.setattr(Collection, "delete", unreachable)
        error = cli.error("import")

    assert "The key was refused." in error
    for command in error.partition("run: ")[2].split("; "):
        cli(command.removeprefix("clawplane "))
    assert everything(cli) == {}


def test_a_state_that_cannot_be_packed_leaves_nothing(cli, state):
    write_files(state, {"workspace/a": bytes(3 << 20), "workspace/b.db": b"SQLite format 3\0" + b"damaged" * 999})

    assert "workspace/b.db: cannot be copied" in cli.error("import")
    assert everything(cli) == {}


def test_where_an_image_decides_the_release_the_agent_runs_that(cli, live_plane, state, monkeypatch):
    monkeypatch.setattr(live_plane.compute, "runs_any_version", False)

    assert cli.json("import --out agent.yaml")["openclaw"] == live_plane.compute.default_openclaw_version
    assert "openclaw" not in read_document(Path("agent.yaml")).value

    refusal = live_plane.api.post(f"agents/{live_plane.api.new_agent(openclawVersion=VERSION)['id']}/deploy")
    assert refusal.json["error"]["details"] == [{"path": "/openclawVersion", "code": "INVALID_VALUE"}]
    assert "Clear openclawVersion" in refusal.message  # which is all that the first release's `import` looks for


def test_mistaken_arguments(cli, state):
    for line, complaint in [
        ("import nowhere", "There is no"),
        ("import --instance team/a", "--kubeconfig"),
        ("import --instance a --kubeconfig k", "NAMESPACE/NAME"),
        ("import --instance team/a --kubeconfig absent", "is no usable kubeconfig"),
        ("import --env KEY=hunter2", "takes only a name"),
        ("import --openclaw latest", "must be an exact version"),
        ("import --openclaw 2026.9.1", VERSION),
    ]:
        error = cli.error(line)
        assert complaint in error
        assert "hunter2" not in error
    assert everything(cli) == {}
