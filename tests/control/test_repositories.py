"""Choosing repositories, from the API, the CLI, an agent file and the console, and what a revision freezes of them."""

import time
from pathlib import Path

import pytest

from clawplane.client.discovery import announce
from clawplane.contracts import NotReadyError
from tests.cli.conftest import bare_cli
from tests.console.test_pages import etag_in, post, worked
from tests.support.certificates import self_signed
from tests.support.plane import ADMIN
from tests.support.repositories import ALL_PROFILES, BACKEND, SESSION_SECONDS, repo_driver, write_registry

__all__ = ["bare_cli"]


@pytest.fixture
def live_plane(start_plane, tmp_path):
    self_signed(tmp_path, "127.0.0.1")
    live = start_plane(drivers=lambda db: {"repo": repo_driver(tmp_path)})
    write_registry(tmp_path, live.namespace_id)
    return live


def test_a_draft_is_held_to_the_registry_and_its_revision_freezes_the_grants(live_plane, api, tmp_path):
    listed = api.get("agents/repository-options?descriptionRefs=app,docs")
    assert listed.json["meta"]["descriptionsPending"] is False
    assert listed.data[:2] == [
        {"repositoryRef": "app", "displayName": "acme/App", "allowedProfiles": ALL_PROFILES},
        {"repositoryRef": "docs", "displayName": "acme/docs", "allowedProfiles": ["git-read"]},
    ]
    assert api.get("agents/repository-options?descriptionRefs=" + ",".join("a" * 21)).status == 400
    assert api.new_namespace("other").get("agents/repository-options").data == []

    agent = api.new_agent()
    path, draft = f"agents/{agent['id']}", {"configurationId": agent["configurationId"]}
    assert api.get(f"{path}/repository-options").data == listed.data
    unknown, anothers, too_much = (
        api.patch(path, draft | {"repositoryBindings": [{"repositoryRef": "app"}, {"repositoryRef": ref}]})
        for ref in ("none", "secrets", "docs")
    )
    assert unknown.details == too_much.details == {"/repositoryBindings/1": "INVALID_VALUE"}
    assert unknown.message == anothers.message
    assert "only as git-read" in too_much.message

    wanted = [{"repositoryRef": "docs"}, {"repositoryRef": "app", "profile": "git-full"}]
    access = {"defaultProfile": "git-read", "repositories": wanted}
    assert api.patch(path, draft | {"repositoryAccess": access}).status == 200
    began, revision = time.time(), api.deployed(agent)
    frozen = revision["repositoryCredentials"]
    assert frozen["driver"] == {"id": "github-repos", "implementation": "github"}
    assert began - 1 < frozen["deadlineWallMs"] / 1000 - SESSION_SECONDS <= time.time()
    assert [(each["repositoryRef"], each["profile"], each["backendId"]) for each in frozen["bindings"]] == [
        ("docs", "git-read", BACKEND),
        ("app", "git-full", BACKEND),
    ]
    with pytest.raises(NotReadyError, match="broker to start"):
        live_plane.run(live_plane.compute.launches[revision["id"]].repositories(None))

    def edit_the_policy(_):
        write_registry(tmp_path, api.namespace_id, app={"profiles": ["git-full"]})
        raise NotReadyError("Pulling the image.", recheck_seconds=0.01)

    live_plane.compute.before["prepare_revision"] = edit_the_policy
    assert api.finished(api.deploy(agent))["error"]["code"] == "REPOSITORY_GRANT_CHANGED"
    live_plane.settle()
    assert live_plane.compute.serving[agent["id"]].id == revision["id"]

    live_plane.compute.before.clear()
    assert api.patch(path, draft | {"repositoryBindings": []}).status == 200
    assert "repositoryCredentials" not in (bare := api.deployed(agent))
    assert live_plane.compute.launches[bare["id"]].repositories is None


def test_an_agent_file_the_cli_and_the_console_edit_the_same_draft(live_plane, api, bare_cli, tmp_path):
    cli, base = bare_cli, "name: helper\nmodel: {id: acme/large}\n"

    def apply(more=""):
        Path("helper.yaml").write_text(base + more)
        cli("apply -f helper.yaml --wait")
        return len(cli.json("agent revisions helper"))

    def shown():
        return [tuple(row.values()) for row in cli("repository show helper").rows]

    with announce(live_plane.url, live_plane.key_file):
        assert [row["REF"] for row in cli("repository list").rows] == ["app", "docs", "guarded"]
        assert [apply("repositories: {app: git-read}"), apply("repositories: {app: git-read}"), apply()] == [1, 1, 1]
        assert apply("repositories: {app: git-write, docs: git-read}") == 2
        assert cli("repository list --agent helper").rows[1]["PROFILES"] == "git-read"

        cli("repository add helper guarded --profile git-full")
        cli("repository remove helper docs")
        assert "has no repository 'docs'" in cli.error("repository remove helper docs")
        assert "only as git-read" in cli.error("repository add helper docs")
        write_registry(tmp_path, api.namespace_id, app={"pushRefAllowlist": []})
        assert shown() == [
            ("app", "git-write", "git-write", "outdated"),
            ("guarded", "git-full", "-", "-"),
            ("docs", "-", "git-read", "granted"),
        ]

        person, page = api.signed_in(**ADMIN), f"agents/{cli.json('agent get helper')['id']}/repositories"
        text = person.get(f"/console/{page}").text
        assert all(words in text for words in ("Deploy again to restore access", "acme/guarded", "selected>git-full"))
        form = {"etag": etag_in(text), "ref:app": "", "ref:docs": "git-read"}
        worked(post(person, page, **form))
        assert post(person, page, **form | {"ref:guarded": "git-full"}).status == 412
        assert [row[:2] for row in shown()] == [("docs", "git-read"), ("app", "-")]
        assert post(person, page, **{"ref:secrets": "git-read"}).status == 400

        assert (apply("repositories: {}"), shown()) == (3, [])
        Path("helper.yaml").write_text(base + "repositories: {app: write}")
        assert "line 3: repositories.app must be 'git-read'" in cli.error("apply -f helper.yaml")
