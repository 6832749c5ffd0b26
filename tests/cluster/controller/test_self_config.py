import pytest

from clawplane.openclaw.values import with_defaults
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.crd.selfconfig import SELF_CONFIG

pytestmark = pytest.mark.cluster

ALLOWED = {"selfConfigure": {"enabled": True, "allowedActions": ["skills", "config", "workspaceFiles", "envVars"]}}
MOOD = {"name": "MOOD", "value": "sunny"}


async def spec_in(space):
    return (await space.get(INSTANCE))["spec"]


async def test_the_agent_and_a_gitops_tool_each_keep_their_own(operator, space):
    await operator.apply(ALLOWED | {"skills": ["x"]})
    assert (await space.request(addSkills=["y", "x"]))["phase"] == "Applied"
    assert (await space.request(addEnvVars=[MOOD]))["phase"] == "Applied"

    await operator.apply(ALLOWED | {"skills": ["x"]})
    spec = await spec_in(space)
    assert (sorted(spec["skills"]), spec["env"]) == (["x", "y"], [MOOD])

    await operator.apply(ALLOWED)
    assert (await spec_in(space))["skills"] == ["y"]
    await space.events("SelfConfigApplied", "Applied")
    assert all(request["metadata"]["ownerReferences"][0]["name"] == "a" for request in await space.list(SELF_CONFIG))


async def test_the_agent_removes_its_own_and_not_its_owners(operator, space):
    owners = {
        "skills": ["x"],
        "env": [{"name": "TONE", "value": "dry"}],
        "workspace": {"initialFiles": {"SOUL.md": "s"}},
    }
    await operator.apply(ALLOWED | owners)
    before = await spec_in(space)
    await space.request(addSkills=["y"], addEnvVars=[MOOD], addWorkspaceFiles={"a/b.md": "b"})
    assert "a/b.md" in (await spec_in(space))["workspace"]["initialFiles"]

    status = await space.request(
        removeSkills=["x", "y"], removeEnvVars=["TONE", "MOOD"], removeWorkspaceFiles=["SOUL.md", "a/b.md"]
    )

    assert status["phase"] == "Applied"
    assert "skill x, variable TONE, file SOUL.md" in status["message"]
    assert await spec_in(space) == before
    await space.events("SelfConfigSkippedRemoval")


@pytest.mark.parametrize("source", [{"raw": {"ui": {"a": 1}}}, {"configMapRef": {"name": "settings"}}])
async def test_config_patches_add_up_under_either_source(operator, space, source):
    await space.config_map("settings", {"openclaw.json": "{ui: {a: 1}}"})
    await operator.apply(ALLOWED | {"config": source})
    await space.request(configPatch={"ui": {"b": [1, 2]}})
    await space.request(configPatch={"ui": {"a": None, "b": [3], "c": {"d": True}}})
    await space.request(addSkills=["y"])
    await operator.settle()
    assert (await space.config())["ui"] == {"a": 1, "b": [3], "c": {"d": True}}


async def test_a_refused_request_changes_nothing(operator, space):
    await space.secret("keys", BASE_URL="https://provider.example")
    limited = {"selfConfigure": {"allowedActions": ["skills", "envVars"]}, "envFrom": [{"secretRef": {"name": "keys"}}]}
    await operator.apply(with_defaults(limited, ALLOWED) | {"skills": [f"s{number}" for number in range(20)]})
    await operator.apply({}, "b")
    before = await spec_in(space)

    for instance, asked, phase, cause in [
        ("absent", {"addSkills": ["y"]}, "Failed", "no instance"),
        ("../../secrets/keys", {"addSkills": ["y"]}, "Failed", "no instance"),
        ("b", {"addSkills": ["y"]}, "Denied", "is off"),
        ("a", {}, "Failed", "nothing"),
        ("a", {"addEnvVars": [MOOD], "configPatch": {"ui": {}}}, "Denied", "does not list config"),
        ("a", {"addEnvVars": [MOOD, {"name": "NODE_OPTIONS", "value": "x"}]}, "Failed", "NODE_OPTIONS is protected"),
        ("a", {"addEnvVars": [{"name": "BASE_URL", "value": "x"}]}, "Failed", "owner's"),
        ("a", {"addSkills": ["one-too-many"]}, "Failed", "at most 20"),
    ]:
        status = await space.request(instance, **asked)
        assert (status["phase"], cause in status["message"]) == (phase, True), status
    assert await spec_in(space) == before


async def test_a_request_is_handled_once_and_deleted_an_hour_later(operator, space):
    await operator.apply(ALLOWED)
    await space.request(addSkills=["y"])
    await space.edit(INSTANCE, {"spec": {"skills": None}})
    await operator.stop()
    operator.start()
    await space.request(addEnvVars=[MOOD])
    assert "skills" not in await spec_in(space)

    old, recent = (request["metadata"]["name"] for request in await space.list(SELF_CONFIG))
    long_ago = {"status": {"completionTime": "2020-01-01T00:00:00Z"}}
    await space.api.patch(SELF_CONFIG, space.key(old), long_ago, manager="test", subresource="status")
    await space.gone(SELF_CONFIG, old)
    assert await space.get(SELF_CONFIG, recent)
