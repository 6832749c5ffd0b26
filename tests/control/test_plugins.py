"""The plugin routes and policies, with each Driver. ChatGPT's catalog is a stand-in."""

import json
import logging
from dataclasses import replace

import pytest

from clawplane.drivers.plugin.codex import CodexPlugins
from clawplane.drivers.plugin.openclaw import OpenClawPlugins
from clawplane.drivers.plugin.options import CodexPluginOptions
from clawplane.schemas.deployments import DeploymentWarning
from tests.client.shared_plane import live_plane, shared_plane
from tests.support.background import in_background
from tests.support.chatgpt import jwt
from tests.support.plugin_catalog import ACCOUNT, TOKEN, PluginCatalog, directory_item
from tests.support.plugin_plane import select_driver
from tests.support.plugins import DIFFS

__all__ = ["live_plane", "select_driver", "shared_plane"]

LINEAR = "codex-plugin:linear@openai-curated-remote"
ON = {"enabled": True}
CODEX = {"agents": {"defaults": {"model": "openai/gpt", "models": {"openai/gpt": {"agentRuntime": {"id": "codex"}}}}}}


@pytest.fixture
def catalog(select_driver):
    with in_background(PluginCatalog().serving()) as catalog:
        select_driver(CodexPlugins(CodexPluginOptions(), catalog.client()))
        yield catalog


def edit(api, agent, **fields):
    return api.patch(f"agents/{agent['id']}", {"configurationId": agent["configurationId"], **fields})


def test_a_revision_freezes_its_plugins_and_its_deployment_keeps_the_warnings(
    live_plane, api, select_driver, monkeypatch
):
    select_driver(OpenClawPlugins("https://mirror.example.test/"))
    offered = api.get("/installation").data["capabilities"]
    [entry] = api.post("agents/plugins", {"q": " DIFF"}).data["plugins"]
    assert api.post("agents/plugins/details", {"pluginId": DIFFS}).data == entry
    assert entry["tools"] == [{"id": "diffs", "name": "diffs", "ownerId": "diffs"}]
    assert api.post("agents/plugins", {"q": "nothing"}).data == {"plugins": [], "nextCursor": None}
    assert api.post("agents/plugins", {"cursor": "2"}).details == {"/cursor": "INVALID_VALUE"}
    assert api.post("agents/plugins/details", {"pluginId": "other"}).status == 404

    plugins = {DIFFS: ON | {"toolDefaults": {"enabled": False, "approval": "none"}}}
    agent = api.new_agent(plugins=plugins)
    own = api.get(f"agents/{agent['id']}/plugins/capabilities").data
    assert own == offered["pluginPolicies"] | {"discoveryCredential": offered["pluginDiscovery"]["credential"]}

    async def missing(revision):
        return [DeploymentWarning(code="PLUGIN_INSTALL_FAILED", plugin_id=each) for each in revision.plugins]

    monkeypatch.setattr(live_plane.compute, "plugin_warnings", missing)
    first = api.deployed(agent)
    running = live_plane.compute.serving[agent["id"]]
    assert first["plugins"] == {
        "driver": {"id": "occ-plugin", "implementation": "occ/openclaw-plugin"},
        "plugins": plugins,
    }
    assert ("tools" in first["configuration"], running.configuration["tools"]["deny"]) == (False, ["diffs"])
    assert live_plane.compute.launches[first["id"]].npm_registry == "https://mirror.example.test/"

    edit(api, agent, plugins={})
    second = api.deployed(agent)
    assert ("plugins" in second, api.deployment(second)["warnings"]) == (False, [])
    assert api.deployment(first)["warnings"] == [{"code": "PLUGIN_INSTALL_FAILED", "pluginId": DIFFS}]

    def roll_back():
        return api.post(f"agents/{agent['id']}/rollback", {"revisionId": first["id"]})

    monkeypatch.setattr(live_plane.compute, "installs_plugins", False)
    assert "does not install plugins" in roll_back().message
    select_driver(None)
    assert "need the Driver occ-plugin" in roll_back().message
    select_driver(OpenClawPlugins())
    assert api.finished(roll_back().data)["warnings"] == api.deployment(first)["warnings"]
    assert api.delete(f"agents/{agent['id']}").status == 202
    live_plane.settle()
    assert live_plane.sql("SELECT FROM occ.plugin_warnings") == []


