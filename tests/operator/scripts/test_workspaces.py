import os

import pytest


def start_with(pod, content, policy, path="a.md"):
    return pod.start(workspaces=[{"files": [pod.seed(path, content, policy)] if content else []}])


def start_with_pack(pod, files, policy="Replace", **workspace):
    packs = {"policy": policy, "files": [pod.seed(path, content) for path, content in files.items()]}
    return pod.start(workspaces=[{"packs": packs, **workspace}])


def test_a_new_volume_gets_its_folders_files_and_link_and_a_second_start_writes_nothing(pod):
    script = pod.seed("tools/run.sh", "echo", "Always", executable=True)
    workspaces = [{"directories": ["a/b"], "files": [script]}, {"name": "x", "files": [pod.seed("b", "B", "Replace")]}]
    assert "Could not" not in pod.start(workspaces=workspaces)
    assert all((pod.root / name).is_dir() for name in (".local/bin", ".cache", ".config", "skills", "workspace/a/b"))
    assert os.access(pod.root / "workspace/tools/run.sh", os.X_OK)
    assert pod.files("workspace-x") == {"b": "B"}
    assert (pod.root / "plugin-runtime-deps/node_modules/openclaw").readlink() == pod.app

    before = {path: path.lstat().st_mtime_ns for path in pod.root.rglob("*")}
    assert pod.start(workspaces=workspaces) == ""
    assert {path: path.lstat().st_mtime_ns for path in pod.root.rglob("*")} == before


@pytest.mark.parametrize(
    ("policy", "same_source", "new_source"),
    [("CreateOnly", "mine", "mine"), ("Once", "mine", "mine"), ("Replace", "mine", "v2"), ("Always", "v1", "v2")],
)
def test_what_becomes_of_the_agents_edit(pod, policy, same_source, new_source):
    start_with(pod, "v1", policy)
    pod.write("workspace/a.md", "mine")
    start_with(pod, "v1", policy)
    assert pod.files() == {"a.md": same_source}
    start_with(pod, "v2", policy)
    assert pod.files() == {"a.md": new_source}


@pytest.mark.parametrize(
    ("policy", "same_source", "new_source"),
    [("CreateOnly", None, "v2"), ("Replace", "v1", "v2"), ("Always", "v1", "v2")],
)
def test_what_becomes_of_a_deleted_file(pod, policy, same_source, new_source):
    pod.write("workspace/a.md", "found in place")
    start_with(pod, "v1", policy)
    assert pod.files() == {"a.md": "found in place" if policy == "CreateOnly" else "v1"}
    (pod.root / "workspace/a.md").unlink()
    start_with(pod, "v1", policy)
    assert pod.files().get("a.md") == same_source
    start_with(pod, "v2", policy)
    assert pod.files().get("a.md") == new_source


def test_a_deleted_file_returns_when_its_path_leaves_the_plan_and_comes_back(pod):
    start_with(pod, "v1", "CreateOnly")
    (pod.root / "workspace/a.md").unlink()
    start_with(pod, None, None)
    start_with(pod, "v1", "CreateOnly")
    assert pod.files() == {"a.md": "v1"}


def test_the_source_wins_when_a_file_changes_policy_to_replace(pod):
    pod.write("workspace/a.md", "mine")
    start_with(pod, "v1", "CreateOnly")
    start_with(pod, "v1", "Replace")
    assert pod.files() == {"a.md": "v1"}


def test_bootstrap_stays_deleted(pod):
    start_with(pod, "v1", "Once", "BOOTSTRAP.md")
    (pod.root / "workspace/BOOTSTRAP.md").unlink()
    for content in ("v1", "v2", None, "v2"):
        start_with(pod, content, "Once", "BOOTSTRAP.md")
        assert pod.files() == {}
    pod.write(".clawplane/seeds.json", "{")
    start_with(pod, "v2", "Once", "BOOTSTRAP.md")
    assert pod.files() == {}


def test_a_volume_from_the_go_operator_gets_no_bootstrap(pod):
    pod.write("openclaw.json", {})
    for _ in range(2):
        start_with(pod, "v1", "Once", "BOOTSTRAP.md")
        assert pod.files() == {}


def test_a_pack_moves_from_v1_to_v2(pod):
    start_with_pack(pod, {"skills/p/SKILL.md": "v1", "skills/p/old/x.md": "x", "skills/p/lib": "a file"})
    pod.write("workspace/skills/p/notes.md", "mine")
    pod.write("workspace/skills/p/SKILL.md", "edited")
    start_with_pack(pod, {"skills/p/SKILL.md": "v2", "skills/p/lib/y.md": "y"})
    assert pod.files("workspace/skills/p") == {"SKILL.md": "v2", "lib/y.md": "y", "notes.md": "mine"}
    assert not (pod.root / "workspace/skills/p/old").exists()
    assert (pod.root / ".skillpack-manifest").read_text() == "skills/p/SKILL.md\nskills/p/lib/y.md\n"


