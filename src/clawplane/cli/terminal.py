"""Writing to a terminal. Text from a server or a model stays text: it cannot move the cursor or restyle a line."""

import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Controls but tab and newline, and the marks that make text read in another order than it is stored.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class CommandError(Exception):
    """One line for a person. The program prints it and exits with 1."""


def one_line(text: object) -> str:
    """For a cell or a message: every invisible character is spelled out."""
    return "".join(character if character.isprintable() else _spelled(character) for character in str(text))


def prose(text: str) -> str:
    """For a reply or a file: lines, tabs and emoji stay as they are."""
    return CONTROLS.sub(lambda control: _spelled(control[0]), text.replace("\r\n", "\n"))


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, flush=True)


def note(text: object) -> None:
    """What is not the result goes to standard error, so that a pipe gets only the result."""
    print(one_line(text), file=sys.stderr, flush=True)


def complain(error: object) -> None:
    note(f"Error: {' '.join(str(error).splitlines())}")


def has_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


@contextmanager
def reading_keyboard() -> Iterator[None]:
    """Let Ctrl-C end a blocking read. Under asyncio it only asks for a cancellation, which the read never sees."""
    if not has_keyboard():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _spelled(character: str) -> str:
    return character.encode("unicode_escape").decode()
