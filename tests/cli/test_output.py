import json

import pytest
from ruamel.yaml import YAML

from clawplane.cli.output import render
from clawplane.cli.terminal import prose

HOSTILE = "[red]a\x1b[2J\x9b\u202e\rb"


def test_a_table_lines_up_by_the_cells_that_text_takes():
    rows = [{"a": "名前", "b": True}, {"a": "x\ny", "b": None}, {"a": 0, "b": ["p", "q"]}]

    assert render(rows, {"A": "a", "THE B": "b"}, "table") == "A     THE B\n名前  true\nx\\ny  -\n0     p,q"
    assert render([], {"A": "a"}, "table") == "No resources found."


def test_json_is_indented_and_sorted():
    assert render({"b": "é", "a": []}, {}, "json") == '{\n  "a": [],\n  "b": "é"\n}'


@pytest.mark.parametrize("output", ["table", "json", "yaml"])
def test_no_format_lets_an_escape_through(output):
    text = render({"a": HOSTILE}, {"A": "a"}, output)

    assert "[red]a" in text
    assert text.replace("\n", "").isprintable()


def test_json_and_yaml_read_back_as_they_were():
    data = {"a": HOSTILE, "b": ["no", "2026-01-01", "1", "two\nlines\n", "😀", None]}
    old_reader = YAML(typ="safe", pure=True)
    old_reader.version = 1, 1

    assert json.loads(render(data, {}, "json")) == old_reader.load(render(data, {}, "yaml")) == data


def test_prose_keeps_its_layout_and_loses_its_escapes():
    assert prose("a\r\n\t👩\u200d🔬" + HOSTILE) == "a\n\t👩\u200d🔬[red]a\\x1b[2J\\x9b\\u202e\\rb"
