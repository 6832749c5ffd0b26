"""The init container's script, on a folder that stands for the gateway's disk."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from clawplane.drivers import compute

# Ends the script at its nth change to a name on the disk.
CRASH = """
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
let left = Number(process.env.CRASH_AT);
const rename = fs.renameSync;
fs.renameSync = (...names) => (--left ? rename(...names) : process.exit(99));
syncBuiltinESMExports();
"""


class Disk:
    def __init__(self, root, node):
        self.node, self.bundle, self.path = node, root / "bundle", root / "disk"
        self.path.mkdir(parents=True)
        shutil.copytree(Path(compute.__file__).parent / "scripts", self.bundle)
        (self.bundle / "crash.mjs").write_text(CRASH)

    def prepare(self, revision, image, *, predecessor=None, restore=False, staged=False, crash_at=0):
        plan = {"revision": revision, "image": image, "predecessor": predecessor, "restoreState": restore}
        plan["stagedState"] = staged
        report = self.bundle / "report.json"
        (self.bundle / "plan.json").write_text(json.dumps(plan | {"secretVariables": [], "reportPath": str(report)}))
        command = [self.node, "--import", self.bundle / "crash.mjs", self.bundle / "state.mjs", "gateway"]
        environment = {"PATH": os.defpath, "CRASH_AT": str(crash_at)}
        done = subprocess.run(command, cwd=self.path, env=environment, capture_output=True, text=True, check=False)
        assert not done.stderr
        return json.loads(report.read_text())["state"] if done.returncode == 1 else done.returncode

    def run(self, revision, image, *, serves=True, **plan):
        """Start a revision, which adds its name to the agent's notes."""
        assert self.prepare(revision, image, **plan) == 0
        with (self.path / "home/notes").open("a") as notes:
            notes.write(revision)
        if serves:
            (self.path / "served" / revision).touch()
        return (self.path / "home/notes").read_text()

    def stage(self, revision, notes, receipt="whole"):
        (self.path / "staged" / revision / "files").mkdir(parents=True)
        (self.path / "staged" / revision / "files/notes").write_text(notes)
        (self.path / "staged" / revision / "receipt").write_text(receipt)

    @property
    def saved(self):
        return sorted(path.read_text() for path in self.path.glob("states/*/notes"))


@pytest.fixture
def disk(tmp_path, runtime_cache):
    return Disk(tmp_path, runtime_cache.bin / "node")


def test_one_image_runs_on_one_state(disk):
    assert [disk.run(revision, "old") for revision in "aba"] == ["a", "ab", "aba"]
    assert disk.saved == []


def test_a_new_image_starts_on_a_copy_and_a_fall_back_gets_what_it_left(disk):
    disk.run("a", "old")
    (disk.path / "home/link").symlink_to("/no/such/file")
    assert disk.run("B", "new", predecessor="a") == "aB"
    assert (disk.path / "home/link").readlink() == Path("/no/such/file")
    assert disk.run("B", "new", predecessor="a") == "aBB"
    assert disk.run("a", "old") == "aa"
    assert disk.saved == ["aBB"]


def test_a_revision_that_took_over_with_no_start_gets_its_state_back_too(disk):
    disk.run("a", "old")
    (disk.path / "served/b.after.a").touch()
    for revision in "CDE":
        disk.run(revision, revision, predecessor="b")
    assert disk.run("b", "old") == "ab"


def test_so_does_the_heir_of_an_heir_that_has_since_started_by_itself(disk):
    disk.run("a", "old")
    (disk.path / "served/b.after.a").touch()
    disk.run("b", "old")
    (disk.path / "served/d.after.b").touch()
    disk.run("E", "new", predecessor="d")
    assert disk.run("d", "old") == "abd"


def test_the_state_to_fall_back_on_outlasts_any_number_of_tries(disk):
    disk.run("a", "old")
    for revision in "BCDE":
        disk.run(revision, revision, predecessor="a")
    assert len(disk.saved) == 3
    assert disk.run("a", "old") == "aa"


def test_a_copy_that_never_served_is_not_built_on(disk):
    disk.run("a", "old")
    for revision, image in ("B", "new"), ("C", "newer"), ("D", "new"):
        assert disk.run(revision, image, serves=False) == f"a{revision}"
    assert disk.saved == ["a"]
    assert disk.run("e", "old") == "ae"


def test_a_home_that_the_agent_locked_is_opened(disk):
    disk.run("a", "old")
    (disk.path / "home").chmod(0)
    disk.run("a", "old")
    assert (disk.path / "home").stat().st_mode & 0o777 == 0o700


def test_a_restore_happens_once_and_can_be_undone(disk):
    disk.run("a", "old")
    assert disk.prepare("x", "old", restore=True) == "NO_SAVED_STATE"
    disk.run("B", "new", predecessor="a")
    assert disk.run("c", "old", predecessor="B", restore=True) == "ac"
    assert disk.run("c", "old", predecessor="B", restore=True) == "acc"
    assert disk.run("B", "new") == "aBB"


@pytest.mark.parametrize("step", [1, 2, 3, 4])
def test_a_crash_at_any_step_loses_nothing(disk, step):
    disk.run("a", "old")
    assert disk.prepare("B", "new", predecessor="a", crash_at=step) == 99
    assert disk.run("a", "old") == "aa"
    assert disk.prepare("C", "new", predecessor="a", crash_at=step) == 99
    assert disk.run("C", "new", predecessor="a") == "aaC"
    assert disk.prepare("a", "old", crash_at=step) == (99 if step < 4 else 0)
    assert disk.run("a", "old") == "aaa"


def test_a_staged_state_is_started_on_only_if_it_is_whole(disk):
    disk.run("a", "old")
    disk.stage("B", "half", receipt="")
    assert disk.prepare("B", "old", predecessor="a", staged=True) == "NO_STAGED_STATE"
    assert disk.run("a", "old") == "aa"


@pytest.mark.parametrize("step", [1, 2, 3, 4, 5])
def test_a_crash_at_any_step_of_a_restore_loses_neither_state(disk, step):
    disk.run("a", "old")
    disk.stage("B", "restored ")
    assert disk.prepare("B", "old", predecessor="a", staged=True, crash_at=step) == 99
    if step % 2:
        assert disk.run("a", "old") == "aa"
    assert disk.run("B", "old", predecessor="a", staged=True) == "restored B"
    if step == 5:
        assert disk.run("B", "old", predecessor="a", staged=True) == "restored BB"
    assert disk.run("a", "old") == ("aaa" if step % 2 else "aa")


def test_a_disk_of_a_newer_format_is_left_alone(disk):
    disk.run("a", "old")
    (disk.path / "record.json").write_text('{"format": 2}')
    assert disk.prepare("a", "old") == "STATE_TOO_NEW"
    assert (disk.path / "home/notes").read_text() == "a"


def test_a_state_that_served_is_built_on_though_the_agent_has_removed_the_note_of_that(disk):
    disk.run("a", "one")
    disk.run("b", "two", predecessor="a")
    (disk.path / "served/b").unlink()
    assert disk.run("c", "three", predecessor="b") == "abc"


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1, "live": {}, "saved": []}', None])
def test_a_damaged_record_costs_neither_the_start_nor_a_state(disk, damage):
    disk.run("a", "one")
    disk.run("b", "two")
    record = disk.path / "record.json"
    record.unlink() if damage is None else record.write_text(damage)
    assert disk.run("b", "two") == "abb"
    assert [path.read_text() for path in disk.path.glob("states.unlisted-*/*/notes")] == ["a"]
