import pytest

from clawplane.operator.lifecycle.job_specs import PERIODIC, Replica, Task
from clawplane.operator.lifecycle.paths import folder_of, restore_refusal
from tests.support.specs import instance


@pytest.mark.parametrize(
    ("namespace", "labels", "tenant"),
    [("team", {}, "team"), ("oc-tenant-acme", {}, "acme"), ("team", {"openclaw.rocks/tenant": "acme"}, "acme")],
)
def test_backups_go_under_the_tenant(namespace, labels, tenant):
    assert folder_of({"metadata": {"name": "a", "namespace": namespace, "labels": labels}}) == f"backups/{tenant}/a"


@pytest.mark.parametrize(
    ("path", "grants", "allowed"),
    [
        ("backups/acme/a/1/", [], True),
        ("backups/oc-tenant-acme/a/1", [], True),
        ("backups/acme", [], False),
        ("backups/acme-2/a/1", [], False),
        ("backups/rival/a/1", [("other", "rival"), ("oc-tenant-acme", "third")], False),
        ("backups/rival/a/1", [("oc-tenant-acme", "rival")], True),
        ("backups/rival/a/1", [("*", "rival")], True),
        ("imports/acme/1", [("*", "acme")], False),
        ("imports/acme/1", [("oc-tenant-acme", "*")], True),
        *(
            (path, [("*", "*")], False)
            for path in ["backups/acme/../rival/a/1", "/backups/acme/a", "backups/acme/./a", "a//b", "a\nb"]
        ),
    ],
)
def test_a_restore_stays_in_its_tenant_unless_it_is_granted_more(path, grants, allowed):
    assert (restore_refusal(path, "oc-tenant-acme", grants) is None) == allowed


@pytest.mark.parametrize(("kind", "longest"), [(PERIODIC, 52), ("pre-update-backup", 63)])
def test_the_longest_instance_names_give_jobs_names_that_fit_and_differ(kind, longest):
    names = {
        Task(kind, "", "", Replica("c", ordinal)).name(instance(name="a" * 51 + end))
        for end in "bc"
        for ordinal in (0, 12)
    }
    assert (len(names), max(map(len, names))) == (4, longest)
