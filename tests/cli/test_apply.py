from pathlib import Path

from clawplane.contracts import RevisionFailedError

TWO = "name: a\nmodel: {id: acme/large}\n---\nname: b\nmodel: {id: acme/large}\n"


def test_a_plan_then_the_change_then_nothing(cli):
    steps = "  create Configuration\n  create Agent\n  deploy\n"

    assert cli("apply -f - --dry-run", TWO).out == f"a: would change\n{steps}b: would change\n{steps}"
    assert cli.json("agent list") == []
    assert cli("apply -f - --wait", TWO).out == f"a: revision 1 is serving\n{steps}b: revision 1 is serving\n{steps}"
    assert cli("apply -f -", TWO).out == "a: unchanged\nb: unchanged\n"
    assert cli("apply -f -", TWO.replace("large", "small", 1)).out.startswith("a: revision 2 is deploying")


def test_a_fault_in_any_document_stops_every_write(cli, live_plane):
    Path("good.yaml").write_text(TWO)
    for document, complaint in [
        ("name: c\nmodel: {id: a/b, key: {env: UNSET_KEY}}", "standard input, line 2: model.key comes from UNSET_KEY"),
        ("name: c\nmodel: {id: a/b, key: {secret: hunter2}}", "model.key of c names no Secret"),
        ("name: c\nnamespace: absent\nmodel: {id: a/b}", "clawplane namespace create absent"),
        (f"name: b\nnamespace: {live_plane.namespace_id}\nmodel: {{id: a/b}}", "'b' is described twice"),
    ]:
        error = cli.error("apply -f good.yaml -f -", document)
        assert complaint in error
        assert "hunter2" not in error

    assert cli.json("configuration list") == []


def test_a_secret_that_exists_is_used_as_it_is(cli):
    secret = cli.json("secret create -f -", {"name": "shared", "value": "hunter2"})

    [result] = cli.json("apply -f - --wait", "name: a\nmodel: {id: acme/large, key: {secret: shared}}")

    assert cli("secret get shared").rows == [{"ID": secret["id"], "NAME": "shared", "CONSUMERS": result["agentId"]}]
    assert cli.json("secret list") == [secret]


def test_one_failed_deployment_fails_the_command_and_not_the_others(cli, live_plane):
    def refuse_a(revision):
        if revision.agent.name == "a":
            raise RevisionFailedError("OpenClaw refused the config.")

    cli("apply -f - --wait", TWO)
    live_plane.compute.before["prepare_revision"] = refuse_a

    result = cli.attempt("apply -f - --wait", TWO.replace("large", "small"))

    assert result.code == 1
    assert result.out.startswith("a: failed")
    assert "b: revision 2 is serving" in result.out
    assert result.err.endswith("OpenClaw refused the config. Revision 1 is still serving.\n")
