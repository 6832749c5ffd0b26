"""What the control plane's chart renders: the names, variables, files and rights that users and processes rely on."""

import os
import subprocess
import time

import pytest

from clawplane.documents import read_documents
from clawplane.drivers.compute.kubernetes.options import Routing
from clawplane.drivers.compute.kubernetes.render.network import to_model_proxy
from clawplane.server.installation import read_installation
from clawplane.server.settings.auth import read_proxies
from clawplane.server.settings.channels import read_channel_proxy
from clawplane.server.settings.external_sign_in import read_external_sign_in
from clawplane.server.settings.native_admin import read_native_admin
from clawplane.server.settings.variables import Variables
from tests.support.plane_chart import (
    CHART,
    ENDPOINTS,
    EVERYTHING,
    GOOGLE,
    NATIVE_ADMIN,
    OIDC,
    OWN_ISSUER,
    VALUES,
    merged,
    of_kind,
    one,
    pods,
    render,
)

pytestmark = pytest.mark.cluster

ROUTE = Routing(
    gateway_name="oce-agent-gateways", gateway_namespace="openclaw-system", envoy_namespace="envoy-gateway-system"
)
POD_IP = "status.podIP"
SHARED = {
    "NODE_ENV": "production",
    "OCC_CONFIG_PATH": "/etc/openclaw/installation/installation.yaml",
    "OCC_DATABASE_URL": "occ-database/application-url",
    "OCC_METRICS_ENABLED": "true",
    "OCC_METRICS_HOST": POD_IP,
    "OCC_METRICS_PORT": "9464",
}
AUTH = {"OCC_AUTH_SECRET": "occ-auth/secret", "OCC_AUTH_BASE_URL": VALUES["auth"]["baseUrl"]}


def containers(objects):
    """Each with its pod's volumes, by name."""
    return {
        container["name"]: container | {"volumes": {each["name"]: each for each in pod["spec"].get("volumes", ())}}
        for pod in pods(objects).values()
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    }


def variables(objects, name):
    """A reference is given as `secret/key`, or as its field."""
    return {
        each["name"]: each.get("value")
        or "/".join(
            ref[key] for ref in each["valueFrom"].values() for key in ("name", "key", "fieldPath") if key in ref
        )
        for each in containers(objects)[name]["env"]
    }


def added(values, name):
    return dict(variables(render(values), name).items() - variables(render(VALUES), name).items())


def files(objects, name):
    """Where each mounted key appears, and its `source/key`."""
    container, found = containers(objects)[name], {}
    for mount in container["volumeMounts"]:
        volume = container["volumes"][mount["name"]]
        for holder in volume.get("projected", {}).get("sources", [volume]):
            source = holder.get("secret") or holder.get("configMap") or {"items": []}
            for item in source["items"]:
                path = f"{mount['mountPath']}/{item['path']}".removeprefix("/etc/openclaw/")
                found[path] = f"{source.get('secretName') or source['name']}/{item['key']}"
    return found


def test_the_default_objects_have_upstreams_names():
    objects = render(VALUES)
    roles = ["namespace-observer", "namespace-worker", "tenant-worker", "tenant-api", "tenant-configuration"]

    assert {f"{each['kind']} {each['metadata']['name']}" for each in objects} == {
        *(f"{kind} openclaw-enterprise-api" for kind in ("Deployment", "ServiceAccount", "Service")),
        *(f"{kind} openclaw-enterprise-worker" for kind in ("Deployment", "ServiceAccount")),
        *(f"{kind} oce-initialization" for kind in ("Job", "ServiceAccount", "NetworkPolicy")),
        *(f"ClusterRole oce-openclaw-{role}" for role in (*roles, "gateway-observer")),
        *(f"ClusterRoleBinding oce-openclaw-{role}" for role in roles[:2]),
        *(
            f"NetworkPolicy openclaw-enterprise-{name}"
            for name in ("default-deny", "api-ingress", "dependency-egress", "api-gateway-egress")
        ),
    }
    assert one(objects, "Service")["spec"]["type"] == "ClusterIP"
    assert one(objects, "Deployment", "api")["spec"]["selector"]["matchLabels"] == {
        "app.kubernetes.io/name": "openclaw-enterprise",
        "app.kubernetes.io/instance": "oce",
        "app.kubernetes.io/component": "api",
    }


