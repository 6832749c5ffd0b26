"""One pass over an instance: check that the whole change can be made, and then make it."""

from dataclasses import replace

from clawplane.kube import kinds
from clawplane.kube.pods import present
from clawplane.operator.lifecycle.context import Context
from clawplane.operator.lifecycle.schedule import keep_schedule
from clawplane.operator.reconcile import gates, last_good, takeover
from clawplane.operator.reconcile.children import address_of, check_ours, prune
from clawplane.operator.reconcile.claims import require_existing_claims, settle_claims
from clawplane.operator.reconcile.diagnosis import Trouble
from clawplane.operator.reconcile.inventory import managed_resources
from clawplane.operator.reconcile.placing import put_extras, put_ingress, put_or_stop
from clawplane.operator.reconcile.report import Event, Report
from clawplane.operator.reconcile.rollout import pod_refusal, replaces_pods, roll_out
from clawplane.operator.reconcile.sources import hold_contents, read_sources, resolve_packs
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.operator.render.objects import Rendering
from clawplane.operator.render.secrets import generated_secrets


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
    rendering = await _render(view, instance, sources, report)
    inherited = await takeover.leaves_pod_alone(view, context.stored, rendering, tolerated, report)
    require_existing_claims(view, rendering)
    if not gates.has_what_it_reads(view, instance, rendering, sources, report):
        return
    if not inherited:
        await gates.require_admission(view, instance, rendering)

    for document in rendering.access + ([] if inherited else rendering.config_maps):
        await put_or_stop(view, instance, document, report)
    await settle_claims(view, instance, rendering, report)
    if inherited:
        await last_good.remember_inherited(view, instance, rendering)
    else:
        await takeover.remove_old_deployment(view, context.stored, report)
        await roll_out(view, instance, rendering, tolerated)
    made = await put_extras(view, instance, rendering.extras, report)
    ingress = await put_ingress(view, instance, report)
    cron_jobs = await keep_schedule(context, paused=busy or instance.spec.suspended)

    wanted = [*rendering.access, *rendering.config_maps, rendering.stateful_set, *rendering.extras]
    kept = [last_good.copy_name(instance), *(f"{instance.name}-{of}" for of in ("config", "workspace") if inherited)]
    config_maps = [(kinds.CONFIG_MAP, name) for name in kept]
    await prune(view, instance, [*map(address_of, wanted), *ingress, *cron_jobs, *config_maps])
    report.managed = managed_resources(instance, rendering, made) | present(backupCronJob=report.backup_cron_job)
    await _explain_missing_pod(view, instance, rendering, report)


async def _render(view: View, instance: Instance, sources: Sources, report: Report) -> Rendering:
    """A pod keeps its edition until it must be replaced anyway, so that a new release of ours restarts nothing."""

    async def of(edition: int) -> Rendering:
        subject = instance if edition == instance.edition else replace(instance, edition=edition)
        wanted = await gates.render_or_stop(subject, sources, report)
        return await last_good.or_last_good(view, subject, sources, wanted, report)

    if (live := view.workload()) and live.edition < instance.edition:
        standing = await of(live.edition)
        if not replaces_pods(view, standing):
            return standing
    return await of(instance.edition)


async def _create_secrets(view: View, instance: Instance, report: Report) -> None:
    for secret in generated_secrets(instance):
        kind, name = address_of(secret.shell)
        if (live := view.get(kind, name)) is None:
            hold_contents(view, kind, await view.create(kind, secret.shell | present(stringData=secret.contents())))
            report.events += [Event("Normal", secret.event, f"Created Secret {name}.")] if secret.event else []
        elif live.instance:  # one that a user or another controller supplies is used as it is
            check_ours(instance, kind, name, live)


async def _explain_missing_pod(view: View, instance: Instance, rendering: Rendering, report: Report) -> None:
    live = view.workload()
    overdue = live and live.replicas and live.revision and not view.cluster.pods_of(instance.key)
    if overdue and (refusal := await pod_refusal(view, instance, rendering)):
        report.trouble = Trouble("PodRefused", f"The cluster refuses the pod: {refusal}.")
