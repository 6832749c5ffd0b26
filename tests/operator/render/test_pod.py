from dataclasses import replace

import pytest

from clawplane.openclaw.values import walk
from clawplane.operator.render import setup
from clawplane.operator.render.inputs import Sources
from tests.support.specs import DIGESTS, EVERYTHING, ON, SOURCES, Rendered

STATE = "/home/openclaw/.openclaw"
BUNDLE = "/etc/ssl/certs/custom-ca-bundle.crt"


def test_the_default_objects_have_upstreams_names_and_labels():
    rendered = Rendered()
    assert {(each["kind"], each["metadata"]["name"]) for each in rendered.objects} == {
        *((kind, "a") for kind in ("ServiceAccount", "Role", "RoleBinding", "NetworkPolicy", "StatefulSet", "Service")),
        ("PodDisruptionBudget", "a"),
        ("Secret", "a-gateway-token"),
        ("PersistentVolumeClaim", "a-data"),
        ("ConfigMap", "a-config"),
        ("ConfigMap", "a-workspace"),
    }
    selector = {"app.kubernetes.io/name": "openclaw", "app.kubernetes.io/instance": "a"}
    for each in [*rendered.objects, rendered.template]:
        assert each["metadata"]["labels"] == selector | {"app.kubernetes.io/managed-by": "openclaw-operator"}
    fixed = {
        "selector": {"matchLabels": selector},
        "serviceName": "a",
        "podManagementPolicy": "Parallel",
        "revisionHistoryLimit": 10,
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
    }
    assert fixed.items() <= rendered["StatefulSet"]["spec"].items()


def test_the_default_pod_is_small_and_has_time_to_drain():
    rendered = Rendered()
    assert list(rendered.containers) == ["init-config", "init-uv", "openclaw", "gateway-proxy", "otel-collector"]
    assert rendered.pod["terminationGracePeriodSeconds"] > 330
    assert rendered.pod["automountServiceAccountToken"] is False
    assert {path: mount.get("subPath") for path, mount in rendered.mounts().items() if mount["name"] == "data"} == {
        STATE: None,
        **{f"/home/openclaw/{name}": name for name in (".local", ".cache", ".config")},
    }


def test_every_generated_container_has_resources_and_every_script_exists():
    rendered = Rendered(EVERYTHING)
    for container in rendered.containers.values():
        assert container["resources"]["requests"].keys() == container["resources"]["limits"].keys() == {"cpu", "memory"}
    named = {value.rpartition("/")[2] for _, value in walk(rendered.pod) if str(value).startswith("/operator-config/")}
    assert len(named) > 5
    assert named <= rendered.files.keys()


@pytest.mark.parametrize(
    ("chosen", "request_and_limit"),
    [
        ({"limits": {"memory": "lots"}}, ("1Gi", "4Gi")),
        ({"limits": {"memory": "512Mi"}}, ("512Mi", "512Mi")),
        ({"requests": {"memory": "8Gi"}}, ("8Gi", "8Gi")),
        ({"requests": {"memory": "2G"}, "limits": {"memory": "2Gi"}}, ("2G", "2Gi")),
    ],
)
def test_a_default_amount_never_contradicts_a_chosen_one(chosen, request_and_limit):
    resources = Rendered({"resources": chosen}).containers["openclaw"]["resources"]
    assert (resources["requests"]["memory"], resources["limits"]["memory"]) == request_and_limit


@pytest.mark.parametrize(
    ("repository", "expected"),
    [
        ("ghcr.io/openclaw/openclaw", "openclaw/openclaw"),
        ("docker.io/library/nginx", "nginx"),
        ("docker.io/team/app", "team/app"),
        ("team/app", "team/app"),
        ("app.v2", "app.v2"),
        ("host:5000/app", "app"),
        ("[::1]/app", "app"),
    ],
)
def test_the_registry_replaces_a_host_or_goes_in_front(repository, expected):
    rendered = Rendered({"registry": "mirror.example/", "image": {"repository": repository, "tag": "1"}})
    assert rendered.containers["openclaw"]["image"] == f"mirror.example/{expected}:1"


def test_the_registry_reaches_every_image_but_the_users():
    rendered = Rendered(EVERYTHING | {"registry": "mirror.example", "sidecars": [{"name": "mine", "image": "i"}]})
    assert [name for name, each in rendered.containers.items() if not each["image"].startswith("mirror.example/")] == [
        "mine"
    ]


def test_names_that_earlier_releases_stored_still_work_and_a_digest_wins():
    rendered = Rendered(
        {
            "chromium": ON | {"image": {"repository": "ghcr.io/browserless/chromium", "tag": "latest"}},
            "ollama": ON | {"image": {"repository": "ollama/ollama", "digest": DIGESTS[0]}},
        }
    )
    assert rendered.containers["chromium"]["image"] == "docker.io/chromedp/headless-shell:stable"
    assert rendered.containers["ollama"]["image"] == f"docker.io/ollama/ollama@{DIGESTS[0]}"


