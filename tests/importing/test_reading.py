import json

import pytest

from clawplane.client.errors import InputError
from clawplane.documents import DocumentError
from clawplane.importing.dotenv import parse_dotenv
from clawplane.importing.origin import Origin
from clawplane.importing.source import Surroundings, read_source
from tests.support.openclaw_homes import MODEL_KEY, onboarded, write_files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_read_the_same_however_they_were_saved(read, encoding):
    config = "// Mine\r\n" + json.dumps(onboarded(apiKey="${ACME}"), indent=1).replace("\n", "\r\n")[:-1] + ",}"
    files = {"openclaw.json": config, ".env": f"ACME={MODEL_KEY}\r\nCITY=Zürich\r\n"}

    reading = read(files={name: text.encode(encoding) for name, text in files.items()})

    assert reading.keys == {"model-key": MODEL_KEY, "CITY": "Zürich"}


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export A = b c  # why", "b c"),
        ("A=b#c", "b"),
        ("A='b#c' # why", "b#c"),
        ('A=`it\'s "b"`', 'it\'s "b"'),
        ('A="one\\ntwo"', "one\ntwo"),
        ("A='one\\ntwo'", "one\\ntwo"),
        ('A="one\nB=two"', "one\nB=two"),
        ('A="say \\"b\\""', 'say \\"b\\"'),
        ('A="b', '"b'),
        ("A=${B}==", "${B}=="),
        ("A: b", "b"),
        ("A=first\n\n# A=no\nA=last", "last"),
        ("A=", ""),
    ],
)
def test_dotenv_is_read_as_node_reads_it(line, value):
    assert parse_dotenv(f"{line}\nZ=end") == ({"A": value, "Z": "end"}, [])


def test_a_line_that_sets_nothing_is_named_and_not_quoted(read):
    notes = read(files={".env": 'A="1\n2"\n\nset B=hunter2\n'}).notes

    assert ".env, line 4: is not NAME=VALUE" in notes
    assert "hunter2" not in notes


def test_includes_merge_in_order_and_join_lists(read):
    files = {
        "parts/a.json5": "{allow: ['read'], profile: 'full', web: {$include: '../web.json'}}",
        "parts/b.json5": "{allow: ['exec'], profile: 'coding'}",
        "web.json": {"fetch": {"enabled": False}},
    }
    reading = read({"tools": {"$include": ["./parts/a.json5", "parts/b.json5"], "allow": ["write"]}}, files)

    tools = {"allow": ["read", "exec", "write"], "profile": "coding", "web": {"fetch": {"enabled": False}}}
    assert reading.config["tools"] == tools
    assert reading.files == {}


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"openclaw.json": ""}, "is empty"),
        ({"openclaw.json": "[]"}, "must hold one object"),
        ({"openclaw.json": "{\n  apiKey: 'hunter2' oops }"}, "line 2"),
        ({"openclaw.json": {"$include": "openclaw.json"}}, "includes itself"),
        ({"openclaw.json": {"$include": "gone.json"}}, "gone.json: is not a file"),
        ({"openclaw.json": {"$include": 7}}, "must be a path"),
        ({"openclaw.json": {"$include": "../other.json"}, "../other.json": {}}, "--allow-path"),
        ({"openclaw.json": {"$include": ["a"] * 30}, "a": {"$include": ["b"] * 30}, "b": {}}, "500 files"),
        ({"openclaw.json": {"meta": {"lastTouchedVersion": "2026.9.6"}}}, "names no model"),
        ({"openclaw.json": onboarded() | {"meta": {}}}, "--openclaw"),
        ({"openclaw.json": onboarded() | {"gateway": {"mode": "remote"}}}, "remote gateway"),
        ({"state/openclaw.sqlite": "hunter2" * 100}, "SQLITE_NOTADB"),
        ({".env": "".join(f"V{number}=x\n" for number in range(65))}, "65 keys and variables"),
    ],
)
def test_a_fault_is_named(read, files, complaint):
    with pytest.raises((InputError, DocumentError), match=complaint) as refusal:
        read(files=files)

    assert "hunter2" not in str(refusal.value)


def test_each_workspace_gets_a_place_in_the_home(read, state):
    write_files(state.parent, {"clawd/SOUL.md": "Mine.", "work/clawd/SOUL.md": "Work's.", "work/clawd/sub/a": "Sub."})
    entries = {
        "main": {"agentDir": f"{state}/agents/main/agent"},
        "copied": {"workspace": "/home/node/.openclaw/workspace-copied"},
        "sub": {"workspace": "~/work/clawd/sub"},
        "work": {"workspace": "${WORK}/clawd"},
        "greedy": {"workspace": "~"},
    }
    config = {
        "agents": {"defaults": {"workspace": "~/clawd"}, "entries": entries},
        "skills": {"load": {"extraDirs": [f"{state}/more", "~/clawd/skills", "~/elsewhere"]}},
    }

    reading = read(config, {".env": f"WORK={state.parent}/work"})

    assert reading.config["agents"]["defaults"]["workspace"] == "~/.openclaw/workspaces/clawd"
    assert reading.config["agents"]["entries"] == {
        "main": {"agentDir": "~/.openclaw/agents/main/agent"},
        "copied": {"workspace": "~/.openclaw/workspace-copied"},
        "work": {"workspace": "~/.openclaw/workspaces/clawd-2"},
        "sub": {"workspace": "~/.openclaw/workspaces/clawd-2/sub"},
        "greedy": {"workspace": "~/.openclaw/workspaces/home"},
    }
    assert reading.config["skills"]["load"]["extraDirs"][:2] == [
        "${OPENCLAW_STATE_DIR}/more",
        "${OPENCLAW_STATE_DIR}/workspaces/clawd/skills",
    ]
    assert reading.files == {
        "workspaces/clawd/SOUL.md": b"Mine.",
        "workspaces/clawd-2/SOUL.md": b"Work's.",
        "workspaces/clawd-2/sub/a": b"Sub.",
    }
    assert "skills.load.extraDirs.2 names a path that the Agent will not have" in reading.notes
    assert "holds a whole home" in reading.notes


def test_a_workspace_behind_a_link_is_read_only_if_allowed(read, state, tmp_path):
    (state / "workspace").symlink_to(write_files(tmp_path / "git", {"SOUL.md": "Mine."}))

    with pytest.raises(InputError, match=f"--allow-path {tmp_path}/git"):
        read()
    assert read(allowed=[tmp_path / "git"]).files == {"workspace/SOUL.md": b"Mine."}

    (state / "workspace").rename(state / "link")
    write_files(tmp_path / "git", {"inner/SOUL.md": "Inner."})
    reading = read({"agents": {"defaults": {"workspace": "~/.openclaw/link/inner"}}}, allowed=[tmp_path / "git"])
    assert reading.files == {"link/inner/SOUL.md": b"Inner."}


def test_a_pods_config_names_no_file_of_this_machine(state, tmp_path):
    private = write_files(tmp_path / "private", {"key": "mine"})
    config = {
        "agents": {"defaults": {"workspace": str(private)}},
        "channels": {"telegram": {"tokenFile": f"{private}/key"}, "zalo": {"tokenFile": "~/.openclaw/link"}},
    }
    (write_files(state, {"openclaw.json": config}) / "link").symlink_to(private / "key")

    source = read_source(Origin(state, home=None), Surroundings())

    assert (source.grafts, source.key_files) == ({}, {})
