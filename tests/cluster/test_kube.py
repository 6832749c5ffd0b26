"""Watch caches and the Lease, on the real API server, through a connection that the tests can cut."""

import asyncio
from contextlib import aclosing, asynccontextmanager
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from clawplane.kube.api import Api, ApiError, connect
from clawplane.kube.cache import Cache, Watched
from clawplane.kube.kinds import CONFIG_MAP, LEASE, Key, Kind
from clawplane.kube.lease import Lease, LeaseLostError, Timing
from clawplane.operator.definitions import DEFINITION
from clawplane.testing.waiting import eventually
from tests.support.kubernetes import accepting_anything, kubectl
from tests.support.relay import relay

pytestmark = pytest.mark.cluster

QUICK = Timing(duration=12, renew_within=10, retry=0.5, release_within=30)


@pytest.fixture
async def line(kubeconfig, tmp_path):
    config = YAML(typ="safe").load(kubectl("config", "view", "--minify", "--flatten").stdout)
    cluster = config["clusters"][0]["cluster"]
    target = urlsplit(cluster["server"])
    async with relay(lambda: asyncio.open_connection(target.hostname, target.port)) as line:
        cluster |= {"server": f"https://127.0.0.1:{line.port}", "tls-server-name": target.hostname}
        YAML().dump(config, tmp_path / "kubeconfig")
        async with connect(tmp_path / "kubeconfig") as line.api:
            yield line


@asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    yield task
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() or isinstance(task.exception(), LeaseLostError)


@asynccontextmanager
async def watching(api, space, kind=CONFIG_MAP, **options):
    changes = []
    watched = Watched(
        kind,
        lambda document: document.get("data", {}),
        lambda key, *states: changes.append((key.name, *states)),
        **options,
    )
    cache = Cache(api, watched, [space.name])
    async with running(cache.run()):
        await cache.filled()
        yield cache, changes


async def test_a_cache_catches_up_after_an_outage(line, space):
    await space.config_map("goes", {"v": "1"})
    async with watching(line.api, space) as (cache, changes):
        line.cut()
        await space.delete(CONFIG_MAP, "goes")
        await space.config_map("comes", {"v": "2"})
        await eventually(lambda: line.refused)
        line.is_up = True

        await eventually(lambda: ("comes", None, {"v": "2"}) in changes)
        assert ("goes", {"v": "1"}, None) in changes
        assert cache.get(space.key("goes")) is None


async def has_forgotten_version_1(api, space):
    """A young API server may still hold every change since then, until more push the first out."""
    for number in range(20):
        await space.config_map("churn", {"v": str(number)})
    async with aclosing(api.watch(CONFIG_MAP.path(space.name), {}, since="1", metadata_only=True)) as changes:
        try:
            await anext(changes)
        except ApiError as error:
            return error.status == 410


async def test_a_cache_lists_again_when_its_version_has_expired(api, space, monkeypatch):
    await eventually(lambda: has_forgotten_version_1(api, space), 120)
    watch, statuses = Api.watch, []

    async def from_long_ago_at_first(api, path, query, *, since, **options):
        if not statuses:
            await space.delete(CONFIG_MAP, "goes")
            await space.config_map("stays", {"v": "2"})
        try:
            async for change in watch(api, path, query, since=since if statuses else "1", **options):
                yield change
        except ApiError as error:
            statuses.append(error.status)
            raise

    monkeypatch.setattr(Api, "watch", from_long_ago_at_first)
    monkeypatch.setattr("clawplane.kube.api._PAGE_SIZE", 1)
    for name in "goes", "stays", "same":
        await space.config_map(name, {"v": "1"})
    async with watching(api, space) as (_, changes):
        await eventually(lambda: ("goes", {"v": "1"}, None) in changes)

    assert statuses == [410]
    assert ("stays", {"v": "1"}, {"v": "2"}) in changes
    assert [change for change in changes if change[0] == "same"] == [("same", None, {"v": "1"})]


async def test_a_late_reply_does_not_bring_a_deleted_object_back(api, space):
    async with watching(api, space) as (cache, changes):
        reply = await space.put(CONFIG_MAP, data={"v": "1"})
        await space.delete(CONFIG_MAP)
        await eventually(lambda: ("a", {"v": "1"}, None) in changes)
        cache.note(reply)
        assert cache.get(space.key("a")) is None


async def test_an_optional_kind_may_be_installed_later(api, space):
    kind, appeared = Kind(f"{space.name}.example.test/v1", "Widget", "widgets", optional=True), asyncio.Event()
    async with watching(api, space, kind, appeared=appeared.set) as (cache, _):
        assert not cache.is_served(space.name)
        made = await api.create(DEFINITION, accepting_anything(kind), manager="test")
        await eventually(appeared.is_set)
        assert cache.is_served(space.name)
    await api.delete(DEFINITION, Key.of(made), uid=made["metadata"]["uid"])


async def lead(api, space, identity, leaders):
    async with Lease(api, space.key("lease"), identity, QUICK).held():
        leaders.append(identity)
        try:
            await asyncio.Future()
        finally:
            leaders.append(f"not {identity}")


async def test_a_leader_that_is_cut_off_stops_before_the_next_starts(api, line, space):
    leaders = []
    async with running(lead(line.api, space, "first", leaders)) as first:
        await eventually(lambda: leaders)
        async with running(lead(api, space, "second", leaders)):
            line.cut()
            await eventually(lambda: "second" in leaders)

            assert leaders == ["first", "not first", "second"]
            await asyncio.wait([first])
            assert isinstance(first.exception(), LeaseLostError)


async def test_a_leaders_own_timeout_is_no_lost_lease(api, space):
    with pytest.raises(TimeoutError):
        async with Lease(api, space.key("lease"), "first", QUICK).held():
            raise TimeoutError


async def test_a_leader_keeps_the_lease_while_it_runs_and_gives_it_up_when_it_stops(api, space):
    leaders, renewals, space.patience = [], set(), 120
    async with running(lead(api, space, "first", leaders)):
        await eventually(lambda: leaders)
        async with running(lead(api, space, "second", leaders)):
            outlasts = QUICK.duration / QUICK.retry + 5
            await space.until(
                LEASE, lambda lease: renewals.add(lease["spec"]["renewTime"]) or len(renewals) > outlasts, "lease"
            )
    assert leaders == ["first", "not first"]
    assert (await space.get(LEASE, "lease"))["spec"]["holderIdentity"] == ""


async def test_a_late_renewal_does_not_keep_a_leader_from_giving_up_the_lease(line, space, monkeypatch):
    get = line.api.get

    async def get_and_be_overtaken(*arguments):
        monkeypatch.undo()
        lease = await get(*arguments)
        await space.edit(LEASE, {"spec": {"renewTime": "2026-01-01T00:00:00.000000Z"}}, "lease")
        return lease

    async with Lease(line.api, space.key("lease"), "first", QUICK).held():
        monkeypatch.setattr(line.api, "get", get_and_be_overtaken)
    assert (await space.get(LEASE, "lease"))["spec"]["holderIdentity"] == ""
