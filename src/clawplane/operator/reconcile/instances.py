"""The life of an instance: its finalizer, its passes and its status."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog
from pydantic import ValidationError

from clawplane.failures import cause_of
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import Key
from clawplane.kube.queue import Again
from clawplane.kube.values import timestamp
from clawplane.openclaw.values import dig
from clawplane.operator.crd.instance import INSTANCE, InstanceSpec
from clawplane.operator.packs.cache import PackCache
from clawplane.operator.reconcile.children import TakenError
from clawplane.operator.reconcile.claims import release_data_claim
from clawplane.operator.reconcile.cluster import Cluster
from clawplane.operator.reconcile.converge import converge
from clawplane.operator.reconcile.defaults import with_defaults_of
from clawplane.operator.reconcile.events import record
from clawplane.operator.reconcile.observed import MANAGER
from clawplane.operator.reconcile.readiness import conclude
from clawplane.operator.reconcile.report import Report, StopError, Verdict, merge_patch, news_in, next_status
from clawplane.operator.reconcile.rollout import follow_suspension
from clawplane.operator.reconcile.view import View, viewing
from clawplane.operator.render.images import image_of
from clawplane.operator.render.inputs import PREFIX, Instance
from clawplane.operator.telemetry.metrics import Metrics
from clawplane.operator.validation.fields import describe
from clawplane.schemas.base import Document
from clawplane.schemas.problems import problems_in

FINALIZER = PREFIX + "finalizer"

log = structlog.get_logger()

_REVISIT, _SOON = Again(300), Again(15)


@dataclass(frozen=True)
class Instances:
    cluster: Cluster
    packs: PackCache
    metrics: Metrics

    async def reconcile(self, key: Key) -> Again | None:
        started, document = time.monotonic(), self.cluster.instances.get(key)
        with viewing(self.cluster, key) as view:
            if document is None:
                self.metrics.forget(*key)
                return None
            try:
                if "deletionTimestamp" in document["metadata"]:
                    await self._finalize(view, document)
                    return None
                result, again = await self._pass(view, document)
            except ApiError as error:
                result, again = "conflict" if error.status == 409 else "error", Again()
                (log.debug if error.status in (404, 409) else log.warning)(
                    "will retry", **key._asdict(), cause=str(error)
                )
        self.metrics.reconciled(*key, result, time.monotonic() - started)
        return again

    async def _pass(self, view: View, document: Document) -> tuple[str, Again]:
        if FINALIZER not in (finalizers := document["metadata"].get("finalizers", [])):
            document = await self._patch(document, {"metadata": {"finalizers": [*finalizers, FINALIZER]}})
        report, old = Report(), document.get("status", {})
        instance = await self._attempt(view, document, report)
        if instance:
            await follow_suspension(view, instance)
        for event in report.events:
            await record(view.api, INSTANCE, document, event)
        if report.waiting and view.workload():
            return "success", _SOON  # its status stands until there is news
        pods = list(self.cluster.pods_of(view.instance).values())
        phase = conclude(report, view.workload(), pods, suspended=bool(dig(document, "spec", "suspended")))
        if patch := merge_patch(old, next_status(document, report, phase, timestamp(datetime.now(UTC)))):
            await self._patch(document, {"status": patch}, "status")
            for event in news_in(report, old):
                await record(view.api, INSTANCE, document, event)
        self._count(view.instance, instance, report, phase)
        if report.failures:
            return "error", Again()
        return "success", _SOON if report.trouble or report.failing("SkillPacksReady") else _REVISIT

    async def _attempt(self, view: View, document: Document, report: Report) -> Instance | None:
        instance = None
        try:
            instance = self._instance(document)
            await converge(view, instance, document.get("status", {}), self.packs, report)
        except StopError as stop:
            report.fail(stop.verdict)
        except TakenError as error:
            report.failures.append(str(error))
        except ApiError as error:
            if error.is_transient:
                raise
            report.failures.append(f"The API server refused a request: {error}.")
        except Exception as error:  # one instance must not end the process that serves the rest
            log.error("pass failed", **view.instance._asdict(), cause=cause_of(error))
            report.failures.append(f"The operator met a fault of its own, {cause_of(error)}. Please report it.")
        return instance

    async def _finalize(self, view: View, document: Document) -> None:
        """The garbage collector takes the children. The data must not be among them unless the spec says so."""
        if FINALIZER not in (finalizers := document["metadata"].get("finalizers", [])):
            return
        try:
            instance = self._instance(document)
        except StopError:
            instance = None
        await release_data_claim(view, instance)
        document = await self._patch(document, {"status": {"phase": "Terminating"}}, "status")
        await self._patch(document, {"metadata": {"finalizers": [name for name in finalizers if name != FINALIZER]}})

    def _instance(self, document: Document) -> Instance:
        try:
            spec = with_defaults_of(self.cluster, InstanceSpec.model_validate(document.get("spec", {})))
        except ValidationError as error:  # another release's CRD has let it in
            problems = [problem.under("spec") for problem in problems_in(error, document.get("spec"))]
            raise StopError(Verdict("SpecValid", False, "InvalidSpec", describe(problems))) from None
        return Instance(*Key.of(document), spec, document["metadata"]["uid"])

    async def _patch(self, document: Document, patch: Document, subresource: str = "") -> Document:
        """Only if the instance is still as this pass saw it."""
        metadata = patch.get("metadata", {}) | {"resourceVersion": document["metadata"]["resourceVersion"]}
        patched = await self.cluster.api.patch(
            INSTANCE, Key.of(document), patch | {"metadata": metadata}, manager=MANAGER, subresource=subresource
        )
        self.cluster.instances.note(patched)
        return patched

    def _count(self, key: Key, instance: Instance | None, report: Report, phase: str) -> None:
        image = image_of(instance, instance.spec.image) if instance else ""
        version = instance.spec.image.digest or instance.spec.image.tag if instance else ""
        self.metrics.observed(*key, phase=phase, ready=report.verdicts["Ready"].holds, version=version, image=image)
        for kind in report.uncreated:
            self.metrics.creation_failed(*key, kind)
