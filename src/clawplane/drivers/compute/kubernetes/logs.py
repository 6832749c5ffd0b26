"""A pod's output. Our scripts have already taken the Agent's Secrets out of it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from clawplane.contracts import LogChunk, LogRequest, RawLine
from clawplane.drivers.compute.kubernetes.render.names import ROLE
from clawplane.drivers.compute.kubernetes.render.workloads import CHECK
from clawplane.drivers.compute.kubernetes.site import Site
from clawplane.drivers.compute.kubernetes.verdicts import Ending
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import Key
from clawplane.kube.metadata import label
from clawplane.kube.status import container_statuses
from clawplane.kube.values import timestamp
from clawplane.schemas.base import Document
from clawplane.schemas.logs import GapReason, LogStream

RETENTION = "This run and the one before, for as long as the pod exists and the kubelet keeps them."

_MAX_BYTES = 4 * 1024 * 1024
_LAST_WORDS = 200


@dataclass(frozen=True)
class _Line:
    stamp: str
    """The kubelet's, in nanoseconds and of fixed width, so that it sorts as text."""
    text: str


def restarts(pod: Document) -> int:
    name = label(pod, ROLE)
    return next((each.get("restartCount", 0) for each in container_statuses(pod) if each["name"] == name), 0)


async def last_words(site: Site, pod: Document, ending: Ending) -> list[str]:
    query = {"container": ending.container, "previous": str(ending.previous).lower(), "tailLines": str(_LAST_WORDS)}
    with suppress(ApiError):  # the verdict stands without them
        lines, _ = await _fetch(site, pod, query)
        # The first restart is immediate, and the pod's status lags. A check is never restarted.
        if not (ending.previous or ending.restarts or label(pod, ROLE) == CHECK):
            lines = (await _fetch(site, pod, query | {"previous": "true"}))[0] or lines
        return [line.text for line in lines]
    return []


async def read(site: Site, pods: list[Document], request: LogRequest) -> LogChunk:
    chosen = (pod for pod in pods if label(pod, ROLE) == request.source and request.pod in (None, Key.of(pod).name))
    pod = next(chosen, None)
    if pod is None or (run := restarts(pod) - request.previous) < 0:
        return LogChunk(stream=None)
    uid = pod["metadata"]["uid"]
    stream = LogStream(
        source=request.source, pod=Key.of(pod).name, pod_uid=uid, container=request.source, restart_count=run
    )
    query = {"container": request.source, "previous": str(request.previous).lower()}
    if request.since:
        query["sinceTime"] = timestamp(request.since)
    origin, _, after = (request.position or "").rpartition("/")
    gap: GapReason | None = None
    if request.position is None:
        lines, cut = await _fetch(site, pod, query | {"tailLines": str(request.tail_lines)})
    else:
        if origin != f"{uid}/{run}":
            gap, after = "stream_replaced", ""
        if after:
            query["sinceTime"] = max(query.get("sinceTime", ""), f"{after[:19]}Z")
        lines, _ = await _fetch(site, pod, query)
        if after and lines and lines[0].stamp > after and not request.since:
            gap = "window_exceeded"
        lines, cut = [line for line in lines if line.stamp > after][: request.tail_lines], False
    return LogChunk(
        stream=stream,
        lines=[RawLine(datetime.fromisoformat(line.stamp), line.text) for line in lines],
        position=f"{uid}/{run}/{max((line.stamp for line in lines), default=after)}",
        gap=gap,
        truncated=cut,
    )


async def _fetch(site: Site, pod: Document, query: dict[str, str]) -> tuple[list[_Line], bool]:
    """The whole lines, and whether the size limit kept any back."""
    try:
        raw = await site.api.log(Key.of(pod), query | {"timestamps": "true", "limitBytes": str(_MAX_BYTES)})
    except ApiError as error:
        if error.status not in (400, 404):  # the container has not started, or the pod has gone
            raise
        return [], False
    parts = (line.partition(" ") for line in raw.decode(errors="replace").split("\n")[:-1])
    return [_Line(stamp, text) for stamp, _, text in parts if stamp[:4].isdigit()], len(raw) >= _MAX_BYTES
