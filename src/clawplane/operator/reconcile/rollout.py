"""Changing the StatefulSet without taking the agent down for nothing."""

from clawplane.kube.api import ApiError
from clawplane.kube.kinds import POD, SERVICE_ACCOUNT, STATEFUL_SET
from clawplane.kube.quota import fits_in_place
from clawplane.operator.reconcile.children import check_ours, put, with_notes
from clawplane.operator.reconcile.ownership import MANAGER
from clawplane.operator.reconcile.takeover import replace_template
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.availability import replicas
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.objects import Rendering
from clawplane.operator.render.storage import volume
from clawplane.schemas.base import Document

_NO_VERDICT = ("dry run", 'cannot create resource "pods"')


def replaces_pods(view: View, rendering: Rendering) -> bool:
    live = view.workload()
    return live is not None and live.notes.get("adopted" if live.inherited else "template") != rendering.template_digest


async def pod_refusal(view: View, instance: Instance, rendering: Rendering) -> str | None:
    """Why the cluster would not admit the pod. A StatefulSet finds that out only after it has deleted the old one."""
    template, name = rendering.template, f"{instance.name}-0"
    claimed = [volume("data", f"data-{name}") for _ in _claim_templates(rendering.stateful_set)]
    spec = template["spec"] | {"volumes": template["spec"]["volumes"] + claimed}
    if instance.spec.security.rbac.create_service_account and not view.get(SERVICE_ACCOUNT, spec["serviceAccountName"]):
        del spec["serviceAccountName"]  # it is about to be made
    pod = POD.document(template["metadata"] | view.key(name)._asdict(), spec=spec)
    try:
        await view.api.create(POD, pod, manager=MANAGER, dry_run=True)
    except ApiError as error:
        if error.status == 409:  # admitted, but it exists
            return None
        if not error.is_refusal:
            raise
        freed = next((old.usage for old in view.cluster.pods_of(instance.key).values()), None)
        excused = any(excuse in str(error) for excuse in _NO_VERDICT) or (freed and fits_in_place(str(error), freed))
        return None if excused else str(error)
    return None


async def roll_out(view: View, instance: Instance, rendering: Rendering, tolerated: str) -> None:
    wanted, live = rendering.stateful_set, view.workload()
    if live is None and instance.halted:
        return  # its volume is filled first
    if live:
        check_ours(instance, STATEFUL_SET, instance.name, live)
    if live and live.inherited:
        await replace_template(view, rendering)
    if live and bool(live.claim_templates) != bool(_claim_templates(wanted)):
        await view.api.delete(STATEFUL_SET, instance.key, uid=live.uid)  # its templates cannot change; its claims stay
    elif live and live.claim_templates:
        wanted = wanted | {"spec": wanted["spec"] | {"volumeClaimTemplates": live.claim_templates}}
    notes = {"template": rendering.template_digest, "config": rendering.config.digest, "tolerated": tolerated}
    await put(view, instance, with_notes(wanted, notes | {"edition": str(rendering.edition)}))
    await _delete_stuck_pods(view)


async def follow_suspension(view: View, instance: Instance) -> None:
    """Even while nothing else may change. And an autoscaler does not wake what has no replicas."""
    live, wanted = view.workload(), replicas(instance)
    ours = live and not live.deleting and (live.controller is None or live.controller.uid == instance.uid)
    if live and ours and (wanted == 0) != (live.replicas == 0):
        count = instance.spec.availability.auto_scaling.min_replicas if wanted is None else wanted
        await view.patch(STATEFUL_SET, instance.name, {"spec": {"replicas": count}})


async def _delete_stuck_pods(view: View) -> None:
    """Some releases of Kubernetes replace no pod while one is unready, even the one that the change would mend."""
    live = view.workload()
    for name, pod in view.pods().items():
        if live and live.revision and pod.trouble and pod.revision not in ("", live.revision):
            await view.api.delete(POD, view.key(name), uid=pod.uid)


def _claim_templates(stateful_set: Document) -> list[Document]:
    return list(stateful_set["spec"].get("volumeClaimTemplates", ()))
