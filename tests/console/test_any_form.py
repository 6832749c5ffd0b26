"""Whatever is typed into a form or an address, or was stored through the API, the console has a page or a message."""

import itertools
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urlencode

import pytest

from clawplane.console.pages import PAGES
from clawplane.openclaw.values import with_defaults
from tests.conftest import FENCED
from tests.console.test_pages import FORM
from tests.support import oddities
from tests.support.full_plane import PASSWORD, Scene, fresh, full_plane, no_surprise
from tests.support.good_requests import body_for
from tests.support.needs import need
from tests.support.oddities import some

pytestmark = pytest.mark.slow

IN_ADDRESSES = "against authError conversation cursor file group name namespace next preset range revision since"
TYPED = {"email": "ada@example.test", "password": PASSWORD, "again": PASSWORD, "usd": "20", "model": "m1"}
ENDING = ("/logout", "/delete", "/remove", "/stop", "/settings/password")
CONFIG = {
    "agents": {"list": [{"id": "main", "default": True, "model": "acme/m1"}]},
    "channels": {
        "slack": {"enabled": False, "allowFrom": ["U00001"], "channels": {"C0GENERAL": {}}, "accounts": {"a": {}}},
        "telegram": {"enabled": False, "allowFrom": ["1"], "groups": {"-1": {}}},
    },
    "env": {"vars": {"A": "a"}},
    "gateway": {"controlUi": {"enabled": True, "basePath": "/ui"}},
    "logging": {},
    "models": {"providers": {"acme": {"headers": {"a": "a"}, "apiKey": "${KEY}"}}},
    "plugins": {"allow": ["a"], "entries": {"a": {"enabled": True}}},
    "tools": {"deny": ["a"]},
}


@dataclass
class Forms(HTMLParser):
    """Each address that a page's forms post to, and the fields as a person would leave them."""

    found: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)
    open: str | None = None

    def __post_init__(self):
        super().__init__()

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if tag == "form":
            self.fields = {}
        if target := given.get("data-post") or (given.get("method") == "post" and given["action"]):
            self.found[target] = self.fields
        if tag in ("input", "button", "select", "textarea") and (name := given.get("name")):
            self.fields[name] = given.get("value") or TYPED.get(name) or (fresh() if "required" in given else "")
            self.open = name if tag in ("select", "textarea") else None
        if tag == "option" and self.open and given.get("value"):
            self.fields[self.open], self.open = given["value"], None

    def handle_data(self, data):
        if self.open and self.lasttag == "textarea":
            self.fields[self.open], self.open = data.strip(), None


@pytest.fixture(scope="module")
def world(cluster, tmp_path_factory):
    need(FENCED, "These forms hold URLs, and this machine allows no network namespace to fence them with")
    with full_plane(cluster, tmp_path_factory.mktemp("plane")) as world:
        yield world


def addresses(scene, agent, start=""):
    paths = [page.path for page in PAGES if page.method == "GET" and page.path.startswith(start)]
    known = {"agentId": agent["id"], "upgradeId": "none"}
    return [f"/console/{path.format(**known)}?namespace={scene.api.namespace_id}" for path in paths]


def unhandled(answers):
    return [asked for asked, answer in answers if answer.status == 500]


def test_each_page_and_form_takes_odd_text(world):
    scene, forms = Scene(world), Forms()
    assert all([scene.snapshot, scene.webhook, scene.key, scene.group, scene.issued_account, scene.invitation])
    api, pages = scene.api, addresses(scene, scene.agent) + addresses(scene, scene.slack_agent, "agents/{agentId}/chan")
    texts = [*oddities.TEXTS, *oddities.CURSORS, *oddities.TIMES]

    def post(target, fields):
        world.live.sql("DELETE FROM occ.rate_limits; DELETE FROM occ.iam_restrictions")
        return api.post(target, raw=urlencode(fields, errors="surrogatepass").encode(), headers=FORM)

    def answers():
        for page in pages:
            yield page, (answer := api.get(page))
            forms.feed(answer.text)
        for page, *odd in some(itertools.product(pages, IN_ADDRESSES.split(), texts), 5, "addresses"):
            yield (page, odd), api.get(f"{page}&{urlencode([tuple(odd)], errors='surrogatepass')}")
        for number, (target, fields) in enumerate(forms.found.items()):
            if not target.partition("?")[0].endswith(ENDING) and "verb" not in fields:
                for name, text in some(itertools.product(fields, oddities.TEXTS), 1, number):
                    yield (target, name, text[:50]), post(target, fields | {name: text})

    with no_surprise():
        seen = list(answers())
        assert unhandled(seen) == []
    assert len(forms.found) > 40
    assert sum(answer.status == 204 for _, answer in seen) > 3


def test_a_config_of_any_shape_is_deployed_and_shown_or_else_refused(world):
    scene = Scene(world)
    api, agent, values = scene.api, scene.draft, with_defaults(scene.values, CONFIG)
    values["models"]["providers"]["acme"]["models"][0]["cost"] = {"input": 1, "output": 1}
    api.patch(f"agents/{agent['id']}", {"configurationId": agent["configurationId"], "modelProxy": "auto"})
    tabs = [each for each in addresses(scene, agent, "agents/{") if each.split("?")[0].endswith(("channels", "config"))]
    changes = [(path, odd) for path, value in oddities.places(values) for odd in oddities.anything_for(value)]

    def answers():
        for change in [((), values), *some(changes, 3, "config")]:
            saved = api.patch(
                f"configurations/{agent['configurationId']}", {"values": oddities.with_value(values, *change)}
            )
            yield change, saved
            if saved.status == 200:
                yield change, (deploy := api.post(f"agents/{agent['id']}/deploy"))
                if deploy.status == 202:
                    api.finished(deploy.data)
                yield from (((tab, change), api.get(tab)) for tab in tabs)
                yield ("native", change), api.get(f"agents/{agent['id']}/native-admin")

    with no_surprise():
        seen = list(answers())
        assert unhandled(seen) == []
    assert [answer.status for _, answer in seen[:2]] == [200, 202]


def test_a_preset_of_any_shape_makes_an_agent_or_a_message(world):
    scene = Scene(world)
    api, where = scene.api, f"namespace={scene.api.namespace_id}"
    preset = body_for(scene, "PresetCreate")
    settings = {name: value for name, value in body_for(scene, "AgentCreate").items() if name != "configurationId"}
    preset["template"]["agent"] = settings | preset["template"]["agent"]
    changes = [(path, odd) for path, _ in oddities.places(preset["template"]) for odd in oddities.SHAPES]

    def answers():
        for change in [((), preset["template"]), *some(changes, 3, "preset")]:
            saved = api.post("presets", {"name": fresh(), "template": oddities.with_value(preset["template"], *change)})
            yield change, saved
            if saved.status == 201:
                page = f"/console/agents/new?{where}&preset={saved.data['id']}"
                fields = {"name": fresh(), "var.name": fresh(), "provider": "openai", "model": "m1", "soul": "Hi"}
                yield change, api.post(page, raw=urlencode(fields).encode(), headers=FORM)
                yield change, api.get(page)

    with no_surprise():
        seen = list(answers())
        assert unhandled(seen) == []
    assert [answer.status for _, answer in seen[:3]] == [201, 204, 200]
