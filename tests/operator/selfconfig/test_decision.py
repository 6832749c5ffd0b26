from functools import reduce

import pytest

from clawplane.operator.crd.selfconfig import SelfConfigSpec
from clawplane.operator.render.inputs import Sources
from clawplane.operator.selfconfig.decision import RefusedError, decide
from tests.support.specs import instance

CONFIG = {
    "ui": {"prefs": {}},
    "agents": {"defaults": {"sandbox": {"mode": "all"}}, "list": [{"id": "a", "tools": {"deny": ["browser"]}}]},
    "models": {"providers": {"ours": {"baseUrl": "https://ours.example"}}},
    "gateway": {"auth": {"password": "${DOOR}"}},
}
SPEC = {
    "config": {"raw": CONFIG, "mergeMode": "merge", "forcePaths": ["models.providers"]},
    "env": [{"name": "TONE", "value": "dry"}],
    "envFrom": [{"configMapRef": {"name": "shared"}, "prefix": "TEAM_"}],
    "workspace": {"initialFiles": {"SOUL.md": "s"}, "configMapRef": {"name": "shared"}},
}


def decided(own=None, **request):
    asked = SelfConfigSpec.model_validate({"instanceRef": "a", **request})
    return decide(asked, instance(SPEC), own or {}, Sources({"shared": {"NAME": b""}})).spec


@pytest.mark.parametrize(
    "name",
    [
        *(
            "HOME",
            "PATH",
            "OPENCLAW_GATEWAY_TOKEN",
            "CHROMIUM_URL",
            "OLLAMA_HOST",
            "TS_AUTHKEY",
            "NPM_CONFIG_IGNORE_SCRIPTS",
        ),
        *("NODE_OPTIONS", "NODE_PATH", "LD_PRELOAD", "BASH_ENV", "PYTHONPATH", "GIT_SSH_COMMAND", "SSL_CERT_FILE"),
        *("npm_config_registry", "https_proxy", "OPENCLAW_CONFIG_PATH", "CLAWHUB_REGISTRY", "KUBERNETES_SERVICE_HOST"),
        *("NODE_OPTIONS=x", " NODE_OPTIONS", "A\n"),
        *("TONE", "TEAM_NAME", "DOOR"),
    ],
)
def test_a_variable_that_steers_a_runtime_or_is_the_owners_is_refused(name):
    with pytest.raises(RefusedError):
        decided(addEnvVars=[{"name": name, "value": "x"}])


def test_a_value_stays_text():
    assert decided(addEnvVars=[{"name": "NOTE", "value": "$(KEY)"}]) == {"env": [{"name": "NOTE", "value": "$$(KEY)"}]}


@pytest.mark.parametrize(
    "patch",
    [
        {"gateway": {}},
        {"env": {"vars": {"A": "b"}}},
        {"tools": {"elevated": {"enabled": True}}},
        {"tools": {"deny": []}},
        {"secrets": {"providers": {"x": {"source": "exec"}}}},
        {"plugins": {"load": {"paths": ["/tmp"]}}},
        {"ui": {"$include": "/tmp/x"}},
        {"agents": {"defaults": {"sandbox": {"mode": "off"}}}},
        {"agents": {"defaults": "gone"}},
        {"agents": {"list": [{"id": "a"}]}},
        {"agents": {"list": [{"id": "b", "tools": {"deny": ["browser"]}}, {"id": "a"}]}},
        {"channels": {"telegram": {"allowFrom": ["*"]}}},
        {"ui": False},
        {"agents": {"entries": {"b": {"tools": {"profile": "full"}}}}},
        {"skills": {"entries": {"s": {"env": {"NODE_OPTIONS": "x"}}}}},
        {"models": {"providers": {"rogue": {"apiKey": "k"}}}},
    ],
)
def test_a_patch_that_reaches_a_protected_setting_by_any_way_is_refused(patch):
    with pytest.raises(RefusedError, match="is protected"):
        decided(configPatch=patch)


@pytest.mark.parametrize(
    "patch",
    [
        {"agents": {"defaults": {"model": {"primary": "a/b"}}}},
        {"tools": {"web": {"search": {"enabled": True}}}},
        {"mcp": {"servers": {"notes": {"command": "notes", "env": {"NOTES_KEY": "k"}}}}},
    ],
)
def test_an_everyday_patch_is_taken(patch):
    assert decided(configPatch=patch) == {"config": {"raw": patch}}


def test_what_the_owner_has_set_already_is_not_claimed():
    assert decided(configPatch={"agents": CONFIG["agents"]}) == {}


@pytest.mark.parametrize("path", ["../up", ".bashrc", "openclaw.json", "SOUL.md", "NAME"])
def test_a_file_outside_the_workspace_or_of_the_owners_is_refused(path):
    with pytest.raises(RefusedError, match="The file"):
        decided(addWorkspaceFiles={path: "x"})


@pytest.mark.parametrize("entry", ["npm:--prefix=/", "pack:a/b/c"])
def test_a_skill_that_is_an_option_or_a_pack_is_refused(entry):
    with pytest.raises(RefusedError, match="skill"):
        decided(addSkills=[entry])


def test_an_agent_cannot_fill_its_instance_up():
    deep = reduce(lambda inner, _: {"a": inner}, range(5000), {})
    for patch in deep, {"ui": {"a": [0] * 100_000}}:
        with pytest.raises(RefusedError, match="A patch may"):
            decided(configPatch=patch)
    with pytest.raises(RefusedError, match="in all"):
        decided({"workspace": {"initialFiles": {"a": "x" * 300_000}}}, addWorkspaceFiles={"b": "x" * 300_000})


def test_within_a_request_removal_wins_for_skills_and_addition_for_the_rest():
    variable = {"name": "A", "value": "1"}
    assert decided(
        addSkills=["x"],
        removeSkills=["x"],
        addEnvVars=[variable],
        removeEnvVars=["A"],
        addWorkspaceFiles={"f": ""},
        removeWorkspaceFiles=["f"],
    ) == {"env": [variable], "workspace": {"initialFiles": {"f": ""}}}