def test_unknown_packs_stay_and_no_packs_go(pod):
    manifest = pod.root / ".skillpack-manifest-ws-x"
    start_with_pack(pod, {"p/a": "A"}, name="x")
    pod.start(workspaces=[{"name": "x", "packs": None}])
    assert (pod.files("workspace-x"), manifest.read_text()) == ({"p/a": "A"}, "p/a\n")
    start_with_pack(pod, {}, name="x")
    assert list((pod.root / "workspace-x").iterdir()) == []
    assert not manifest.exists()


def test_create_only_packs_copy_what_is_missing(pod):
    start_with_pack(pod, {"a": "v1", "b": "v1"}, "CreateOnly")
    start_with_pack(pod, {"a": "v2", "c": "v2"}, "CreateOnly")
    assert pod.files() == {"a": "v1", "b": "v1", "c": "v2"}


def test_a_path_that_moves_from_a_pack_to_the_files_is_kept(pod):
    start_with_pack(pod, {"a": "pack"})
    pod.write("workspace/a", "mine")
    pod.start(workspaces=[{"packs": {"policy": "Replace", "files": []}, "files": [pod.seed("a", "A", "CreateOnly")]}])
    assert pod.files() == {"a": "mine"}


def test_a_manifest_deletes_only_plain_files_of_its_workspace(pod):
    pod.write("kept/a", "A")
    pod.write("workspace/folder/b", "B")
    (pod.root / "workspace/link").symlink_to("../kept")
    pod.write(".skillpack-manifest", f"../kept/a\n{pod.root}/kept/a\nlink/a\nfolder\n.\n")
    start_with_pack(pod, {})
    assert (pod.files("kept"), pod.files("workspace/folder")) == ({"a": "A"}, {"b": "B"})


FOLDERS = [".local", ".cache", "skills", ".clawplane", "workspace", "workspace/docs", "plugin-runtime-deps"]
FILES = [
    "openclaw.json",
    "workspace/docs/a.md",
    ".skillpack-manifest",
    ".clawplane/seeds.json",
    ".clawplane/config.json",
]
ODDITIES = {
    "file": lambda path: path.write_text("precious"),
    "folder": lambda path: (path.mkdir(), (path / "inside").write_text("precious")),
    "dangling link": lambda path: path.symlink_to("nowhere"),
    "link to itself": lambda path: path.symlink_to(path.name),
    "pipe": os.mkfifo,
}


@pytest.mark.parametrize(
    ("oddity", "paths"),
    [("file", [path]) for path in FOLDERS]
    + [(oddity, paths) for oddity in ("dangling link", "link to itself", "pipe") for paths in (FOLDERS[:5], FILES)]
    + [("folder", [*FILES, "plugin-runtime-deps/node_modules/openclaw"]), ("file", [FILES[0], *FILES[3:]])],
)
def test_an_odd_volume_neither_stops_the_start_nor_loses_data(pod, oddity, paths):
    for path in paths:
        (pod.root / path).parent.mkdir(parents=True, exist_ok=True)
        ODDITIES[oddity](pod.root / path)
    packs = {"policy": "Replace", "files": [pod.seed("p", "P")]}
    workspaces = [{"files": [pod.seed("docs/a.md", "A", "Always")], "packs": packs}, {"name": "x", "packs": packs}]

    log = pod.start({"a": 1}, mode="merge", workspaces=workspaces)

    assert all(path in log for path in paths)
    assert (pod.config, pod.files("workspace-x")) == ({"a": 1}, {"p": "P"})
    assert all((pod.root / name).is_dir() for name in (".local/bin", ".cache", "skills"))
    assert list(pod.files(".").values()).count("precious") == (len(paths) if oddity in ("file", "folder") else 0)


def test_pip_is_installed_only_if_it_is_missing_and_may_fail(pod):
    pod.program("python3", 'echo "$HOME $*" >> "$HOME/calls"')
    pod.start()
    assert "ensurepip" not in (pod.root / "calls").read_text()
    pod.program("python3", 'echo "$HOME $*" >> "$HOME/calls"; exit 1')
    assert "Could not install pip" in pod.start()
    assert f"{pod.root} -m ensurepip --user" in (pod.root / "calls").read_text()
