"""The Slack Driver, over TLS and through our CONNECT proxy to a stand-in for Slack."""

import pytest
from aiohttp import web

from clawplane.contracts.channel import ChannelCredentialError, ChannelLookupError
from clawplane.drivers.slack.api import MAX_REPLY_BYTES
from clawplane.proxy.slack import SlackProxy
from clawplane.schemas.channels import DirectorySearch
from tests.support.background import in_background
from tests.support.network import free_port
from tests.support.slack import APP_TOKEN, BOT_TOKEN, WHO, FakeSlack, refusal


@pytest.fixture
def slack(tmp_path):
    with in_background(FakeSlack().serving(tmp_path)) as slack:
        slack.patient = slack.driver(call_seconds=60, total_seconds=120)
        yield slack


async def look_up(slack, kind="users", token=BOT_TOKEN, driver=None, **search):
    return await (driver or slack.patient).lookup_directory(token, DirectorySearch(kind=kind, **search))


async def failure(*arguments, **options):
    with pytest.raises(ChannelLookupError) as raised:
        await look_up(*arguments, **options)
    assert "recognisable" not in str(raised.value)
    return raised.value


@pytest.mark.parametrize(("query", "most_pages"), [(None, 1), ("PERSON", 3), ("n 1", 3), ("@person44", 3), ("?", 3)])
async def test_paging_gives_each_match_once(slack, query, most_pages):
    found, cursor = [], None
    while True:
        slack.calls.clear()
        page = await look_up(slack, query=query, cursor=cursor)
        found += [each.id for each in page.candidates]
        assert slack.calls[0] == "auth.test"
        assert (len(page.candidates) <= 100, len(slack.calls) - 1 <= most_pages) == (True, True)
        assert page.complete == (page.next_cursor is None)
        if not (cursor := page.next_cursor):
            break

    wanted = (query or "").lower().removeprefix("@")
    assert found == [f"U{n:05}" for n in range(450) if n != 7 and wanted in f"person{n}\nperson {n}"]
    assert set(slack.tunnels) == {"slack.com"}


async def test_a_page_holds_names_and_nothing_else(slack):
    slack.people[0]["profile"]["display_name"] = "Zoë\x00\ud800\u202e" + "x" * 500

    assert (await look_up(slack, "channels", query="#")).model_dump() == {
        "workspaceId": "T0ACME",
        "workspaceName": "Acme",
        "candidates": [{"id": "C0GENERAL", "name": "general"}, {"id": "C0BOARD", "name": "board"}],
        "complete": True,
    }
    first, second, *_ = (await look_up(slack)).candidates
    assert first.display_name == "Zoë\ufffd\ufffd\ufffd" + "x" * 194
    assert second.model_dump() == {"id": "U00001", "name": "person1", "displayName": "Person 1"}


async def test_ids_are_named_five_at_a_time_and_what_is_gone_is_left_out(slack):
    ids = [f"U{number:05}" for number in range(17, -1, -1)]
    page = await look_up(slack, ids=[*ids, "U0NOBODY", "a&b=c"])

    assert [each.id for each in page.candidates] == [each for each in ids if each != "U00007"]
    assert (page.complete, slack.most_at_once <= 5, slack.calls.count("users.info")) == (True, True, 19)
    assert [each.name for each in (await look_up(slack, "channels", ids=["C0OLD", "C0BOARD"])).candidates] == ["board"]


def answering(status=200, text="", **headers):
    return lambda: web.Response(status=status, text=text, headers=headers)


def listing(**reply):
    return lambda: web.json_response({"ok": True, **reply})


