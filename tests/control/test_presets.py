import pytest

from clawplane.control.presets.templates import template_problems
from clawplane.schemas.presets import PresetTemplate

VARIABLES = {"text": {"type": "string"}, "count": {"type": "number", "default": 2}, "key": {"type": "password"}}


def values(**document):
    return {"configuration": {"values": document}}


def test_a_preset_is_stored_unrendered(api):
    template = {"variables": VARIABLES, "agent": {"name": "{{ vars.text }}", "backendId": None}, **values(a=None)}
    created = api.post("presets", {"name": "one", "template": template}).data
    other = api.post("presets", {"name": "two", "template": {}}).data
    path = f"presets/{created['id']}"

    assert api.get(path).data["template"] == template
    assert api.patch(path, {}).details == {"": "REQUIRED"}
    assert api.patch(path, {"name": "two"}).outcome == (409, "RESOURCE_CONFLICT")
    assert api.patch(path, {"name": "three"}, headers={"if-match": '"1"'}).data == created | {"name": "three"}
    assert api.patch(path, {"template": values(a="{{ vars.x }}")}).details == {
        "/template/configuration/values/a": "INVALID_VALUE"
    }
    assert (api.delete(path).status, api.get("presets").data) == (204, [other])


@pytest.mark.parametrize(
    ("template", "fields"),
    [
        (values(a="{{ vars.count }}", b="x {{vars.text}}", **{"{{ vars.text }}": 1}), []),
        (values(a=r"\{{ vars.unknown }}"), []),
        (values(models={"providers": {"p": {"baseUrl": "{{ vars.text }}"}}}), []),
        ({"agent": {"harnessAuth": {"method": "api_key", "secret": "{{ vars.key }}"}}}, []),
        (values(a="{{ vars.unknown }}"), ["configuration.values.a"]),
        (values(a="n={{ vars.count }}"), ["configuration.values.a"]),
        (values(a="{{ vars.key }}"), ["configuration.values.a"]),
        (values(models={"providers": {"p": {"apiKey": "sk-1"}}}), ["configuration.values.models.providers.p.apiKey"]),
        ({"agent": {"harnessAuth": {"secret": "sk-literal"}}}, ["agent.harnessAuth.secret"]),
        ({"agent": {"harnessAuth": {"secret": "x{{ vars.key }}"}}}, ["agent.harnessAuth.secret"]),
        ({"agent": {"harnessAuth": {"source": {"namespaceId": "other"}}}}, ["agent.harnessAuth.source.namespaceId"]),
        ({"agent": {"configurationId": "x"}}, ["agent.configurationId"]),
        ({"variables": {"key": {"type": "password", "default": "x"}}}, ["variables.key.default"]),
        ({"variables": {"n": {"type": "number", "default": True}}}, ["variables.n.default"]),
    ],
)
def test_template_rules(template, fields):
    parsed = PresetTemplate.model_validate({"variables": VARIABLES} | template)
    assert [problem.field for problem in template_problems(parsed, "here")] == fields