def test_each_process_gets_its_own_variables():
    objects = render(VALUES)

    assert variables(objects, "migration") == {"OCC_MIGRATION_DATABASE_URL": "occ-database/migration-url"}
    assert variables(objects, "bootstrap") == AUTH | {
        "NODE_ENV": "production",
        "OCC_DATABASE_URL": SHARED["OCC_DATABASE_URL"],
        "OCC_BOOTSTRAP_ADMIN_EMAIL": "admin@example.com",
        "OCC_BOOTSTRAP_INSTALLATION_NAME": "openclaw-enterprise",
        "OCC_BOOTSTRAP_PASSWORD_FILE": "/var/lib/openclaw/bootstrap/initial-admin-password",
        "OCC_BOOTSTRAP_SERVICE_KEY_FILE": "/var/lib/openclaw/bootstrap/initial-admin-service-key.json",
    }
    assert variables(objects, "api") == SHARED | AUTH | {
        "OCC_HOST": POD_IP,
        "OCC_PORT": "8080",
        "OCC_AGENT_RUNTIME_LOGS_ENABLED": "true",
    }
    assert variables(objects, "worker") == SHARED | {
        "OCC_WORKER_POLL_INTERVAL_MS": "250",
        "OCC_WORKER_LEASE_DURATION_MS": "5000",
        "OCC_WORKER_MAX_ATTEMPTS": "5",
        "OCC_WORKER_CONVERGENCE_TIMEOUT_MS": "900000",
        "OCC_WORKER_READINESS_PATH": "/run/openclaw-worker/ready",
        "OCC_WORKER_LIVENESS_PATH": "/run/openclaw-worker/alive",
    }


def test_features_add_variables_only_where_they_are_used():
    sealing = {"OCC_SECRET_KEY_PATH": "/etc/openclaw/secret-encryption/keys"}
    proxy = "openclaw-enterprise-slack-proxy.openclaw-system.svc"

    assert added(EVERYTHING, "migration") == added(EVERYTHING, "bootstrap") == {}
    assert added(EVERYTHING, "worker") == sealing | {
        "OCC_TENANT_ROLE_PREFIX": "oce-openclaw",
        "OCC_TENANT_SERVICE_ACCOUNT_NAMESPACE": "openclaw-system",
    }
    assert added(EVERYTHING, "api") == sealing | {
        "OCC_AUTH_GITHUB_CLIENT_ID": "occ-github-login/client-id",
        "OCC_AUTH_GITHUB_CLIENT_SECRET": "occ-github-login/client-secret",
        "OCC_AUTH_GITHUB_RECOVERY_USER_ID": "user-1",
        "OCC_AUTH_TRUSTED_PROXY_CIDRS": "10.42.0.0/16,fd00::/8",
        "OCC_AUTH_TRUSTED_PROXY_PRESET": "generic",
        "OCC_AUTH_CLIENT_IP_HEADER": "x-real-ip",
        "OCC_GATEWAY_API_KEY_PATH": "/etc/openclaw/gateway-api-key/key",
        "NODE_EXTRA_CA_CERTS": "/etc/openclaw/gateway-ca/ca.crt",
        "OCC_CHANNEL_DIRECTORY_PROXY_URL": f"http://{proxy}:3128",
        "OCC_CHANNEL_DIRECTORY_MANAGED_PROXY_HOST": proxy,
    }


PROVIDERS = merged(
    VALUES, GOOGLE, OIDC, {"api.trustedProxy.cidrs": ["10.42.0.0/16"], "agentRuntimeLogs.enabled": False}
)
PUBLIC_ADMIN = merged(VALUES, NATIVE_ADMIN, {"gatewayRouting.issuerRef.name": "public"})


@pytest.mark.parametrize("values", [EVERYTHING, PROVIDERS, PUBLIC_ADMIN], ids=["everything", "providers", "admin"])
def test_the_api_accepts_the_optional_variables_that_the_chart_sets(values):
    given = Variables(variables(render(values), "api"))
    read_proxies(given, production=True)
    read_native_admin(given, values["auth"]["baseUrl"])
    read_external_sign_in(given, values["auth"]["baseUrl"], None)
    read_channel_proxy(given)

    assert given.problems == []


def test_native_admin_by_ticket_needs_no_routing_and_allows_external_sign_in():
    values = merged(PROVIDERS, {"agentNativeAdmin": {"enabled": True, "domain": "agents.example.net"}})
    given = Variables(variables(render(values), "api"))

    settings = read_native_admin(given, values["auth"]["baseUrl"])

    assert (settings.domain, settings.cookie_domain, given.problems) == ("agents.example.net", None, [])


