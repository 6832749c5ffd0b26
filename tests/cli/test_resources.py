import json
import stat
from pathlib import Path

from clawplane.contracts import NotReadyError


def test_flags_go_anywhere_and_override_variables(bare_cli, live_plane, monkeypatch):
    monkeypatch.setenv("OCC_URL", "not a URL")
    monkeypatch.setenv("OCC_SERVICE_KEY_FILE", str(live_plane.key_file))

    for line in "{} installation get", "installation {} get", "installation get {}":
        assert json.loads(bare_cli(line.format(f"--url={live_plane.url}/ -ojson")).out)["name"] == "Test"
    monkeypatch.setenv("OCC_URL", live_plane.url)
    assert "name: Test\n" in bare_cli("installation get --output yaml").out
    assert list(bare_cli("installation get").rows[0]) == ["ID", "NAME", "CREATED"]
    assert bare_cli("installation deployment-inventory").rows[0]["NAMESPACES"].isdigit()
    assert bare_cli.json("iam service-principal create")["namespaceId"] == bare_cli.json("namespace get default")["id"]


def test_namespaces(cli, live_plane):
    live_plane.compute.fail("ensure_namespace", NotReadyError("Not yet", recheck_seconds=0.02), times=2)

    [team] = cli("namespace create 'team a' --wait").rows

    assert team == {"ID": team["ID"], "NAME": "team a", "STATUS": "ready", "ADOPTED NAMESPACE": "-"}
    assert cli("namespace get 'team a'").rows == cli("namespace list").rows[-1:] == [team]
    assert cli("namespace delete 'team a' --wait").out == f"Deleted namespace {team['ID']}.\n"
    assert cli.error(f"namespace get {team['ID']}").startswith("Error: OCC operation failed (HTTP 404): NOT_FOUND: ")
    assert cli.error("agent list -n 'team b'").endswith("clawplane namespace create 'team b'")
    assert "HTTP 409" in cli.error("namespace create adopted --existing-namespace theirs")
    assert cli(f"namespace delete {cli.json('namespace create c')['id']}").rows[0]["STATUS"] == "deleting"


def test_what_a_namespace_holds_has_the_same_verbs(cli):
    permissions = [{"action": "read", "resourceKind": "agent"}, {"action": "chat", "resourceKind": "agent"}]
    for kind, body, edit, columns in [
        ("secret", {"name": "a&b=c", "value": "hunter2"}, {"value": "v"}, "ID NAME"),
        ("preset", {"name": "p", "template": {}}, {"template": {"agent": {}}}, "ID NAME CREATED"),
        ("configuration", {"kind": "agent", "values": {}}, {"values": {"a": None}}, "ID KIND GENERATION CREATED"),
        ("iam role", {"permissions": permissions}, None, "ID NAME PERMISSIONS"),
    ]:
        assert cli(f"{kind} list").out == "No resources found.\n"
        [created] = cli(f"{kind} create --file -", body).rows
        reference = body.get("name", created["ID"])

        assert list(created) == columns.split()
        assert cli(f"{kind} list").rows == [created]
        if edit:
            assert cli.json(f"{kind} update {reference} -f -", edit)["id"] == created["ID"]
        assert cli.json(f"{kind} get {reference}").items() >= (edit if kind != "secret" and edit else {}).items()
        assert cli.json(f"{kind} delete {reference}") == {
            "deleted": True,
            "kind": kind.split()[-1],
            "id": created["ID"],
        }
        assert cli.json(f"{kind} list") == []
    assert created["PERMISSIONS"] == "agent:read,agent:chat"


def test_a_key_with_rights_on_one_agent_works_by_id(cli, helper, live_plane):
    principal = cli.json("iam service-principal create")["id"]
    permissions = [{"action": action, "resourceKind": "agent"} for action in ("read", "chat")]
    grant = {"subjectKind": "identity", "subjectId": principal, "resourceKind": "agent", "resourceId": helper["id"]}
    grant["roleId"] = cli.json("iam role create -f -", {"permissions": permissions})["id"]
    [binding] = cli("iam access-binding create -f -", grant).rows
    assert list(binding) == ["ID", "SUBJECT", "ROLE", "RESOURCE KIND", "RESOURCE"]
    assert cli(f"iam service-principal get {principal}").rows == [{"ID": principal, "NAMESPACE": helper["namespaceId"]}]

    issued = cli.json(f"service-key create --service-principal {principal} --name bot --out bot.json")

    assert "key" not in issued
    assert stat.S_IMODE(Path("bot.json").stat().st_mode) == 0o600
    assert cli(f"chat {helper['id']} hi --service-key-file bot.json").out == live_plane.gateway.reply + "\n"
    assert cli(f"status {helper['id']} --service-key-file bot.json").rows[0]["STATE"] == "unknown"
    by_name = cli.error("chat helper hi --service-key-file bot.json")
    assert ("HTTP 403" in by_name, by_name.endswith("you can give the Agent's ID instead.")) == (True, True)

    assert cli(f"iam access-binding delete {binding['ID']}").out == f"Deleted access-binding {binding['ID']}.\n"
    assert cli(f"service-key revoke {issued['id']}").rows == [{"ID": issued["id"], "REVOKED": "true"}]
    assert "HTTP 401" in cli.error(f"agent get {helper['id']} --service-key-file bot.json")


def test_a_namespaces_key_knows_its_own_namespace_by_name(cli, monkeypatch):
    monkeypatch.delenv("OCC_NAMESPACE")
    team = cli.json("namespace create team --wait")["id"]
    principal = cli.json("iam service-principal create -n team")["id"]
    role = cli.json("iam role create -n team -f -", {"permissions": [{"action": "read", "resourceKind": "namespace"}]})
    grant = {"subjectKind": "identity", "subjectId": principal, "resourceKind": "namespace", "resourceId": team}
    cli("iam access-binding create -n team -f -", grant | {"roleId": role["id"]})
    cli(f"service-key create -n team --service-principal {principal} --name t --out team.json --expires-in-days 1")

    assert cli.json("agent list --service-key-file team.json") == []
    assert cli.json("namespace get team --service-key-file team.json")["id"] == team
    assert "works only in the Namespace 'team'" in cli.error("agent list -n default --service-key-file team.json")


def test_a_key_takes_its_principals_namespace_and_a_refused_one_leaves_no_file(cli, monkeypatch):
    monkeypatch.delenv("OCC_NAMESPACE")
    principal = cli.json("iam service-principal create")

    issued = cli.json(f"service-key create --service-principal {principal['id']} --name n --out key.json")

    assert issued["namespaceId"] == principal["namespaceId"]
    assert "HTTP 400" in cli.error("service-key create --service-principal nobody --name n --out new.json")
    assert not Path("new.json").exists()
