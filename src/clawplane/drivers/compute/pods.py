"""Outside Kubernetes, how one supervised gateway reads in the API: as a Pod with one container."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from clawplane.contracts import LogRequest, Revision
from clawplane.drivers.compute.diagnostics import Call, ask_gateway, check
from clawplane.schemas.logs import LogStream
from clawplane.schemas.runtime import Check, Container, LogSource, Pod, PodEvent, SourcePod, Termination

CONTAINER = "gateway"

Phase = Literal["Pending", "Running", "Failed"]


def pod(
    revision: Revision, phase: Phase, created_at: datetime, container: Container, events: Sequence[PodEvent]
) -> Pod:
    return Pod(
        role="gateway",
        cluster="control",
        name=_name(revision),
        uid=revision.id,
        phase=phase,
        ready=container.ready,
        created_at=created_at,
        containers=[container],
        events=list(events),
    )


def termination(code: int, time: datetime) -> Termination:
    return Termination(reason="Error" if code else "Completed", exit_code=code, finished_at=time)


def log_source(revision: Revision, restarts: int | None, retention: str) -> LogSource:
    """`restarts` is None if there is no log."""
    if restarts is None:
        return LogSource(
            id="gateway", kind="container", pods=[], available=False, unavailable_code="NO_POD", retention=retention
        )
    own = SourcePod(name=_name(revision), uid=revision.id, container=CONTAINER, restart_count=restarts)
    return LogSource(id="gateway", kind="container", pods=[own], available=True, retention=retention)


def log_stream(revision: Revision, request: LogRequest) -> LogStream | None:
    """None if the request is for another."""
    if request.source != "gateway" or request.pod not in (None, _name(revision)):
        return None
    return LogStream(source="gateway", pod=_name(revision), pod_uid=revision.id, container=CONTAINER)


async def diagnose(pods: Sequence[Pod], call: Call | None) -> list[Check]:
    return [
        check("process", "GATEWAY_NOT_RUNNING", any(each.containers[0].state == "running" for each in pods)),
        check("readiness", "GATEWAY_NOT_READY", any(each.ready for each in pods)),
        *await ask_gateway(call),
    ]


def _name(revision: Revision) -> str:
    return f"gateway-{revision.number}"
