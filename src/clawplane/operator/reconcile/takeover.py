"""Taking an instance over from the Go operator, without restarting its pod.

Our template differs from the one that it wrote. So the StatefulSet notes which template of ours its own stands for,
and it and its ConfigMaps are left alone until that changes. Before the first rendering, the note holds the generation
that the Go operator had carried out.
"""

from clawplane.kube.kinds import DEPLOYMENT, STATEFUL_SET
from clawplane.openclaw.values import dig, items
from clawplane.operator.reconcile.ownership import MANAGER
from clawplane.operator.reconcile.report import Event, Report
from clawplane.operator.reconcile.stored import Stored
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.images import has_tag
from clawplane.operator.render.inputs import PREFIX
from clawplane.operator.render.objects import Rendering

IGNORED_RESTORE = PREFIX + "ignored-restore"


async def note_inheritance(view: View, stored: Stored) -> None:
    """Before our own status hides how far the Go operator had come."""
    live = view.workload()
    if live and live.inherited and "adopted" not in live.notes:
        path, last = dig(stored.document, "spec", "restoreFrom"), stored.status.get("restoredFrom")
        if path and last and path != last:  # it ignored a second restore, and the agent has lived on since
            await stored.patch({"metadata": {"annotations": {IGNORED_RESTORE: path}}})
        pending = dig(stored.status, "autoUpdate", "pendingVersion")  # it wrote no child while it was updating
        behind = (
            pending and dig(stored.document, "spec", "image", "tag") == pending and not has_tag(live.image, pending)
        )
        await _note(
            view, adopted="behind" if behind else str(stored.status.get("observedGeneration", stored.generation))
        )


async def leaves_pod_alone(view: View, stored: Stored, rendering: Rendering, tolerated: str, report: Report) -> bool:
    live = view.workload()
    if not (live and live.inherited):
        return False
    adopted = live.notes.get("adopted")
    if report.failing("SkillPacksReady"):  # without them, our template says nothing of what has changed
        return True
    if adopted == str(stored.generation):
        await _note(view, adopted=rendering.template_digest, tolerated=tolerated, edition=str(rendering.edition))
        report.events.append(
            Event("Normal", "Adopted", "The pod keeps its template until something that it reads changes.")
        )
        return True
    return adopted == rendering.template_digest


async def replace_template(view: View, rendering: Rendering) -> None:
    """Whole: an apply would keep the old order of containers, and cannot merge a variable that is listed twice."""
    operations = [{"op": "replace", "path": "/spec/template", "value": rendering.template}]
    path, options = STATEFUL_SET.path(*view.instance), {"fieldManager": MANAGER}
    view.cluster.objects[STATEFUL_SET].note(
        await view.api.request("PATCH", path, operations, options, "application/json-patch+json")
    )


async def remove_old_deployment(view: View, stored: Stored, report: Report) -> None:
    """The earliest releases ran a Deployment, which would share the volume with the StatefulSet."""
    old = (
        await view.api.get(DEPLOYMENT, view.instance) if dig(stored.status, "managedResources", "deployment") else None
    )
    owners = [owner["uid"] for owner in items(old, "metadata", "ownerReferences")]
    if old and stored.document["metadata"]["uid"] in owners:
        await view.api.delete(DEPLOYMENT, view.instance, uid=old["metadata"]["uid"])
        report.events.append(Event("Normal", "MigrationDeploymentDeleted", "Deleted the old Deployment."))


async def _note(view: View, **notes: str) -> None:
    annotations = {PREFIX + name: note for name, note in notes.items()}
    await view.patch(STATEFUL_SET, view.instance.name, {"metadata": {"annotations": annotations}})
