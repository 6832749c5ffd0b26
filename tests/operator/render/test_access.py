"""RBAC, the NetworkPolicy, the Service and the Ingress."""

import base64
import hashlib

import pytest

from clawplane.operator.render.ingress import ingress_objects
from clawplane.operator.render.secrets import generated_secrets
from tests.support.specs import ON, Rendered, instance, with_value

NGINX = "nginx.ingress.kubernetes.io/"
ROUTER = "traefik.ingress.kubernetes.io/router."


def admitted(spec):
    """The ports that each peer may reach."""

    def name(peer):
        return (
            peer["ipBlock"]["cidr"]
            if "ipBlock" in peer
            else peer["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"]
        )

    rules = Rendered(spec)["NetworkPolicy"]["spec"].get("ingress", ())
    return {name(peer): [port["port"] for port in rule["ports"]] for rule in rules for peer in rule["from"]}


def behind(class_name, **security):
    ingress = ON | {"className": class_name, "hosts": [{"host": "a.example"}], "security": security}
    return {"networking": {"ingress": ingress | {"annotations": {"mine": "1", NGINX + "proxy-read-timeout": "5"}}}}


def test_a_self_configuring_agent_reads_only_its_own():
    sources = [{"secretRef": {"name": "keys"}}, {"secretRef": {"name": "keys"}}, {"configMapRef": {"name": "c"}}]
    rendered = Rendered({"selfConfigure": ON, "envFrom": sources})
    assert [(rule["resources"], rule.get("resourceNames"), rule["verbs"]) for rule in rendered["Role"]["rules"]] == [
        (["configmaps"], ["a-config"], ["get", "watch"]),
        (["openclawinstances"], ["a"], ["get"]),
        (["openclawselfconfigs"], None, ["create", "get", "list"]),
        (["secrets"], ["a-gateway-token", "keys"], ["get"]),
    ]
    assert (
        rendered.pod["automountServiceAccountToken"]
        is rendered["ServiceAccount"]["automountServiceAccountToken"]
        is True
    )


def test_the_pod_names_an_account_that_the_operator_does_not_create():
    rendered = Rendered({"security": {"rbac": {"createServiceAccount": False, "serviceAccountName": "mine"}}})
    assert (rendered.pod["serviceAccountName"], rendered["Role"], rendered["ServiceAccount", "mine"]) == (
        "mine",
        None,
        None,
    )


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, {"team": [18790, 18794, 9090]}),
        ({"gateway": {"enabled": False}, "webTerminal": ON}, {"team": [18789, 18793, 7681, 9090]}),
        ({"networking": {"service": {"ports": [{"name": "p", "port": 80, "targetPort": 81}]}}}, {"team": [81, 9090]}),
        ({"networking": {"metricsIngress": {"from": "None"}}}, {"team": [18790, 18794]}),
        (
            {"networking": {"metricsIngress": {"from": "AllowedPeers", "allowedNamespaces": ["m"]}}},
            {"team": [18790, 18794], "m": [9090]},
        ),
        (
            {
                "security": {
                    "networkPolicy": {"allowSameNamespaceIngress": False, "allowedIngressCIDRs": ["10.0.0.0/8"]}
                }
            },
            {"10.0.0.0/8": [18790, 18794, 9090], "team": [9090]},
        ),
        (
            {
                "security": {"networkPolicy": {"allowSameNamespaceIngress": False}},
                "observability": {"metrics": {"enabled": False}},
            },
            {},
        ),
    ],
)
def test_each_peer_reaches_just_its_ports(spec, expected):
    assert admitted(spec) == expected


def test_egress_opens_in_upstreams_order():
    policy = {"allowedEgressCIDRs": ["10.0.0.0/8"], "additionalEgress": [{"ports": [{"port": 5432}]}]}
    rules = Rendered({"tailscale": ON, "chromium": ON, "security": {"networkPolicy": policy}})["NetworkPolicy"]["spec"][
        "egress"
    ]
    assert [[port["port"] for port in rule.get("ports", ())] for rule in rules] == [
        [53, 53],
        [443],
        [6443],
        [3478, 41641],
        [9222],
        [],
        [5432],
    ]


