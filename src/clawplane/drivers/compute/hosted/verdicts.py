"""What a sighting says of a revision: that it may yet serve, or why it never will. No I/O."""

from collections.abc import Sequence
from itertools import accumulate

from clawplane.contracts import Revision, RevisionFailedError
from clawplane.drivers.compute.failures import STARVED, early_exit, failure, never_ready
from clawplane.drivers.compute.hosted.berth import Sighting
from clawplane.drivers.compute.progress import DRAINING, STARTING
from clawplane.drivers.compute.reports import refused_start
from clawplane.drivers.compute.timings import HUNG_SECONDS, START_SECONDS
from clawplane.openclaw.launcher import refusal_in
from clawplane.openclaw.values import items
from clawplane.schemas.base import Document

_FORGIVEN_RESTARTS = 2
_KILLED = 137
_LAST_WORDS, _LAST_WORDS_LENGTH = 200, 32_000


def last_words(report: Document) -> list[str]:
    """As many as our scripts keep. More would be an agent's doing, and slow to read."""
    lines = [line for line in items(report, "output")[-_LAST_WORDS:] if isinstance(line, str)]
    lengths = accumulate(map(len, reversed(lines)))
    return lines[sum(length > _LAST_WORDS_LENGTH for length in lengths) :]


def exit_code(report: Document) -> int | None:
    code = report.get("exitCode")
    return code if isinstance(code, int) and 0 <= code < 256 else None


def last_failure(revision: Revision, seen: Sighting) -> RevisionFailedError | None:
    """Why the gateway last ended, unless it was told to."""
    report, code = seen.report, exit_code(seen.report)
    if refused := refused_start(report):
        return refused
    if report.get("verdict") == "neverReady":
        return never_ready(START_SECONDS)
    if report.get("verdict") == "hung":
        return failure("readiness", f"The gateway did not answer for {HUNG_SECONDS} s.")
    if code == _KILLED:
        return failure("startup", "The gateway was killed, most likely for want of memory.")
    if any("EADDRINUSE" in line for line in last_words(report)):
        return failure("startup", "Another program listens on the gateway's port. End that program.")
    if code is not None:
        return early_exit(revision, code, refusal_in(last_words(report)))
    if seen.run and seen.run.restarts > _FORGIVEN_RESTARTS:
        return failure("startup", "The gateway's supervisor keeps ending without a word. See the machine's own log.")
    return None


def failed_trial(revision: Revision, seen: Sighting) -> RevisionFailedError | None:
    problem = last_failure(revision, seen) if seen.stage == "trial" else None
    may_pass = problem and problem.code == STARVED and seen.run and seen.run.restarts < _FORGIVEN_RESTARTS
    return None if may_pass else problem


def broken_check(output: Sequence[str]) -> RevisionFailedError:
    said = refusal_in(output).cause or "it said nothing"
    return failure("startup", f"The revision's check could not run: {said}.")


def progress(revision: Revision, seen: Sighting) -> str:
    if seen.run is None or seen.run.state == "stopping":
        return DRAINING
    if seen.run.restarts and (problem := last_failure(revision, seen)):
        return f"It will be started again. {problem.message}"
    return STARTING
