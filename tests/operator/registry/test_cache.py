import asyncio

from aiohttp import web

from clawplane.operator.registry import cache
from clawplane.operator.registry.cache import TagCache
from clawplane.operator.registry.logins import Login
from clawplane.operator.registry.repository import RegistryError
from clawplane.testing.waiting import eventually
from tests.support.oci_registry import oci_registry


async def fetched(tags, repository, login=None):
    woken = asyncio.Event()
    assert tags.lookup(repository, login, woken.set) is None
    await asyncio.wait_for(woken.wait(), 30)
    return tags.lookup(repository, login, woken.set)


async def test_one_tenants_login_never_answers_for_another():
    with oci_registry(login=("robot", "right")) as registry:
        registry.push("app", "1")
        repository = f"{registry.address}/app"
        async with TagCache([registry.address]) as tags:
            assert await fetched(tags, repository, Login("robot", "right")) == ("1",)
            assert "refused the login" in str(await fetched(tags, repository, Login("robot", "wrong")))
            assert "wants a login" in str(await fetched(tags, repository))


async def test_callers_share_a_fetch_and_each_is_woken_once(serve):
    requests, woken = [], []

    async def handler(request):
        requests.append(request.path)
        return web.json_response({"tags": []})

    def wake():
        woken.append(True)

    address = await serve(handler)
    async with TagCache([address]) as tags:
        for callback in (lambda: 1 / 0, wake, wake):
            assert tags.lookup(f"{address}/app", None, callback) is None
        assert await fetched(tags, f"{address}/app") == ()
    assert (requests, woken) == (["/v2/app/tags/list"], [True])


async def test_errors_and_tags_are_dropped_each_after_their_time(serve, monkeypatch):
    replies = [web.Response(status=503), *(web.json_response({"tags": [tag]}) for tag in "12")]

    async def handler(_):
        if len(replies) == 2:
            monkeypatch.setattr(cache, "ERROR_SECONDS", 300)
            monkeypatch.setattr(cache, "TAGS_SECONDS", 0.01)
        return replies.pop(0)

    monkeypatch.setattr(cache, "ERROR_SECONDS", 0.01)
    address, outcomes = await serve(handler), []
    async with TagCache([address]) as tags:

        def wake():
            outcomes.append(tags.lookup(f"{address}/app", None, wake))

        def fetched_thrice():
            tags.lookup(f"{address}/app", None, wake)
            return len(outcomes) == 3

        await eventually(fetched_thrice)
    assert isinstance(outcomes[0], RegistryError)
    assert outcomes[1:] == [("1",), ("2",)]


async def test_a_slow_registry_holds_up_no_other(serve):
    async def answer(_):
        return web.json_response({"tags": ["1"]})

    slow, quick = await serve(lambda _: asyncio.Event().wait()), await serve(answer)
    async with TagCache([slow, quick]) as tags:
        for number in range(150):
            tags.lookup(f"{slow}/app{number}", None, lambda: None)
        assert await fetched(tags, f"{quick}/app") == ("1",)
        assert tags.lookup(f"{slow}/app0", None, lambda: None) is None


async def test_no_exception_escapes(monkeypatch):
    async with TagCache() as tags:
        assert "is no repository" in str(await fetched(tags, "Not A Name"))
        monkeypatch.setattr(cache, "list_tags", lambda *_: {}["hush"])
        outcome = await fetched(tags, "r.example/app")
    assert str(outcome) == "r.example/app: listing its tags failed with KeyError; report this as a bug"
