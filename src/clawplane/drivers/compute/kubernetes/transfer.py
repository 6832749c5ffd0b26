"""Reading and staging the state on a gateway's disk, by exec.

A running gateway's own container is read. It sees only its home, so all else takes a pod of its own.
"""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from clawplane.contracts import Launch, ResourceConflictError, Revision
from clawplane.drivers.compute.kubernetes.errors import UNSCHEDULABLE
from clawplane.drivers.compute.kubernetes.objects import MANAGER
from clawplane.drivers.compute.kubernetes.render.bundle import frozen
from clawplane.drivers.compute.kubernetes.render.names import HOME, REVISION, ROLE
from clawplane.drivers.compute.kubernetes.render.transfer import TRANSFER, transfer_pod
from clawplane.drivers.compute.kubernetes.render.workloads import DISK, Workload
from clawplane.drivers.compute.kubernetes.site import Chosen, Site, current, waiting
from clawplane.drivers.compute.kubernetes.verdicts import obstacle
from clawplane.drivers.compute.transfers import EMPTY_TAR, staging_folder
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import CLAIM, CONFIG_MAP, POD, Key
from clawplane.kube.metadata import annotation, label
from clawplane.kube.status import container_statuses, has_ended
from clawplane.openclaw.launcher import STATE_FOLDER
from clawplane.openclaw.pipes import Pipe
from clawplane.openclaw.transfer import NODE_ARGUMENTS, discard_staged, read_home, stage_home
from clawplane.openclaw.values import text
from clawplane.schemas.base import Document

# On a bundle: "begun", then "whole", and "used" once its gateway has served. It saves starting a pod to look.
_STAGING = "clawplane.dev/staging"
_FORGOTTEN = timedelta(minutes=15)
_NODE = ("node", *NODE_ARGUMENTS)


async def read_state(site: Site, revision: Revision) -> AsyncGenerator[bytes, None]:
    if not await _has_disk(site):
        yield EMPTY_TAR
        return
    way: AbstractAsyncContextManager[Pipe]
    if (gateway := current(await site.pods_of(revision), "gateway")) and _runs(gateway, "gateway"):
        way, home, disk = site.api.exec(Key.of(gateway), "gateway", _NODE), HOME, None
    else:
        deployment = Workload("gateway", site.names, revision, Launch(), site.options, {}).deployment()
        way, home, disk = _own_pod(site, "read", deployment), "home", DISK
    async with way as pipe, aclosing(read_home(pipe, home, disk=disk)) as chunks:
        async for chunk in chunks:
            yield chunk


async def stage_state(site: Site, revision: Revision, archive: AsyncIterable[bytes]) -> None:
    if (bundle := await site.get(CONFIG_MAP, site.names.bundle(revision))) is None:
        raise ResourceConflictError("The revision's ConfigMap has been removed. Restore again.")
    if _staging_of(bundle) in ("whole", "used"):
        return
    await _note(site, bundle, "begun")
    async with _own_pod(site, "stage", frozen(bundle, "deployments")[0]) as pipe:
        await stage_home(pipe, archive, staging_folder(DISK, revision.id), destination=f"{HOME}/{STATE_FOLDER}")
    await _note(site, bundle, "whole")


async def note_served(site: Site, bundle: Document) -> None:
    if _staging_of(bundle) == "whole":
        await _note(site, bundle, "used")


async def clear_up(site: Site, chosen: Chosen) -> None:
    """Remove what was staged for these revisions and not used, and the pods that nobody came back for."""
    await site.objects.remove(POD, [pod for pod in await site.find(POD) if _is_forgotten(pod)])
    for bundle in await site.find(CONFIG_MAP, chosen):
        if _staging_of(bundle) in ("begun", "whole") and await _has_disk(site):
            async with _own_pod(site, "discard", frozen(bundle, "deployments")[0]) as pipe:
                await discard_staged(pipe, staging_folder(DISK, label(bundle, REVISION)))
            await _note(site, bundle, None)


@asynccontextmanager
async def _own_pod(site: Site, purpose: str, deployment: Document) -> AsyncIterator[Pipe]:
    """Raises `NotReadyError` until the pod runs."""
    holders = (pod for pod in await site.find(POD) if label(pod, ROLE) == "gateway" and not has_ended(pod))
    node = next(filter(None, (text(pod, "spec", "nodeName") for pod in holders)), None)
    pod = await site.objects.create_once(transfer_pod(site.names, purpose, deployment, node))
    if not _runs(pod, TRANSFER):
        if _is_forgotten(pod):
            await site.objects.remove(POD, [pod])
        cause = obstacle(pod)
        raise waiting(cause, UNSCHEDULABLE) if cause else waiting("Starting a pod that can reach the Agent's disk.")
    try:
        async with site.api.exec(Key.of(pod), TRANSFER, _NODE) as pipe:
            yield pipe
    finally:
        with suppress(ApiError):  # it ends by itself
            await site.objects.remove(POD, [pod])


def _is_forgotten(pod: Document) -> bool:
    age = datetime.now(UTC) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    return label(pod, ROLE) == TRANSFER and not _runs(pod, TRANSFER) and (has_ended(pod) or age > _FORGOTTEN)


async def _has_disk(site: Site) -> bool:
    return bool(text(await site.get(CLAIM, site.names.claim("gateway")), "spec", "volumeName"))


def _runs(pod: Document, container: str) -> bool:
    return any(each["name"] == container and "running" in each["state"] for each in container_statuses(pod))


def _staging_of(bundle: Document) -> str:
    return annotation(bundle, _STAGING)


async def _note(site: Site, bundle: Document, staging: str | None) -> None:
    if _staging_of(bundle) != staging:
        patch = {"metadata": {"annotations": {_STAGING: staging}}}
        await site.api.patch(CONFIG_MAP, Key.of(bundle), patch, manager=MANAGER)
