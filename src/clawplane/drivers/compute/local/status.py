"""What a supervisor has seen, and how it reads in the API, where one supervised process is a "Pod"."""

from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum
from typing import Literal

from clawplane.contracts import Revision
from clawplane.drivers.compute import pods, progress
from clawplane.drivers.compute.local.journal import Journal
from clawplane.drivers.compute.pods import CONTAINER
from clawplane.schemas.runtime import Container, Pod, PodEvent, Termination

_MAX_EVENTS = 100


class Phase(Enum):
    """Each value is what a deployment shows as its progress."""

    WAITING = "Waiting for the Agent's state, and for other gateways to finish starting."
    STARTING = progress.STARTING
    SERVING = "The gateway is ready."
    BACKING_OFF = "The gateway is down, and will be started again."
    DRAINING = progress.DRAINING
    FAILED = "The gateway did not come up."


_REASONS = {Phase.WAITING: "ContainerCreating", Phase.BACKING_OFF: "CrashLoopBackOff", Phase.FAILED: "Error"}


class Status:
    def __init__(self, journal: Journal) -> None:
        self.phase = Phase.WAITING
        self.started_at: datetime | None = None
        self.last_failure = ""
        self.journal = journal
        self._created_at = datetime.now(UTC)
        self._run = 0
        self._events: deque[PodEvent] = deque(maxlen=_MAX_EVENTS)
        self._termination: Termination | None = None

    def begin_run(self) -> None:
        with suppress(OSError):  # a full disk costs log lines, not the gateway
            self._run = self.journal.begin_run()

    def move_to(self, journal: Journal) -> None:
        self.journal = journal
        self.begin_run()

    def event(self, kind: Literal["Normal", "Warning"], reason: str, message: str) -> None:
        self.journal.note("info" if kind == "Normal" else "warn", message)
        if reason in ("Failed", "Ready"):
            self.last_failure = message if reason == "Failed" else ""
        same = next((event for event in self._events if (event.reason, event.message) == (reason, message)), None)
        if same:
            self._events.remove(same)
        count, now = same.count + 1 if same else 1, datetime.now(UTC)
        self._events.appendleft(
            PodEvent(type=kind, container=CONTAINER, reason=reason, message=message, count=count, last_observed_at=now)
        )

    def exited(self, code: int) -> None:
        self.started_at = None
        self._termination = pods.termination(code, datetime.now(UTC))
        self.event("Warning" if code else "Normal", "Exited", f"The gateway exited with code {code}.")

    def pod(self, revision: Revision, ready: bool) -> Pod:
        running, failed = self.started_at is not None, self.phase is Phase.FAILED
        container = Container(
            name=CONTAINER,
            state="running" if running else "terminated" if failed else "waiting",
            reason=None if running else _REASONS.get(self.phase),
            ready=ready,
            restart_count=self._run,
            started_at=self.started_at,
            last_termination=self._termination,
        )
        phase: pods.Phase = "Failed" if failed else "Running" if running or self._termination else "Pending"
        return pods.pod(revision, phase, self._created_at, container, self._events)
