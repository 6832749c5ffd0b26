"""Running a task as a Job. Every call may be repeated: it looks at what is there, and takes the next step."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile

from clawplane.kube.api import ApiError
from clawplane.kube.kinds import JOB, POD, SECRET
from clawplane.kube.status import container_statuses
from clawplane.openclaw.values import section, text
from clawplane.operator.lifecycle.job_specs import PERIODIC, Replica, Task, Workshop
from clawplane.operator.reconcile.children import put, with_notes
from clawplane.operator.reconcile.diagnosis import diagnose
from clawplane.operator.reconcile.observed import Job
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.inputs import Instance, digest
from clawplane.operator.render.storage import claim_templates, data_claim_name

RETRY_SECONDS = 120

_WRITING = ("restore", "rollback-restore")


class NamespaceEndingError(Exception):
    """No Job can be made there any more."""


@dataclass(frozen=True)
class Progress:
    done: bool = False
    failed: bool = False
    cause: str = ""
    """What has gone wrong so far, even if it is being tried again."""
    needs_stop: bool = False


def replicas_of(view: View, instance: Instance) -> list[Replica]:
    """Those whose claims exist."""
    if claim_templates(instance):
        return list(
            takewhile(lambda each: view.claim(each.claim), (Replica(f"data-{instance.name}-{n}", n) for n in count()))
        )
    name = data_claim_name(instance)
    return [Replica(name)] if name and view.claim(name) else []


def check(path: str, *, expect_backup: bool, occasion: str = "") -> Task:
    """Finds out, while the agent still serves, whether stopping it would be any use."""
    settings = {"EXPECT": "backup"} if expect_backup else {}
    return Task("storage-check", "check.sh", path, settings=settings, seconds=300, occasion=occasion)


async def run_while_stopped(view: View, shop: Workshop, tasks: Sequence[Task], *, retry: bool) -> Progress:
    if await call_off(view, [PERIODIC]):  # the agent need not wait with it
        return Progress(needs_stop=not ((workload := view.workload()) and workload.replicas))
    if not view.is_stopped():
        return Progress(needs_stop=True)
    each = [await run(view, shop, task, retry=retry) for task in tasks]
    worst = max(
        each, key=lambda progress: (progress.failed, progress.cause, not progress.done), default=Progress(done=True)
    )
    return replace(worst, needs_stop=True)


async def run(view: View, shop: Workshop, task: Task, *, retry: bool) -> Progress:
    """With `retry`, a Job that has failed is replaced after a while, or as soon as the bucket's Secret changes."""
    instance = shop.instance
    name, purpose = task.name(instance), digest([instance.uid, task.path, task.settings, task.occasion])
    job = view.job(name)
    try:
        if job is None:
            return await _start(view, shop, task, purpose)
        if job.of_instance != instance.name:
            return Progress(failed=True, cause=f"A Job named {name} is in the way. Delete it.")
        if job.notes.get("purpose") != purpose:
            if "purpose" in job.notes or job.finished:  # one that the Go operator began may run to its end
                await _remove(view, name, job)
            return Progress()
        await _supply_keys(view, shop, name, job)
    except ApiError as error:
        if "being terminated" in str(error):
            raise NamespaceEndingError from None
        if error.is_transient:
            raise
        return Progress(failed=True, cause=f"The Job {name} was refused: {error}.")
    if job.succeeded or job.deleting:
        return Progress(done=not job.deleting)
    cause = await cause_of_trouble(view, job)
    stale = job.notes.get("bucket") != shop.bucket.version and cause
    if retry and (stale or (job.finished and time.time() - job.finished > RETRY_SECONDS)):
        await _remove(view, name, job)
    return Progress(failed=bool(job.finished), cause=cause)


async def call_off(view: View, types: Iterable[str] = _WRITING, *, finished_too: bool = False) -> bool:
    """True until such Jobs have ended. One that is at work may finish, as half of that is worse than either."""
    ending = {name: job for name, job in view.jobs(*types).items() if finished_too or not job.finished}
    for name, job in ending.items():
        if not job.ready:
            await _remove(view, name, job)
    return bool(ending)


async def cause_of_trouble(view: View, job: Job) -> str:
    if not (job.failures or job.finished or (job.active and not job.ready and time.time() - job.created > 10)):
        return ""
    pods = await view.api.select(POD, view.instance.namespace, f"batch.kubernetes.io/controller-uid={job.uid}")
    for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True):
        for status in container_statuses(pod):
            end = section(status, "state", "terminated")
            if end.get("exitCode") and (said := text(end, "message")):
                return said.splitlines()[-1][:500]
        if trouble := diagnose(pod).trouble:
            return trouble.message
    return f"Its Job failed: {job.message}." if job.finished else ""


async def _start(view: View, shop: Workshop, task: Task, purpose: str) -> Progress:
    name = task.name(shop.instance)
    job = with_notes(shop.job(task, _key_secret(shop, name)), {"purpose": purpose, "bucket": shop.bucket.version})
    if shop.instance.leaving:  # a foreground deletion would take it at once
        del job["metadata"]["ownerReferences"]
    await view.create(JOB, job)
    return Progress()


def _key_secret(shop: Workshop, job: str) -> str:
    return f"{job}-credentials" if shop.instance.leaving and shop.bucket.keys_to_copy else shop.key_secret


async def _supply_keys(view: View, shop: Workshop, name: str, job: Job) -> None:
    """The pod waits for them."""
    if not shop.bucket.keys_to_copy or job.finished or job.deleting:
        return
    secret = shop.copied_keys(_key_secret(shop, name))
    if not shop.instance.leaving:
        await put(view, shop.instance, secret)
    elif view.get(SECRET, secret["metadata"]["name"]) is None:
        secret["metadata"]["ownerReferences"] = [
            {"apiVersion": JOB.api_version, "kind": JOB.name, "name": name, "uid": job.uid}
        ]
        await view.create(SECRET, secret)


async def _remove(view: View, name: str, job: Job) -> None:
    """Its name stays taken until its pods have gone, so that two never share the volume."""
    if not job.deleting:
        await view.api.delete(JOB, view.key(name), uid=job.uid, foreground=True)
