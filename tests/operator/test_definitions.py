import json
from pathlib import Path

import pytest

from clawplane.cli.main import main
from clawplane.documents import read_document
from clawplane.operator.definitions import definitions
from clawplane.operator.reference import field_reference
from tests.support.third_party import third_party

ROOT = Path(__file__).parents[2]
SAME = ("type", "default", "nullable", "x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type")
LIMITS = ("enum", "pattern", "format", "minimum", "maximum", "minLength", "maxLength", "maxItems", "maxProperties")


def differences(theirs, ours, path):
    """Wherever ours refuses, prunes, fills in or merges something otherwise than theirs."""
    if ours is None:
        yield f"{path} is missing"
        return
    yield from (f"{path}: {word}" for word in SAME if ours.get(word) != theirs.get(word))
    yield from (f"{path}: {word}" for word in LIMITS if word in ours and ours[word] != theirs.get(word))
    if set(ours.get("required", ())) != set(theirs.get("required", ())):
        yield f"{path}: required"
    if theirs.get("x-kubernetes-preserve-unknown-fields") and not ours.get("x-kubernetes-preserve-unknown-fields"):
        yield f"{path} prunes"
    for word in {"items", "additionalProperties"} & theirs.keys():
        yield from differences(theirs[word], ours.get(word), f"{path}[]")
    for name, field in theirs.get("properties", {}).items():
        yield from differences(field, ours.get("properties", {}).get(name), f"{path}.{name}")


@pytest.mark.parametrize("ours", definitions(), ids=lambda definition: definition["spec"]["names"]["plural"])
def test_a_definition_takes_all_that_upstreams_does_with_the_same_defaults_and_list_types(ours):
    (path,) = third_party(f"openclaw-operator/crds/*_{ours['spec']['names']['plural']}.yaml")
    theirs = read_document(path).value
    versions = [definition["spec"]["versions"][0] for definition in (theirs, ours)]

    assert list(differences(*(version["schema"]["openAPIV3Schema"] for version in versions), "")) == []
    assert theirs["spec"] | {"versions": 1} == ours["spec"] | {"versions": 1}
    assert versions[0] | {"schema": 1} == versions[1] | {"schema": 1}


def test_each_fits_in_the_annotation_that_a_client_side_apply_writes():
    assert max(len(json.dumps(definition)) for definition in definitions()) < 256 * 1024


def test_the_generated_files_are_current(capsys):
    assert main(["operator", "crds"]) == 0
    assert capsys.readouterr().out == (ROOT / "charts/clawplane-operator/files/crds.yaml").read_text(), "make generate"
    assert field_reference() == (ROOT / "docs/operator-fields.md").read_text(), "make generate"
