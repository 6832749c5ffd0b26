"""The registry, the broker's config and its keys, as the processes and `installation check` read them."""

import copy
import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clawplane.drivers.github.files import BadFileError
from clawplane.drivers.github.registry import is_branch, read_registry
from clawplane.server.installation import read_installation
from clawplane.server.installation.github import open_repo_driver
from clawplane.server.settings import SettingError
from clawplane.server.settings.repository_broker import read_broker
from tests.server.installation_files import write_installation
from tests.server.test_installation import GITHUB
from tests.support.repositories import BACKEND, registry, sidecar_config, write_keys, write_registry

POLICY = ("repositories", 0, "namespaces", 0)


def changed(document, path, value):
    document = node = copy.deepcopy(document)
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = value
    return json.dumps(document)


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    write_keys(folder := tmp_path_factory.mktemp("keys"))
    write_registry(folder, "ns_a")
    return folder


@pytest.fixture
def variables(tmp_path):
    path = str(tmp_path / "config.json")
    return {"NODE_ENV": "development", "OCC_DATABASE_URL": "postgresql:///occ", "OCC_REPOSITORY_CONFIG_PATH": path}


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (("appId",), 4242, "appId must be text; put it in quotes"),
        (("backendId",), "other", f"backendId must be {BACKEND}"),
        (("repositories", 0, "repository"), "https://github.com/acme/app", "repository must be OWNER/NAME"),
        (("repositories", 0, "repository"), "acme/..", "repository must be OWNER/NAME"),
        (("repositories", 1, "repository"), "ACME/app", "same repository in items 0 and 1"),
        (("repositories", 1, "repositoryId"), "101", "same repositoryId"),
        ((*POLICY, "profiles"), ["write"], "profiles.0 must be 'git-read'"),
        ((*POLICY, "pushRefAllowlist"), ["main"], "such as refs/heads/main"),
        ((*POLICY, "pushRefAllowlist"), ["refs/heads/agent-*"], "such as refs/heads/agent/*"),
        ((*POLICY, "pushRefAllowlist"), None, "pushRefAllowlist must be a list"),
        ((*POLICY, "pushRefAllowList"), [], "is not a known field; check its spelling"),
    ],
)
def test_a_bad_registry_is_refused_by_field(tmp_path, path, value, words):
    (file := tmp_path / "registry.json").write_text(changed(registry("ns_a"), path, value))
    with pytest.raises(BadFileError) as refused:
        read_registry(file, BACKEND)
    [line] = refused.value.problems
    assert line.startswith(f"{file}: ")
    assert words in line


def test_a_grant_is_the_same_in_every_release_and_however_its_registry_is_saved(tmp_path):
    def grant(text, encoding="utf-8"):
        (tmp_path / "registry.json").write_text(text, encoding)
        allowance = read_registry(tmp_path / "registry.json", BACKEND).allowance("ns_a", "guarded", "git-write")
        return allowance.granted.grant.grant_id

    stored = "sha256:f42a78633f78efca2ef92f4c4c114b792bbc21bea6c6cda10dc5884ecd66b52a"
    reordered = registry("ns_a", guarded={"pushRefAllowlist": ["refs/heads/wip", "refs/heads/agent/*"]})
    assert grant(json.dumps(registry("ns_a"))) == stored
    assert grant("// Ours\r\n" + json.dumps(reordered, indent=2), "utf-16") == stored
    assert grant(json.dumps(registry("ns_a", app={"profiles": ["git-read"]}))) == stored
    assert grant(json.dumps(registry("ns_a", guarded={"profiles": ["git-write"]}))) != stored


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*"ab/.@{*\\ ~é", ".lock"]), max_size=5).map("".join))
def test_a_branch_is_what_git_takes_for_one(name):
    ref = f"refs/heads/{name}"
    assert is_branch(ref) == (subprocess.run(["git", "check-ref-format", ref]).returncode == 0)


def test_a_check_reads_the_registry_where_it_is_and_a_start_needs_it(tmp_path, keys):
    file, authority = tmp_path / "registry.json", tmp_path / "ca.crt"
    own = {
        "backend.0.id": BACKEND,
        "backend.0.configuration.registryPath": str(file),
        "drivers.repo.configuration.publicCaPath": str(authority),
    }
    path = write_installation(tmp_path, GITHUB, own)

    def start():
        installation, problems = read_installation(path, production=True), []
        return open_repo_driver(installation.drivers["repo"], installation.backends["github"], problems) or problems

    assert start() == [f"{file}: cannot be read: No such file or directory."]
    file.write_text("{}")
    with pytest.raises(SettingError, match="appId is required"):
        read_installation(path, production=True)
    write_registry(tmp_path, "ns_a")
    authority.write_text((keys / "key.pem").read_text())
    assert "must hold the PEM certificate" in start()[0]
    authority.write_text((keys / "key.pem").read_text() + (keys / "certificate.pem").read_text())
    assert start()["repo"].certificate_authority() == (keys / "certificate.pem").read_text()


def test_upstreams_config_is_taken_and_a_bad_one_is_named(tmp_path, keys, variables):
    config, file = sidecar_config(keys, "127.0.0.1", 8443), tmp_path / "config.json"
    file.write_text(json.dumps(config))
    read = read_broker(variables | {"OCC_REPOSITORY_PUBLIC_ORIGIN": "https://127.0.0.1:8443"})
    assert (read.address, read.limits.git_push_input_bytes) == (("127.0.0.1", 8443), 4_000_000)
    assert read.warnings == [f"{file}: limits.sessions has no effect."]

    for name, value in ("OCC_REPOSITORY_PUBLIC_ORIGIN", "https://git.test"), ("OCC_REPOSITORY_BACKEND_ID", "other"):
        with pytest.raises(SettingError, match=name):
            read_broker(variables | {name: value})
    for path, value, words in [
        (("gateway", "listen"), "localhost:8443", "gateway.listen must be an IP address and a port"),
        (("gateway", "publicOrigin"), "http://git.test", "gateway.publicOrigin must be an https://"),
        (("backend", "privateKeyFile"), str(keys / "certificate.pem"), "must hold the App's private key"),
        (("limits", "apiInputBytes"), "1Mi", "limits.apiInputBytes must be a whole number"),
    ]:
        file.write_text(changed(config, path, value))
        with pytest.raises(SettingError, match=words):
            read_broker(variables)
