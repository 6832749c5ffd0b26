import subprocess
import sys
from pathlib import Path

import pytest

from clawplane.client.discovery import LocalPlane, announce, find_local

HOLDER = """
import pathlib, sys
from clawplane.client.discovery import announce
with announce("http://127.0.0.1:2", pathlib.Path("/key.json")):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def test_the_newest_running_plane_is_found():
    assert find_local() is None
    with announce("http://127.0.0.1:1", Path("key.json")):
        with announce("http://127.0.0.1:2", Path("key.json")):
            assert find_local().url == "http://127.0.0.1:2"
        assert find_local() == LocalPlane("http://127.0.0.1:1", Path.cwd() / "key.json")
    assert find_local() is None


def test_a_killed_plane_is_passed_over_and_forgotten(tmp_path):
    with (
        announce("http://127.0.0.1:1", Path("key.json")),
        subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
    ):
        holder.stdout.readline()
        assert find_local().url == "http://127.0.0.1:2"

        holder.kill()
        holder.wait()

        assert find_local().url == "http://127.0.0.1:1"
        assert len(list(tmp_path.rglob("*.json"))) == 1
