"""The life of an instance: its finalizer, its passes and its status."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import structlog
from pydantic import ValidationError

from clawplane.failures import cause_of
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import Key
from clawplane.kube.metadata import is_leaving
from clawplane.kube.queue import Again
from clawplane.kube.values import timestamp
from clawplane.operator.crd.instance import InstanceSpec
from clawplane.operator.lifecycle.context import Context, Demand, Services
from clawplane.operator.lifecycle.deletion import see_off
from clawplane.operator.lifecycle.jobs import NamespaceEndingError
from clawplane.operator.lifecycle.restore import restore
from clawplane.operator.lifecycle.update import update
from clawplane.operator.reconcile.children import TakenError
from clawplane.operator.reconcile.claims import release_data_claim
from clawplane.operator.reconcile.cluster import Cluster
from clawplane.operator.reconcile.converge import converge
from clawplane.operator.reconcile.defaults import with_defaults_of
from clawplane.operator.reconcile.readiness import conclude
from clawplane.operator.reconcile.report import Report, StopError, Verdict, news_in, next_status
from clawplane.operator.reconcile.rollout import follow_suspension
from clawplane.operator.reconcile.stored import Stored
from clawplane.operator.reconcile.takeover import note_inheritance
from clawplane.operator.reconcile.view import View, viewing
from clawplane.operator.render.images import image_of
from clawplane.operator.render.inputs import PREFIX, Instance
from clawplane.operator.validation.fields import describe
from clawplane.schemas.problems import problems_in

FINALIZER = PREFIX + "finalizer"

log = structlog.get_logger()

_REVISIT, _SOON = Again(300), Again(10)


@dataclass(frozen=True)
class Instances:
    cluster: Cluster
    services: Services

    async def reconcile(self, key: Key) -> Again | None:
        started, document, metrics = time.monotonic(), self.cluster.instances.get(key), self.services.metrics
        with viewing(self.cluster, key) as view:
            if document is None:
                metrics.forget(*key)
                return None
            stored = Stored(self.cluster, document)
            try:
                await release_data_claim(view)
                if is_leaving(document):
                    return await self._finalize(view, stored)
                again = await self._pass(view, stored)
                result = "success" if again.seconds else "error"
            except NamespaceEndingError:
                return _SOON
            except ApiError as error:
                result, again = "conflict" if error.status == 409 else "error", Again()
                say = log.debug if error.status in (404, 409) else log.warning
                say("will retry", **key._asdict(), cause=str(error))
        metrics.reconciled(*key, result, time.monotonic() - started)
        return again

    async def _pass(self, view: View, stored: Stored) -> Again:
        if FINALIZER not in (finalizers := stored.document["metadata"].get("finalizers", [])):
            await stored.patch({"metadata": {"finalizers": [*finalizers, FINALIZER]}})
        await note_inheritance(view, stored)
        report, demand = Report(), Demand()
        if context := self._context(view, stored, report):
            demand = await _lifecycle(context)
            if demand.moved_on:
                return _SOON
            await _converge(replace(context, instance=context.instance.stopped()) if demand.stop else context, demand)
        for event in report.events:
            await stored.announce(event)
        if report.waiting and view.workload():
            return _SOON  # its status stands until there is news
        pods, old = list(view.pods().values()), stored.status
        suspended = bool(context and context.instance.spec.suspended)
        phase = conclude(
            report,
            view.workload(),
            pods,
            suspended=suspended,
            busy=demand.phase,
            stopping=demand.stop,
            stopped=view.is_stopped(),
        )
        if await stored.save(**next_status(stored.document, report, phase, timestamp(datetime.now(UTC)))):
            for event in news_in(report, old):
                await stored.announce(event)
        self._count(view.instance, stored, context.instance if context else None, report)
        soon = report.revisit_soon or report.trouble or report.failing("SkillPacksReady")
        return _SOON if soon else Again() if report.failures else _REVISIT

    async def _finalize(self, view: View, stored: Stored) -> Again | None:
        """The garbage collector takes the children."""
        if FINALIZER not in (finalizers := stored.document["metadata"].get("finalizers", [])):
            return None
        context = self._context(view, stored, Report())
        if context and not await see_off(context):
            self._count(view.instance, stored, context.instance, context.report)
            return _SOON
        await stored.patch({"metadata": {"finalizers": [name for name in finalizers if name != FINALIZER]}})
        return None

    def _context(self, view: View, stored: Stored, report: Report) -> Context | None:
        document, written = stored.document, stored.document.get("spec", {})
        try:
            spec = with_defaults_of(self.cluster, InstanceSpec.model_validate(written))
        except ValidationError as error:  # another release's CRD has let it in
            problems = [problem.under("spec") for problem in problems_in(error, written)]
            report.fail(Verdict("SpecValid", False, "InvalidSpec", describe(problems)))
            return None
        instance = Instance(*view.instance, spec, document["metadata"]["uid"], is_leaving(document))
        return Context(view, stored, instance, report, self.services, datetime.now(UTC))

    def _count(self, key: Key, stored: Stored, instance: Instance | None, report: Report) -> None:
        metrics, status, ready = self.services.metrics, stored.status, report.verdicts.get("Ready")
        image = image_of(instance, instance.spec.image) if instance else ""
        version = instance.spec.image.digest or instance.spec.image.tag if instance else ""
        metrics.observed(*key, phase=status["phase"], ready=bool(ready and ready.holds), version=version, image=image)
        if moment := status.get("lastBackupTime"):
            metrics.backed_up(*key, datetime.fromisoformat(moment).timestamp())
        for kind in report.uncreated:
            metrics.creation_failed(*key, kind)


async def _lifecycle(context: Context) -> Demand:
    """A restore and an update never overlap: whichever has begun ends first."""
    updating = context.stored.status.get("autoUpdate", {}).get("updatePhase")
    if not updating and (demand := await restore(context)):
        return demand
    awaits_restore = any(each.reason != "RestoreIgnored" for each in context.report.failing("RestoreComplete"))
    return (None if awaits_restore else await update(context)) or Demand()


async def _converge(context: Context, demand: Demand) -> None:
    report = context.report
    try:
        await converge(context, busy=demand.phase is not None)
    except StopError as stop:
        report.fail(stop.verdict)
    except TakenError as error:
        report.failures.append(str(error))
    except ApiError as error:
        if error.is_transient:
            raise
        report.failures.append(f"The API server refused a request: {error}.")
    except Exception as error:
        log.error("pass failed", **context.view.instance._asdict(), cause=cause_of(error))
        report.failures.append(f"The operator met a fault of its own, {cause_of(error)}. Please report it.")
    await follow_suspension(context.view, context.instance)
