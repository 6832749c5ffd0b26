"""Reading a pod's status."""

from clawplane.kube.metadata import is_leaving
from clawplane.schemas.base import Document

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


def container_statuses(pod: Document) -> list[Document]:
    """In the order in which they start."""
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def is_ready(pod: Document) -> bool:
    return _condition(pod, "Ready").get("status") == "True"


def has_ended(pod: Document) -> bool:
    """As an evicted pod has, which lingers until someone deletes it."""
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed") and not is_leaving(pod)


def unschedulable(pod: Document) -> str | None:
    """The scheduler's reason."""
    scheduled = _condition(pod, "PodScheduled")
    if scheduled.get("reason") != "Unschedulable":
        return None
    return str(scheduled.get("message", "no reason given")).partition(" preemption:")[0]


def last_end(container: Document) -> Document:
    """How it has ended, or else how its run before did. Empty if neither has."""
    ends = (container.get(state, {}).get("terminated") for state in ("state", "lastState"))
    return next(filter(None, ends), {})


def pull_failed(container: Document) -> bool:
    return _waiting(container).get("reason") in _PULL_FAILURES


def refusal_to_create(container: Document) -> str | None:
    """The kubelet's reason, such as a missing Secret."""
    waiting = _waiting(container)
    if waiting.get("reason") not in ("CreateContainerConfigError", "CreateContainerError"):
        return None
    return str(waiting.get("message", "no reason given")).partition(" (pod:")[0]


def _condition(pod: Document, name: str) -> Document:
    return next((each for each in pod.get("status", {}).get("conditions", ()) if each["type"] == name), {})


def _waiting(container: Document) -> Document:
    return dict(container.get("state", {}).get("waiting", {}))
