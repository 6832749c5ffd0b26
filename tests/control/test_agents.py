from clawplane.contracts import NotReadyError, Restriction
from clawplane.testing.waiting import until
from tests.support.api import some_id


def test_a_new_agent_is_a_stopped_draft(api):
    configuration_id = api.new_configuration()["id"]
    wanted = {"name": "helper", "configurationId": configuration_id, "initialWorkspaceFiles": {"SOUL.md": "Be brief."}}
    agent = api.post("agents", wanted).data

    assert agent == {
        "id": agent["id"],
        "namespaceId": api.namespace_id,
        "name": "helper",
        "servicePrincipalId": f"service-agent-{agent['id']}",
        "configurationId": configuration_id,
        "backendId": None,
        "harnessAuth": None,
        "executionMode": "embedded",
        "desiredRuntimeState": "stopped",
        "status": "active",
        "createdAt": agent["createdAt"],
    }
    assert api.get("agents").data == [agent]
    assert api.post("agents", wanted).outcome == (409, "RESOURCE_CONFLICT")


def test_what_a_draft_may_not_point_at(api):
    other, source_id = api.new_namespace("other"), some_id("cs")
    draft = {"name": "a", "configurationId": api.new_configuration()["id"]}
    foreign_key = {"method": "api_key", "source": other.new_secret()["ref"]}
    both = {"repositoryBindings": [], "repositoryAccess": {"defaultProfile": "git-read", "repositories": []}}

    def create(**fields):
        return api.post("agents", draft | fields)

    assert create(configurationId=other.new_configuration()["id"]).status == 404
    assert (create(backendId="none").status, create(credentialSources=[{"sourceId": source_id}]).status) == (404, 404)
    assert create(harnessAuth=foreign_key).details == {"/harnessAuth/source/namespaceId": "INVALID_VALUE"}
    assert create(harnessAuth={"method": "api_key"}).details == {"/harnessAuth/source": "REQUIRED"}
    assert list(create(harnessAuth={"method": "credential_source", "sourceId": source_id}).details) == [
        "/credentialSources"
    ]
    assert list(create(**both).details) == ["/repositoryAccess"]
    assert list(create(initialWorkspaceFiles={"../x": ""}).details) == ["/initialWorkspaceFiles/..~1x"]
    assert create(openclawVersion="latest").details == {"/openclawVersion": "INVALID_FORMAT"}


def test_a_patch_keeps_what_it_omits_and_clears_what_it_empties(api):
    settings = {
        "plugins": {"p": {"enabled": True}},
        "pluginApprovers": [{"channel": "slack", "id": "U1"}],
        "repositoryBindings": [{"repositoryRef": "app"}],
        "openclawVersion": "2026.9.5",
    }
    agent = api.new_agent(**settings)
    path, same = f"agents/{agent['id']}", {"configurationId": agent["configurationId"]}
    empties = {"plugins": {}, "pluginApprovers": None, "repositoryBindings": [], "openclawVersion": None}

    assert api.patch(path, same).data == agent
    assert api.patch(path, same | empties | {"harnessAuth": None}).data == {
        field: value for field, value in agent.items() if field not in settings
    } | {"harnessAuth": None}
    assert api.patch(path, same | {"name": "other"}).details == {"/name": "UNKNOWN_FIELD"}
    assert api.patch(path, same, headers={"if-match": '"1"'}).status == 412
    assert api.post(f"{path}/deploy", headers={"if-match": '"1"'}).status == 412


def test_replacing_a_key_needs_the_right_to_use_the_outgoing_one(api):
    secret, (principal_id, program) = api.new_secret(), api.new_program()
    agent = api.new_keyed_agent(secret)
    api.bind(principal_id, agent["id"], "agent:update")
    api.bind(principal_id, agent["configurationId"], "configuration:read")
    change = {"configurationId": agent["configurationId"], "harnessAuth": None}

    assert program.patch(f"agents/{agent['id']}", change).status == 403
    api.bind(principal_id, secret["id"], "secret:operate")
    assert program.patch(f"agents/{agent['id']}", change).status == 200