def test_enrolment_and_an_issuers_details_reach_the_api():
    groups = {"allowedGroups": ["staff", "on call"], "groupMap": {'cn="a",dc=b': "grp_1"}}
    oidc = {"enrol": True, "tokenAuth": "client_secret_basic", "scopes": ["openid", "roles"], "groupsClaim": "roles"}
    more = {f"auth.oidc.{name}": value for name, value in (oidc | groups).items()}
    values = merged(PROVIDERS, ENDPOINTS, more, {"auth.passwordSignIn": "recovery-only"})

    external = read_external_sign_in(Variables(variables(render(values), "api")), values["auth"]["baseUrl"], None)

    issuer = external.providers["oidc"]
    assert (external.recovery_only, issuer.enrols, issuer.basic_auth) == (True, True, True)
    assert (issuer.allowed_groups, issuer.group_map) == (set(groups["allowedGroups"]), groups["groupMap"])
    assert (issuer.scopes, issuer.groups_claim) == ("openid roles", "roles")
    assert list(vars(issuer.endpoints).values()) == list(ENDPOINTS.values())
    assert not external.providers["google"].enrols


def test_the_other_ways_to_sign_in():
    assert added(PROVIDERS, "api") == {
        "OCC_AUTH_GOOGLE_CLIENT_ID": "occ-google-login/client-id",
        "OCC_AUTH_GOOGLE_CLIENT_SECRET": "occ-google-login/client-secret",
        "OCC_AUTH_GOOGLE_ALLOWED_DOMAINS": "a.test,b.test",
        "OCC_AUTH_OIDC_CLIENT_ID": "occ-oidc-login/client-id",
        "OCC_AUTH_OIDC_CLIENT_SECRET": "occ-oidc-login/client-secret",
        "OCC_AUTH_OIDC_ISSUER": "https://id.example.com/realm",
        "OCC_AUTH_GITHUB_RECOVERY_USER_ID": "user-1",
        "OCC_AUTH_TRUSTED_PROXY_CIDRS": "10.42.0.0/16",
        "OCC_AUTH_TRUSTED_PROXY_PRESET": "ingress-nginx",
        "OCC_AGENT_RUNTIME_LOGS_ENABLED": "false",
    }
    assert added(PUBLIC_ADMIN, "api") == {
        "OCC_AGENT_NATIVE_ADMIN_ENABLED": "true",
        "OCC_AGENT_NATIVE_ADMIN_DOMAIN": "agents.oce.example.com",
        "OCC_AUTH_COOKIE_DOMAIN": "oce.example.com",
        "OCC_GATEWAY_API_KEY_PATH": "/etc/openclaw/gateway-api-key/key",
    }


def test_each_container_sees_only_its_own_files():
    objects = render(EVERYTHING)
    database = {"database-ca/ca.pem": "database-ca/ca.pem"}
    registry = {"repository-registry/registry.json": "registry/registry.json"}
    shared = {
        **database,
        **registry,
        "installation/installation.yaml": "occ-installation-startup/installation.yaml",
        "secret-encryption/keys": "sealing/keys",
        "repository-ca/ca.crt": "repository-ca/ca.crt",
    }

    assert files(objects, "migration") == files(objects, "bootstrap") == database
    assert files(objects, "api") == shared | {
        "execution/kubeconfig": "api-kubeconfig/kubeconfig",
        "chatgpt/admin-key": "occ-chatgpt-admin/admin-key",
        "gateway-api-key/key": "envoy-key/occ",
        "gateway-ca/ca.crt": f"occ-gateway-{ROUTE.gateway_digest}-root/tls.crt",
    }
    assert files(objects, "worker") == shared | {
        "execution/kubeconfig": "worker-kubeconfig/kubeconfig",
        "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt": "kube-root-ca.crt/ca.crt",
    }
    assert files(objects, "repository-credentials") == database | registry | {
        "repository-inputs/config.json": "repository-config/config.json",
        "repository-inputs/private-key.pem": "repository-app/private-key.pem",
        "repository-inputs/tls.crt": "repository-tls/tls.crt",
        "repository-inputs/tls.key": "repository-tls/tls.key",
    }
    tokenless = {
        name for name, pod in pods(objects).items() if pod["spec"].get("automountServiceAccountToken") is False
    }
    assert tokenless == {"initialization", "worker", "slack-proxy"}


