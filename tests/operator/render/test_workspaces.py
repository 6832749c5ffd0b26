import re

from hypothesis import given
from hypothesis import strategies as st

from clawplane.kube.kinds import CONFIG_MAP
from clawplane.operator.packs.model import Pack, PackFile
from clawplane.operator.reconcile.sources import contents_of
from clawplane.operator.render.entries import is_safe_path
from clawplane.operator.render.inputs import Sources
from clawplane.operator.render.setup import packs_in
from clawplane.operator.validation import validate
from clawplane.operator.validation.fields import Quibble
from tests.support.specs import ON, Rendered, instance

PACK = {"skills": ["pack:acme/packs/notes"]}


def seeds_of(rendered):
    shards = [each for each in rendered.objects if each["metadata"]["name"].startswith("a-workspace")]
    return {key: content for shard in shards for key, content in contents_of(CONFIG_MAP, shard).items()}


def files_of(rendered, index=0):
    workspace = rendered.plan["workspaces"][index]
    return {file["path"]: seeds_of(rendered)[file["key"]] for file in workspace["files"] + workspace["packs"]["files"]}


def test_sources_rank_from_the_operators_own_down_to_packs():
    names = ["ENVIRONMENT.md", "inline", "referenced", "packed"]
    sources = Sources(
        {"files": dict.fromkeys(names[:3], b"referenced")}, packs={"": Pack(dict.fromkeys(names, PackFile(b"packed")))}
    )
    workspace = {"configMapRef": {"name": "files"}, "initialFiles": dict.fromkeys(names[:2], "inline")}
    files = files_of(Rendered(PACK | {"workspace": workspace}, sources))
    assert [files[name] for name in names[1:]] == [name.encode() for name in names[1:]]
    assert files["ENVIRONMENT.md"].startswith(b"# ")


def test_the_operators_files_follow_the_spec():
    def own(spec, index=0):
        return set(files_of(Rendered(spec), index))

    assert own({}) == {"ENVIRONMENT.md", "BOOTSTRAP.md"}
    assert own({"workspace": {"bootstrap": {"enabled": False}}, "selfConfigure": ON}) == {
        "ENVIRONMENT.md",
        "SELFCONFIG.md",
        "selfconfig.sh",
    }
    assert own({"workspace": {"additionalWorkspaces": [{"name": "b"}]}, "selfConfigure": ON}, 1) == {"ENVIRONMENT.md"}


def test_plain_paths_keep_upstreams_keys():
    files = {"initialFiles": {"docs/a-b.md": ""}}
    seeds = seeds_of(Rendered({"workspace": files | {"additionalWorkspaces": [files | {"name": "b"}]}}))
    assert {"docs--a-b.md", "--ws--b--docs--a-b.md"} <= seeds.keys()


@given(
    st.sets(
        st.lists(st.sampled_from(["a", "-", "--", "/", "ws", "id", ".", " ", "é", "x" * 120]), min_size=1).map("".join),
        max_size=12,
    )
)
def test_no_two_paths_share_a_key_and_every_key_is_valid(paths):
    files = {path: path for path in paths if is_safe_path(path)}
    other = {"name": "a", "initialFiles": {path: f"other {path}" for path in files}}
    rendered = Rendered({"workspace": {"initialFiles": files, "additionalWorkspaces": [other]}})
    assert all(files_of(rendered)[path] == path.encode() for path in files)
    assert all(re.fullmatch(r"[-._a-zA-Z0-9]{1,253}", key) for key in seeds_of(rendered))


def test_what_is_unusable_is_left_out():
    workspace = {
        "initialFiles": {"../up": "", "ok": ""},
        "initialDirectories": ["/etc", "ok"],
        "configMapRef": {"name": "files"},
    }
    spec = {"workspace": workspace, "skills": ["npm:--global", "a b", "@alice/excel"], "plugins": ["../x"]}
    rendered = Rendered(spec, Sources({"files": {".hidden": b"", "fine": b""}}))
    (planned,) = rendered.plan["workspaces"]
    assert set(files_of(rendered)) == {"ok", "ENVIRONMENT.md", "BOOTSTRAP.md"}
    assert (planned["directories"], planned["skills"]) == (["ok"], ["@alice/excel"])
    assert (rendered.plan["npmSkills"], rendered.plan["plugins"]) == ([], [])


def test_files_beyond_one_config_map_spread_over_several_and_can_be_read_back():
    pack = Pack(
        {f"big-{n}": PackFile(bytes([200 + n]) * 600_000, executable=n == 1) for n in range(3)}, ("d",), {"e": ON}
    )
    rendered = Rendered(PACK, Sources(packs={"": pack}))
    sources = rendered.volumes["workspace-init"]["projected"]["sources"]
    assert [source["configMap"]["name"] for source in sources] == ["a-workspace", "a-workspace-2", "a-workspace-3"]
    assert packs_in(rendered.plan, seeds_of(rendered)) == {"": pack}


def test_packs_that_are_not_known_differ_from_no_packs():
    assert Rendered(PACK, Sources()).plan["workspaces"][0]["packs"] is None
    assert Rendered({}).plan["workspaces"][0]["packs"]["files"] == []


def test_a_file_that_follows_its_source_restarts_the_pod_when_edited():
    def rendered(text):
        return Rendered({"workspace": {"initialFiles": {"a": text, "b": ""}, "managedFiles": [{"path": "a"}]}})

    policies = {file["path"]: file["policy"] for file in rendered("1").plan["workspaces"][0]["files"]}
    assert (policies["a"], policies["b"], policies["BOOTSTRAP.md"]) == ("Replace", "CreateOnly", "Once")
    assert rendered("1").template != rendered("2").template


def test_what_breaks_only_the_documented_rules_works_as_it_did_upstream():
    spec = {"workspace": {"initialFiles": {".gitignore": "", "a..b": ""}}, "skills": ["npm:a@^1.2"]}
    rendered = Rendered(spec)
    assert ({".gitignore", "a..b"} <= files_of(rendered).keys(), rendered.plan["npmSkills"]) == (True, ["a@^1.2"])
    assert [type(error) for error in validate(instance(spec)).errors] == [Quibble] * 3
