"""Which distributions may be Drivers: those that `drivers.txt` pins, installed from a wheel at that very version."""

import json
import os
import re
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import Version

from clawplane.documents import UnusableFileError, read_text

PINS = Path(sys.prefix) / "drivers.txt"

_COMMENT_OR_OPTION = re.compile(r"(^|\s)(#|-).*")


class PackageError(Exception):
    """Reads on from the field that names the package."""


def pinned_distribution(name: str, pins: Path) -> metadata.Distribution:
    """Nothing of the package is run."""
    if name.startswith("@"):
        raise PackageError("is an npm package, and Drivers are Python distributions. Port it, as docs/drivers.md says")
    try:
        canonical = canonicalize_name(name, validate=True)
    except InvalidName:
        raise PackageError("must be the name of a Python distribution, with no version or path") from None
    found = list(metadata.distributions(name=canonical))
    if not found:
        raise PackageError("is not installed. Pin a Python distribution in drivers.txt, and build the image again")
    distribution = found[0]
    try:
        versions = {Version(each.version) for each in found}
        source = set(json.loads(distribution.read_text("direct_url.json") or "{}"))
        intact = canonicalize_name(distribution.name) == canonical
    except (ValueError, TypeError, KeyError, AttributeError):
        intact = False
    if not intact:
        raise PackageError("has metadata that is damaged, or is another distribution's. Install it again")
    if len(versions) > 1:
        raise PackageError("is installed in several versions. Remove all but one")
    if source & {"dir_info", "vcs_info"}:
        raise PackageError("was installed from a folder or a repository. Install a wheel of it")
    pinned = [each for each in _requirements(pins) if canonicalize_name(each.name) == canonical]
    if not pinned:
        raise PackageError(f"is not listed in {pins}, so it may be another package's dependency. Pin it there")
    for requirement in pinned:
        _require_exactly(requirement, Version(distribution.version), pins)
    return distribution


def _require_exactly(requirement: Requirement, installed: Version, pins: Path) -> None:
    exact = [each.version for each in requirement.specifier if each.operator == "==" and "*" not in each.version]
    if requirement.url or len(requirement.specifier) != 1 or not exact:
        raise PackageError(f"must be pinned in {pins} as NAME==VERSION, with no range or URL")
    if Version(exact[0]) != installed:  # to pip, ==1.0 also means any local build of it, such as 1.0+patched
        raise PackageError(f"is installed at {installed}, but {pins} pins {exact[0]}. Install that")


def _requirements(pins: Path) -> list[Requirement]:
    """Those that apply to this Python."""
    try:
        text = read_text(pins) if os.access(pins, os.F_OK) else ""
    except UnusableFileError as error:
        raise PackageError(f"cannot be looked up, as {pins} {error.reason}") from None
    requirements = []
    for number, line in enumerate(text.splitlines(), 1):
        if wanted := _COMMENT_OR_OPTION.sub("", line).strip().removesuffix("\\"):
            try:
                requirement = Requirement(wanted)
                if requirement.marker is None or requirement.marker.evaluate():
                    requirements.append(requirement)
            except (ValueError, KeyError, RecursionError):
                raise PackageError(f"cannot be looked up, as line {number} of {pins} is not NAME==VERSION") from None
    return requirements
