"""Reading a pod's status: whether it serves, and if not, why."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from clawplane.kube.metadata import is_leaving, label
from clawplane.kube.quota import Usage, usage_of
from clawplane.kube.status import container_statuses, is_ready, last_end, pull_failed, refusal_to_create, unschedulable
from clawplane.openclaw.launcher import refusal_in
from clawplane.openclaw.values import dig, items, section, text
from clawplane.operator.render.inputs import INSTANCE_LABEL, TEMPLATE_HASH
from clawplane.operator.render.pod import GATEWAY_CONTAINER
from clawplane.operator.render.skills import INSTALLERS
from clawplane.schemas.base import Document

_DO_NOT_RETRY = 78
_NOT_OWNED = re.compile(r"EPERM\b.*\bf?chmod|EACCES\b.*/\.openclaw")


@dataclass(frozen=True, slots=True)
class Trouble:
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Pod:
    uid: str
    instance: str
    revision: str
    template: str | None
    image: str
    usage: Usage
    ready: bool
    started: bool
    terminating: bool
    trouble: Trouble | None
    failed_start: str | None
    """What the gateway said, once it is clear that it will not start as it is."""
    not_installed: tuple[str, ...]


def diagnose(pod: Document) -> Pod:
    statuses = container_statuses(pod)
    gateway: Document = next((status for status in statuses if status["name"] == GATEWAY_CONTAINER), {})
    ready = is_ready(pod)
    troubles = (_container_trouble(status) for status in sorted(statuses, key=lambda status: status is not gateway))
    return Pod(
        uid=pod["metadata"]["uid"],
        instance=label(pod, INSTANCE_LABEL),
        revision=label(pod, "controller-revision-hash"),
        template=dig(pod, "metadata", "annotations", TEMPLATE_HASH),
        image=gateway_image(pod),
        usage=usage_of(pod),
        ready=ready,
        started=ready or "running" in section(gateway, "state"),
        terminating=is_leaving(pod),
        trouble=None if ready else next(filter(None, troubles), None) or _unschedulable(pod),
        failed_start=None if ready else _failed_start(gateway),
        not_installed=tuple(line for status in statuses if status["name"] in INSTALLERS for line in _report(status)),
    )


def gateway_image(pod: Document) -> str:
    return next(
        (each.get("image", "") for each in items(pod, "spec", "containers") if each["name"] == GATEWAY_CONTAINER), ""
    )


def _unschedulable(pod: Document) -> Trouble | None:
    cause = unschedulable(pod)
    return Trouble("Unschedulable", f"No node can take the pod: {cause}") if cause else None


def _container_trouble(status: Document) -> Trouble | None:
    name, end = status["name"], _failure(status)
    if pull_failed(status):
        remedy = "Check its name and tag, spec.registry and spec.image.pullSecrets."
        return Trouble("ImagePullFailed", f"The image {status['image']} of container {name} cannot be pulled. {remedy}")
    if cause := refusal_to_create(status):
        reason = "SecretMissing" if "secret" in cause.lower() else "ContainerRefused"
        return Trouble(reason, f"Container {name} cannot be created: {cause}.")
    if not end:
        return None
    if _ran_out_of_memory(end):
        return Trouble(
            "OutOfMemory", f"Container {name} ran out of memory. Raise its limit; a gateway needs 1Gi or more."
        )
    if _NOT_OWNED.search(text(end, "message")):
        remedy = "Set spec.storage.fixOwnership to true, or use a storage class that gives it to the pod's user."
        return Trouble("VolumeNotOwned", f"OpenClaw must own its volume's root, and another user does. {remedy}")
    if name != GATEWAY_CONTAINER:  # nothing says what another program's log may hold
        return Trouble("CrashLooping", f"Container {name} exited with status {end['exitCode']}. See its log.")
    refusal = refusal_in(text(end, "message").splitlines())
    if refusal.invalid_config or (end["exitCode"] == _DO_NOT_RETRY and not (refusal.newer_state or refusal.starved)):
        return Trouble("ConfigInvalid", f"OpenClaw refuses its config: {refusal.cause}.")
    return Trouble("CrashLooping", f"OpenClaw exited with status {end['exitCode']}: {refusal.cause or 'see its log'}.")


def _failed_start(gateway: Document) -> str | None:
    end = _failure(gateway, even_cleanly=True)
    if not end or _ran_out_of_memory(end):
        return None
    refusal = refusal_in(text(end, "message").splitlines())
    failures = gateway["restartCount"] + ("running" not in gateway["state"])
    if refusal.starved or (end["exitCode"] != _DO_NOT_RETRY and failures < 2):  # status 1 may be a passing fault
        return None
    return refusal.cause or f"it ended with status {end['exitCode']} before it was ready"


def _failure(status: Document, *, even_cleanly: bool = False) -> Document:
    """How the container last ended, unless it has got over that. A failed probe can end a gateway cleanly."""
    end = last_end(status)
    return end if not status.get("ready") and (end.get("exitCode") or even_cleanly) else {}


def _ran_out_of_memory(end: Document) -> bool:
    return end.get("reason") == "OOMKilled" or "heap out of memory" in text(end, "message")


def _report(installer: Document) -> list[str]:
    with suppress(ValueError, RecursionError):
        failed = items(json.loads(text(installer, "state", "terminated", "message")), "failed")
        return [f"{text(each, 'name')} ({text(each, 'reason')})" for each in failed]
    return []
