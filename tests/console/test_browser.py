"""The console in real Chromium, on a fake Compute Driver."""

import json
from asyncio import to_thread

import pytest
from playwright.async_api import expect

from clawplane.contracts import RevisionFailedError
from clawplane.control.auth.external.settings import ExternalSignIn
from clawplane.control.presets.defaults import default_presets
from clawplane.egress import EgressPolicy
from clawplane.testing.model_server import ModelServer
from tests.support.background import in_background
from tests.support.browser import chromium, fill, follow, person, picture, press, say, sees, sign_in
from tests.support.identity_providers import identity_providers
from tests.support.plane import ADMIN

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

MARKUP = '"><img src=x onerror=alert(1)></textarea><script>alert(2)</script>'
PLANTED = "img[src=x], main script"
# What a screen reader could not name.
UNNAMED = """() => [...document.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea, button, a")]
    .filter((it) => !(it.ariaLabel || it.labels?.length || it.matches("a, button") && it.textContent.trim()))
    .map((it) => it.outerHTML)"""


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture
def live_plane(start_plane):
    return start_plane(presets=default_presets(), egress=EgressPolicy(allow_loopback=True))


@pytest.fixture
async def page(browser, live_plane):
    async with person(browser) as page:
        await sign_in(page, live_plane.url, **ADMIN)
        yield page


async def test_markup_stays_text_and_each_page_fits_a_phone(page, live_plane, api):
    team = await to_thread(api.new_namespace, MARKUP)
    agent = team.new_keyed_agent(team.new_secret(MARKUP), name=MARKUP, initialWorkspaceFiles={"SOUL.md": f"\n{MARKUP}"})
    await to_thread(team.deployed, agent)
    team.patch(f"configurations/{agent['configurationId']}", {"values": {"env": {"NOTE": MARKUP}}})
    revision = await to_thread(team.deployed, agent)
    live_plane.compute.logs[revision["id"]] += [MARKUP]
    live_plane.compute.fail("prepare_revision", RevisionFailedError(MARKUP, code="CONFIGURATION_INVALID"))
    await to_thread(team.finished, team.deploy(agent))
    live_plane.gateway.reply = f"{MARKUP} `{MARKUP}` **{MARKUP}**\n```\n{MARKUP}\n```"
    api.post("/iam/groups", {"name": MARKUP})
    team.post("shares", {"group": MARKUP, "role": "user"})
    api.post("/api/auth/invitations", {"email": "member@example.test", "name": MARKUP})

    async def visit(path, query=""):
        answer = await page.goto(f"{live_plane.url}/console/{path}?namespace={team.namespace_id}{query}")
        assert (path, answer.status) == (path, 404 if path == "nowhere" else 200)

    async def check(name):
        assert (name, await page.locator(PLANTED).count(), await page.evaluate(UNNAMED)) == (name, 0, [])
        assert (name, await page.evaluate("document.documentElement.scrollWidth")) == (name, 375)
        await picture(page, f"phone-{name}")

    await page.set_viewport_size({"width": 375, "height": 740})
    await page.emulate_media(color_scheme="dark")
    own = f"agents/{agent['id']}"
    await visit(own)
    await say(page, MARKUP)
    await expect(page.locator(".assistant pre")).to_have_text(MARKUP)
    await check("chat")
    await visit(f"{own}/logs")
    await expect(page.get_by_role("region", name="Log lines")).to_contain_text(MARKUP)
    await check("logs")
    await visit(f"{own}/files")
    await expect(page.get_by_role("textbox", name="SOUL.md")).to_have_value(f"\n{MARKUP}")
    await check("files")
    await visit(f"{own}/revisions", "&revision=2")
    await expect(page.locator("ins").filter(has_text="NOTE")).to_contain_text(json.dumps(MARKUP))
    await check("revisions")
    for path in (
        *(f"{own}/{tab}" for tab in ("config", "sharing", "details")),
        *("agents", "agents/new", "secrets", "access", "keys", "audit", "namespaces", "people", "groups"),
        *("backends", "settings", "approve", "nowhere"),
    ):
        await visit(path)
        await check(path.rpartition("/")[2])
    await press(page, "Menu")
    await press(page, "Sign out")
    await page.wait_for_url("**/console/login")
    await check("login")


