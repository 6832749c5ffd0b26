"""No field of the spec is without effect."""

import pytest

from clawplane.operator.crd.selfconfig import SelfConfigSpec
from clawplane.operator.render.objects import all_objects
from clawplane.operator.render.secrets import generated_secrets
from clawplane.operator.selfconfig.decision import RefusedError, check_allowed
from clawplane.operator.validation import validate
from tests.support.specs import EVERYTHING, SOURCES, fields, instance, values_of, with_value

# Some fields count only where others are off, or on.
BASES = [
    EVERYTHING,
    with_value(EVERYTHING, ("availability", "autoScaling", "enabled"), True),
    with_value(EVERYTHING, ("networking", "ingress", "security", "rateLimiting", "enabled"), True),
    with_value(EVERYTHING, ("workspace", "fileUpdatePolicy"), "Replace"),
]
NOT_YET = ("backup", "autoUpdate", "restoreFrom")
FIELDS = {".".join(path): (path, field) for path, field in fields() if path[0] not in NOT_YET}


def objects(subject):
    return all_objects(subject, SOURCES)


def may_add_skills(subject):
    try:
        return check_allowed(SelfConfigSpec.model_validate({"instanceRef": "a", "addSkills": ["x"]}), subject.spec)
    except RefusedError as refusal:
        return refusal.phase


ELSEWHERE = {
    "selfConfigure.allowedActions": may_add_skills,
    "networking.ingress.security.basicAuth.username": lambda subject: generated_secrets(subject)[-1].contents()[
        "username"
    ],
    "config.format": validate,  # JSON5 is read under either value
}


@pytest.mark.parametrize("name", FIELDS)
def test_each_value_of_a_field_gives_another_outcome(name):
    path, field = FIELDS[name]
    outcome, values = ELSEWHERE.get(name, objects), values_of(path, field)

    def tells_apart(base):
        outcomes = [outcome(instance(with_value(base, path, value))) for value in values]
        return all(outcomes.count(each) == 1 for each in outcomes)

    assert any(map(tells_apart, BASES))


@pytest.mark.parametrize(
    "spec", [{"backup": {"schedule": "@daily"}}, {"autoUpdate": {"enabled": True}}, {"restoreFrom": "b"}]
)
def test_what_this_release_does_not_act_on_is_warned_about(spec):
    assert [each.path[1] for each in validate(instance(spec)).warnings if "this release" in each.message] == list(spec)
