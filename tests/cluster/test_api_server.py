"""What the real API server makes of our CRDs, and of the objects that we render."""

import random
from pathlib import Path

import pytest

from clawplane.documents import read_documents
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import POD, STATEFUL_SET, kind_of
from clawplane.openclaw.values import walk, with_defaults
from clawplane.operator.crd.defaults import CLUSTER_DEFAULTS
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.render.objects import all_objects
from clawplane.operator.render.secrets import generated_secrets
from clawplane.operator.render.storage import volume
from clawplane.operator.validation import validate
from clawplane.operator.validation.rules import RULES
from tests.support.specs import EVERYTHING, ON, SOURCES, instance, random_spec
from tests.support.third_party import third_party

pytestmark = pytest.mark.cluster

BREAKING_EACH_RULE = [
    {"security": {"podSecurityContext": {"runAsUser": 0}}},
    {"security": {"caBundle": {"secretName": "one", "configMapName": "two"}}},
    {"config": {"format": "json5", "raw": {"ui": {}}}},
    {"config": {"format": "json5", "mergeMode": "merge"}},
    {"config": {"forcePaths": ["gateway"]}},
]


@pytest.fixture(scope="module")
async def lenient(new_space):
    async with new_space("privileged") as space:
        yield space


async def admit(space, spec):
    """Dry-runs the instance, each of its objects, and its pod."""
    stored = await space.api.create(
        INSTANCE, INSTANCE.document(space.key("a")._asdict(), spec=spec), manager="t", dry_run=True
    )
    subject = instance(stored["spec"], namespace=space.name)
    contents = {secret.shell["metadata"]["name"]: secret.contents() for secret in generated_secrets(subject)}
    for document in all_objects(subject, SOURCES):
        kind, name = kind_of(document), document["metadata"]["name"]
        filled = document | {"stringData": contents[name]} if kind.name == "Secret" else document
        await space.api.apply(kind, filled, manager="t", dry_run=True)
        if kind is STATEFUL_SET:
            template = document["spec"]["template"]
            pod = template["spec"] | {"serviceAccountName": "default", "runtimeClassName": None}  # those do not exist
            pod["volumes"] += [volume("data", "data-a-0") for _ in document["spec"].get("volumeClaimTemplates", ())]
            await space.api.create(
                POD,
                POD.document(template["metadata"] | space.key("a-0")._asdict(), spec=pod),
                manager="t",
                dry_run=True,
            )
    return stored["spec"]


async def test_upstreams_samples_are_accepted(lenient):
    third_party("crds/*.yaml")
    for path in third_party("openclaw-operator/samples/*.yaml"):
        (sample,) = (parsed.value for parsed in read_documents(path))
        if sample["kind"] == INSTANCE.name:
            await admit(lenient, sample["spec"])
        else:
            await lenient.api.create(CLUSTER_DEFAULTS, sample, manager="t", dry_run=True)


async def test_our_examples_are_accepted(lenient):
    examples = sorted((Path(__file__).parents[2] / "examples/operator").glob("*.yaml"))
    specs = [
        each.value["spec"] for path in examples for each in read_documents(path) if each.value["kind"] == INSTANCE.name
    ]
    assert specs
    for spec in specs:
        await admit(lenient, with_defaults({"config": {"configMapRef": None}}, spec))


@pytest.mark.parametrize("seed", range(25))
async def test_a_random_spec_is_accepted_and_stored_whole(lenient, seed):
    third_party("crds/*.yaml")
    spec = random_spec(random.Random(seed))
    stored = await admit(lenient, spec)
    kept = dict(walk(stored))
    assert [path for path, value in walk(spec) if not isinstance(value, dict | list) and kept.get(path) != value] == []


async def test_pods_pass_restricted_pod_security_unless_a_warning_says_otherwise(space):
    await admit(space, {})
    await admit(space, EVERYTHING | {"ollama": {}, "storage": {}})
    for needs_root in {"ollama": ON}, {"storage": {"fixOwnership": True}}:
        assert any("Pod Security" in warning.message for warning in validate(instance(needs_root)).warnings)
        with pytest.raises(ApiError, match="violates PodSecurity"):
            await admit(space, needs_root)


async def test_fields_of_later_releases_are_stored_whole(space):
    later = {
        "netbird": {"enabled": False, "dnsLabels": ["a"]},
        "networking": {"metricsIngress": {"from": "None", "ports": [1]}},
        "observability": {"metrics": {"collector": {"extraArgs": ["-v"]}}},
    }
    stored = (await space.put(INSTANCE, spec=later))["spec"]
    assert with_defaults(later, stored) == stored
    assert len([each for each in validate(instance(stored)).warnings if "is kept" in each.message]) == 3


@pytest.mark.parametrize(("rule", "spec"), list(zip(RULES, BREAKING_EACH_RULE, strict=True)))
async def test_a_rule_refuses_only_the_update_that_breaks_it(space, rule, spec):
    assert [error.message for error in validate(instance(spec)).errors] == [rule.message]
    await space.put(INSTANCE, "stored", spec=spec)
    await space.put(INSTANCE, "stored", spec=spec | {"suspended": True})

    await space.put(INSTANCE, spec={"suspended": False})
    with pytest.raises(ApiError, match=rule.message):
        await space.put(INSTANCE, spec=spec)


async def test_a_storage_class_cannot_change_and_an_image_needs_a_tag(space):
    await space.put(INSTANCE, spec={"storage": {"persistence": {"storageClass": "one"}}})
    with pytest.raises(ApiError, match="storageClass cannot change"):
        await space.put(INSTANCE, spec={"storage": {"persistence": {"storageClass": "two"}}})
    with pytest.raises(ApiError, match="must have a tag or a digest"):
        await space.put(INSTANCE, "b", spec={"image": {"tag": ""}})
