"""Each variable's rule, with no process started."""

import json
from datetime import timedelta
from ipaddress import ip_network
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from clawplane.control.auth.external.settings import Endpoints, GitHub, OpenId
from clawplane.control.plane import TrustedProxies
from clawplane.drivers.compute.docker.options import DockerOptions
from clawplane.drivers.compute.kubernetes.options import TenantBindings
from clawplane.server.settings import SettingError
from clawplane.server.settings.bootstrap import read_bootstrap
from clawplane.server.settings.database import libpq_conninfo, libpq_url
from clawplane.server.settings.mode import RETIRED
from clawplane.server.settings.services import read_api, read_worker_process
from tests.server.environments import AUTH, URL, api_variables, bootstrap_variables, worker_variables
from tests.server.installation_files import COMPUTE, write_installation

DEVELOPMENT = {"NODE_ENV": "development"}
ON_DOCKER = DEVELOPMENT | {"OCC_CONFIG_PATH": ""}
METRICS = {"OCC_METRICS_ENABLED": "true", "OCC_METRICS_HOST": "127.0.0.1", "OCC_METRICS_PORT": "9464"}
PROXIES = {"OCC_AUTH_TRUSTED_PROXY_CIDRS": "10.42.0.0/16, fd00::/8"}
GENERIC = PROXIES | {"OCC_AUTH_TRUSTED_PROXY_PRESET": "generic", "OCC_AUTH_CLIENT_IP_HEADER": "x-real-ip"}
GITHUB, GOOGLE, OIDC = (
    {f"OCC_AUTH_{key}_CLIENT_ID": "a", f"OCC_AUTH_{key}_CLIENT_SECRET": "b", "OCC_AUTH_GITHUB_RECOVERY_USER_ID": "c"}
    for key in ("GITHUB", "GOOGLE", "OIDC")
)
OIDC |= {"OCC_AUTH_OIDC_ISSUER": "https://a.test/realm"}
ENDPOINTS = {f"OCC_AUTH_OIDC_{name}_URL": f"https://a.test/{name}" for name in ("AUTHORIZATION", "TOKEN", "JWKS")}
MANY_TEAMS = [f"acme/team-{number}" for number in range(51)]
NATIVE_ADMIN = {
    "OCC_AGENT_NATIVE_ADMIN_ENABLED": "true",
    "OCC_AGENT_NATIVE_ADMIN_DOMAIN": "agents.oce.example.com",
    "OCC_AUTH_COOKIE_DOMAIN": "oce.example.com",
}
MANAGED_PROXY = {
    "OCC_CHANNEL_DIRECTORY_PROXY_URL": "http://slack-proxy.occ.svc:3128",
    "OCC_CHANNEL_DIRECTORY_MANAGED_PROXY_HOST": "slack-proxy.occ.svc",
}
TENANTS = {"OCC_TENANT_ROLE_PREFIX": "occ-openclaw", "OCC_TENANT_SERVICE_ACCOUNT_NAMESPACE": "system"}
AZURE = {
    "OCC_DATABASE_AUTH": "azure-workload-identity",
    "OCC_DATABASE_URL": "postgresql://app@127.0.0.1:1/occ?sslmode=verify-full",
    "AZURE_TENANT_ID": "tenant",
    "AZURE_CLIENT_ID": "client",
    "AZURE_FEDERATED_TOKEN_FILE": "FOLDER/word",
}