def test_the_model_proxy_has_no_auth_secret_and_agents_are_let_through_to_its_pods():
    objects = render(merged(EVERYTHING, {"modelProxy.enabled": True}))
    url = variables(objects, "api")["OCC_MODEL_PROXY_URL"]
    [peer] = (rule := to_model_proxy(url))["to"]

    assert variables(objects, "model-proxy") == SHARED | {
        "OCC_SECRET_KEY_PATH": "/etc/openclaw/secret-encryption/keys",
        "OCC_MODEL_PROXY_URL": variables(objects, "worker")["OCC_MODEL_PROXY_URL"],
        "OCC_MODEL_PROXY_HOST": POD_IP,
        "OCC_MODEL_PROXY_PORT": str(rule["ports"][0]["port"]),
    }
    assert url == f"http://{one(objects, 'Service', 'model-proxy')['metadata']['name']}.openclaw-system.svc:8090"
    assert peer["podSelector"]["matchLabels"].items() <= pods(objects)["model-proxy"]["metadata"]["labels"].items()


def test_only_the_api_and_the_worker_get_the_snapshots():
    snapshots = {"keySecretName": "snapshot-keys", "claimName": "kept", "s3": {"secretName": "bucket"}}
    plain = merged(VALUES, {"modelProxy.enabled": True})
    objects = render(merged(plain, {"snapshots": snapshots}))

    for name in "api", "worker":
        assert files(objects, name) == files(render(plain), name) | {
            "snapshot-keys/keys": "snapshot-keys/keys",
            "snapshot-access-key-id/value": "bucket/accessKeyId",
            "snapshot-secret-access-key/value": "bucket/secretAccessKey",
        }
        assert {"name": "snapshots", "persistentVolumeClaim": {"claimName": "kept"}} in pods(objects)[name]["spec"][
            "volumes"
        ]
    for name in "model-proxy", "initialization":
        assert pods(objects)[name] == pods(render(plain))[name]


def test_values_kept_from_a_release_without_the_proxy_or_snapshots_still_render():
    assert render(VALUES | {"modelProxy": None, "snapshots": None}) == render(VALUES)


def test_every_container_has_a_read_only_root_and_limits():
    for container in containers(render(EVERYTHING)).values():
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}


def test_the_job_runs_once_and_after_what_it_needs():
    objects = render(VALUES)
    job, *needs = (one(objects, kind, "initialization") for kind in ("Job", "ServiceAccount", "NetworkPolicy"))
    hooks = [each["metadata"]["annotations"] for each in (job, *needs)]

    assert {each["helm.sh/hook"] for each in hooks} == {"pre-install,pre-upgrade"}
    assert [int(each["helm.sh/hook-weight"]) for each in hooks] == [0, -1, -1]
    assert job["spec"]["backoffLimit"] == 0


