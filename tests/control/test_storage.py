"""Drivers outside the database: what a crash, an outage or a slow writer leaves, and how the worker settles it."""

import asyncio
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from clawplane.contracts import DependencyUnavailableError, NotReadyError, ScopeViolationError, SecretDriver
from clawplane.control.storage import settling, writes
from clawplane.drivers.configuration.filesystem import FilesystemConfigurations
from clawplane.testing.model_server import model_config
from clawplane.testing.waiting import until
from tests.support.api import some_id
from tests.support.crashes import crashing, outliving
from tests.support.idle_plane import afresh, idle_plane

HOST, ELSEWHERE = "models.example.test", "elsewhere.example.test"


class OutsideSecrets(SecretDriver):
    id = "secret-outside"
    implementation = "tests/outside"
    deletes_without_location = True

    def __init__(self, db):
        self._db, self._values = db, {}

    @property
    def values(self):
        assert not self._db.in_transaction
        return self._values

    async def create(self, secret, value):
        self.values[secret.id] = value
        return {"name": secret.id}

    async def update(self, secret, value):
        assert secret.location["name"] in self.values
        self.values[secret.id] = value

    async def read(self, secret):
        return self.values[secret.location["name"]]

    async def delete(self, secret):
        self.values.pop(secret.id if self.deletes_without_location else secret.location["name"], None)


class Outside:
    """A plane whose sweep runs only when a test says so."""

    def __init__(self, live):
        self.live, self.api = live, live.api
        self.secrets, self.configurations = live.plane.drivers.secret, live.plane.drivers.configuration

    def crashing(self, at):
        calls = itertools.product((self.secrets, self.configurations), ("create", "update", "delete"))
        return crashing(at, self.live.plane.db, *calls)

    def sweep(self, *, later=True):
        """Two workers at once."""

        async def both():
            await asyncio.gather(*(settling.sweep(self.live.plane) for _ in range(2)))

        if later:
            self.live.sql("UPDATE occ.storage_intents SET created_at = created_at - %s", settling.OLD_ENOUGH)
        self.live.run(both())

    def intents(self):
        return len(self.live.sql("SELECT FROM occ.storage_intents"))

    def documents(self):
        stored = (json.loads(file.read_text()) for file in self.configurations.root.glob(f"{self.api.namespace_id}/*"))
        return {each["id"]: (each["generation"], each["values"]) for each in stored}

    def listed(self):
        return {each["id"]: (each["generation"], each["values"]) for each in self.api.get("configurations").data}

    def audited(self, action, resource):
        return any(event["resource"]["id"] == resource["id"] for event in self.live.events(f"openclaw.{action}"))

    def serving(self, secret):
        """Deploy an Agent on the Secret, and return it with the handle that Compute was given."""
        agent = self.api.new_keyed_agent(secret)
        with self.live.working():
            revision = self.api.deployed(agent)
            self.live.settle()
        return agent, self.live.compute.launches[revision["id"]].model_key