FAULTS = {
    "429": (answering(429, **{"retry-after": "7"}), "rate_limited"),
    "ratelimited": (lambda: refusal("ratelimited"), "rate_limited"),
    "500": (answering(500, BOT_TOKEN), "unavailable"),
    "503": (answering(503), "unavailable"),
    "internal error": (lambda: refusal("internal_error"), "unavailable"),
    "revoked": (lambda: refusal("token_revoked"), "credentials_rejected"),
    "scope": (lambda: refusal("missing_scope"), "missing_scope"),
    "unknown error": (lambda: refusal(BOT_TOKEN), "invalid_response"),
    "redirect": (answering(307, location="/api/followed"), "invalid_response"),
    "empty": (answering(), "invalid_response"),
    "a page": (answering(text="<html>"), "invalid_response"),
    "a list": (answering(text="[]"), "invalid_response"),
    "deep": (answering(text="[" * 100_000), "invalid_response"),
    "huge": (
        listing(**WHO | {"members": [], "user": {"id": "U1"}, "padding": "x" * MAX_REPLY_BYTES}),
        "invalid_response",
    ),
    "only ok": (listing(), "invalid_response"),
    "no ID": (listing(members=[{"name": "a"}], user=[]), "invalid_response"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_each_fault_of_each_call_has_its_reason(slack, fault):
    respond, reason = FAULTS[fault]
    for method, search in ("auth.test", {}), ("users.list", {}), ("users.info", {"ids": ["U1", "U2"]}):
        slack.instead = {method: respond}
        error = await failure(slack, **search)
        assert (method, error.reason, error.retry_after) == (method, reason, 7 if fault == "429" else None)
    assert "followed" not in slack.calls


async def test_what_is_wrong_with_a_cursor_or_a_token(slack):
    assert [(await failure(slack, cursor=each)).reason for each in ("made up", "0:stale")] == ["invalid_cursor"] * 2
    slack.instead = {"users.list": listing(members=[], response_metadata={"next_cursor": "round"})}
    assert (await failure(slack, query="a")).reason == "invalid_response"
    slack.instead = {"auth.test": listing(team_id="T0ACME", user_id="U1")}
    assert (await failure(slack)).reason == "credentials_rejected"

    slack.reset()
    for token in "sk-recognisable", APP_TOKEN, f"{BOT_TOKEN}\r\nx: y":
        assert (await failure(slack, token=token)).reason == "credentials_rejected"
    assert slack.tunnels == []
    assert (await look_up(slack, token=f" {BOT_TOKEN}\n")).candidates


async def test_silence_and_a_broken_way_there_are_outages(slack):
    async def loopback(host):
        return [("127.0.0.1", free_port())]

    async with SlackProxy(resolve=loopback).serving("127.0.0.1", 0) as strict:
        for options, words in [
            ({"proxy_url": f"http://127.0.0.1:{free_port()}"}, "no tunnel"),
            ({"proxy_url": f"http://127.0.0.1:{strict}"}, "no tunnel"),
            ({"extra_ca_path": None}, "not trusted"),
        ]:
            error = await failure(slack, driver=slack.driver(**options))
            assert (error.reason, words in error.message, slack.calls) == ("unavailable", True, [])

    slack.instead = {"auth.test": None}
    for limit in "call_seconds", "total_seconds":
        error = await failure(slack, driver=slack.driver(**{limit: 0.1}))
        assert (error.reason, "in time" in error.message) == ("unavailable", True)


BOT, APP = {"source": "env", "provider": "default", "id": "BOT"}, "${APP}"
BOTH = {"botToken": BOT, "appToken": APP}
BOUND = {"BOT": BOT_TOKEN + "\n", "APP": APP_TOKEN, "OLD": "xoxb-revoked"}


@pytest.mark.parametrize(
    ("config", "outcome", "asked"),
    [
        (BOTH, None, 1),
        ({"botToken": BOT, "mode": "http"}, None, 1),
        ({"appToken": APP, "postAs": "user"}, None, 0),
        ({"enabled": False, "botToken": "xoxb-literal"}, None, 0),
        (BOTH | {"accounts": {"a": {}, "off": {"enabled": False, "botToken": "${OLD}"}}}, None, 1),
        ({"appToken": APP, "accounts": {"a": {"botToken": BOT}}}, None, 1),
        ("nonsense", None, 0),
        ({}, "binding_required appToken", 0),
        (BOTH | {"botToken": BOT_TOKEN}, "binding_required botToken", 0),
        (BOTH | {"botToken": "${UNBOUND}"}, "binding_required botToken", 0),
        (BOTH | {"botToken": BOT | {"source": "file"}}, "binding_required botToken", 0),
        ({"accounts": {"a": {"appToken": APP}}}, "binding_required accounts.a.botToken", 0),
        ({"botToken": APP, "appToken": BOT}, "role_mismatch appToken", 0),
        (BOTH | {"accounts": {"a": {"botToken": APP}}}, "role_mismatch accounts.a.botToken", 0),
        (BOTH | {"accounts": {"a": {"botToken": "${OLD}"}}}, "credentials_rejected accounts.a.botToken", 1),
        (BOTH | {"botToken": "${OLD}", "accounts": {"a": {"botToken": BOT}}}, "credentials_rejected botToken", 2),
    ],
)
async def test_the_tokens_of_each_enabled_account_are_checked(slack, config, outcome, asked):
    async def read(variable):
        return BOUND.get(variable)

    found = None
    try:
        await slack.patient.validate_credentials({"channels": {"slack": config}}, read)
    except ChannelCredentialError as error:
        found = f"{error.reason} {'.'.join(error.path[2:])}"
    assert (found, slack.calls) == (outcome, ["auth.test"] * asked)
