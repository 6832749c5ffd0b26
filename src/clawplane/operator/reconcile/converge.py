"""One pass over an instance: check that the whole change can be made, and then make it."""

from clawplane.kube import kinds
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import Kind
from clawplane.kube.pods import present
from clawplane.operator.lifecycle.context import Context
from clawplane.operator.lifecycle.schedule import keep_schedule
from clawplane.operator.reconcile import gates, last_good, takeover
from clawplane.operator.reconcile.children import TakenError, address_of, check_ours, prune, put
from clawplane.operator.reconcile.claims import require_existing_claims, settle_claims
from clawplane.operator.reconcile.diagnosis import Trouble
from clawplane.operator.reconcile.inventory import managed_resources
from clawplane.operator.reconcile.report import Event, Report, StopError, Verdict
from clawplane.operator.reconcile.rollout import pod_refusal, roll_out
from clawplane.operator.reconcile.sources import hold_contents, read_sources, resolve_packs
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.objects import Rendering
from clawplane.operator.render.secrets import generated_secrets
from clawplane.schemas.base import Document

# The condition that speaks for each kind, with its reason and event when all is well.
_CONDITIONS = {
    kinds.ROLE_BINDING: ("RBACReady", "RBACCreated", ""),
    kinds.NETWORK_POLICY: ("NetworkPolicyReady", "NetworkPolicyCreated", ""),
    kinds.SERVICE: ("ServiceReady", "ServiceCreated", ""),
    kinds.INGRESS: ("IngressReady", "IngressCreated", ""),
    kinds.HTTP_ROUTE: ("HTTPRouteReady", "HTTPRouteReconciled", "HTTPRouteReconciled"),
    kinds.SERVICE_MONITOR: ("ServiceMonitorReady", "ServiceMonitorReconciled", ""),
    kinds.PROMETHEUS_RULE: ("PrometheusRuleReady", "PrometheusRuleReconciled", "PrometheusRuleReconciled"),
}
_SPOKEN_FOR_BY = {
    kinds.SERVICE_ACCOUNT: kinds.ROLE_BINDING,
    kinds.ROLE: kinds.ROLE_BINDING,
    kinds.MIDDLEWARE: kinds.INGRESS,
}


async def converge(context: Context, *, busy: bool) -> None:
    """Raises `StopError` for what the user must mend, and `ApiError` for what may pass."""
    view, instance, report = context.view, context.instance, context.report
    await last_good.remember_what_works(view, instance)
    tolerated = gates.judge_spec(view, instance, report)
    if (packs := await resolve_packs(view, instance, context.services.packs, report)) is None:
        report.waiting = True
        return
    await _create_secrets(view, instance, report)
    sources = await read_sources(view, instance, packs)
    rendering = await gates.render_or_stop(instance, sources, report)
    rendering = await last_good.or_last_good(view, instance, sources, rendering, report)
    inherited = await takeover.leaves_pod_alone(view, context.stored, rendering, tolerated, report)
    require_existing_claims(view, rendering)
    if not gates.has_what_it_reads(view, instance, rendering, sources, report):
        return
    if not inherited:
        await gates.require_admission(view, instance, rendering)

    for document in rendering.access + ([] if inherited else rendering.config_maps):
        await _put_or_stop(view, instance, document, report)
    await settle_claims(view, instance, rendering, report)
    if inherited:
        await last_good.remember_inherited(view, instance, rendering)
    else:
        await takeover.remove_old_deployment(view, context.stored, report)
        await roll_out(view, instance, rendering, tolerated)
    made = [document for document in rendering.extras if await _put_extra(view, instance, document, report)]
    cron_jobs = await keep_schedule(context, paused=busy or instance.spec.suspended)

    wanted = [*rendering.access, *rendering.config_maps, rendering.stateful_set, *rendering.extras]
    kept = [last_good.copy_name(instance), *(f"{instance.name}-{of}" for of in ("config", "workspace") if inherited)]
    await prune(view, instance, [*map(address_of, wanted), *cron_jobs, *((kinds.CONFIG_MAP, name) for name in kept)])
    report.managed = managed_resources(instance, rendering, made) | present(backupCronJob=report.backup_cron_job)
    await _explain_missing_pod(view, instance, rendering, report)


async def _create_secrets(view: View, instance: Instance, report: Report) -> None:
    for secret in generated_secrets(instance):
        kind, name = address_of(secret.shell)
        if (live := view.get(kind, name)) is None:
            hold_contents(view, kind, await view.create(kind, secret.shell | present(stringData=secret.contents())))
            report.events += [Event("Normal", secret.event, f"Created Secret {name}.")] if secret.event else []
        elif live.instance:  # one that a user or another controller supplies is used as it is
            check_ours(instance, kind, name, live)


async def _put_or_stop(view: View, instance: Instance, document: Document, report: Report) -> None:
    kind, name = address_of(document)
    condition, reason, event = _CONDITIONS.get(_SPOKEN_FOR_BY.get(kind, kind), ("SpecValid", "", ""))
    try:
        await put(view, instance, document)
    except TakenError as error:
        raise StopError(Verdict(condition, False, "NameTaken", str(error))) from None
    except ApiError as error:
        if error.is_transient:
            raise
        report.uncreated.append(kind.name)
        raise StopError(Verdict(condition, False, "Refused", f"{kind.name} {name} was refused: {error}.")) from None
    if reason and not report.failing(condition):
        report.add(Verdict(condition, True, reason, "It is in place.", event))


async def _put_extra(view: View, instance: Instance, document: Document, report: Report) -> bool:
    """A fault here holds up no other object."""
    kind, _ = address_of(document)
    if not view.is_served(kind):
        report.add(_not_installed(kind))
        return False
    try:
        await _put_or_stop(view, instance, document, report)
    except StopError as stop:
        report.fail(stop.verdict)
        return False
    return True


def _not_installed(kind: Kind) -> Verdict:
    reason = "GatewayAPINotInstalled" if kind is kinds.HTTP_ROUTE else "CRDNotInstalled"
    message = f"The cluster has no {kind.name} ({kind.api_version}), or hides it from the operator. Install its CRD."
    return Verdict(_CONDITIONS[_SPOKEN_FOR_BY.get(kind, kind)][0], False, reason, message, reason)


async def _explain_missing_pod(view: View, instance: Instance, rendering: Rendering, report: Report) -> None:
    live = view.workload()
    overdue = live and live.replicas and live.revision and not view.cluster.pods_of(instance.key)
    if overdue and (refusal := await pod_refusal(view, instance, rendering)):
        report.trouble = Trouble("PodRefused", f"The cluster refuses the pod: {refusal}.")
