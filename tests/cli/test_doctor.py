import json
import os
import shutil
from datetime import timedelta
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from clawplane.client import checkup
from clawplane.client.discovery import announce
from clawplane.contracts import RevisionFailedError
from clawplane.local.directory import owning
from tests.support.network import free_port
from tests.support.stub_gateway import stub_cache

MACHINE = ["python", "runtime", "confinement", "memory", "disk", "data directory", "up"]


def examine(cli, flags=""):
    """Each check's findings, the last one winning. It exits with 1 just when one has failed."""
    result = cli.attempt(f"doctor -o json {flags}")
    findings = json.loads(result.out)
    assert result.code == any(each["status"] == "failed" for each in findings), result.err
    assert all(bool(each["remedy"]) == (each["status"] != "ok") for each in findings)
    return {each["check"]: f"{each['status']}: {each['detail']} {each['remedy'] or ''}" for each in findings}


@pytest.fixture
def newcomer(bare_cli, monkeypatch, tmp_path):
    """With nothing installed, and room to spare."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.setenv("CLAWPLANE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**10))
    return bare_cli


@pytest.fixture
def remote(bare_cli, live_plane, monkeypatch):
    monkeypatch.setenv("OCC_URL", live_plane.url)
    monkeypatch.setenv("OCC_SERVICE_KEY_FILE", str(live_plane.key_file))
    monkeypatch.setenv("OCC_NAMESPACE", live_plane.namespace_id)
    return bare_cli


def test_a_newcomer_is_told_what_to_run_and_nothing_is_made(newcomer, tmp_path):
    found = examine(newcomer)

    assert list(found) == MACHINE
    assert "clawplane runtime install" in found["runtime"]
    assert "-> clawplane up\n" in newcomer("doctor").out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("confined", "verdict"), [(True, "ok"), (False, "warning: Agents are not confined")])
def test_confinement_is_tried(runtime_cache, newcomer, tmp_path, monkeypatch, confined, verdict):
    with monkeypatch.context() as patch:
        patch.setenv("CLAWPLANE_CACHE_DIR", str(runtime_cache.root))
        stub_cache(tmp_path / "cache", confined=confined)
    found = examine(newcomer)

    assert found["runtime"].startswith("ok")
    assert found["confinement"].startswith(verdict)


def test_a_machine_with_no_room_or_the_wrong_libraries(newcomer, monkeypatch):
    monkeypatch.setattr("clawplane.local.checkup.available_memory", lambda: 3 * 10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**8))
    monkeypatch.setattr(metadata, "requires", lambda name: ["aiohttp<1", "rich", "absent-library"])
    Path("cache").touch()
    found = examine(newcomer)

    assert found["python"].startswith("failed: Clawplane needs aiohttp<1, absent-library.")
    assert "CLAWPLANE_CACHE_DIR" in found["runtime"]
    assert "300 MB to spare" in found["memory"]
    assert newcomer.error("doctor") == "Error: These checks failed: python, runtime, disk."


def test_the_data_directory(newcomer, tmp_path, monkeypatch):
    def verdict():
        return examine(newcomer, "--dir data")["data directory"]

    with owning(tmp_path / "data") as directory:
        assert verdict().startswith("ok")
    directory.root.chmod(0o755)
    assert f"chmod 700 {directory.root}" in verdict()
    directory.format_marker.write_text("2\n")
    assert "later release" in verdict()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert verdict().startswith(f"failed: {directory.root} belongs to another user.")


def test_a_running_up_is_found_with_its_directory(newcomer, live_plane, tmp_path):
    with owning(tmp_path / "data") as directory:
        shutil.copy(live_plane.key_file, directory.service_key)
        with announce(live_plane.url, directory.service_key, directory.console):
            found = examine(newcomer)

    assert list(found) == [*MACHINE, "server", "key", "worker", "agents", "model keys", "snapshots"]
    assert (str(directory.root) in found["data directory"], live_plane.url in found["up"]) == (True, True)


def test_a_server_that_is_away_and_a_key_that_is_wrong(remote):
    Path("key.json").write_text(json.dumps({"data": {"key": "occ_hunter2"}}))

    away = examine(remote, f"--url http://127.0.0.1:{free_port()}")
    assert (list(away), away["server"][:22]) == (["python", "server"], "failed: Cannot connect")
    for file in "key.json", "absent.json":
        found = examine(remote, f"--service-key-file {file}")
        assert (found["server"][:2], found["key"][:6], "hunter2" in found["key"]) == ("ok", "failed", False)
    assert "No Namespace is named" in examine(remote, "-n absent")["namespace"]


def test_a_saved_login_plays_no_part_beside_a_key_file(bare_cli, tmp_path):
    url, logins = f"http://127.0.0.1:{free_port()}", tmp_path / "config/clawplane/logins"
    logins.mkdir(parents=True)
    (logins / f"{quote(url, safe='')}.json").write_text("damaged")

    assert "is not a saved login" in bare_cli.error(f"doctor --url {url}")
    assert "Cannot connect" in examine(bare_cli, f"--url {url} --service-key-file key.json")["server"]


def test_agents_that_need_attention(remote, live_plane, api):
    secret = api.new_secret()
    api.deployed(api.new_keyed_agent(secret, name="by choice", modelProxy="off"))
    found = examine(remote)
    assert [found[check][:2] for check in ("agents", "model keys")] == ["ok", "ok"]
    assert "snapshot schedule 'by choice'" in found["snapshots"]

    api.deployed(api.new_keyed_agent(secret, name="exposed"))
    live_plane.compute.fail("prepare_revision", RevisionFailedError("No such model.", code="MODEL_UNKNOWN"))
    api.finished(api.deploy(api.new_agent("broken")))
    events = live_plane.events()
    found = examine(remote)

    assert found["agents"].startswith("failed: broken: failed. Revision 1 failed: No such model.")
    assert found["model keys"].startswith("warning: These Agents can read their model key: exposed.")
    assert live_plane.events() == events


def test_a_missing_worker_shows_once_work_is_overdue(bare_cli, start_plane, monkeypatch):
    live = start_plane(worker=None)
    flags = f"--url {live.url} --service-key-file {live.key_file}"
    live.api.deploy(live.api.new_agent())
    live.api.post("/namespaces", {"name": "new"})
    assert examine(bare_cli, flags)["worker"].startswith("ok")

    monkeypatch.setattr(checkup, "OVERDUE", timedelta(0))
    assert examine(bare_cli, flags)["worker"].startswith("failed: No worker has taken up the deploy of helper.")
    assert examine(bare_cli, f"{flags} -n new")["namespace"].startswith("failed")
