"""The console over plain HTTP."""

import asyncio
import html
import re
from urllib.parse import unquote, urlencode

import pytest

from clawplane.client.secrets import Secrets
from clawplane.console.pages import PAGES
from clawplane.console.pages.revisions import as_written
from clawplane.contracts import DependencyUnavailableError
from clawplane.control.presets.defaults import default_presets
from clawplane.openclaw.config import with_platform_logging
from clawplane.testing.waiting import until
from tests.support.api import some_id
from tests.support.plane import ADMIN

FORM = {"content-type": "application/x-www-form-urlencoded", "x-console": "true"}


def post(api, path, headers=None, **fields):
    return api.post(f"/console/{path}", raw=urlencode(fields).encode(), headers=FORM | (headers or {}))


def worked(answer):
    assert answer.status == 204, answer.text
    return unquote(answer.headers["x-notice"])


def etag_in(page):
    return html.unescape(re.search(r'name="etag" value="([^"]+)"', page)[1])


def member(api, email):
    account = {"email": email, "password": "p" * 12}
    assert api.signed_in(**ADMIN).post("/api/auth/accounts", account).status == 201
    return api.signed_in(**account)


def walk(person):
    """The text of each page and live part that links lead to. The values in a query tell no two apart."""
    pages, pending = {}, ["/console/agents"]
    while pending:
        url = pending.pop()
        if (kind := re.sub(r"=[^&]*", "", url)) not in pages:
            answer = person.get(url)
            assert (url, answer.status) in ((url, 200), (url, 307))
            pages[kind] = answer.text
            pending += map(html.unescape, re.findall(r'(?:href|data-live)="(/console/[^"]*)"', answer.text))
            pending += answer.headers.get_all("location", [])
    return pages


def test_a_stranger_is_sent_to_sign_in_and_only_ever_back_to_this_site(api):
    stranger = api.anonymous
    for page in PAGES:
        if not page.public:
            answer = stranger.send(page.method, f"/console/{page.path}", headers={"origin": api.url})
            assert (page.path, answer.headers["location"].partition("?")[0]) == (page.path, "/console/login")
    assert api.get("/console/agents").status == 303  # a service key is no session
    assert stranger.get("/console/?authError=github").headers["location"] == "/console/login?authError=github"
    assert stranger.get("/console/nowhere").status == stranger.get("/console/static/..%2Fapp.py").status == 404

    elsewhere = ["//evil.test", "/\\evil.test", "https://evil.test", "/\t/evil.test", "javascript:alert(1)"]
    for wanted, given in [("/console/secrets?a=b",) * 2, *((each, "/console/agents") for each in elsewhere)]:
        answer = post(stranger, f"login?{urlencode({'next': wanted})}", {"origin": api.url}, **ADMIN)
        assert answer.headers["x-location"] == given

    policy = stranger.get("/console/login").headers["content-security-policy"]
    assert set(re.findall(r"\S+(?=;|$)", policy)) == {"'self'", "'none'"}
    assert "frame-ancestors 'none'" in policy
    by_name = stranger.get("/console/login", headers={"host": "localhost"})
    assert by_name.headers["location"] == f"{api.url}/console/login"


def test_no_form_is_taken_from_another_site_and_none_breaks_on_bad_input(start_plane):
    live = start_plane(presets=default_presets())
    api, administrator = live.api, live.api.signed_in(**ADMIN)
    api.deployed(agent := api.new_agent())
    fields = (
        "name email who role permission values secret variable revision provider model days version verb token etag"
    )
    for page in sorted(
        (page for page in PAGES if page.method == "POST"), key=lambda page: page.path.endswith("delete")
    ):
        path = re.sub(r"\{\w+\}", some_id("sec"), page.path.replace("{agentId}", agent["id"]))
        assert post(administrator, path, {"origin": "http://localhost:1"}).status == 403
        for junk in ("", "\0é\n" * 300) if path != "logout" else ():
            answer = post(administrator, path, **dict.fromkeys(fields.split(), junk))
            assert (page.path, answer.status < 500 or answer.status in (501, 503)) == (page.path, True), answer.text
    for query in "cursor=x", "namespace=x", "revision=x&against=0", "preset=%00", "since=x", "file=..", "%ff":
        for page in (page for page in PAGES if page.method == "GET"):
            answer = administrator.get(f"/console/{page.path.format(agentId=agent['id'], upgradeId='x')}?{query}")
            assert (page.path, query, answer.status < 500) == (page.path, query, True)
    assert post(administrator, "secrets", name="big", value="x" * 1024 * 1024).status == 413
    assert post(administrator, "secrets?value=a%0Ab", name="in the address").status == 400
    assert administrator.post("/console/secrets", raw=b"name=%ff", headers=FORM).status == 400


