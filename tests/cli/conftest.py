import io
import json
import re
import shlex
import sys
from dataclasses import dataclass

import pytest

from clawplane.cli.main import main


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        """The table on standard output. A heading may hold one space, and columns are at least two apart."""
        headings, *lines = self.out.splitlines()
        columns = list(re.finditer(r"\S+(?: \S+)*", headings))
        ends = [column.start() for column in columns[1:]] + [None]
        return [{c[0]: line[c.start() : end].strip() for c, end in zip(columns, ends, strict=True)} for line in lines]


class Cli:
    """Runs a command line in this process. `stdin` is text, or a value to send as JSON."""

    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def attempt(self, line, stdin=""):
        text = stdin if isinstance(stdin, str) else json.dumps(stdin)
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        self._capsys.readouterr()
        return Result(main(shlex.split(line)), *self._capsys.readouterr())

    def __call__(self, line, stdin=""):
        result = self.attempt(line, stdin)
        assert result.code == 0, result.err
        return result

    def json(self, line, stdin=""):
        return json.loads(self(f"-o json {line}", stdin).out)

    def error(self, line, stdin=""):
        """The one line that a failure ends with."""
        result = self.attempt(line, stdin)
        assert result.code == 1, result.out
        assert result.err.splitlines()[-1].startswith("Error: ")
        return result.err.splitlines()[-1]


@pytest.fixture
def bare_cli(capsys, monkeypatch, tmp_path):
    """On a machine where nothing runs."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    return Cli(capsys, monkeypatch)
