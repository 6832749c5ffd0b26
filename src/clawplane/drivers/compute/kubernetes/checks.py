"""What can be found out about a revision while its predecessor still serves."""

from clawplane.contracts import DependencyUnavailableError, Revision
from clawplane.drivers.compute.failures import failure
from clawplane.drivers.compute.kubernetes.errors import UNSCHEDULABLE, is_over_quota, quoted
from clawplane.drivers.compute.kubernetes.logs import last_words
from clawplane.drivers.compute.kubernetes.objects import MANAGER
from clawplane.drivers.compute.kubernetes.render.bundle import frozen
from clawplane.drivers.compute.kubernetes.render.names import ROLE
from clawplane.drivers.compute.kubernetes.site import Site, waiting
from clawplane.drivers.compute.kubernetes.verdicts import check_failure, last_ending, obstacle
from clawplane.drivers.compute.progress import CHECKING
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import DEPLOYMENT, POD
from clawplane.kube.metadata import label
from clawplane.kube.quota import fits_in_place, usage_of
from clawplane.kube.status import has_ended
from clawplane.openclaw.values import text
from clawplane.schemas.base import Document


async def run_checks(site: Site, revision: Revision, bundle: Document) -> None:
    """Each check pod stays until its verdict is saved, so that a repeated step calls no provider again."""
    pods = [await _start(site, pod) for pod in frozen(bundle, "checks")]
    for pod in pods:
        ending = last_ending(pod)
        if text(pod, "status", "reason") or (has_ended(pod) and not ending):  # such as Evicted
            await site.objects.remove(POD, [pod])
            raise DependencyUnavailableError("Kubernetes ended the pod that was checking the revision.")
        if ending is None:
            cause = obstacle(pod)
            raise waiting(cause, UNSCHEDULABLE) if cause else waiting(CHECKING)
        if problem := check_failure(revision, ending, await last_words(site, pod, ending)):
            raise problem


async def require_admission(site: Site, bundle: Document) -> None:
    """Ask whether the cluster would take each pod in place of the one that it replaces."""
    present = [pod for pod in await site.find(POD) if not has_ended(pod)]
    for deployment in frozen(bundle, "deployments"):
        template, role = deployment["spec"]["template"], label(deployment, ROLE)
        place = {"namespace": site.names.namespace, "generateName": f"{deployment['metadata']['name']}-"}
        try:
            await site.api.apply(DEPLOYMENT, deployment, manager=MANAGER, dry_run=True, metadata_only=True)
            pod = POD.document(template["metadata"] | place, spec=template["spec"])
            await site.api.create(POD, pod, manager=MANAGER, dry_run=True)
        except ApiError as error:
            if not error.is_refusal:
                raise
            replaced = next((pod for pod in present if label(pod, ROLE) == role), None)
            if not (replaced and fits_in_place(str(error), usage_of(replaced))):
                raise _refused(error) from None


async def _start(site: Site, pod: Document) -> Document:
    try:
        return await site.objects.create_once(pod)
    except ApiError as error:
        if not error.is_refusal:
            raise
        raise _refused(error) from None


def _refused(error: ApiError) -> Exception:
    if is_over_quota(error):
        return error
    return failure("admission", f"Kubernetes refuses the Agent's pod: {quoted(error)}.")
