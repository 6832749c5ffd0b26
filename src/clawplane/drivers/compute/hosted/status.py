"""How a sighting and a log read in the API, where the workload is a "Pod"."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from clawplane.contracts import LogChunk, LogRequest, RawLine, Revision, Workload
from clawplane.drivers.compute import pods
from clawplane.drivers.compute.hosted.berth import NANOSECONDS, Berth, Run, Seat, Sighting, Span
from clawplane.drivers.compute.hosted.verdicts import exit_code, last_failure
from clawplane.openclaw.values import text
from clawplane.schemas.base import Document
from clawplane.schemas.runtime import Container, Pod, PodEvent


def credential_of(seen: Sighting) -> str | None:
    """None unless the supervisor says that the gateway serves. It may have been killed since."""
    serving = seen.run and seen.run.state == "running" and text(seen.status, "phase") == "serving"
    credential = text(seen.status, "credential")
    return credential if serving and re.fullmatch(r"[!-~]{1,1024}", credential) else None


def describe(revision: Revision, seen: Sighting, ready: bool, retention: str) -> Workload:
    source = pods.log_source(revision, seen.run.restarts if seen.run else None, retention)
    return Workload(pods=[_pod(revision, seen, seen.run, ready)] if seen.run else [], sources=[source])


async def read_logs(berth: Berth, revision: Revision, seat: Seat, request: LogRequest) -> LogChunk:
    """A follower is carried across a restart, since the machine keeps one log for all of a revision's runs."""
    if (stream := pods.log_stream(revision, request)) is None:
        return LogChunk(stream=None)
    folder, seen = seat
    started = _stamp(_time(seen.status, "startedAt"))
    position = int(request.position) if request.position and re.fullmatch(r"[0-9]{1,19}", request.position) else None
    start = position if position is not None else 0 if request.previous else started
    span = Span(
        after=max(start, _stamp(request.since)),
        before=started if request.previous else None,
        limit=request.tail_lines,
        newest=position is None,
    )
    lines = await berth.output(folder, span)
    if not lines and (request.previous or seen.run is None) and position is None:
        return LogChunk(stream=None)
    restarts = max((seen.run.restarts if seen.run else 0) - request.previous, 0)
    return LogChunk(
        stream=stream.model_copy(update={"restart_count": restarts}),
        lines=[RawLine(datetime.fromtimestamp(stamp / NANOSECONDS, UTC), line) for stamp, line in lines],
        position=str(lines[-1][0] if lines else start),
        gap="cursor_expired" if request.position and position is None else None,
    )


def _pod(revision: Revision, seen: Sighting, run: Run, ready: bool) -> Pod:
    now, running = datetime.now(UTC), run.state != "down"
    started_at, ended_at = _time(seen.status, "startedAt"), _time(seen.report, "endedAt") or now
    termination, events = None, []
    if (code := exit_code(seen.report)) is not None:
        termination = pods.termination(code, ended_at)
    if problem := last_failure(revision, seen):
        events = [
            PodEvent(
                type="Warning",
                container=pods.CONTAINER,
                reason="Failed",
                message=problem.message,
                count=max(run.restarts, 1),
                last_observed_at=ended_at,
            )
        ]
    container = Container(
        name=pods.CONTAINER,
        state="running" if running else "waiting",
        reason=None if running else "CrashLoopBackOff" if problem else "Stopped",
        ready=ready,
        restart_count=run.restarts,
        started_at=started_at if running else None,
        last_termination=termination,
    )
    return pods.pod(revision, "Running" if started_at else "Pending", started_at or now, container, events)


def _time(said: Document, name: str) -> datetime | None:
    with suppress(ValueError):
        if re.fullmatch(r"2[0-1][0-9-]{8}T[0-9:.]{12}Z", text(said, name)):
            return datetime.fromisoformat(text(said, name))
    return None


def _stamp(time: datetime | None) -> int:
    return int(time.timestamp() * NANOSECONDS) if time else 0