def test_a_policy_that_openclaw_cannot_enforce_is_refused_wherever_it_is_given(api, select_driver):
    saved_with_no_driver = api.new_agent("early", plugins={DIFFS: ON | {"toolDefaults": {"approval": "all_actions"}}})
    agent, approvers = api.new_agent(), [{"channel": "slack", "id": "U1"}]
    select_driver(OpenClawPlugins(), provisioning_modes=["embedded"])
    assert "provider_default or none" in api.post(f"agents/{saved_with_no_driver['id']}/deploy").message

    for field, selection in {
        "toolDefaults/approval": {"toolDefaults": {"approval": "write_actions"}},
        "toolDefaults/reviewer": {"toolDefaults": {"reviewer": "human"}},
        "tools/diffs/approval": {"tools": {"diffs": {"approval": "all_actions"}}},
        "tools/diffs/approvers": {"tools": {"diffs": {"approvers": []}}},
        "tools/exec": {"tools": {"exec": {"enabled": True}}},
        "approvers": {"approvers": approvers},
        "driverPolicy": {"driverPolicy": {"destructiveEnabled": False}},
    }.items():
        refused = edit(api, agent, plugins={DIFFS: ON | selection})
        assert list(refused.details) == [f"/plugins/{DIFFS}/{field}"]
    assert list(edit(api, agent, plugins={DIFFS: ON}, pluginApprovers=approvers).details) == ["/pluginApprovers"]
    assert "plugins" not in api.agent(agent)

    unknown = {"name": "new", "plugins": {LINEAR: ON}}
    created = api.post("agents", unknown | {"configurationId": agent["configurationId"]})
    job = {
        "requestId": agent["id"].replace("agt", "req"),
        "configuration": {"kind": "agent", "values": {}},
        "harnessAuth": {"method": "api_key", "source": api.new_secret()["ref"]},
    }
    assert (
        created.details
        == api.post("agents/provision", unknown | job).details
        == {f"/plugins/{LINEAR}": "INVALID_VALUE"}
    )

    at_odds = api.new_agent("at-odds", {"plugins": {"deny": ["diffs"]}}, plugins={DIFFS: ON})
    assert api.post(f"agents/{at_odds['id']}/deploy").outcome == (409, "RESOURCE_CONFLICT")
    dedicated = api.new_agent("dedicated", CODEX, executionMode="dedicated", plugins={DIFFS: ON})
    assert api.post(f"agents/{dedicated['id']}/deploy").outcome == (501, "NOT_IMPLEMENTED")


def test_codex_takes_only_the_policies_that_its_gateway_can_be_told(live_plane, api, catalog):
    agent = api.new_agent(values=CODEX, executionMode="dedicated")
    for field, plugins in {
        DIFFS: {DIFFS: ON},
        f"{LINEAR}/toolDefaults/approval": {LINEAR: ON | {"toolDefaults": {"approval": "all_actions"}}},
        f"{LINEAR}/toolDefaults/enabled": {LINEAR: ON | {"toolDefaults": {"enabled": False}}},
        f"{LINEAR}/tools/delete/enabled": {LINEAR: ON | {"tools": {"delete": {"enabled": False}}}},
        f"{LINEAR}/driverPolicy": {LINEAR: ON | {"driverPolicy": {"destructiveEnabled": "no"}}},
    }.items():
        assert list(edit(api, agent, plugins=plugins).details) == [f"/plugins/{field}"]
    edit(api, agent, plugins={LINEAR: ON | {"driverPolicy": {"destructiveEnabled": False}}})
    api.deployed(agent)
    assert (live_plane.compute.serving[agent["id"]].plugins, catalog.requests) == ([LINEAR], [])


def test_the_hosted_catalog_is_paged_and_read_with_each_kind_of_credential(live_plane, api, catalog):
    shown = {"logo_url": "javascript:alert(1)", "website_url": "https://a.test/", "short_description": "A\x1b[2J\nB"}
    catalog.plugins[1:4] = [
        directory_item("odd", shown),
        directory_item("off", status="DISABLED_BY_ADMIN", disabled_reason="disabled_by_admin"),
        directory_item("skills", apps=[]),
    ]
    first = api.post("agents/plugins", {"accessToken": TOKEN}).data
    rest = api.post("agents/plugins", {"accessToken": TOKEN, "cursor": first["nextCursor"]}).data
    linear, odd, off, skills, *_ = first["plugins"]
    assert (len(first["plugins"]), len(rest["plugins"]), rest["nextCursor"]) == (20, 5, None)
    assert (odd["description"], odd["websiteUrl"], "logoUrl" in odd) == ("A[2J B", "https://a.test/", False)
    assert [each["available"] for each in (linear, off, skills)] == [True, False, False]

    secret = api.new_secret(value=TOKEN + "\n")
    catalog.bearers.add("a-login-token")
    tokens = {"access_token": "a-login-token", "id_token": jwt(), "account_id": ACCOUNT}
    login = api.new_secret("login", json.dumps({"tokens": tokens}))
    agent = api.new_agent(harnessAuth={"method": "codex_pat", "source": secret["ref"]})
    found = [
        api.post("agents/plugins/details", {"pluginId": linear["remoteId"], "secretRef": secret["ref"]}).data,
        api.post("agents/plugins/details", {"pluginId": LINEAR, "oauthLogin": login["ref"]}).data,
        api.post(f"agents/{agent['id']}/plugins/details", {"pluginId": LINEAR}).data,
    ]
    assert found[0] == found[1] == found[2]
    assert [(each["id"], each["writes"]) for each in found[0]["tools"]] == [
        ("app_linear/issues%2Flist", False),
        ("app_linear/delete", True),
    ]
    for plugin_id in "plugin_absent", "../apps/batch", LINEAR.replace("linear", "line"):
        assert api.post("agents/plugins/details", {"pluginId": plugin_id, "accessToken": TOKEN}).status == 404
    assert live_plane.events("openclaw.agents.plugins.details")[-1]["resource"]["id"] == secret["id"]
    assert TOKEN not in json.dumps(live_plane.events())


