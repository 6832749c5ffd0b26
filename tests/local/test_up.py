"""`clawplane up` itself. No Agent is deployed here."""

import json
import os
import shutil
import socket

import psutil
import pytest

from clawplane.local.errors import StartError
from clawplane.local.placeholder import placeholder_model
from clawplane.local.postgres import private_postgres
from clawplane.testing.waiting import until
from tests.support.api import Api
from tests.support.background import in_background
from tests.support.up import Machine, arguments_of

SIGN_IN = "/api/auth/sign-in/email"
AUDIT_KEY = "a key of the audit chain, and no other"


@pytest.fixture
def machine(tmp_path, runtime_cache):
    return Machine(tmp_path, runtime_cache)


def refusal(machine, *arguments, **variables):
    result = machine.run("up", "--dir", machine.data, "--port", 0, *arguments, **variables)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    return result.stderr


def test_a_running_up_is_private_alone_and_found_with_no_flags(machine):
    if os.geteuid() == 0:  # the other tests then run as root, so this one runs as an ordinary user
        machine.command[:0] = ["unshare", "--map-user=1000", "--map-group=1000"]
    machine.data = machine.folder / ("a long name, with 'quotes' and é " * 3)
    with machine.up("--no-starter"):
        api, everything = machine.api, [psutil.Process(machine.process.pid), *machine.descendants()]
        assert json.loads(machine.ok("agent", "list", "-o", "json")) == []
        assert "already running" in refusal(machine)

        listeners = {
            (process.name(), listener.laddr.ip)
            for process in everything
            if arguments_of(process)
            for listener in process.net_connections("tcp")
            if listener.status == "LISTEN"
        }
        assert listeners == {(everything[0].name(), "127.0.0.1")}
        assert [path.name for path in [machine.data, *machine.data.iterdir()] if path.stat().st_mode & 0o077] == []

        person = {"email": "admin@openclaw.local", "password": (machine.data / "admin-password").read_text().strip()}
        assert api.anonymous.post(SIGN_IN, person).status == 200
        assert api.anonymous.post(SIGN_IN, person | {"password": "openclaw-development-password"}).status == 401
        link = {"token": machine.ok("console").strip().partition("/console/link#")[2]}
        assert [api.anonymous.post("/api/auth/links/redeem", link).status for _ in range(2)] == [200, 401]
        assert machine.stop() == 0

    assert not any(map(arguments_of, everything))
    assert "clawplane up" in machine.run("status").stderr


def test_it_outlasts_a_kill_a_new_key_a_postgresql_crash_a_move_and_a_lost_key_file(machine):
    with machine.up("--no-starter"):
        secret, proxy_port = machine.api.new_secret(), int((machine.data / "model-proxy-port").read_text())
        machine.process.kill()
        machine.process.wait()

    keys, new_key = machine.data / "secret.key", os.urandom(32).hex() + "\n"
    keys.write_text(new_key + keys.read_text())
    with machine.up(OCC_AUDIT_KEYS=AUDIT_KEY):
        keys.write_text(new_key)  # the next start is refused if the Secret still needs the old one
        assert (machine.api.get("secrets").data, machine.api.get("agents").data) == ([secret], [])
        machine.api.new_configuration()
        assert machine.api.get("/audit-chain/checkpoint").status == 200  # which seals what waits
        assert machine.api.get("/audit-chain/verification").data["unknownKeys"] == []
        [postgres] = psutil.Process(machine.process.pid).children()
        postgres.kill()
        until(lambda: not arguments_of(postgres))
        until(lambda: machine.api.get("secrets").status == 200, 60)

    with socket.create_server(("127.0.0.1", proxy_port)):  # revisions hold that port, so no other will do
        assert f"port, {proxy_port}, is in use" in refusal(machine)

    machine.data = shutil.copytree(machine.data, machine.folder / "restored")
    (machine.data / "service-key.json").unlink()
    (machine.data / "postgres/data/postmaster.pid").write_text(f"{os.getpid()}\n")  # as after a power cut
    with machine.up():
        assert machine.api.get("secrets").data == [secret]
        assert len(machine.api.get("/audit-chain/verification").data["unknownKeys"]) == 1


