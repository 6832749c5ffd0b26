"""Which Agents an upgrade moves, and in which waves. No I/O."""

import re
from collections.abc import Iterator
from itertools import count, repeat

from clawplane.contracts import ComputeDriver
from clawplane.control.errors import conflict
from clawplane.control.snapshots.plans import is_newer
from clawplane.store.database import Row

# An image's tag such as `latest`, or the `unknown` of hosts that differ, may stand for any release.
_NAMES_ONE_RELEASE = re.compile(r"v?[0-9]|sha256:")


def offered_version(compute: ComputeDriver, wanted: str | None) -> str:
    only = compute.default_openclaw_version
    if not compute.runs_any_version and wanted not in (None, only):
        raise conflict(
            f"This Installation's image decides the version, and runs {only}. Give it an image of {wanted} first,"
            " or leave the version out to move the Agents to the present one."
        )
    return wanted or only


def can_go_back(compute: ComputeDriver) -> bool:
    """Once the new version's deploy has succeeded."""
    return compute.runs_any_version or compute.reuses_images


def warning_for(compute: ComputeDriver) -> str | None:
    if can_go_back(compute):
        return None
    return (
        "This Installation's hosts or image decide the version. An Agent whose deploy fails gets back its version and"
        " data; one that fails later, in the soak, halts the upgrade and stays on the new version."
    )


def absence(agent: Row | None) -> str | None:
    """Why the Agent is not running, if it is not."""
    if agent is None or agent.status == "deleting":
        return "It was deleted."
    return "It is stopped." if agent.desired_runtime_state == "stopped" else None


def reason_to_skip(agent: Row, target: str) -> str | None:
    """`agent` is one of `records.CANDIDATES`."""
    if reason := absence(agent):
        return reason
    if (present := agent.present_version) is None:
        return None if agent.is_deploying else "It has no revision that serves."
    if present == target and _NAMES_ONE_RELEASE.match(target):
        return f"It already runs {target}."
    if is_newer(present, target):
        return f"It runs {present}, which is newer."
    if agent.has_withdrawal:
        return "A credential source was withdrawn from it, and a new revision would get it again. Deploy it yourself."
    return None


def waves(*, after: int, upgraded: int, canary: int, size: int) -> Iterator[int]:
    """The wave of each Agent still to go. A canary that was skipped proved nothing, so the next takes its place."""
    numbers = count(after + 1)
    if upgraded < canary:
        yield from repeat(next(numbers), canary - upgraded)
    for number in numbers:
        yield from repeat(number, size)