@pytest.fixture(scope="module")
def shared(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plane")
    files = FilesystemConfigurations(folder)
    with idle_plane(cluster, folder, drivers=lambda db: {"secret": OutsideSecrets(db), "configuration": files}) as live:
        yield live


@pytest.fixture
def outside(shared):
    shared.plane.drivers.secret.values.clear()
    return Outside(afresh(shared))


def then_failing(call):
    """The call takes effect, and its answer is lost."""

    async def unanswered(*arguments):
        await call(*arguments)
        raise DependencyUnavailableError("No answer.")

    return unanswered


async def down(*_):
    raise DependencyUnavailableError("Down.")


@pytest.mark.parametrize("verb", ["create", "update", "delete"])
def test_a_configuration_survives_a_crash_at_each_step(outside, verb):
    api, outcomes = outside.api, set()
    for step in itertools.count():
        old = api.new_configuration({"n": "old"})
        path, before = f"configurations/{old['id']}", outside.listed()
        with outside.crashing(step) as crash:
            match verb:
                case "create":
                    api.post("configurations", {"kind": "agent", "values": {"n": "new"}})
                case "update":
                    api.patch(path, {"values": {"n": "new"}})
                case "delete":
                    api.delete(path)

        seen = outside.listed()
        subject = {"id": max(seen.keys() - before, default="")} if verb == "create" else old
        committed = outside.audited(f"configurations.{verb}", subject)
        change = {"create": (1, {"n": "new"}), "update": (2, {"n": "new"}), "delete": None}[verb]
        expected = before | {subject["id"]: change} if committed else before
        assert seen == {key: value for key, value in expected.items() if value}
        if not crash.happened:
            assert (outside.documents(), outside.intents()) == (seen, 0)
            break
        outcomes.add((committed, outside.documents() == seen))
        outside.sweep()
        assert (outside.documents(), outside.listed(), outside.intents()) == (seen, seen, 0)
    assert outcomes >= {(False, True), (True, True), (verb == "delete", False)}


@pytest.mark.parametrize("verb", ["create", "delete"])
def test_a_secret_is_whole_or_collected_after_a_crash_at_each_step(outside, verb):
    api, orphaned = outside.api, False
    for step in itertools.count():
        path = f"secrets/{api.new_secret(f'old {step}')['id']}"
        with outside.crashing(step) as crash:
            api.delete(path) if verb == "delete" else api.post("secrets", {"name": f"new {step}", "value": "v"})

        listed = {each["id"] for each in api.get("secrets").data}
        assert listed <= outside.secrets.values.keys()
        orphaned |= listed != outside.secrets.values.keys()
        if crash.happened:
            outside.sweep()
        assert (outside.secrets.values.keys(), outside.intents()) == (listed, 0)
        if not crash.happened:
            break
    assert orphaned


def test_a_secret_keeps_its_value_unless_the_update_committed(outside):
    api, secret = outside.api, outside.api.new_secret(value="1")
    path, (_, key), was_ahead = f"secrets/{secret['id']}", outside.serving(secret), False
    for step in itertools.count():
        next_version = int(api.get(path).headers["etag"].strip('"')) + 1
        with outside.crashing(step) as crash:
            api.patch(path, {"value": str(next_version)})

        version = api.get(path).headers["etag"].strip('"')
        assert outside.live.run(key.read()) == version
        was_ahead |= outside.secrets.values[secret["id"]] != version
        if crash.happened:
            outside.sweep(later=False)
            assert outside.secrets.values[secret["id"]] == version
            outside.sweep()
        assert (outside.secrets.values, outside.intents()) == ({secret["id"]: version}, 0)
        if not crash.happened:
            break
    assert was_ahead


def test_the_sweep_survives_a_crash_at_each_step(outside, monkeypatch):
    secret = outside.api.new_secret(value="old")
    for step in itertools.count():
        with monkeypatch.context() as patch:
            patch.setattr(outside.secrets, "update", down)
            for value in "new", "newer":  # the second must not take the first's value for the old one
                assert outside.api.patch(f"secrets/{secret['id']}", {"value": value}).status == 503
                outside.secrets.values[secret["id"]] = value  # it lands late
        outside.live.sql("UPDATE occ.storage_intents SET created_at = '2000-01-01'")
        with outside.crashing(step) as crash:
            outside.live.run(outliving(settling.sweep(outside.live.plane)))
        outside.sweep()
        assert (outside.secrets.values, outside.intents()) == ({secret["id"]: "old"}, 0)
        if not crash.happened:
            break


def test_a_failed_commit_is_undone_at_once(outside):
    secret = outside.api.new_secret(value="old")
    assert outside.api.post("secrets", {"name": secret["name"], "value": "twin"}).status == 409
    with outside.live.audit_outage():
        assert outside.api.patch(f"secrets/{secret['id']}", {"value": "new"}).status == 503
        assert outside.api.delete(f"secrets/{secret['id']}").status == 503
    assert (outside.secrets.values, outside.intents()) == ({secret["id"]: "old"}, 0)


def test_a_write_that_lands_after_its_deadline_is_collected(outside, monkeypatch):
    on_its_way = []

    async def hang(secret, value):
        on_its_way.append(secret.id)
        await asyncio.Future()

    monkeypatch.setattr(writes, "WRITE_SECONDS", 3)
    monkeypatch.setattr(outside.secrets, "create", hang)
    assert "no answer in time" in outside.api.post("secrets", {"name": "a", "value": "v"}).message
    outside.sweep(later=False)
    outside.secrets.values[on_its_way[0]] = "v"
    outside.sweep()
    assert (outside.secrets.values, outside.intents()) == ({}, 0)


def pause_after(outside, monkeypatch, name):
    """Returns two events: the Driver has done that call, and it may answer."""
    call, done, go_on = getattr(outside.secrets, name), threading.Event(), threading.Event()

    async def slow(*arguments):
        result = await call(*arguments)
        done.set()
        await asyncio.to_thread(go_on.wait, 30)
        return result

    monkeypatch.setattr(outside.secrets, name, slow)
    return done, go_on


def test_the_sweep_waits_for_a_slow_writer(outside, monkeypatch):
    stored, go_on = pause_after(outside, monkeypatch, "create")
    with ThreadPoolExecutor() as pool:
        creating = pool.submit(outside.api.new_secret, value="slow")
        assert stored.wait(30)
        sweeping = pool.submit(outside.sweep)
        until(lambda: outside.live.sql("SELECT FROM pg_locks WHERE NOT granted"))
        go_on.set()
        sweeping.result()
        assert outside.secrets.values == {creating.result()["id"]: "slow"}


def test_a_writer_that_lost_its_lock_cannot_commit(outside, monkeypatch):
    stored, go_on = pause_after(outside, monkeypatch, "create")
    with ThreadPoolExecutor() as pool:
        creating = pool.submit(outside.api.post, "secrets", {"name": "a", "value": "v"})
        assert stored.wait(30)
        own = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        outside.live.sql(f"SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND {own}")
        outside.sweep()
        go_on.set()
        assert creating.result().status == 503
    assert (outside.api.get("secrets").data, outside.secrets.values) == ([], {})


def test_a_worker_collects_what_an_outage_left_and_spares_what_is_not_ours(outside, monkeypatch):
    ours, swapped = outside.api.new_secret("ours"), outside.api.new_secret("swapped")
    delete = outside.secrets.delete
    monkeypatch.setattr(outside.secrets, "delete", down)
    assert [outside.api.delete(f"secrets/{each['id']}").status for each in (ours, swapped)] == [204, 204]
    outside.sweep()
    assert outside.intents() == 2

    async def choosy(secret):
        if secret.id == swapped["id"]:
            raise ScopeViolationError("Not ours.")
        await delete(secret)

    monkeypatch.setattr(outside.secrets, "delete", choosy)
    with outside.live.working():
        until(lambda: not outside.intents())
    assert list(outside.secrets.values) == [swapped["id"]]


def test_a_driver_that_needs_the_location_is_never_asked_without_it(outside, monkeypatch):
    monkeypatch.setattr(outside.secrets, "deletes_without_location", False)
    with outside.live.audit_outage():
        outside.api.post("secrets", {"name": "a", "value": "located"})
    monkeypatch.setattr(outside.secrets, "create", then_failing(outside.secrets.create))
    outside.api.post("secrets", {"name": "a", "value": "lost"})
    outside.sweep()
    assert (list(outside.secrets.values.values()), outside.intents()) == (["lost"], 0)


def test_new_hosts_must_hold_for_what_is_running_or_being_deployed(outside):
    api, secret = outside.api, outside.api.new_secret(value="old")
    path, narrowed = f"secrets/{secret['id']}", {"value": "new", "allowedHosts": [ELSEWHERE]}
    agent = api.new_keyed_agent(secret)
    revision = api.deploy(agent)
    assert api.patch(path, narrowed).outcome == (409, "RESOURCE_CONFLICT")

    with outside.live.working():
        api.finished(revision)
        refusal = api.patch(path, narrowed).message
        assert all(word in refusal for word in (agent["id"], HOST, "Stop or redeploy"))
        assert (outside.secrets.values, outside.intents()) == ({secret["id"]: "old"}, 0)
        assert api.patch(path, {"value": "new", "allowedHosts": [HOST]}).status == 200
        api.post(f"agents/{agent['id']}/stop")
        outside.live.settle()
    assert api.patch(path, narrowed).status == 200


def test_a_deploy_cannot_slip_past_an_update_of_the_hosts(outside, monkeypatch):
    api, secret = outside.api, outside.api.new_secret()
    path, agent = f"secrets/{secret['id']}", api.new_keyed_agent(secret)
    written, go_on = pause_after(outside, monkeypatch, "update")
    with ThreadPoolExecutor() as pool:
        updates = []

        async def update_meanwhile(_):
            updates.append(pool.submit(api.patch, path, {"value": "new", "allowedHosts": [ELSEWHERE]}))
            return await asyncio.to_thread(written.wait, 30)

        monkeypatch.setattr(outside.live.compute, "has_runtime_credentials", update_meanwhile)
        answer = api.post(f"agents/{agent['id']}/deploy")
        go_on.set()
        assert (answer.status, updates[0].result().status) == (409, 200)
    assert f"do not include {HOST}" in answer.message


@pytest.mark.parametrize("fault", [NotReadyError("Waiting"), ScopeViolationError("Someone else's.")])
def test_a_namespace_that_never_became_ready_can_be_deleted(outside, monkeypatch, fault):
    outside.live.compute.fail("ensure_namespace", fault)
    team = replace(outside.api, namespace_id=outside.api.post("/namespaces", {"name": some_id("team")}).data["id"])
    wanted = {"kind": "agent", "values": model_config()}
    with monkeypatch.context() as patch:
        for name in "create", "delete":
            patch.setattr(outside.configurations, name, down)
        assert team.post("configurations", wanted).outcome == (503, "DEPENDENCY_UNAVAILABLE")
        with outside.live.working():
            if isinstance(fault, ScopeViolationError):
                until(lambda: team.get("").data["status"] == "failed")
                assert team.post("configurations", wanted).outcome == (409, "NAMESPACE_NOT_READY")
            assert team.delete("").status == 202
            until(lambda: team.get("").status == 404)
    outside.sweep()
    assert outside.intents() == 0


def test_an_adopted_namespace_is_given_back_with_no_orphan(outside, monkeypatch):
    outside.live.compute.adopts_namespaces = True
    made = outside.api.post("/namespaces", {"name": "team", "existingNamespace": "theirs"}).data
    team, left = replace(outside.api, namespace_id=made["id"]), []
    outside.live.compute.before["delete_namespace"] = lambda _: left.append(dict(outside.secrets.values))
    monkeypatch.setattr(outside.secrets, "create", then_failing(outside.secrets.create))
    with outside.live.working():
        outside.live.settle()
        assert team.post("secrets", {"name": "a", "value": "v"}).status == 503
        assert outside.secrets.values
        team.delete("")
        outside.live.settle()
    assert left == [{}]