def test_a_users_variable_replaces_ours_and_may_build_on_it():
    rendered = Rendered(
        {"skills": ["npm:a"], "env": [{"name": "PATH", "value": "$(PATH):/mine"}, {"name": "HOME", "value": "/h"}]}
    )
    assert len(rendered.variables()) == len(rendered.containers["openclaw"]["env"])
    assert rendered.variables()["HOME"] == "/h"
    assert rendered.variables()["PATH"].startswith(f"{STATE}/.local/bin:")
    assert rendered.variables()["PATH"].endswith(":/bin:/mine")


def test_a_browser_flag_replaces_its_namesake_in_place():
    flags = Rendered({"chromium": ON | {"extraArgs": ["--user-agent=A $(HOME)", "--disable-features=X"]}}).containers[
        "chromium"
    ]["args"]
    assert (flags[4], flags[-1], len(flags)) == ("--disable-features=X", "--user-agent=A $(HOME)", 8)


def test_the_authorities_reach_every_container():
    rendered = Rendered(EVERYTHING | {"sidecars": [{"name": "mine"}], "initContainers": [{"name": "first"}]})
    for name, container in rendered.containers.items():
        assert [each["mountPath"] for each in container["volumeMounts"]].count(BUNDLE) == 1
        variable = "SSL_CERT_FILE" if name == "init-python" else "NODE_EXTRA_CA_CERTS"
        assert name == "chromium" or rendered.variables(name)[variable] == BUNDLE  # Chromium reads no such variable


def test_the_authorities_displace_nothing_of_a_users_container():
    mounting = [
        {"name": f"mounts-{index}", "volumeMounts": [{"name": "tmp", "mountPath": path}]}
        for index, path in enumerate((BUNDLE, "/etc/ssl/certs/", "/etc/ssl"))
    ]
    naming = {"name": "names", "env": [{"name": "NODE_EXTRA_CA_CERTS", "value": "/mine"}]}
    importing = {"name": "imports", "envFrom": [{"secretRef": {"name": "one"}}]}
    rendered = Rendered(EVERYTHING | {"sidecars": [*mounting, naming, importing]})
    assert [rendered.containers[each["name"]] for each in mounting] == mounting
    assert rendered.variables("names") == {"NODE_EXTRA_CA_CERTS": "/mine"}
    assert (list(rendered.mounts("imports")), rendered.containers["imports"].get("env")) == ([BUNDLE], None)


def test_an_autoscaled_instance_has_a_claim_for_each_replica_and_no_count():
    rendered = Rendered({"availability": {"autoScaling": ON}})
    spec = rendered["StatefulSet"]["spec"]
    assert [template["metadata"]["name"] for template in spec["volumeClaimTemplates"]] == ["data"]
    assert ("replicas" in spec, "data" in rendered.volumes, rendered["PersistentVolumeClaim", "a-data"]) == (
        False,
        False,
        None,
    )


@pytest.mark.parametrize(
    ("change", "restarts"),
    [
        ({"config": {"raw": {"ui": {}}}}, True),
        ({"tailscale": ON | {"mode": "funnel"}}, True),
        ({"workspace": {"initialFiles": {"a": "1", "b": "1"}}}, True),
        ({"workspace": {"initialFiles": {"a": "2"}}}, False),  # it would not overwrite the agent's
        ({"skills": ["y", "x"]}, False),
        ({"suspended": True, "storage": {"persistence": {"size": "20Gi"}}}, False),
        ({"networking": {"service": {"type": "NodePort"}}, "security": {"networkPolicy": {"allowDNS": False}}}, False),
    ],
)
def test_the_template_changes_with_what_the_pod_consumes(change, restarts):
    base = {"tailscale": ON, "skills": ["x", "y"], "workspace": {"initialFiles": {"a": "1"}}}
    assert (Rendered(base | change).template != Rendered(base).template) == restarts


def test_a_volume_that_the_kubelet_keeps_current_is_no_reason_to_restart():
    rotated = replace(SOURCES, secrets={"one": {"key": b"new"}})
    whole = {
        "extraVolumes": [{"name": "v", "secret": {"secretName": "one"}}],
        "extraVolumeMounts": [{"name": "v", "mountPath": "/v"}],
    }
    one_file = whole | {"extraVolumeMounts": [{"name": "v", "mountPath": "/v", "subPath": "key"}]}
    assert Rendered(whole, Sources()).template == Rendered(whole, rotated).template
    assert Rendered(one_file, Sources()).template != Rendered(one_file, rotated).template


def test_a_release_that_mends_a_script_or_a_guide_restarts_nothing(monkeypatch):
    before = Rendered(EVERYTHING)
    monkeypatch.setitem(setup.scripts(), "prepare.mjs", "mended")
    monkeypatch.setitem(setup.scripts(), "new.mjs", "added")
    monkeypatch.setattr("clawplane.operator.render.workspaces._bundled", lambda name: b"reworded")
    after = Rendered(EVERYTHING)
    assert (after.files != before.files, after.template) == (True, before.template)


def test_variables_that_double_each_other_do_not_grow_without_end():
    doubling = [{"name": "A", "value": "x"}, *[{"name": "A", "value": "$(A)$(A)"}] * 100]
    assert len(Rendered({"chromium": ON | {"extraEnv": doubling}}).variables("chromium")["A"]) < 10_000


def test_there_is_no_terminal_without_the_login_that_was_asked_for():
    assert "web-terminal" not in Rendered({"webTerminal": ON | {"credential": {"secretRef": {}}}}).containers
