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
    variant: str

    @property
    def order(self) -> tuple[tuple[int, ...], int, bool, tuple[int, ...]]:
        return (*self.numbers, 0, 0)[:3], self.correction, not self.prerelease, self.prerelease


def newest(tags: Iterable[str], current: str) -> str | None:
    """The highest release of `current`'s variant, whether or not it is newer. `latest` follows plain releases."""
    running = _parse(current)
    if running is None and current != "latest":
        return None
    variant = running.variant if running else ""

    def merit(version: _Version) -> tuple[object, ...]:
        # Among names for one version, `1.2.0` stays put where `1.2` moves. Then keep the user's spelling.
        return version.order, len(version.numbers), version.tag.startswith("v") == current.startswith("v"), version.tag

    releases = (found for found in map(_parse, tags) if found and not found.prerelease and found.variant == variant)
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
        variant=match["variant"] or "",
    )


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))