@pytest.mark.parametrize("shared", ["namespace", "agent"])
def test_each_role_is_offered_only_what_it_may_see(live_plane, api, shared):
    api.deployed(agent := api.new_keyed_agent(api.new_secret("model-key")))
    api.new_agent("neighbour")
    api.new_namespace("elsewhere")
    for role in "user", "viewer", "editor", "owner":
        person, shares = member(api, f"{role}@example.test"), f"agents/{agent['id']}/shares"
        assert api.post(shares if shared == "agent" else "shares", {"email": f"{role}@example.test", "role": role}).data
        everything = "".join(walk(person).values())
        offered = {label: f">{label}<" in everything for label in ("Chat", "Config", "Deploy", "Sharing", "People")}
        assert (role, offered) == (
            role,
            {
                "Chat": role != "viewer",
                "Config": role != "user",
                "Deploy": role in ("editor", "owner"),
                "Sharing": role == "owner",
                "People": False,
            },
        )
        assert ("neighbour" in everything, "elsewhere" in everything) == (shared == "namespace", False)
    assert [event["action"] for event in live_plane.events() if event["outcome"] == "denied"] == []


def test_a_page_outlasts_an_agent_that_is_deleted_while_it_is_put_together(api, monkeypatch):
    path, get = f"agents/{api.new_keyed_agent(api.new_secret())['id']}", Secrets.get

    async def overtaken(*arguments):
        secret = await get(*arguments)
        await asyncio.to_thread(until, lambda: api.delete(path).status == 404)
        return secret

    monkeypatch.setattr(Secrets, "get", overtaken)
    assert ">A deleted Agent<" in api.signed_in(**ADMIN).get("/console/secrets").text


def test_the_revisions_are_shown_while_the_draft_cannot_be_read(live_plane, api, monkeypatch):
    api.deployed(agent := api.new_agent())

    async def down(*_):
        raise DependencyUnavailableError("The store is away.")

    monkeypatch.setattr(live_plane.plane.drivers.configuration, "read", down)
    assert api.get(f"configurations/{agent['configurationId']}").status == 503
    assert api.signed_in(**ADMIN).get(f"/console/agents/{agent['id']}/revisions").status == 200


def test_forms_make_the_changes_that_they_name(api):
    administrator, agent, secret = api.signed_in(**ADMIN), api.new_agent(values={"tools": {}}), api.new_secret()
    own, first = f"agents/{agent['id']}", api.deployed(agent)
    draft = f"configurations/{agent['configurationId']}"

    worked(post(administrator, f"{own}/config/variables", variable="TOKEN", secret=secret["id"]))
    worked(post(administrator, f"{own}/config/key", secret=secret["id"]))
    assert api.get(draft).data["secretBindings"]["TOKEN"]["source"] == api.agent(agent)["harnessAuth"]["source"]
    etag = api.get(draft).headers["etag"]
    assert "revision 2" in worked(
        post(administrator, f"{own}/config", values="\ufeff{a: 1,}\r\n", etag=etag, then="deploy")
    )
    assert post(administrator, f"{own}/revisions/copy", revision=first["id"], etag=etag).status == 412
    etag = etag_in(administrator.get(f"/console/{own}/revisions").text)
    worked(post(administrator, f"{own}/revisions/copy", revision=first["id"], etag=etag))
    worked(post(administrator, f"{own}/config/variables", variable="TOKEN"))
    assert (api.get(draft).data["values"], api.get(draft).data.get("secretBindings", {})) == ({"tools": {}}, {})
    assert as_written(with_platform_logging({"logging": {"file": "a"}}, "info")) == {"logging": {"file": "a"}}

    worked(post(administrator, f"secrets/{secret['id']}", value="next", hosts="A.test, b.test"))
    assert api.get(f"secrets/{secret['id']}").data["allowedHosts"] == ["a.test", "b.test"]

    person = member(api, "member@example.test")
    worked(post(administrator, "groups", name="Support"))
    [group] = api.get("/iam/groups").data
    worked(post(administrator, f"groups/{group['id']}/members", email="member@example.test"))
    worked(post(administrator, f"{own}/shares", who="Support", role="user"))
    question = {"subject": "member@example.test", "permission": "agent:chat", "resource": agent["id"]}
    assert "through the Group Support" in post(administrator, "access/explain", **question).text
    worked(post(administrator, "access/restrictions", permission="agent:chat"))
    assert "<strong>Denied." in post(administrator, "access/explain", **question).text
    worked(post(administrator, f"access/restrictions/{api.get('iam/restrictions').data[0]['id']}/delete"))
    assert person.chat(agent).status == 200

    change = {"current": "p" * 12, "password": "q" * 12}
    assert "differ" in post(person, "settings/password", **change, again="r" * 12).text
    worked(post(person, "settings/password", **change, again="q" * 12))
    person, account = api.signed_in("member@example.test", "q" * 12), api.get("/api/auth/accounts").data[1]
    worked(post(administrator, f"people/{account['id']}", verb="disable", version=account["version"]))
    assert person.chat(agent).status == 401