def test_an_external_database_and_upstreams_variables(machine, cluster):
    person = {"email": "me@example.test", "password": "a password of my own"}
    variables = {
        "OCC_DATABASE_URL": cluster.new_database("template0"),
        "OCC_DEVELOPMENT_CONFIGURATION_ROOT": str(machine.folder / "configurations"),
        "OPENCLAW_DEV_EMAIL": person["email"],
        "OPENCLAW_DEV_PASSWORD": person["password"],
        "OPENCLAW_DEV_INSTALLATION_NAME": "Ours",
    }
    other = Machine(machine.folder / "other", machine.cache)
    with machine.up("--no-starter", **variables):
        machine.api.new_secret(), machine.api.new_configuration()
        assert machine.api.signed_in(**person).get("/installation").data["name"] == "Ours"
        assert len(list(machine.folder.glob("configurations/ns_*/cfg_*.json"))) == 1
        assert (machine.descendants(), (machine.data / "admin-password").exists()) == ([], False)
        assert "Another `clawplane up`" in refusal(other, **variables)

    assert "Restore" in refusal(other, **variables)
    assert not (other.data / "secret.key").exists()


def test_a_public_url_gets_the_rules_of_production(machine):
    public = "https://agents.example.test"
    assert "--public-url must be https://" in refusal(machine, "--public-url", "http://agents.example.test")
    assert "--agent-domain needs --public-url" in refusal(machine, "--agent-domain", "ui.example.test")
    with machine.up(
        "--no-starter", "--public-url", "https://Agents.example.test:443/", "--agent-domain", "UI.example.test"
    ):
        away = machine.api.get("/", headers={"host": f"agent-{'0' * 32}.ui.example.test", "sec-fetch-dest": "document"})
        assert away.headers["location"].startswith(f"{public}/api/auth/native-admin/")
        person = {"email": "admin@openclaw.local", "password": (machine.data / "admin-password").read_text().strip()}
        proxied = {"host": "agents.example.test", "x-forwarded-for": "203.0.113.9"}
        answers = [
            machine.api.anonymous.post(SIGN_IN, person, headers=proxied | {"origin": origin})
            for origin in (public, machine.api.url)
        ]
        assert [answer.status for answer in answers] == [200, 403]
        assert answers[0].headers["set-cookie"].startswith("__Host-")


def test_docker_compute_needs_an_engine_on_a_socket(machine):
    assert "DOCKER_HOST must be unix://" in refusal(machine, "--compute", "docker", DOCKER_HOST="ssh://a.test")
    message = refusal(machine, "--compute", "docker", DOCKER_HOST=f"unix://{machine.folder}/none.sock")
    assert ("none.sock does not answer" in message, "rootless Podman" in message) == (True, True)


def test_a_busy_port_is_refused_before_anything_is_fetched(machine):
    empty_cache = machine.folder / "cache"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = machine.run("up", "--dir", machine.data, "--port", port, CLAWPLANE_CACHE_DIR=str(empty_cache))
    assert (result.returncode, result.stderr) == (1, f"Error: Port {port} is in use. Choose another with --port.\n")
    assert not empty_cache.exists()


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OCC_DATABASE_URL", "mysql://user:hunter2@127.0.0.1/occ"),
        ("OCC_DATABASE_URL", "postgresql://user:hunter2@127.0.0.1:1/occ"),
        ("OCC_WORKER_MAX_ATTEMPTS", "hunter2"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(machine, variable, value):
    message = refusal(machine, **{variable: value})
    assert (variable in message, "hunter2" in message) == (True, False)


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [("service-key.json", "theirs", "Choose an empty --dir"), ("clawplane-format", "2\n", "later release")],
)
def test_a_directory_that_is_not_ours_is_left_alone(machine, name, content, remedy):
    machine.data.mkdir()
    (machine.data / name).write_text(content)
    assert remedy in refusal(machine)
    assert {path.name: path.read_text() for path in machine.data.iterdir()} == {name: content}


async def test_a_user_with_no_name_is_told_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)

    with pytest.raises(StartError, match="Add it to /etc/passwd"):
        async with private_postgres(tmp_path, tmp_path / "postgres"):
            pass


def test_the_placeholder_model_authenticates():
    with in_background(placeholder_model("right")) as url:
        model = Api(url.removesuffix("/v1"), {})
        answers = [
            model.post("/v1/chat/completions", {}, headers={"authorization": key}) for key in (None, "Bearer right")
        ]
    assert [answer.status for answer in answers] == [401, 200]
