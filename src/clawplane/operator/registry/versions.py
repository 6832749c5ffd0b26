"""Which image tags are versions, and in what order they come."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_STAGES = ("snapshot", "nightly", "canary", "dev", "next", "alpha", "beta", "pre", "preview", "rc")

# A first number or a correction longer than a year is a commit hash or a date stamp.
_VERSION = re.compile(
    rf"""
    v?(?P<numbers>\d{{1,4}}(?:\.\d{{1,18}}){{0,2}})
    (?:-(?P<correction>\d{{1,4}}))?
    (?:-(?P<stage>{"|".join(_STAGES)})(?P<steps>(?:[.-]?\d{{1,18}}(?:\.\d{{1,18}})*)?))?
    (?:-r(?P<rebuilt>\d{{8}}))?
    (?:-(?P<variant>[\w.-]+))?
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class _Version:
    tag: str
    numbers: tuple[int, ...]
    correction: int
    prerelease: tuple[int, ...]  # the stage and its numbers; empty for a release
    rebuilt: int  # the date of a weekly rebuild, as in 2026.8.1-r20260820, or 0
    variant: str

    @property
    def order(self) -> tuple[tuple[int, ...], int, bool, tuple[int, ...], int]:
        return (*self.numbers, 0, 0)[:3], self.correction, not self.prerelease, self.prerelease, self.rebuilt

    @property
    def line(self) -> tuple[str, bool]:
        """A tag follows only its own line: weekly rebuilds would restart an agent that asked for releases."""
        return self.variant, bool(self.rebuilt)


def newest(tags: Iterable[str], current: str) -> str | None:
    """The highest release of `current`'s variant, whether or not it is newer. `latest` follows plain releases."""
    running = _parse(current)
    if running is None and current != "latest":
        return None
    line = running.line if running else ("", False)

    def merit(version: _Version) -> tuple[object, ...]:
        # Among names for one version, `1.2.0` stays put where `1.2` moves. Then keep the user's spelling.
        return version.order, len(version.numbers), version.tag.startswith("v") == current.startswith("v"), version.tag

    releases = (found for found in map(_parse, tags) if found and not found.prerelease and found.line == line)
    best = max(releases, key=merit, default=None)
    return best.tag if best else None


def is_newer(tag: str, than: str) -> bool:
    """False if either is no version. Variants play no part."""
    first, second = _parse(tag), _parse(than)
    return first is not None and second is not None and first.order > second.order


def _parse(tag: str) -> _Version | None:
    match = _VERSION.fullmatch(tag)
    if match is None:
        return None
    stage = match["stage"]
    return _Version(
        tag,
        numbers=_numbers(match["numbers"]),
        correction=int(match["correction"] or 0),
        prerelease=(_STAGES.index(stage.lower()), *_numbers(match["steps"])) if stage else (),
        rebuilt=int(match["rebuilt"] or 0),
        variant=match["variant"] or "",
    )


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))