async def test_an_agent_is_made_from_a_preset_or_from_a_servers_models(page, live_plane, api):
    await picture(page, "no-agents")
    await follow(page, "New Agent")
    await follow(page, "Standard OpenClaw")
    await fill(page, **{"The Agent's name": "researcher", "An OpenAI API key": "sk-from-the-form"})
    await picture(page, "new-from-preset")
    await press(page, "Create and deploy")
    await sees(page, "openai/gpt-6-astra")

    await page.goto(f"{live_plane.url}/console/agents/new")
    with ModelServer(models=["small-1", "large-1"]) as model:
        await fill(page, Name="researcher", Provider="custom", Base_URL=model.base_url, API_key="wrong-key")
        await press(page, "Find models")
        await expect(page.get_by_role("alert")).to_contain_text("key")
        await fill(page, API_key="test-key", Instructions="Be brief.")
        await press(page, "Find models")
        await press(page, "large-1")
    await press(page, "Create and deploy")
    await sees(page, "name is taken")
    await picture(page, "new")
    assert (len(api.get("secrets").data), len(api.get("configurations").data)) == (1, 1)
    await fill(page, Name="support")
    await press(page, "Create and deploy")
    await sees(page, "custom/large-1")
    for tab in "Channels", "Plugins", "Repositories":  # which the form does not ask about
        await expect(page.get_by_role("navigation", name="support").get_by_role("link", name=tab)).to_be_visible()

    await follow(page, "Files")
    await expect(page.get_by_role("textbox", name="SOUL.md")).to_have_value("Be brief.\n")
    await page.get_by_role("textbox", name="SOUL.md").fill("Be brief.\nBe kind.\n")
    await press(page, "Save")
    await sees(page, "SOUL.md is saved.")
    await picture(page, "files")
    [agent] = api.get("agents?name=support").data
    assert api.get(f"agents/{agent['id']}/workspace/files/SOUL.md").data["content"] == "Be brief.\nBe kind.\n"

    await follow(page, "Config")
    editor = page.get_by_role("textbox", name="openclaw.json")
    await editor.fill("{oops")
    await press(page, "Save draft")
    await sees(page, "openclaw.json, line 1")
    api.patch(f"configurations/{agent['configurationId']}", {"values": {}})
    await editor.fill("{tools: {}, /* mine */}")
    await press(page, "Save draft")
    await sees(page, "Someone else has changed this")
    await expect(editor).to_have_value("{tools: {}, /* mine */}")


async def test_what_is_shown_once_can_be_copied_and_the_fleet_follows_by_itself(page, live_plane, api):
    agent = api.new_agent("support")
    await sees(page, "1 stopped")
    await to_thread(api.deployed, agent)
    await sees(page, "1 ready")

    await follow(page, "Service keys")
    await fill(page, Name="pipeline", Role="user")
    await press(page, "Create key")
    key = {"x-api-key": await page.get_by_label("The key", exact=True).input_value()}
    await picture(page, "new-key")
    await press(page, "Done")
    assert api.chat(agent, headers=key).status == 200
    await expect(page.get_by_role("row", name="pipeline")).to_contain_text("user")
    await picture(page, "keys")
    await press(page, "Revoke: pipeline", confirm="Revoke")
    await sees(page, "The key is revoked.")
    assert api.chat(agent, headers=key).status == 401

    live_plane.sql("DELETE FROM occ.sessions")
    await page.get_by_role("link", name="Secrets").click()
    await fill(page, Email=ADMIN["email"], Password="not the right password")
    await press(page, "Sign in")
    await sees(page, "The email or the password is wrong.")
    await picture(page, "login")
    await fill(page, Password=ADMIN["password"])
    await press(page, "Sign in")
    await press(page, "New Secret")
    await fill(page, Name="Slack bot token", Value=" xoxb-1\n")
    await picture(page, "new-secret")
    await press(page, "Store")
    await sees(page, "Slack bot token is stored.")

    await follow(page, "Agents")
    live_plane.sql("DELETE FROM occ.sessions")
    await page.wait_for_url("**/console/login?next=*")


async def test_a_provider_signs_a_person_in_and_back_to_the_page_they_asked_for(browser, start_plane, tmp_path):
    with in_background(identity_providers(tmp_path)) as providers:
        configured = {name: providers.settings(name, enrols=name == "oidc") for name in ("github", "google", "oidc")}
        external = ExternalSignIn(providers=configured, recovery_user_id="", recovery_only=True, tls=providers.trust)
        url = start_plane(external=external, worker=None).url
        async with person(browser, ignore_https_errors=True) as page:
            await page.goto(f"{url}/console/settings")
            await expect(page.get_by_label("Password")).to_be_hidden()
            await press(page, "Continue with GitHub")
            await sees(page, "Signing in with GitHub did not work")
            await picture(page, "external-sign-in")

            await page.goto(f"{url}/console/settings")
            await press(page, "Continue with single sign-on")
            await page.wait_for_url(f"{url}/console/settings*")
            await sees(page, providers.visitor.email)
