"""Backends, and what a process finds at its start that the Installation no longer fits."""

from dataclasses import replace
from types import SimpleNamespace

from clawplane.control.installation.checks import findings, stranded
from clawplane.schemas.installation import Backend

BACKENDS = [Backend(id="models", type="chatgpt"), Backend(id="shell", type="openshell")]


def test_an_agent_may_name_only_a_backend_that_is_there(start_plane):
    live = start_plane(backends=BACKENDS)
    api = live.api
    assert api.get("/backends").data == [{"id": "models", "type": "chatgpt"}, {"id": "shell", "type": "openshell"}]
    agent = api.new_agent(backendId="models")
    assert api.deployed(agent)["backendId"] == "models"
    edit = {"configurationId": agent["configurationId"], "backendId": "gone"}
    assert api.patch(f"agents/{agent['id']}", edit).status == 404

    live.sql("""UPDATE occ.agents SET settings = settings || '{"backendId": "gone"}'""")
    refusal = api.post(f"agents/{agent['id']}/deploy")
    assert (refusal.status, "backendId" in refusal.json["error"]["message"]) == (404, True)
    assert api.post(f"agents/{agent['id']}/stop").status == 202


def test_what_a_changed_installation_strands_is_named(start_plane):
    live = start_plane(backends=BACKENDS)
    live.api.new_agent()
    agents = sorted(live.api.new_agent(name=f"a{number}", backendId="models")["id"] for number in range(5))
    live.sql(
        "INSERT INTO occ.provider_accounts VALUES ('a', %s, 'sa_1', 'models', 'west', 'a', 'x', 'current', now())",
        live.namespace_id,
    )
    live.sql(
        "INSERT INTO occ.credential_sources (id, namespace_id, name, type, secret_ids, backend_id, driver_id, state,"
        " created_at) VALUES ('cs_1', %s, 'a', 'openai', '{}', 'shell', 'gateway', 'ready', now())",
        live.namespace_id,
    )

    def found(backends=BACKENDS, workspace="west", gateway="gateway"):
        drivers = replace(
            live.plane.drivers,
            service_account=workspace and SimpleNamespace(backend_id="models", workspace_id=workspace),
            credential_gateway=gateway and SimpleNamespace(id=gateway),
        )
        lines = live.run(stranded(replace(live.plane, backends=backends, drivers=drivers)))
        return [line.partition(": ")[2].partition(". ")[0] for line in lines]

    assert found() == found(workspace=None) == []
    assert found(workspace="east") == ["sa_1"]
    assert found(gateway="another") == ["cs_1"]
    assert found([], None, None) == [f"{', '.join(agents[:3])} and 2 more", "sa_1", "cs_1"]


def test_what_was_stored_under_another_driver_and_a_policy_that_cannot_work_are_named(start_plane):
    live = start_plane()
    api = live.api
    agent, secret = api.new_agent(), api.new_secret()
    webhook = api.post("webhooks", {"name": "a", "url": "http://127.0.0.1:1/"}).data
    api.deployed(agent)
    binding = api.bind(agent["servicePrincipalId"], secret["id"], "secret:operate")
    live.settle()
    assert live.run(findings(live.plane)) == []

    frozen = '{"compute": {"id": "compute-fake", "implementation": "other"}, "sandboxDriverId": "box"}'
    live.sql("UPDATE occ.revisions SET content = content::jsonb || %s", frozen)
    for table in "configurations", "secrets", "webhooks":
        live.sql(f"UPDATE occ.{table} SET driver_id = 'old'")
    live.sql("INSERT INTO occ.iam_restrictions (id, resource_kind, action) VALUES ('typo', 'agents', 'deploy')")
    spoil = "UPDATE occ.iam_roles SET permissions = '{secret:use}', namespace_id = %s WHERE id = %s"
    live.sql(spoil, api.new_namespace("other").namespace_id, binding["roleId"])

    found = live.run(findings(live.plane))
    assert [(event, message.partition(": ")[2].partition(". ")[0]) for event, message in found] == [
        *(
            ("driver.identity-warning", id)
            for id in [agent["id"]] * 2 + [agent["configurationId"], secret["id"], webhook["id"]]
        ),
        *(("iam.policy-warning", id) for id in (binding["roleId"], "typo", binding["id"])),
    ]
    assert found[0][1].startswith("Agents run on the Driver compute-fake (other), which is not selected")