def test_a_credential_goes_to_chatgpt_only_if_the_caller_may_send_it_there(live_plane, api, catalog):
    secret, limited = api.new_secret(value=TOKEN), api.new_secret("limited", TOKEN, allowedHosts=["other.test"])
    agent = api.new_agent(harnessAuth={"method": "codex_pat", "source": secret["ref"]})
    keyed = api.new_agent("keyed", harnessAuth={"method": "api_key", "source": secret["ref"]})
    principal_id, program = api.new_program()
    live_plane.grant(principal_id, "agent:create", "agent:read", "agent:update", namespace_id=api.namespace_id)
    rejected = 400, "PLUGIN_DISCOVERY_CREDENTIALS_REJECTED"

    assert program.post("agents/plugins", {"secretRef": secret["ref"]}).status == 403
    assert program.post(f"agents/{agent['id']}/plugins", {}).status == 403
    assert api.post("agents/plugins", {"secretRef": limited["ref"]}).status == 409
    assert api.post("agents/plugins", {"secretRef": secret["ref"], "accessToken": TOKEN}).details
    assert api.post(f"agents/{agent['id']}/plugins", {"accessToken": TOKEN}).details == {
        "/accessToken": "UNKNOWN_FIELD"
    }
    assert api.post(f"agents/{keyed['id']}/plugins", {}).outcome == rejected
    for body in {}, {"accessToken": "sk-an-api-key"}, {"accessToken": "at-a\r\nb: c"}, {"oauthLogin": secret["ref"]}:
        assert api.post("agents/plugins", body).outcome == rejected
    assert catalog.requests == []


def test_each_fault_of_the_hosted_catalog_has_its_answer_and_none_leaks_the_token(api, catalog, select_driver, caplog):
    caplog.set_level(logging.INFO)
    echo = json.dumps(directory_item("linear", {"short_description": TOKEN}) | {"chatgpt_account_id": TOKEN})
    faults = {
        (400, "CREDENTIALS_REJECTED"): [(401, TOKEN), (403, "")],
        (429, "RATE_LIMITED"): [(429, "")],
        (503, "UNAVAILABLE"): [(500, TOKEN), (503, ""), (302, "")],
        (503, "INVALID_RESPONSE"): [(200, body) for body in ("", "<html>", "[]", "[" * 10**5, " " * 2**23, echo)],
    }
    lookup = {"pluginId": LINEAR, "accessToken": TOKEN}
    for step in "whoami", "search", "plugin_linear", "batch":
        for (status, code), replies in faults.items():
            for reply in replies:
                catalog.fault = step, *reply
                answer = api.post("agents/plugins/details", lookup)
                assert (answer.outcome, TOKEN in answer.text) == ((status, f"PLUGIN_DISCOVERY_{code}"), False)
                assert answer.headers["retry-after"] == ("40" if status == 429 else None)
    for page in {}, {"plugins": [{}]}, {"plugins": [directory_item("a b")]}:
        catalog.fault = "search", 200, json.dumps(page)
        assert api.post("agents/plugins/details", lookup).outcome == (503, "PLUGIN_DISCOVERY_INVALID_RESPONSE")
    catalog.fault = "batch", 200, "{}"
    assert api.post("agents/plugins/details", lookup).data["tools"] is None

    catalog.fault = "whoami", None, ""
    select_driver(CodexPlugins(CodexPluginOptions(), replace(catalog.client(), seconds=0.2)))
    assert "within 0.2 s" in api.post("agents/plugins/details", lookup).message
    assert ("/moved" in catalog.requests, TOKEN in caplog.text) == (False, False)


def test_the_curated_catalog_needs_no_credential_and_calls_nobody(api, catalog, select_driver):
    select_driver(CodexPlugins(CodexPluginOptions(catalog_source="openai-curated"), catalog.client()))
    [entry] = api.post("agents/plugins", {"q": "linear", "accessToken": TOKEN}).data["plugins"]
    assert api.post("agents/plugins/details", {"pluginId": entry["remoteId"]}).data["id"] == LINEAR
    assert (api.get("/installation").data["capabilities"]["pluginDiscovery"], catalog.requests) == (
        {"credential": "none"},
        [],
    )
