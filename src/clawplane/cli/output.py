"""Results as a table, JSON or YAML."""

import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from clawplane.cli.options import Format
from clawplane.cli.terminal import CONTROLS, one_line

Row = Mapping[str, Any]
Columns = Mapping[str, str | Callable[[Row], object]]
"""For each heading, a field's name on the wire, or a function of the row."""

_NOT_TEXT_IN_YAML_1_1 = re.compile(r"y|n|yes|no|on|off|[-+.]*[0-9][-+.:_0-9a-fox]*", re.IGNORECASE)


def render(data: Row | Sequence[Row], columns: Columns, output: Format) -> str:
    if output == "table":
        return table([data] if isinstance(data, Mapping) else data, columns)
    return as_json(data, indent=2) if output == "json" else as_yaml(data)


def as_entry(row: Row, output: Format) -> str:
    """One of an endless series: a line of JSON, or a document of YAML."""
    return as_json(row) if output == "json" else f"---\n{as_yaml(row)}"


def table(rows: Sequence[Row], columns: Columns) -> str:
    if not rows:
        return "No resources found."
    lines = [list(columns), *([_cell(row, column) for column in columns.values()] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )


def as_json(data: object, indent: int | None = None) -> str:
    return _escaped(json.dumps(data, ensure_ascii=False, indent=indent, sort_keys=True))


def as_yaml(data: object) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.representer import SafeRepresenter

    class Representer(SafeRepresenter):
        def represent_str(self, text: str) -> Any:
            plain = text.isprintable() and not _NOT_TEXT_IN_YAML_1_1.fullmatch(text)
            lines = (
                "\n" in text.strip()
                and text.replace("\n", "").isprintable()
                and text.removesuffix("\n") == text.strip()
            )
            return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else "|" if lines else '"')

        def ignore_aliases(self, data: object) -> bool:
            return True

    Representer.add_representer(str, Representer.represent_str)
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = Representer, False, 1 << 30
    yaml.dump(data, stream)
    return _escaped(stream.getvalue().rstrip("\n"))


def _escaped(text: str) -> str:
    return CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def _cell(row: Row, column: str | Callable[[Row], object]) -> str:
    value = row.get(column) if isinstance(column, str) else column(row)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = ",".join(value)
    return "-" if value is None or value == "" else one_line(value)