@pytest.mark.parametrize(("own", "names"), [("web", ["web", "metrics"]), ("metrics", ["metrics"])])
def test_custom_ports_replace_ours_and_metrics_join_if_they_can(own, names):
    service = Rendered({"chromium": ON, "networking": {"service": {"ports": [{"name": own, "port": 80}]}}})["Service"]
    assert [port["name"] for port in service["spec"]["ports"]] == names


def test_nginx_is_told_each_setting():
    annotations = Rendered(behind("internal-nginx", basicAuth=ON, rateLimiting={}))["Ingress"]["metadata"][
        "annotations"
    ]
    assert {name.removeprefix(NGINX): value for name, value in annotations.items()} == {
        "mine": "1",
        "proxy-read-timeout": "3600",
        "proxy-send-timeout": "3600",
        "proxy-http-version": "1.1",
        "upstream-hash-by": "$binary_remote_addr",
        "ssl-redirect": "true",
        "force-ssl-redirect": "true",
        "configuration-snippet": 'more_set_headers "Strict-Transport-Security: max-age=31536000; includeSubDomains";',
        "limit-rps": "10",
        "auth-type": "basic",
        "auth-secret": "a-basic-auth",
        "auth-realm": "OpenClaw",
    }


def routes(objects):
    """Each Ingress's entry points and Middlewares, under Traefik."""
    marks = [each["metadata"]["annotations"] for each in objects if each["kind"] == "Ingress"]
    return {each.get(ROUTER + "entrypoints"): each.get(ROUTER + "middlewares") for each in marks}


def chain(*names):
    return ",".join(f"team-a-{name}@kubernetescrd" for name in names)


def test_traefik_is_told_each_setting():
    rendered = Rendered(behind("traefik", basicAuth=ON | {"existingSecret": "mine"}, rateLimiting={}))
    guards = "operator-hsts", "operator-rate-limit", "basic-auth"
    assert routes(rendered.objects) == {"websecure": chain(*guards), "web": chain("operator-redirect", *guards)}
    assert [rendered["Middleware", f"a-{name}"]["spec"] for name in ("operator-redirect", *guards)] == [
        {"redirectScheme": {"scheme": "https", "permanent": True}},
        {"headers": {"stsSeconds": 31536000, "stsIncludeSubdomains": True, "forceSTSHeader": True}},
        {"rateLimit": {"average": 10, "burst": 50}},
        {"basicAuth": {"secret": "mine", "realm": "OpenClaw"}},
    ]
    assert rendered["Ingress", "a-operator-redirect"]["spec"]["rules"] == rendered["Ingress"]["spec"]["rules"]
    assert rendered["Secret", "a-basic-auth"] is None


def test_traefik_gets_nothing_that_is_switched_off():
    rendered = Rendered(behind("traefik", forceHTTPS=False, enableHSTS=False, rateLimiting={"enabled": False}))
    assert routes(rendered.objects) == {None: None}
    assert "Middleware" not in {each["kind"] for each in rendered.objects}


def test_the_redirect_is_no_way_round_the_users_own_guards():
    def annotated(name, value):
        return Rendered(with_value(behind("traefik"), ("networking", "ingress", "annotations"), {ROUTER + name: value}))

    assert routes(annotated("middlewares", "office@file").objects) == {
        "websecure": chain("operator-hsts") + ",office@file",
        "web": chain("operator-redirect", "operator-hsts") + ",office@file",
    }
    assert routes(annotated("tls.options", "mutual@file").objects) == {"websecure": chain("operator-hsts")}


def test_a_middleware_is_named_as_traefik_knows_it():
    subject = instance(behind("traefik", basicAuth=ON), name="a--b")
    assert routes(ingress_objects(subject, [])) == {"websecure": chain("b-basic-auth")}


def test_no_ingress_is_made_without_the_password_that_was_asked_for():
    assert Rendered(behind("alb"))["Ingress"]["metadata"]["annotations"].keys() == {
        "mine",
        NGINX + "proxy-read-timeout",
    }
    assert Rendered(behind("alb", basicAuth=ON))["Ingress"] is None


def test_the_generated_login_matches_its_hash_and_is_new_each_time():
    secret = generated_secrets(instance(behind("nginx", basicAuth=ON)))[-1]
    login = secret.contents()
    assert (
        login["auth"] == "openclaw:{SHA}" + base64.b64encode(hashlib.sha1(login["password"].encode()).digest()).decode()
    )
    assert secret.contents()["password"] != login["password"]
