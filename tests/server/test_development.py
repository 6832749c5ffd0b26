"""Development with no Installation file, or with one that selects no Driver. No engine runs here."""

import asyncio
import multiprocessing

import pytest

from clawplane.cli.main import main
from clawplane.contracts import SecretRecord
from clawplane.server.installation import open_drivers
from clawplane.server.installation.development import ensure_secret_key
from clawplane.server.settings import SettingError
from clawplane.server.settings.services import read_worker_process
from clawplane.server.settings.snapshots import open_vault
from clawplane.store.database import Database
from tests.server.environments import AUTH, URL


@pytest.fixture
def variables(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return {"NODE_ENV": "development", "OCC_DATABASE_URL": URL, "DOCKER_HOST": f"unix://{tmp_path}/engine.sock"}


@pytest.fixture
async def db(migrated):
    db = Database(migrated.application)
    yield db
    await db.close()


def opened(db, variables):
    settings = read_worker_process(variables)
    return open_drivers(settings.installation, db, settings.surroundings)


async def test_the_default_drivers_open_with_or_without_a_file(db, variables, tmp_path):
    async with opened(db, variables) as drivers:
        ids = [each.id for each in (drivers.compute, drivers.iam, drivers.configuration, drivers.secret)]
        assert ids == ["compute-docker-development", "native-iam", "configuration-postgres", "secret-postgres"]

    (tmp_path / "file.yaml").write_text("logging: {level: debug}\n")
    variables |= {"OCC_CONFIG_PATH": str(tmp_path / "file.yaml"), "OCC_DEVELOPMENT_CONFIGURATION_ROOT": str(tmp_path)}
    assert read_worker_process(variables).installation.log_level == "debug"
    async with opened(db, variables) as drivers:
        assert (drivers.compute.id, drivers.configuration.root) == ("compute-docker-development", tmp_path)


async def test_the_secrets_key_is_made_once_and_never_in_place_of_a_lost_one(db, variables, tmp_path):
    key_file, secret = (
        tmp_path / "data/clawplane/development-secret.key",
        SecretRecord(id="a", namespace_id="b", name="c"),
    )
    async with opened(db, variables) as drivers:
        await drivers.secret.create(secret, "hunter2")
    assert key_file.stat().st_mode & 0o777 == 0o600
    async with opened(db, variables) as drivers:
        assert await drivers.secret.read(secret) == "hunter2"

    key_file.unlink()
    with pytest.raises(SettingError, match=f"Restore {key_file}"):
        async with opened(db, variables):
            pass
    assert not key_file.exists()


async def test_a_key_that_cannot_be_made_names_its_variable(db, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SettingError, match="OCC_SECRET_KEY_PATH must name a file that this process can make"):
        await ensure_secret_key(db, tmp_path / "file/secret.key")


def test_variables_give_the_default_drivers_a_snapshot_store(variables, tmp_path):
    assert read_worker_process(variables).installation.snapshots is None
    variables["OCC_DEVELOPMENT_SNAPSHOT_ROOT"] = str(tmp_path / "store")
    for key_path, problem in (
        ("", "is required"),
        (tmp_path / "store/key", "outside"),
        (tmp_path / "key", "cannot be read"),
    ):
        with pytest.raises(SettingError, match=f"OCC_DEVELOPMENT_SNAPSHOT_KEY_PATH .*{problem}"):
            read_worker_process(variables | {"OCC_DEVELOPMENT_SNAPSHOT_KEY_PATH": str(key_path)})

    (tmp_path / "key").write_text("ab" * 32)
    settings = read_worker_process(variables | {"OCC_DEVELOPMENT_SNAPSHOT_KEY_PATH": str(tmp_path / "key")})
    vault = open_vault(settings.installation.snapshots, "")
    assert (vault.store.root, vault.keys) == (tmp_path / "store", [b"\xab" * 32])


def test_processes_that_start_together_read_one_key(tmp_path):
    class EmptyDatabase:
        async def scalar(self, _):
            together.wait()

    def start(number):
        path = asyncio.run(ensure_secret_key(EmptyDatabase(), tmp_path / "keys/secret.key"))
        (tmp_path / f"{number}.read").write_text(path.read_text())

    context = multiprocessing.get_context("fork")
    together, processes = context.Barrier(6), [context.Process(target=start, args=[number]) for number in range(6)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [path.read_text() for path in tmp_path.glob("*.read")] == [(tmp_path / "keys/secret.key").read_text()] * 6


@pytest.mark.parametrize("service", ["api", "worker"])
def test_an_engine_that_does_not_answer_stops_the_start(command, migrated, variables, tmp_path, service):
    variables |= AUTH | {"OCC_DATABASE_URL": migrated.application, "OCC_HOST": "127.0.0.1", "OCC_PORT": "1"}
    assert command("bootstrap", variables | {"OCC_BOOTSTRAP_SERVICE_KEY_FILE": str(tmp_path / "key.json")})[0] == 0

    status, log = command(f"serve {service}", variables)
    assert (status, log[-1]["message"].partition(". ")[0]) == (1, "Docker Compute failed its preflight")
    assert "DOCKER_HOST" in log[-1]["message"]


@pytest.mark.parametrize(
    ("text", "flags", "status", "words"),
    [
        ("logging: {level: warn}", ["--development"], 0, "compute-docker-development"),
        ("{}", ["--development"], 0, "compute-docker-development"),
        ("logging: {level: warn}", [], 1, "drivers is required"),
        ("presets: {includeDefaults: true}", ["--development"], 1, "drivers is required"),
        ("driver: {}", ["--development"], 1, "driver is not a known field"),
    ],
)
def test_only_development_takes_a_file_with_no_drivers(tmp_path, capsys, text, flags, status, words):
    (tmp_path / "file.yaml").write_text(text)
    assert main(["installation", "check", str(tmp_path / "file.yaml"), *flags]) == status
    assert words in "".join(capsys.readouterr())
