import json
import shutil

import pytest

from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION
from tests.support.stub_gateway import real_cache


def apply(pod, config, mode="merge", **plan):
    pod.plan(config, mode=mode, **plan)
    pod.run("apply-config.mjs", pod.root)
    return pod.config


def edit(pod, **keys):
    pod.write("openclaw.json", pod.config | keys)


def test_overwrite_replaces_the_file_only_if_its_value_differs(pod):
    path = pod.root / "openclaw.json"
    pod.write("openclaw.json", {"mine": 1})
    assert apply(pod, {"a": 1, "b": {}}, "overwrite") == {"a": 1, "b": {}}
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text('\ufeff{"b":{},"a":1}')
    pod.run("apply-config.mjs", pod.root)
    assert path.read_text() == '\ufeff{"b":{},"a":1}'


def test_objects_merge_and_all_else_replaces_and_going_back_restores_it(pod):
    theirs = {"o": {"x": 1, "y": 2}, "list": [1], "null": 1, "scalar": 1, "object": {"k": 1}, "empty": {}}
    apply(pod, {})
    pod.write("openclaw.json", theirs)
    ours = {
        "o": {"y": 3},
        "list": [2],
        "null": None,
        "scalar": {"k": 1},
        "object": 1,
        "empty": {"k": 1},
        "n": {"m": {}},
    }
    for _ in range(2):
        assert apply(pod, ours) == ours | {"o": {"x": 1, "y": 3}}
    assert apply(pod, {}) == theirs


def test_a_key_that_leaves_the_config_leaves_the_file_unless_the_agent_changed_it(pod):
    apply(pod, {"a": 1, "b": 1, "shared": {"ours": 1}, "deep": {"er": {"k": 1}}})
    edit(pod, b=2, c=3, shared={"ours": 1, "theirs": 2})
    assert apply(pod, {}) == {"b": 2, "c": 3, "shared": {"theirs": 2}}
    edit(pod, shared={})
    assert apply(pod, {}) == {"b": 2, "c": 3}


def test_the_operator_wins_while_it_sets_a_key(pod):
    apply(pod, {"a": 1})
    edit(pod, a=2)
    assert apply(pod, {"a": 1}) == {"a": 1}


def test_forced_paths_lose_what_the_agent_put_there(pod):
    pod.write("openclaw.json", {"m": {"p": {"rogue": 1}, "q": 1}, "s": 1})
    force = ["m.p", "s.below", "not.there"]
    assert apply(pod, {"m": {"p": {"ours": 1}}}, force=force) == {"m": {"p": {"ours": 1}, "q": 1}, "s": 1}


def test_from_overwrite_to_merge(pod):
    pod.write("openclaw.json", {"old": "long gone"})
    apply(pod, {"old": 1, "kept": 1}, "overwrite")
    edit(pod, mine=1)
    assert apply(pod, {"kept": 2}) == {"kept": 2, "mine": 1}


def test_keys_that_the_go_operator_wrote_become_ours(pod):
    pod.write("openclaw.json", {"a": {"b": 1}, "mine": 1})
    apply(pod, {"a": {"b": 1}})
    assert apply(pod, {}) == {"mine": 1}


def test_a_kill_between_the_record_and_the_config_loses_neither_outcome(pod):
    apply(pod, {"a": 1})
    kill = pod.folder / "kill.cjs"
    for moment in ("before", "after"):
        kill.write_text(f"""
            const fs = require("node:fs"), rename = fs.renameSync;
            fs.renameSync = (from, to) => {{
              const last = to.endsWith("/openclaw.json");
              if (!last || "{moment}" === "after") rename(from, to);
              if (last) process.kill(process.pid, "SIGKILL");
            }};
            require("node:module").syncBuiltinESMExports();""")
        pod.plan({"b": 1}, mode="merge")
        pod.env["NODE_OPTIONS"] = f"--require={kill}"
        pod.run("apply-config.mjs", pod.root, status=-9)
        del pod.env["NODE_OPTIONS"]
        assert apply(pod, {"c": 1}) == {"c": 1}


def test_keys_named_like_javascripts_own_are_plain_keys(pod):
    pod.write("openclaw.json", {"__proto__": {"mine": 1}})
    ours = {"__proto__": {"x": 1}, "constructor": {"prototype": {"y": 1}}, "o": {"__proto__": 1}}
    assert apply(pod, ours, force=["toString.name"]) == ours | {"__proto__": {"mine": 1, "x": 1}}
    assert apply(pod, {}) == {"__proto__": {"mine": 1}}


def test_json5_is_read_with_openclaws_own_parser(pod):
    release = real_cache(DEFAULT_OPENCLAW_VERSION).release(DEFAULT_OPENCLAW_VERSION)
    shutil.copytree(release / "node_modules/json5", pod.app / "node_modules/json5")
    pod.write("openclaw.json", "// mine\r\n{mine: 'yes',}")
    assert apply(pod, {"a": 1}) == {"mine": "yes", "a": 1}


@pytest.mark.parametrize("text", ['{"key": "sk-private', "", "[]", "null"])
def test_a_config_that_cannot_be_parsed_is_kept_aside(pod, text):
    for number in (1, 2):
        pod.write("openclaw.json", text)
        assert "sk-private" not in pod.start({"a": 1}, mode="merge")
        assert (pod.config, (pod.root / f"openclaw.json.aside-{number}").read_text()) == ({"a": 1}, text)


@pytest.mark.parametrize("record", [{"format": 1, "changes": [None]}, {"format": 1}, {"format": 2, "changes": []}])
def test_an_unsound_record_does_not_keep_the_config_from_being_written(pod, record):
    pod.write(".clawplane/config.json", record)
    assert apply(pod, {"a": 1}) == {"a": 1}
    assert json.loads((pod.root / ".clawplane/config.json.aside-1").read_text()) == record


def test_openclaw_is_left_no_backup_to_undo_our_write_with(pod):
    pod.write("openclaw.json.bak", "older")
    apply(pod, {"a": 1}, "overwrite")
    assert not (pod.root / "openclaw.json.bak").exists()
    assert (pod.root / "openclaw.json.bak.retired").read_text() == "older"
