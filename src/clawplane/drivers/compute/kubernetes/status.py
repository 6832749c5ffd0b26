"""A revision's pods, as the API shows them."""

from datetime import datetime
from typing import Literal

from clawplane.contracts import Revision, Workload
from clawplane.drivers.compute.kubernetes.logs import RETENTION, restarts
from clawplane.drivers.compute.kubernetes.render.names import ROLE, Role, roles_of
from clawplane.drivers.compute.kubernetes.sandbox import offers
from clawplane.drivers.compute.kubernetes.site import Site
from clawplane.kube.kinds import EVENT, Key
from clawplane.kube.metadata import label
from clawplane.kube.status import container_statuses, is_ready
from clawplane.openclaw.logs import redact
from clawplane.openclaw.values import items, section, text
from clawplane.schemas.base import Document
from clawplane.schemas.runtime import Container, LogSource, Pod, PodEvent, RuntimeImage, SourcePod, Termination

_MAX_EVENTS = 100
_MAX_PODS = 8
_STATES: tuple[Literal["waiting", "running", "terminated"], ...] = ("waiting", "running", "terminated")


async def describe(site: Site, revision: Revision) -> Workload:
    pods = (await site.pods_of(revision))[:_MAX_PODS]
    sources = [_source(role, [pod for pod in pods if label(pod, ROLE) == role]) for role in roles_of(revision)]
    if (sandbox := site.selected(revision.sandbox_id)) and offers(sandbox, "read_logs"):
        retention = "For as long as the Sandbox keeps them."
        sources.append(LogSource(id="sandbox", kind="sandbox", pods=[], available=True, retention=retention))
    return Workload(pods=[_pod(pod, await events_of(site, pod)) for pod in pods], sources=sources)


def images(pods: list[Document]) -> list[RuntimeImage]:
    """Kubernetes does not report an image's labels, so its commits are unknown."""
    return [
        RuntimeImage(
            workload=Key.of(pod).name,
            container=container["name"],
            image=container["image"],
            image_id=next(
                (each.get("imageID") or None for each in container_statuses(pod) if each["name"] == container["name"]),
                None,
            ),
            commit=None,
            openclaw_commit=None,
        )
        for pod in pods
        for container in items(pod, "spec", "containers")
    ]


async def events_of(site: Site, pod: Document) -> list[PodEvent]:
    query = {"fieldSelector": f"involvedObject.uid={pod['metadata']['uid']}", "limit": str(_MAX_EVENTS)}
    found = await site.api.request("GET", EVENT.path(site.names.namespace), query=query)
    return sorted(map(_event, found["items"]), key=lambda event: event.last_observed_at, reverse=True)


def _event(event: Document) -> PodEvent:
    seen = text(event, "lastTimestamp") or text(event, "eventTime") or event["metadata"]["creationTimestamp"]
    return PodEvent(
        type="Warning" if event.get("type") == "Warning" else "Normal",
        container=text(event, "involvedObject", "fieldPath").partition("{")[2].removesuffix("}") or None,
        reason=text(event, "reason"),
        message=redact(text(event, "message")),
        count=event.get("count") or 1,
        last_observed_at=datetime.fromisoformat(seen),
    )


def _pod(pod: Document, events: list[PodEvent]) -> Pod:
    status = section(pod, "status")
    return Pod(
        role="agent" if label(pod, ROLE) == "agent" else "gateway",
        cluster="control",
        name=Key.of(pod).name,
        uid=pod["metadata"]["uid"],
        phase=status.get("phase", "Pending"),
        ready=is_ready(pod),
        created_at=datetime.fromisoformat(pod["metadata"]["creationTimestamp"]),
        containers=[
            _container(each) for each in items(status, "containerStatuses") + items(status, "initContainerStatuses")
        ],
        events=events,
    )


def _container(status: Document) -> Container:
    state = next((each for each in _STATES if each in section(status, "state")), None)
    now, last = section(status, "state", state or ""), section(status, "lastState", "terminated")
    return Container(
        name=status["name"],
        state=state or "unknown",
        reason=now.get("reason"),
        ready=status.get("ready", False),
        restart_count=status.get("restartCount", 0),
        started_at=datetime.fromisoformat(now["startedAt"]) if now.get("startedAt") else None,
        last_termination=_termination(last) if last.get("finishedAt") else None,
    )


def _termination(end: Document) -> Termination:
    finished_at = datetime.fromisoformat(end["finishedAt"])
    return Termination(reason=end.get("reason", "Error"), exit_code=end["exitCode"], finished_at=finished_at)


def _source(role: Role, pods: list[Document]) -> LogSource:
    return LogSource(
        id=role,
        kind="container",
        pods=[
            SourcePod(name=Key.of(pod).name, uid=pod["metadata"]["uid"], container=role, restart_count=restarts(pod))
            for pod in pods
        ],
        available=bool(pods),
        unavailable_code=None if pods else "NO_POD",
        retention=RETENTION,
    )
