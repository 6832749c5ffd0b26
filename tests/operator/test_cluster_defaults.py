import pytest

from clawplane.operator.crd.defaults import DefaultsSpec, with_cluster_defaults
from tests.support.specs import instance

STORED = {"repository": "ghcr.io/openclaw/openclaw", "tag": "latest", "pullPolicy": "IfNotPresent"}
SHARED = {
    "repository": "mirror/openclaw",
    "tag": "2",
    "digest": "sha256:2",
    "pullPolicy": "Never",
    "pullSecrets": [{"name": "s"}],
}


def filled(spec, defaults):
    return with_cluster_defaults(instance(spec).spec, DefaultsSpec.model_validate(defaults))


@pytest.mark.parametrize(
    ("own", "kept"),
    [
        ({}, {}),
        (STORED, {}),
        (STORED | {"tag": "1"}, {"tag": "1", "digest": ""}),
        (STORED | {"digest": "sha256:1"}, {"tag": "latest", "digest": "sha256:1"}),
        (
            {"repository": "mine", "pullSecrets": [{"name": "m"}]},
            {"repository": "mine", "pullSecrets": [{"name": "m"}]},
        ),
    ],
)
def test_the_image_is_filled_in_field_by_field_and_an_own_tag_beats_a_shared_digest(own, kept):
    assert filled({"image": own}, {"image": SHARED}).image.model_dump() == SHARED | kept


def test_shared_variables_come_first_and_own_ones_take_their_places():
    def listed(**values):
        return [{"name": name, "value": value} for name, value in values.items()]

    assert filled({"env": listed(C="own", A="own")}, {"env": listed(A="shared", B="shared")}).env == listed(
        A="own", B="shared", C="own"
    )


def test_tools_add_up_and_an_own_registry_wins():
    own = {"registry": "own", "runtimeDeps": {"pnpm": True, "python": False}}
    spec = filled(own, {"registry": "shared", "runtimeDeps": {"python": True, "uvImage": {"tag": "1"}}})
    assert (spec.registry, spec.runtime_deps.pnpm, spec.runtime_deps.python, spec.runtime_deps.uv_image.tag) == (
        "own",
        True,
        True,
        "1",
    )
