"""What `tenantAccess.manageRoleBindings` lets the worker do, tried as its account on a real API server."""

import json

import pytest

from clawplane.drivers.cluster import managed_namespace
from clawplane.drivers.compute.kubernetes.options import TenantBindings
from clawplane.drivers.compute.kubernetes.render.tenant import RESTRICTED, role_bindings
from clawplane.testing.waiting import until
from tests.support.kubernetes import kubectl
from tests.support.plane_chart import VALUES, existing, fresh, merged, namespace, render

pytestmark = pytest.mark.cluster

TENANT = {"openclaw.dev/namespace": "ns_1"}
OFFERED = {"openclaw.dev/namespace-lifecycle": "external"}
MANAGING = merged(VALUES, {"tenantAccess.manageRoleBindings": True})


@pytest.fixture(scope="module")
def home():
    """The name of the release and of its namespace, which need not exist."""
    return fresh("plane")


@pytest.fixture(scope="module")
def places():
    marks = {
        "managed": (RESTRICTED | TENANT, {}),
        "adopted": (RESTRICTED | TENANT, OFFERED),
        "offered": (RESTRICTED, OFFERED),
        "lax": (TENANT, OFFERED),
        "labelled": (RESTRICTED | TENANT, {}),
        "other": (RESTRICTED, {}),
    }
    names = {purpose: fresh(purpose) for purpose in marks}
    names |= {"managed": managed_namespace(fresh("id")), "other": f"oce-{fresh('system')}"}
    with existing([namespace(names[purpose], *marks[purpose]) for purpose in marks]):
        yield names


@pytest.fixture(scope="module")
def worker(home, places):
    def worker(*arguments, objects=None):
        """What the API server refused, if anything."""
        account = f"--as=system:serviceaccount:{home}:openclaw-enterprise-worker"
        done = kubectl(*arguments, account, objects=objects, check=False)
        return done.stderr if done.returncode else ""

    def is_confined():
        deleting = worker("delete", "namespace", places["other"], "--dry-run=server")
        binding = worker("create", "--dry-run=server", objects=bindings_in(home, places["other"]))
        return "The worker may" in deleting and "The worker may" in binding

    cluster_wide = [each for each in render(MANAGING, home, home) if "namespace" not in each["metadata"]]
    with existing(cluster_wide):
        until(is_confined)
        yield worker


def bindings_in(home, place):
    return role_bindings("ns_1", place, TenantBindings(role_prefix=f"{home}-openclaw", namespace=home))


@pytest.mark.parametrize("place", ["managed", "adopted"])
def test_the_worker_makes_and_removes_the_bindings_that_the_driver_renders(home, places, worker, place):
    bindings = bindings_in(home, places[place])
    assert "forbidden" in worker("get", "secrets", "--namespace", places[place])

    assert worker("apply", "--server-side", objects=bindings) == ""
    until(lambda: worker("get", "secrets", "--namespace", places[place]) == "")
    assert worker("delete", "--wait=false", objects=bindings) == ""


@pytest.mark.parametrize(
    ("place", "reason"),
    [
        ("other", "only in a tenant's namespace"),
        ("labelled", "only in a tenant's namespace"),
        ("offered", "only in a tenant's namespace"),
        ("lax", "enforces the restricted"),
    ],
)
def test_the_worker_binds_nothing_elsewhere(home, places, worker, place, reason):
    assert worker("create", objects=bindings_in(home, places[place])).count(reason) == 3


def test_the_worker_writes_no_other_binding(home, places, worker):
    api, _, own = bindings_in(home, places["managed"])
    (account,) = own["subjects"]
    renamed = own | {"metadata": own["metadata"] | {"name": "another"}}
    others = [
        renamed,
        own | {"roleRef": api["roleRef"]},
        own | {"subjects": api["subjects"]},
        own | {"subjects": [account | {"namespace": places["managed"]}]},
        own | {"subjects": [account, {"kind": "Group", "name": "team"}]},
    ]

    assert worker("create", objects=others).count("only the three tenant RoleBindings") == len(others)
    assert "not currently held" in worker("create", objects=[own | {"roleRef": own["roleRef"] | {"name": "edit"}}])
    with existing([renamed]):
        assert "only the three tenant RoleBindings" in worker("delete", objects=[renamed])


def test_the_worker_creates_and_deletes_only_its_own_namespaces(places, worker):
    def tries(verb, *arguments):
        return worker(verb, "--dry-run=server", objects=[namespace(*arguments)])

    assert tries("create", managed_namespace(fresh("id"))) == ""
    assert tries("delete", places["managed"]) == ""
    assert "must enforce the restricted" in tries("create", managed_namespace(fresh("id")), {})
    assert "only namespaces named oce-" in tries("create", fresh("new"), RESTRICTED, OFFERED)
    assert "only namespaces named oce-" in tries("delete", places["adopted"])


@pytest.mark.parametrize(
    ("place", "metadata", "refusal"),
    [
        ("managed", {"labels": {"openclaw-enterprise.io/gateway": "g"}}, ""),
        ("offered", {"labels": TENANT, "annotations": {"openclaw.dev/namespace-id": "ns_1"}}, ""),
        ("adopted", {"labels": dict.fromkeys(TENANT)}, ""),
        ("managed", {"labels": dict.fromkeys(RESTRICTED)}, "must enforce the restricted"),
        ("other", {"labels": TENANT, "annotations": OFFERED}, "only namespaces named oce-"),
        ("adopted", {"labels": dict.fromkeys(RESTRICTED)}, "of its claim"),
        ("adopted", {"annotations": {"example.test/note": "a"}}, "of its claim"),
        ("adopted", {"finalizers": ["example.test/hold"]}, "of its claim"),
        (
            "adopted",
            {"ownerReferences": [{"apiVersion": "v1", "kind": "Namespace", "name": "a", "uid": "1"}]},
            "of its claim",
        ),
    ],
)
def test_the_worker_changes_a_namespace_only_to_claim_or_release_it(places, worker, place, metadata, refusal):
    patch = f"--patch={json.dumps({'metadata': metadata})}"
    answer = worker("patch", "namespace", places[place], "--dry-run=server", "--type=merge", patch)

    assert refusal in answer if refusal else answer == ""


def test_the_worker_may_move_a_state_and_the_api_may_enter_no_pod(home, places, worker):
    def may(account, *request):
        caller = f"--as=system:serviceaccount:{home}:openclaw-enterprise-{account}"
        return kubectl("auth", "can-i", caller, "--namespace", places["managed"], *request, check=False).returncode == 0

    # A WebSocket begins with a GET, and later releases of Kubernetes ask for `create` too.
    entering = [(verb, "pods", "--subresource=exec") for verb in ("get", "create")]
    tending = [("list", "pods"), ("delete", "pods"), ("get", "persistentvolumeclaims"), ("patch", "configmaps")]
    with existing(bindings_in(home, places["managed"])):
        until(lambda: may("worker", "create", "pods") and may("api", "list", "pods"))
        assert [request for request in entering + tending if not may("worker", *request)] == []
        assert [request for request in entering if may("api", *request)] == []
