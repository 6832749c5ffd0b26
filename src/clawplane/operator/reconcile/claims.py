"""An instance's claims. They are created and grown, and never replaced."""

from clawplane.kube.api import ApiError
from clawplane.kube.kinds import CLAIM
from clawplane.openclaw.values import text
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.reconcile.observed import Claim, requested_size
from clawplane.operator.reconcile.report import Event, Report, StopError, Verdict
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.objects import Rendering
from clawplane.schemas.base import Document


def require_existing_claims(view: View, rendering: Rendering) -> None:
    ours = {claim["metadata"]["name"] for claim in rendering.claims}
    for volume in rendering.template["spec"]["volumes"]:
        name = text(volume, "persistentVolumeClaim", "claimName")
        live = view.claim(name) if name else None
        if name and live is None and name not in ours:
            message = f"The claim {name} does not exist. Create it, or correct its name in the spec."
            raise StopError(Verdict("StorageReady", False, "ExistingClaimNotFound", message))
        if live and live.deleting:
            message = f"The claim {name} is being deleted, which ends when no pod uses it. Copy its data out first."
            raise StopError(Verdict("StorageReady", False, "ClaimTerminating", message))


async def settle_claims(view: View, instance: Instance, rendering: Rendering, report: Report) -> None:
    faults = []
    for wanted in rendering.claims:
        name = wanted["metadata"]["name"]
        if (live := view.claim(name)) is None:
            await view.create(CLAIM, wanted)
        else:
            faults += await _resize(view, name, live, wanted)
    templates = rendering.stateful_set["spec"].get("volumeClaimTemplates", ())
    for template in templates:
        for name in (f"data-{pod}" for pod in view.pods()):
            faults += await _resize(view, name, live, template) if (live := view.claim(name)) else []
    if faults:
        report.add(
            Verdict("StorageReady", False, faults[0][0], " ".join(message for _, message in faults), faults[0][0])
        )
    elif templates:
        report.add(
            Verdict("StorageReady", True, "ManagedByVolumeClaimTemplates", "Each replica has a claim of its own.")
        )
        if view.claim(unused := f"{instance.name}-data"):
            message = f"Under autoscaling no pod uses the claim {unused}. It is kept, and its data is not moved."
            report.warnings["StorageReady"] = [Event("Warning", "OrphanedPVC", message)]
    elif instance.spec.storage.persistence.enabled:
        report.add(Verdict("StorageReady", True, "PVCCreated", "The claim exists."))


async def release_data_claim(view: View) -> None:
    """The Go operator made the instance its owner, and the garbage collector would not wait for a backup."""
    name, ours = f"{view.instance.name}-data", (INSTANCE.name, view.instance.name)
    if live := view.claim(name):
        others = [owner for owner in live.owners if (owner["kind"], owner["name"]) != ours]
        if others != live.owners:
            await view.patch(CLAIM, name, {"metadata": {"resourceVersion": live.version, "ownerReferences": others}})


async def _resize(view: View, name: str, live: Claim, wanted: Document) -> list[tuple[str, str]]:
    """Gives a reason and a message for each way in which the claim cannot follow the spec."""
    faults, resources = [], wanted["spec"]["resources"]
    size = resources["requests"]["storage"]
    if text(wanted, "spec", "storageClassName") not in ("", live.storage_class):
        remedy = "To move, copy the data to a new claim, and name it in existingClaim."
        faults.append(("StorageClassDiffers", f"The claim {name} keeps its class, {live.storage_class!r}. {remedy}"))
    if requested_size(wanted) < live.size:
        faults.append(("CannotShrink", f"The claim {name} is larger than {size}, and cannot shrink. Raise the size."))
    elif requested_size(wanted) > live.size:
        try:
            await view.patch(CLAIM, name, {"spec": {"resources": resources}})
        except ApiError as error:
            if error.is_transient:
                raise
            faults.append(("ResizeFailed", f"The claim {name} cannot grow to {size}: {str(error).splitlines()[0]}."))
    return faults
