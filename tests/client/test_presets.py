import pytest

from clawplane.client import InputError
from clawplane.client.presets import render_preset
from clawplane.schemas.presets import PresetTemplate

VARIABLES = {
    "name": {"type": "string"},
    "size": {"type": "number", "default": 0},
    "on": {"type": "boolean", "default": False},
    "key": {"type": "password"},
}


def render(values=None, agent=None, **given):
    template = {"variables": VARIABLES, "agent": agent, "configuration": {"values": values}}
    return render_preset(PresetTemplate.model_validate(template), given)


def test_a_whole_token_keeps_its_type_and_keys_of_values_may_hold_one():
    values = {"p/{{ vars.name }}": ["{{vars.size}}", "{{ vars.on }}", "\\{{ vars.name }}", "{{ other }}", 7]}

    assert render(values, name="x").values == {"p/x": [0, False, "{{ vars.name }}", "{{ other }}", 7]}


def test_a_value_is_never_rendered_again():
    assert render({"a": "<{{ vars.name }}>"}, name="{{ vars.key }}", key="k").values == {"a": "<{{ vars.key }}>"}


def test_a_password_goes_to_its_one_place():
    rendered = render(agent={"harnessAuth": {"secret": "{{ vars.key }}"}}, key="hunter2")

    assert rendered.agent == {"harnessAuth": {"secret": "hunter2"}}
    assert "hunter2" not in repr(rendered)


@pytest.mark.parametrize(
    ("values", "given", "complaint"),
    [
        ({"a": "{{ vars.name }}"}, {}, "has no default"),
        ({"a": "{{ vars.nope }}"}, {}, "does not declare it"),
        ({}, {"nope": 1}, "has no variable 'nope'"),
        ({}, {"size": True}, "must be a number"),
        ({"a": "n={{ vars.size }}"}, {}, "must be a string"),
        ({"a": "{{ vars.key }}"}, {"key": "k"}, "may only be the whole of"),
        ({"a": 1, "{{ vars.name }}": 2}, {"name": "a"}, "come out the same"),
    ],
)
def test_what_cannot_be_rendered_is_refused(values, given, complaint):
    with pytest.raises(InputError, match=complaint):
        render(values, **given)
