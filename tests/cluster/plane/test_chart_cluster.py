"""The control plane's chart, judged by a real API server. No pod is started."""

import json

import pytest

from tests.support.kubernetes import kubectl, run, until_established
from tests.support.plane_chart import (
    CHART,
    EVERYTHING,
    GOOGLE,
    NATIVE_ADMIN,
    OIDC,
    OWN_ISSUER,
    REPOSITORIES,
    VALUES,
    existing,
    fresh,
    helm,
    merged,
    namespace,
    of_kind,
    render,
)
from tests.support.third_party import third_party

pytestmark = pytest.mark.cluster

THIRD_PARTY = {
    "Certificate": "certificates",
    "Issuer": "issuers",
    "EnvoyProxy": "envoyproxies",
    "SecurityPolicy": "securitypolicies",
    "Gateway": "gateways",
}


@pytest.fixture(scope="module")
def home():
    """It names the release too. Its quota lets no pod start."""
    name = fresh("plane")
    quota = {"metadata": {"name": "none", "namespace": name}, "spec": {"hard": {"pods": "0"}}}
    with existing([namespace(name), {"apiVersion": "v1", "kind": "ResourceQuota", **quota}]):
        yield name


def dry_run(objects):
    return kubectl("create", "--dry-run=server", "--validate=strict", objects=objects).stderr.splitlines()


def everywhere(values, home):
    return render(merged(values, {"gatewayRouting.envoyNamespace": home}), home, home)


ROUTED = pytest.mark.parametrize(
    "values", [EVERYTHING, merged(VALUES, NATIVE_ADMIN, OWN_ISSUER)], ids=["everything", "own-issuer"]
)


@pytest.mark.parametrize("values", [VALUES, merged(VALUES, GOOGLE, OIDC, {"metrics.enabled": False})])
def test_helm_and_a_restricted_namespace_accept_the_chart_without_a_warning(home, values):
    helm("lint", "--strict", CHART, values=values)

    assert dry_run(render(values, home, home)) == []


def test_only_the_collector_needs_more_than_a_restricted_namespace(home):
    (warning,) = dry_run([each for each in everywhere(EVERYTHING, home) if each["kind"] not in THIRD_PARTY])

    assert warning.endswith('restricted volume types (volume "pod-logs" uses restricted volume type "hostPath")')


@pytest.fixture(scope="module")
def definitions():
    files = [f"--filename={third_party(f'crds/*_{plural}.yaml')[0]}" for plural in THIRD_PARTY.values()]
    names = kubectl("apply", "--server-side", "--force-conflicts", "--output=name", *files).stdout.split()
    until_established(*names)


@ROUTED
def test_the_routed_objects_fit_the_real_definitions(home, definitions, values):
    objects = of_kind(everywhere(values, home), *THIRD_PARTY)

    assert {"Certificate", "EnvoyProxy", "Gateway", "SecurityPolicy"} <= {each["kind"] for each in objects}
    assert dry_run(objects) == []


@pytest.mark.parametrize("server_side", ["true", "false"])
def test_an_upgrade_switches_between_recreating_and_rolling(home, server_side):
    def upgrade(changes):
        flags = ("--install", "--no-hooks", f"--server-side={server_side}")
        helm("upgrade", f"{home}-up", CHART, *flags, values=merged(VALUES, changes), namespace=home)
        found = json.loads(kubectl("get", "deployments,pdb", "--namespace", home, "--output=json").stdout)["items"]
        return [each["spec"].get("strategy", {}).get("type", "budget") for each in found]

    try:
        assert upgrade({}) == ["Recreate", "RollingUpdate"]
        assert upgrade({"api.replicas": 2} | REPOSITORIES) == ["RollingUpdate", "RollingUpdate", "budget"]
        assert upgrade({}) == ["Recreate", "RollingUpdate"]
    finally:
        run("helm", "uninstall", f"{home}-up", "--namespace", home, check=False)