def test_scaling_restarts_no_pod_and_a_new_checksum_restarts_both():
    usual, scaled = pods(render(VALUES)), render(merged(VALUES, {"api.replicas": 3, "worker.replicas": 2}))
    changed = pods(render(merged(VALUES, {"controlPlane.installationChecksum": "1" * 64})))

    assert pods(scaled) == usual
    assert [each["spec"]["replicas"] for each in of_kind(scaled, "Deployment")] == [3, 2]
    assert one(scaled, "Deployment", "api")["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert {name for name in usual if usual[name] != changed[name]} == {"api", "worker"}


@pytest.mark.parametrize(
    ("worker", "probe", "name", "stale_after"),
    [
        ({}, "readinessProbe", "ready", 30),
        ({}, "livenessProbe", "alive", 120),
        ({"pollIntervalMs": 1000}, "livenessProbe", "alive", 240),
        ({"leaseDurationMs": 1_000_000}, "livenessProbe", "alive", 6000),
    ],
)
def test_the_workers_probes_pass_while_their_file_is_fresh(tmp_path, worker, probe, name, stale_after):
    *shell, script = containers(render(VALUES | {"worker": worker}))["worker"][probe]["exec"]["command"]
    command = [*shell, script.replace("/run/openclaw-worker", str(tmp_path))]

    def passes(age=None):
        if age:
            (tmp_path / name).touch()
            os.utime(tmp_path / name, (0, time.time() - age))
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    assert [passes(), passes(stale_after - 10), passes(stale_after + 1)] == [False, True, False]


def test_the_gateway_is_the_one_that_the_driver_derives():
    objects = render(EVERYTHING)
    https, sandbox = one(objects, "Gateway")["spec"]["listeners"]
    leaf, root = (one(objects, "Certificate", suffix)["spec"] for suffix in ("gateways", "root"))
    service = one(objects, "EnvoyProxy")["spec"]["provider"]["kubernetes"]["envoyService"]

    assert (https["name"], https["port"], sandbox["hostname"]) == ("https", 443, "*.sandbox.example.net")
    assert {https["hostname"], *leaf["dnsNames"], f"{service['name']}.envoy-gateway-system.svc"} == {ROUTE.host}
    assert https["allowedRoutes"]["namespaces"]["selector"] == {
        "matchLabels": {"openclaw-enterprise.io/gateway": ROUTE.gateway_digest}
    }
    assert https["tls"]["certificateRefs"][0]["name"] == leaf["secretName"] == "oce-agent-gateways-tls"
    assert (service["type"], leaf["duration"], root["duration"]) == ("ClusterIP", "2160h", "87600h")
    assert one(objects, "Issuer", leaf["issuerRef"]["name"])["spec"] == {"ca": {"secretName": root["secretName"]}}
    assert one(objects, "Issuer", root["issuerRef"]["name"])["spec"] == {"selfSigned": {}}
    assert one(objects, "SecurityPolicy")["spec"]["apiKeyAuth"] == {
        "credentialRefs": [{"group": "", "kind": "Secret", "name": "envoy-key"}],
        "extractFrom": [{"headers": ["x-api-key"]}],
        "sanitize": True,
    }


def test_an_issuer_of_your_own_replaces_the_private_ca():
    objects = render(merged(VALUES, NATIVE_ADMIN, OWN_ISSUER, {"gatewayRouting.hostname": "gateways.example.com"}))
    leaf = one(objects, "Certificate")["spec"]

    assert of_kind(objects, "Issuer") == []
    assert (leaf["issuerRef"]["name"], leaf["dnsNames"]) == ("corporate", ["gateways.example.com"])
    assert files(objects, "api")["gateway-ca/ca.crt"] == "roots/all.pem"


def test_no_role_that_is_bound_everywhere_reaches_a_secret():
    def reach(values):
        objects = render(values)
        found = {}
        for binding in of_kind(objects, "ClusterRoleBinding"):
            rules = one(objects, "ClusterRole", binding["roleRef"]["name"])["rules"]
            account = binding["subjects"][0]["name"].removeprefix("openclaw-enterprise-")
            found.setdefault(account, set()).update(*(rule["resources"] for rule in rules))
        return found

    assert reach(VALUES) == {"api": {"namespaces"}, "worker": {"namespaces"}}
    assert reach(EVERYTHING) == {
        "api": {"namespaces"},
        "worker": {"namespaces", "rolebindings", "clusterroles"},
        "collector": {"namespaces", "pods", "replicasets"},
    }


def test_text_stays_text():
    name = 'Zoë\'s "lab": {{ .Values }} # $(OCC_AUTH_SECRET)\n---\nkind: Pod'
    labels = {"on": "no", "version": "1e3"}
    changes = {
        "installation": {"name": name, "secretName": "null", "key": "1.0"},
        "api.clients": [{"namespace": "123", "podLabels": labels}],
        "worker.convergenceTimeoutMs": 3_600_000,
    }
    objects = render(merged(VALUES, changes), release="7", namespace="true")
    (peer,) = one(objects, "NetworkPolicy", "api-ingress")["spec"]["ingress"][0]["from"]

    assert variables(objects, "bootstrap")["OCC_BOOTSTRAP_INSTALLATION_NAME"] == name.replace("$", "$$")
    assert variables(objects, "worker")["OCC_WORKER_CONVERGENCE_TIMEOUT_MS"] == "3600000"
    assert files(objects, "api") == {"installation/installation.yaml": "null/1.0"}
    assert [each["matchLabels"] for each in peer.values()] == [{"kubernetes.io/metadata.name": "123"}, labels]
    assert {each["metadata"]["labels"]["app.kubernetes.io/instance"] for each in objects} == {"7"}
    assert {each["metadata"].get("namespace") for each in objects} == {"true", None}


def test_the_manuals_example_renders_and_its_installation_file_admits_its_api():
    folder = CHART.parents[1] / "examples/kubernetes"
    [values] = read_documents(folder / "values.yaml")
    api = one(objects := render(values.value), "Deployment", "openclaw-enterprise-api")["spec"]["template"]
    installation = read_installation(folder / "installation.yaml", production=True)
    store = installation.snapshots
    needed = {store.key_path, store.s3.access_key_id_path, store.s3.secret_access_key_path}
    assert all(needed <= {f"/etc/openclaw/{path}" for path in files(objects, name)} for name in ("api", "worker"))
    [client] = installation.drivers["compute"].options.network.gateway_clients
    assert client.pod_labels.items() <= api["metadata"]["labels"].items()
    assert {"OCC_SECRET_KEY_PATH", "OCC_LISTEN_ON_LOOPBACK"} <= {
        each["name"] for each in api["spec"]["containers"][0]["env"]
    }