# The process; valid variables beside the usual ones; one variable; and values that are refused for it.
REFUSALS = [
    *((process, {}, "NODE_ENV", ["", "staging", "Production"]) for process in ("api", "worker", "bootstrap")),
    *((process, {}, name, ["", "hunter2"]) for process in ("api", "worker", "bootstrap") for name in RETIRED),
    ("api", {}, "OCC_HOST", ["", "0.0.0.0", "::", "::ffff:0.0.0.0", "localhost", "api.example.com", "10.0.0.1/8"]),
    ("api", DEVELOPMENT, "OCC_HOST", ["", "0.0.0.0", "10.0.0.1"]),
    ("api", {}, "OCC_DEVELOPMENT_TRUSTED_BRIDGE_CIDR", ["172.18.0.0/16"]),
    ("api", DEVELOPMENT, "OCC_DEVELOPMENT_TRUSTED_BRIDGE_CIDR", ["0.0.0.0/0", "hunter2"]),
    ("api", {}, "OCC_PORT", ["", "0", "65536", "0x50", "80.0", " 80", "-1", "9" * 5000, "tcp://10.43.0.1:8080"]),
    ("api", {}, "OCC_DATABASE_URL", ["", "mysql://a:hunter2@b/c", "host=b", "postgres://", "postgres://a:hunter2/x@b"]),
    ("worker", {}, "OCC_DATABASE_URL", ["", f"{URL}?hunter2=1", f"{URL}?sslmode=hunter2", f"{URL}?lock_timeout=x"]),
    ("api", {}, "OCC_DATABASE_AUTH", ["hunter2"]),
    (
        "api",
        AZURE,
        "OCC_DATABASE_URL",
        [f"{URL}?sslmode=verify-full", "postgres://a@b/c", "postgres://b?ssl=no-verify"],
    ),
    ("api", AZURE, "AZURE_TENANT_ID", ["", "../hunter2"]),
    ("worker", AZURE, "AZURE_CLIENT_ID", [""]),
    ("bootstrap", AZURE, "AZURE_FEDERATED_TOKEN_FILE", ["", "FOLDER/hunter2"]),
    ("api", AZURE, "AZURE_AUTHORITY_HOST", ["http://127.0.0.1:1"]),
    ("api", {}, "OCC_CONFIG_PATH", ["", "hunter2.yaml", "FOLDER/hunter2", "FOLDER"]),
    ("worker", {}, "OCC_CONFIG_PATH", [""]),
    ("api", {}, "OCC_AUTH_SECRET", ["", "hunter2", "hunter2" * 5 + "\udcff"]),
    (
        "api",
        {},
        "OCC_AUTH_BASE_URL",
        ["", "a.test", "https://a.test/hunter2", "https://a:hunter2@b", "https://a:99999"],
    ),
    ("api", {}, "OCC_GATEWAY_API_KEY_PATH", ["word", *(f"FOLDER/{n}" for n in ("hunter2", "empty", "lines", "auth"))]),
    ("api", {}, "NODE_EXTRA_CA_CERTS", ["FOLDER/hunter2", "FOLDER/word", "FOLDER/empty", "FOLDER"]),
    ("api", {}, "OCC_SECRET_KEY_PATH", ["hunter2"]),
    ("api", {}, "OCC_AGENT_RUNTIME_LOGS_ENABLED", ["yes"]),
    ("api", METRICS, "OCC_METRICS_ENABLED", ["hunter2"]),
    ("api", METRICS, "OCC_METRICS_PORT", ["", "8080", "70000"]),
    ("worker", METRICS, "OCC_METRICS_HOST", ["", "0.0.0.0", "localhost"]),
    ("worker", METRICS | DEVELOPMENT, "OCC_METRICS_HOST", ["10.0.0.1"]),
    ("worker", {}, "OCC_METRICS_HOST", ["127.0.0.1"]),
    ("api", {"OCC_METRICS_ENABLED": "false"}, "OCC_METRICS_PORT", ["9464"]),
    ("api", {}, "OCC_AUTH_TRUSTED_PROXY_CIDRS", ["0.0.0.0/0", "10.0.0.0/8,::/0", "hunter2", "10.0.0.0/33"]),
    ("api", DEVELOPMENT, "OCC_AUTH_TRUSTED_PROXY_CIDRS", ["10.0.0.0/8"]),
    ("api", {}, "OCC_AUTH_TRUSTED_PROXY_PRESET", ["aws"]),
    ("api", PROXIES, "OCC_AUTH_TRUSTED_PROXY_PRESET", ["hunter2"]),
    ("api", PROXIES, "OCC_AUTH_CLIENT_IP_HEADER", ["x-real-ip"]),
    (
        "api",
        GENERIC,
        "OCC_AUTH_CLIENT_IP_HEADER",
        ["", "X-Real-IP", "x" * 65, "cookie", "host", "x-api-key", "x-occ-a"],
    ),
    *(("api", provider, name, [""]) for provider in (GITHUB, GOOGLE, OIDC) for name in provider),
    ("api", {}, "OCC_AUTH_GITHUB_RECOVERY_USER_ID", ["hunter2"]),
    ("api", GOOGLE, "OCC_AUTH_GOOGLE_ALLOWED_DOMAINS", ["a.test,*.b.test", "@hunter2", "10.0.0.1"]),
    ("api", GOOGLE, "OCC_AUTH_BASE_URL", ["http://a.test"]),
    ("api", OIDC, "OCC_AUTH_OIDC_ISSUER", ["http://a.test"]),
    *(("api", OIDC | ENDPOINTS, name, ["", "http://a.test", "https://a:hunter2@b.test"]) for name in ENDPOINTS),
    ("api", OIDC, "OCC_AUTH_OIDC_SCOPES", ["email hunter2", "openid,email"]),
    ("api", OIDC, "OCC_AUTH_OIDC_TOKEN_AUTH", ["hunter2"]),
    ("api", OIDC, "OCC_AUTH_OIDC_ALLOWED_GROUPS", ["hunter2,,b"]),
    ("api", OIDC, "OCC_AUTH_OIDC_ENROL", ["hunter2"]),
    ("api", OIDC, "OCC_AUTH_OIDC_GROUP_MAP", ["hunter2=b", '["hunter2"]', '{"hunter2": 1}', "[" * 100_000]),
    ("api", GITHUB, "OCC_AUTH_GITHUB_ALLOWED_GROUPS", ["@hunter2", "a/b/c", "a/..", ",".join(MANY_TEAMS)]),
    ("api", GITHUB, "OCC_AUTH_GITHUB_GROUP_MAP", ['{"hunter2?": "a"}', json.dumps(dict.fromkeys(MANY_TEAMS, "a"))]),
    ("api", GITHUB | {"OCC_AUTH_GITHUB_ENROL": "true"}, "OCC_AUTH_GITHUB_ALLOWED_GROUPS", [""]),
    ("api", GOOGLE | {"OCC_AUTH_GOOGLE_ENROL": "true"}, "OCC_AUTH_GOOGLE_ALLOWED_DOMAINS", [""]),
    ("api", {}, "OCC_AUTH_PASSWORD_SIGN_IN", ["recovery-only", "hunter2"]),
    ("api", {}, "OCC_AGENT_NATIVE_ADMIN_ENABLED", ["1"]),
    ("api", NATIVE_ADMIN | GITHUB, "OCC_AUTH_COOKIE_DOMAIN", ["oce.example.com"]),
    ("api", NATIVE_ADMIN, "OCC_AGENT_NATIVE_ADMIN_DOMAIN", ["", "https://a.test", "*.a.test", "a.test:1", "a.test/b"]),
    ("api", NATIVE_ADMIN, "OCC_AUTH_COOKIE_DOMAIN", ["com", "ce.example.com", "agents.oce.example.com"]),
    ("api", NATIVE_ADMIN, "OCC_AUTH_COOKIE_DOMAIN", ["console.oce.example.com"]),
    (
        "api",
        {},
        "OCC_CHANNEL_DIRECTORY_PROXY_URL",
        ["http://a.test:1", "http://10.0.0.1", "http://a:hunter2@1.1.1.1:1"],
    ),
    ("api", MANAGED_PROXY, "OCC_CHANNEL_DIRECTORY_PROXY_URL", ["", "http://a.test:1", "socks5://10.0.0.1:1"]),
    *(
        ("worker", {}, f"OCC_WORKER_{name}", ["0", "-1", "1.5", "hunter2"])
        for name in ("POLL_INTERVAL_MS", "LEASE_DURATION_MS", "CONVERGENCE_TIMEOUT_MS", "DATABASE_TIMEOUT_MS")
    ),
    ("worker", {}, "OCC_WORKER_MAX_ATTEMPTS", ["0"]),
    ("worker", {}, "OCC_WORKER_READINESS_PATH", ["hunter2", "FOLDER/hunter2/ready", "FOLDER"]),
    ("worker", {"OCC_WORKER_READINESS_PATH": "FOLDER/a"}, "OCC_WORKER_LIVENESS_PATH", ["hunter2", "FOLDER/a"]),
    *(("worker", TENANTS, name, ["", "hunter2/"]) for name in TENANTS),
    ("api", ON_DOCKER, "DOCKER_HOST", ["tcp://hunter2:2375", "ssh://hunter2", "unix://hunter2.sock", "/hunter2.sock"]),
    *(("worker", ON_DOCKER, f"OCC_DOCKER_{n}_IMAGE", ["hunter2 b", "a?b"]) for n in ("GATEWAY", "RUNTIME", "AGENT")),
    (
        "worker",
        ON_DOCKER,
        "OCC_DOCKER_LOGGING_ADDRESS",
        ["hunter2:1", "10.0.0.1:1", "127.0.0.1", "127.0.0.1:0", "::1:24224", "127.0.0.999:1", "tcp://127.0.0.1:1"],
    ),
    ("worker", ON_DOCKER, "OCC_DOCKER_MEMORY_LIMIT", ["3", "0", "-1g", "63m", "65t", "3x", "inf", "hunter2"]),
    ("worker", ON_DOCKER, "OCC_DOCKER_CPU_LIMIT", ["0", "0.001", "-1", "500m", "nan", "1e9"]),
    ("api", ON_DOCKER, "OCC_DEVELOPMENT_CONFIGURATION_ROOT", ["hunter2"]),
    ("api", {}, "OCC_AUDIT_KEYS", ["hunter2", "hunter2" * 5 + "\nhunter2"]),
    ("bootstrap", {}, "OCC_AUTH_SECRET", [""]),
    ("bootstrap", {}, "OCC_AUTH_BASE_URL", [""]),
    ("bootstrap", {}, "OCC_BOOTSTRAP_ADMIN_EMAIL", ["", "hunter2"]),
    ("bootstrap", {}, "OCC_BOOTSTRAP_INSTALLATION_NAME", ["", " ", "hunter2" * 30]),
    ("bootstrap", {}, "OCC_BOOTSTRAP_PASSWORD_FILE", ["", "hunter2"]),
    ("bootstrap", {}, "OCC_BOOTSTRAP_SERVICE_KEY_FILE", ["", "hunter2", "FOLDER/password", "FOLDER/hunter2/key.json"]),
    ("bootstrap", DEVELOPMENT, "OCC_BOOTSTRAP_SERVICE_KEY_FILE", [""]),
    ("bootstrap", DEVELOPMENT, "OPENCLAW_DEV_PASSWORD", ["hunter2", "x" * 129]),
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    for name, text in {"word": "abc\n", "empty": "", "lines": "a\nb", "auth": AUTH["OCC_AUTH_SECRET"]}.items():
        (folder / name).write_text(text)
    file = write_installation(folder)
    processes = {
        "api": (read_api, api_variables(file)),
        "worker": (read_worker_process, worker_variables(file)),
        "bootstrap": (read_bootstrap, bootstrap_variables(folder)),
    }

    def read(process, changes):
        reader, usual = processes[process]
        return reader(usual | {name: value.replace("FOLDER", str(folder)) for name, value in changes.items()})

    return read


def problems(read, process, changes):
    with pytest.raises(SettingError) as refusal:
        read(process, changes)
    return refusal.value.problems


@pytest.mark.parametrize(("process", "others", "name", "values"), REFUSALS, ids=[f"{r[0]}-{r[2]}" for r in REFUSALS])
def test_a_bad_value_gets_one_line_with_its_name_and_not_itself(read, process, others, name, values):
    for value in values:
        (line,) = problems(read, process, others | {name: value})
        assert line.startswith(f"{name} ")
        assert "hunter2" not in line


def test_every_problem_comes_at_once_and_the_installation_files_too(read, tmp_path):
    file = write_installation(tmp_path, {"logging.level": "loud", f"{COMPUTE}.images.requireImmutableDigest": False})
    lines = problems(read, "api", {"OCC_HOST": "", "OCC_AUTH_SECRET": "short", "OCC_CONFIG_PATH": str(file)})
    names = ["OCC_HOST", "OCC_AUTH_SECRET", "logging.level", "requireImmutableDigest"]
    assert [sum(name in line for line in lines) for name in names] == [1, 1, 1, 1]


@pytest.mark.parametrize("process", ["api", "worker"])
def test_dockers_variables_arrive_and_are_read_only_if_it_is_selected(read, process):
    given = {
        "DOCKER_HOST": "unix:///run/user/1000/podman/podman.sock",
        "OCC_DOCKER_RUNTIME_IMAGE": "shared:1",
        "OCC_DOCKER_AGENT_IMAGE": "codex:1",
        "OCC_DOCKER_LOGGING_ADDRESS": "[::1]:24224",
        "OCC_DOCKER_MEMORY_LIMIT": "1.5GiB",
        "OCC_DOCKER_CPU_LIMIT": "0.5",
    }
    assert read(process, ON_DOCKER).surroundings.docker == DockerOptions()
    assert read(process, ON_DOCKER | given).surroundings.docker == DockerOptions(
        socket=Path("/run/user/1000/podman/podman.sock"),
        image="shared:1",
        logging_address="[::1]:24224",
        memory_bytes=1536 * 1024**2,
        cpus=0.5,
    )
    own_image = {"OCC_DOCKER_GATEWAY_IMAGE": "localhost:5000/a/b@sha256:" + "0" * 64}
    assert read(process, ON_DOCKER | given | own_image).surroundings.docker.image in own_image.values()
    assert read(process, DEVELOPMENT | {"DOCKER_HOST": "tcp://a.test:2375"}).surroundings.docker is None


def test_allowed_domains_need_their_provider(read):
    assert "OCC_AUTH_GOOGLE_CLIENT_ID" in problems(read, "api", {"OCC_AUTH_GOOGLE_ALLOWED_DOMAINS": "a.test"})[0]


def test_native_admin_shares_the_cookie_only_if_asked_and_else_allows_external_sign_in(read):
    assert read("api", {}).auth.native_admin is None
    assert read("api", NATIVE_ADMIN).auth.cookie_domain == "oce.example.com"
    auth = read("api", NATIVE_ADMIN | GITHUB | {"OCC_AUTH_COOKIE_DOMAIN": ""}).auth
    assert (auth.native_admin.domain, auth.cookie_domain) == ("agents.oce.example.com", None)


def test_a_public_suffix_of_two_labels_is_no_cookie_domain(read):
    hosts = {"OCC_AUTH_BASE_URL": "https://a.co.uk", "OCC_AGENT_NATIVE_ADMIN_DOMAIN": "b.co.uk"}
    (line,) = problems(read, "api", NATIVE_ADMIN | hosts | {"OCC_AUTH_COOKIE_DOMAIN": "co.uk"})
    assert "public suffix" in line


def test_the_providers_variables_arrive(read):
    given = {
        "OCC_AUTH_PASSWORD_SIGN_IN": "recovery-only",
        "OCC_AUTH_GITHUB_CLIENT_SECRET": "b\n",
        "OCC_AUTH_GITHUB_ALLOWED_GROUPS": "Acme, acme/Web",
        "OCC_AUTH_GITHUB_GROUP_MAP": '{"Acme/Web": "grp_1"}',
        "OCC_AUTH_GITHUB_ENROL": "true",
        "OCC_AUTH_OIDC_TOKEN_AUTH": "client_secret_basic",
        "OCC_AUTH_OIDC_SCOPES": "openid  roles",
        "OCC_AUTH_OIDC_GROUPS_CLAIM": "roles",
    }
    external, client = (
        read("api", GITHUB | OIDC | ENDPOINTS | given).auth.external,
        {"client_id": "a", "client_secret": "b"},
    )
    assert (external.recovery_user_id, external.recovery_only) == ("c", True)
    assert external.providers == {
        "github": GitHub(
            name="github", allowed_groups={"acme", "acme/web"}, group_map={"acme/web": "grp_1"}, enrols=True, **client
        ),
        "oidc": OpenId(
            name="oidc",
            issuer="https://a.test/realm",
            endpoints=Endpoints(*ENDPOINTS.values()),
            basic_auth=True,
            scopes="openid roles",
            groups_claim="roles",
            **client,
        ),
    }


@pytest.mark.parametrize("feature", [MANAGED_PROXY, {"OCC_CHANNEL_DIRECTORY_PROXY_URL": "https://10.0.0.1:443"}])
def test_the_slack_proxy_arrives(read, feature):
    assert read("api", feature).surroundings.channel_proxy_url == feature["OCC_CHANNEL_DIRECTORY_PROXY_URL"]


def test_only_the_api_needs_the_gateway_key(read):
    assert read("api", {"OCC_GATEWAY_API_KEY_PATH": "FOLDER/word"}).surroundings.gateway_key_path.name == "word"
    assert read("worker", {"OCC_GATEWAY_API_KEY_PATH": "FOLDER/absent"}).surroundings.gateway_key_path is None


def test_good_values_arrive(read):
    api = read("api", GENERIC | METRICS | {"OCC_AUTH_BASE_URL": "HTTPS://A.test:443/", "OCC_HOST": "fd00::5"})
    assert api.auth.base_url == "https://a.test"
    assert api.auth.proxies == TrustedProxies((ip_network("10.42.0.0/16"), ip_network("fd00::/8")), "x-real-ip")
    assert (str(api.listener.host), api.metrics.port, api.serves_runtime_logs) == ("fd00::5", 9464, True)
    assert read("api", PROXIES | {"OCC_AUTH_TRUSTED_PROXY_PRESET": "aws"}).auth.proxies.header == "x-forwarded-for"

    bridged = DEVELOPMENT | {"OCC_HOST": "0.0.0.0", "OCC_DEVELOPMENT_TRUSTED_BRIDGE_CIDR": "172.18.0.0/16"}
    assert read("api", bridged).auth.bridge == ip_network("172.18.0.0/16")

    worker = read("worker", TENANTS | {"OCC_WORKER_LEASE_DURATION_MS": "1500", "OCC_WORKER_DATABASE_TIMEOUT_MS": "900"})
    assert (worker.worker.lease, worker.database_timeout_seconds) == (timedelta(seconds=1.5), 0.9)
    assert worker.surroundings.tenant_bindings == TenantBindings(role_prefix="occ-openclaw", namespace="system")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", {}),
        ("sslmode=require&sslrootcert=/ca.pem", {"sslmode": "verify-full", "sslrootcert": "/ca.pem"}),
        ("sslrootcert=%2Fca.pem", {"sslmode": "verify-full", "sslrootcert": "/ca.pem"}),
        ("sslmode=no-verify&sslrootcert=/ca.pem", {"sslmode": "require"}),
        ("sslmode=require&uselibpqcompat=true", {"sslmode": "require"}),
        ("ssl=false&application_name=my+app", {"sslmode": "disable", "application_name": "my app"}),
        ("statement_timeout=500&query_timeout=9", {"options": "-c statement_timeout=500"}),
    ],
)
def test_a_url_means_what_it_does_to_node_postgres(query, expected):
    conninfo = libpq_conninfo(f"postgres://app:p@ss%2F@[::1]:5433/occ?{query}\n")
    plain = {"user": "app", "password": "p@ss/", "host": "::1", "port": "5433", "dbname": "occ"}
    assert conninfo_to_dict(conninfo) == plain | expected


def test_under_up_a_url_keeps_the_meaning_that_libpq_gives_it():
    url = f"{URL}?sslmode=require&password=a+b&ssl=true"
    assert conninfo_to_dict(libpq_url(url)) == conninfo_to_dict(url)
