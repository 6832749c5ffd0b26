"""The manual's links lead somewhere, and its command lines are ones that the program takes."""

import re
import shlex
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import pytest
from cyclopts import CycloptsError, MissingArgumentError

from clawplane.cli.main import _build_app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|\$ |\| |-- |/bin/|=\S+ )\s*(?:clawplane|occ) (.+)", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """Each link within the project, as the file and the anchor that it names."""
    for target in re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(text):
    """The arguments of each call of the program in some lines of shell."""
    for line in COMMAND.findall(text.replace("\\\n", " ")):
        words = shlex.shlex(line, posix=True, punctuation_chars="|&;>")
        words.whitespace_split = True
        yield list(takewhile(lambda word: word[0] not in "|&;>", words))


@pytest.fixture(scope="module")
def parse():
    app = _build_app()

    def parse(words):
        try:
            _, outer, _ = app.meta.parse_args(words)
            app.parse_args(outer.args)
        except CycloptsError as error:
            error.add_note(f"clawplane {shlex.join(words)}")
            raise

    return parse


@each_page
def test_links_lead_somewhere(page):
    dead = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]

    assert dead == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}


@each_page
def test_command_lines_parse(page, parse):
    for language, block in BLOCK.findall(page.read_text()):
        if language in {"sh", "console"}:
            for words in commands(block):
                parse(words)

    for span in re.findall(r"`([^`]+)`", prose(page)):
        for words in commands(span.replace("\n", " ")):
            with suppress(MissingArgumentError):  # a sentence may name a command without its arguments
                parse(words)


def test_a_wrong_command_line_is_caught(parse):
    lines = "KEY=... clawplane apply -f a.yaml --wiat  # a typo\necho x | occ agent explode a >out"
    found = list(commands(lines))

    assert found == [["apply", "-f", "a.yaml", "--wiat"], ["agent", "explode", "a"]]
    for words in found:
        with pytest.raises(CycloptsError):
            parse(words)
