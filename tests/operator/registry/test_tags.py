import asyncio

import pytest
from aiohttp import web

from clawplane.operator.registry import tags
from clawplane.operator.registry.logins import Login
from clawplane.operator.registry.repository import RegistryError
from clawplane.operator.registry.tags import list_tags, open_session
from clawplane.operator.registry.versions import newest
from tests.support.network import free_port
from tests.support.oci_registry import oci_registry

ROBOT = ("robot", "hush: ä")
LOGIN = Login(*ROBOT)


async def listed(address, login=None, *, also_plain=(), plain=True, name="team/app"):
    async with open_session() as session:
        return await list_tags(session, f"{address}/{name}", login, [address, *also_plain] if plain else also_plain)


async def refusal(address, login=None, **options):
    with pytest.raises(RegistryError) as caught:
        await listed(address, login, **options)
    message = str(caught.value)
    assert message.startswith(f"{address}/team/")
    assert "; " in message
    assert "\n" not in message
    assert "hush" not in message
    return message


def answering(status=200, headers=None, text='{"tags": ["1"]}', seen=None):
    async def handler(request):
        if seen is not None:
            seen.append(request.headers.get("Authorization"))
        return web.Response(status=status, headers=headers, text=text)

    return handler


def behind_basic(handler):
    async def guard(request):
        if request.headers.get("Authorization") == LOGIN.authorization():
            return await handler(request)
        return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="bearer of tags"'})

    return guard


async def test_the_newest_tag_is_on_the_second_page():
    with oci_registry(page_size=2, tokens=True) as registry:
        registry.push("team/app", "2026.7.1", "2026.8.1", "2026.9.6", "latest", "main")
        found = await listed(registry.address)
    assert found == ("2026.7.1", "2026.8.1", "2026.9.6", "latest", "main")
    assert newest(found, "2026.7.1") == "2026.9.6"


@pytest.mark.parametrize("tokens", [False, True], ids=["basic", "bearer"])
async def test_a_private_registry_over_https(tokens, monkeypatch):
    with oci_registry(login=ROBOT, tokens=tokens, tls=True) as registry:
        registry.push(f"{registry.address}/team/app", "1")
        address = registry.address
        assert "certificate is not trusted" in await refusal(address, LOGIN, plain=False)
        monkeypatch.setenv("SSL_CERT_FILE", str(registry.certificate))
        assert await listed(address, LOGIN, plain=False) == ("1",)
        assert "wants a login (HTTP 401)" in await refusal(address, plain=False)
        assert "refused the login (HTTP 401)" in await refusal(address, Login("robot", "hush"), plain=False)
        assert "no such repository (HTTP 404)" in await refusal(address, LOGIN, plain=False, name="team/typo")


async def test_plain_http_needs_the_owners_word():
    with oci_registry() as registry:
        registry.push("team/app", "1")
        assert "plain-HTTP" in await refusal(registry.address, plain=False, also_plain=["127.0.0.1"])
        assert await listed(registry.address) == ("1",)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"status": 403, "text": "hush"}, "denied access (HTTP 403)"),
        ({"status": 429, "text": "hush"}, "limits the rate of requests (HTTP 429)"),
        ({"status": 503, "text": "hush"}, "failed (HTTP 503)"),
        ({"status": 401}, "refused the login"),
        ({"status": 401, "headers": {"WWW-Authenticate": "Bearer"}}, "malformed"),
        ({"status": 307, "headers": {"Location": "/again"}}, "redirects more than 5 times"),
        ({"status": 307, "headers": {"Location": "http://[hush"}}, "malformed"),
        ({"headers": {"Link": "</again>; rel=next"}}, "100 pages"),
        ({"text": "<html>hush"}, "no list of tags"),
        ({"text": '{"tags": [1]}'}, "no list of tags"),
        ({"text": "[" * 100_000}, "no list of tags"),
        ({"text": " " * (8 * 2**20 + 1)}, "larger than 8 MiB"),
        ({"text": str({"tags": list(map(str, range(50_001)))}).replace("'", '"')}, "more than 50,000 tags"),
    ],
)
async def test_a_bad_answer_is_explained(serve, reply, expected):
    assert expected in await refusal(await serve(answering(**reply)), LOGIN)


async def test_a_registry_that_is_down_or_silent(serve, monkeypatch):
    assert "cannot be reached" in await refusal(f"127.0.0.1:{free_port()}")
    monkeypatch.setattr(tags, "MAX_SECONDS", 0.05)
    assert "did not list its tags in" in await refusal(await serve(lambda _: asyncio.Event().wait()))


@pytest.mark.parametrize(("text", "expected"), [('{"tags": null}', ()), ('{"tags": ["1", "2 x", "1"]}', ("1",))])
async def test_only_tags_are_returned(serve, text, expected):
    assert await listed(await serve(answering(text=text))) == expected


async def test_a_full_page_without_a_link_is_not_the_end(serve):
    names = [f"{number:04}" for number in range(1500)]

    async def handler(request):
        rest = [name for name in names if name > request.query.get("last", "")]
        return web.json_response({"tags": rest[: int(request.query["n"])]})

    assert list(await listed(await serve(handler))) == names


async def test_an_absolute_link_and_a_token_that_expires_between_pages(serve):
    asked = []

    async def realm(request):
        asked.append((dict(request.query), request.headers["Authorization"]))
        return web.json_response({"access_token": f"t{len(asked)}"})

    async def registry(request):
        page = request.query.get("page", "1")
        if request.headers.get("Authorization") != f"Bearer t{page}":
            challenge = f'Basic realm="x", bearer Realm="http://{other}/?a=b", service=hub'
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        link = {"Link": f'<{request.url.with_query(page=2)}>; rel="next"'} if page == "1" else {}
        return web.json_response({"tags": [page]}, headers=link)

    other = await serve(realm)
    assert await listed(await serve(registry), LOGIN, also_plain=[other]) == ("1", "2")
    assert asked == 2 * [({"a": "b", "scope": "repository:team/app:pull", "service": "hub"}, LOGIN.authorization())]


@pytest.mark.parametrize(
    ("status", "header", "value", "expected"),
    [
        (200, "Link", '<http://{}/>; rel="next"', "next page is at another address"),
        (401, "WWW-Authenticate", 'Bearer realm="http://{}/"', "without HTTPS"),
        (302, "Location", "http://{}/", "without HTTPS"),
    ],
)
async def test_an_address_that_is_not_allowed_is_never_called(serve, status, header, value, expected):
    seen = []
    other = await serve(answering(seen=seen))
    assert expected in await refusal(await serve(answering(status, {header: value.format(other)})), LOGIN)
    assert seen == []


async def test_a_redirect_to_another_origin_goes_without_the_login(serve):
    seen = []
    other = await serve(answering(seen=seen))
    address = await serve(behind_basic(answering(307, {"Location": f"http://{other}/"})))
    assert await listed(address, LOGIN, also_plain=[other]) == ("1",)
    assert seen == [None]


async def test_another_origins_challenge_is_not_answered(serve):
    seen = []
    realm = await serve(answering(seen=seen))
    other = await serve(answering(401, {"WWW-Authenticate": f'Bearer realm="http://{realm}/"'}))
    address = await serve(answering(307, {"Location": f"http://{other}/"}))
    assert "HTTP 401" in await refusal(address, LOGIN, also_plain=[other, realm])
    assert seen == []