def test_a_service_account_stays_while_a_draft_uses_it(api):
    account = api.post("service-accounts", {"name": "team"}).data
    path, source = f"service-accounts/{account['id']}", {"kind": "service_account", "namespaceId": api.namespace_id}
    agent = api.new_agent(harnessAuth={"method": "codex_pat", "source": source | {"id": account["id"]}})
    stored = {"kind": "api_key", "secretRef": {"name": "n", "key": "k"}}

    assert api.patch(f"{path}/credential", stored).data == account | {"credential": {"kind": "api_key"}}
    assert (api.delete(path).status, api.post(f"agents/{agent['id']}/deploy").status) == (409, 409)
    api.patch(f"agents/{agent['id']}", {"configurationId": agent["configurationId"], "harnessAuth": None})
    assert (api.delete(path).status, api.get("service-accounts").data) == (204, [])


def test_stop_is_repeatable_and_a_deploy_resumes(live_plane, api):
    agent = api.new_agent()
    api.deployed(agent)
    for _ in range(2):
        assert api.post(f"agents/{agent['id']}/stop").data["desiredRuntimeState"] == "stopped"
        live_plane.settle()
        assert ("activeRevisionId" in api.agent(agent), live_plane.compute.serving) == (False, {})

    assert api.deployed(agent)["id"] == api.agent(agent)["activeRevisionId"]


def test_deleting_a_deployed_and_shared_agent_leaves_nothing(live_plane, api):
    secret, (principal_id, _) = api.new_secret(), api.new_program()
    agent = api.new_keyed_agent(secret)
    first, _ = api.deployed(agent), api.deployed(agent)
    api.bind(principal_id, agent["id"], "agent:read")
    api.bind(principal_id, first["id"], "agent_revision:read")
    bindings = sorted(binding["id"] for binding in api.get("iam/access-bindings").data)
    live_plane.add_policy(restrictions=[Restriction("r", "chat", "agent", resource_id=agent["id"])])

    assert api.delete(f"agents/{agent['id']}").status == 202
    until(lambda: api.get(f"agents/{agent['id']}").status == 404)

    assert (api.get("iam/access-bindings").data, live_plane.compute.serving) == ([], {})
    assert live_plane.events("reconcile")[-1]["details"]["removedAccessBindings"] == bindings
    assert live_plane.sql("SELECT FROM occ.iam_restrictions UNION ALL SELECT FROM occ.revisions") == []
    assert api.new_agent(agent["name"], configurationId=agent["configurationId"])
    assert api.delete(f"secrets/{secret['id']}").status == 204


def test_an_agent_that_is_being_deleted_can_be_read_but_not_changed(live_plane, api):
    agent = api.new_agent()
    path = f"agents/{agent['id']}"
    live_plane.compute.fail("delete_agent", NotReadyError("Draining"))
    assert api.delete(path).data == api.delete(path).data == api.agent(agent) == agent | {"status": "deleting"}

    writes = [
        api.post(f"{path}/deploy"),
        api.post(f"{path}/stop"),
        api.patch(path, {"configurationId": some_id("cfg")}),
    ]
    assert {answer.outcome for answer in writes} == {(409, "AGENT_DELETING")}
    assert len(live_plane.events("openclaw.agents.delete")) == 1


def test_one_unreadable_row_does_not_break_a_list(live_plane, api):
    broken, whole = api.new_agent("broken"), api.new_agent("whole")
    api.deployed(broken)
    live_plane.settle()
    live_plane.sql("""UPDATE occ.agents SET settings = '{"plugins": 7}' WHERE name = 'broken'""")
    live_plane.sql("""UPDATE occ.revisions SET content = (content::jsonb || '{"harness": 7}')::json""")
    unreadable = {"code": "SAVED_CONFIGURATION_UNREADABLE"}

    first, second = api.get("agents").data
    assert (first["configurationReadError"], second) == (unreadable | {"field": "plugins"}, whole)
    [revision] = api.get(f"agents/{broken['id']}/revisions").data
    assert revision["configurationReadError"] == unreadable | {"field": "harness"}
    assert api.post(f"agents/{broken['id']}/deploy").status == 409
    [namespace] = api.get("/installation/deployment-inventory").data["namespaces"]
    assert [each["id"] for each in namespace["agents"]] == [broken["id"], whole["id"]]

    repair = {"configurationId": broken["configurationId"], "plugins": {}, "harnessAuth": {"method": "runtime"}}
    assert "configurationReadError" not in api.patch(f"agents/{broken['id']}", repair).data
    assert "Set openclawVersion" in api.post(f"agents/{broken['id']}/deploy").message
    api.patch(f"agents/{broken['id']}", repair | {"openclawVersion": "2026.9.6"})
    assert api.deployed(broken)
