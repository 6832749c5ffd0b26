import pytest

from clawplane.operator.validation import validate
from tests.support.specs import ON, instance, with_value

SOUND = {"image": {"tag": "2026.9.6"}, "envFrom": [{"secretRef": {"name": "keys"}}]}
INGRESS = ON | {"hosts": [{"host": "a.example"}], "tls": [{"hosts": ["a.example"]}]}


def findings(field, value):
    return validate(instance(with_value(SOUND, field.split("."), value)))


def test_a_sound_spec_has_no_findings():
    assert vars(validate(instance(SOUND))) == {"errors": [], "warnings": []}


@pytest.mark.parametrize(
    ("field", "value", "named"),
    [
        ("resources.limits.memory", "4GB", ""),
        ("chromium.resources", {"requests": {"cpu": "2"}, "limits": {"cpu": "500m"}}, ".requests.cpu"),
        ("storage.persistence.size", "-1Gi", ""),
        ("storage.persistence.existingClaim", "My Claim", ""),
        ("probes.startup.periodSeconds", -1, ""),
        ("autoUpdate.checkInterval", "30m", ""),
        ("autoUpdate.healthCheckTimeout", "1 day", ""),
        ("backup.timeout", "24h1s", ""),
        ("availability.autoScaling", ON | {"minReplicas": 6}, ".minReplicas"),
        ("webTerminal.credential", {"secretRef": {}}, ".secretRef.name"),
        ("image.repository", "host:5000/app:1", ""),
        ("sidecars", [{"name": "s", "volumeMounts": [{"name": "absent"}]}], ".0.volumeMounts.0.name"),
        ("availability.podDisruptionBudget.maxUnavailable", -1, ""),
        ("security.caBundle", {}, ""),
        ("security.networkPolicy.allowedEgressCIDRs", ["10.0.0.0/8", "10.0.0.1"], ".1"),
        ("config", {"mergeMode": "merge", "forcePaths": ["a..b"]}, ".forcePaths.0"),
        *(
            ("skills", ["ok", entry], ".1")
            for entry in ["", "x" * 129, "npm:", "a;b", "npm:-g", "pack:a/b", "git:a", "ok"]
        ),
        ("plugins", ["pack:a/b/c"], ".0"),
        *(
            ("workspace.initialFiles", {path: ""}, f".{path}")
            for path in ["/a", "a\\b", "a//b", ".env", "a/../b", "openclaw.json"]
        ),
        ("workspace.initialDirectories", ["../a"], ".0"),
        ("workspace.additionalWorkspaces", [{"name": "a"}, {"name": "a"}], ".1"),
        ("workspace.additionalWorkspaces", [{"name": "a", "skills": ["a b"]}], ".0.skills.0"),
        *(("initContainers", [{"name": name}], ".0.name") for name in ["", "init-pnpm", "init-uv", "gateway-proxy"]),
        ("sidecars", [{"name": "openclaw"}], ".0.name"),
        ("extraVolumes", [{"name": "data"}], ".0.name"),
        ("extraVolumeMounts", [{"name": "absent", "mountPath": "/a"}], ".0.name"),
        ("env", [{"name": "A"}, {"name": "A"}], ".1"),
        ("networking.ingress", ON, ".hosts"),
        ("networking.ingress", INGRESS | {"security": {"basicAuth": ON}}, ".security.basicAuth"),
        ("networking.service.ports", [{"name": "a", "port": 1}, {"name": "b", "port": 1}], ".1"),
        ("networking.metricsIngress", {"allowedNamespaces": ["a"]}, ".from"),
        ("observability.metrics.port", 18789, ""),
        ("image.tag", "1 0", ""),
        ("image.digest", "abc", ""),
        ("registry", "https://mirror.example", ""),
        ("storage", {"persistance": {}}, ".persistance"),
    ],
)
def test_an_error_names_its_field(field, value, named):
    assert [error.field for error in findings(field, value).errors] == [f"spec.{field}{named}"]


@pytest.mark.parametrize("name", ["1st", "a.b", "a" * 53])
def test_a_name_that_its_children_cannot_have_is_an_error(name):
    assert [error.field for error in validate(instance(SOUND, name)).errors] == ["metadata.name"]


@pytest.mark.parametrize(
    ("field", "value", "named"),
    [
        ("security.podSecurityContext.runAsNonRoot", False, ""),
        ("security.containerSecurityContext.allowPrivilegeEscalation", True, ""),
        ("security.containerSecurityContext.readOnlyRootFilesystem", False, ""),
        ("security.networkPolicy.enabled", False, ""),
        ("networking.ingress", INGRESS | {"tls": []}, ".tls"),
        ("networking.ingress", INGRESS | {"security": {"forceHTTPS": False}}, ".security.forceHTTPS"),
        ("networking.service.ports", [{"name": "a", "port": 18789}], ".0"),
        ("chromium", ON, ".image.digest"),
        ("image.tag", "latest", ""),
        ("envFrom", [], ""),
        ("config.raw", {"agents": {}, "mcpServers": {}}, ".mcpServers"),
        ("config.raw", {"gateway": {"auth": {"token": "plain"}}}, ".gateway.auth.token"),
        ("config", {"raw": {"ui": {}}, "configMapRef": {"name": "a"}}, ".raw"),
        ("netbird", {"later": 1}, ".later"),
    ],
)
def test_a_warning_names_its_field(field, value, named):
    found = findings(field, value)
    assert (found.errors, [warning.field for warning in found.warnings]) == ([], [f"spec.{field}{named}"])
