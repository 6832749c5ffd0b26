"""Handling each request once, in the order in which they were made, and deleting it an hour later."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog

from clawplane.failures import cause_of
from clawplane.kube.api import ApiError
from clawplane.kube.cache import Cache, Watched
from clawplane.kube.kinds import CONFIG_MAP, SECRET, Key, Kind
from clawplane.kube.metadata import is_leaving
from clawplane.kube.pods import present
from clawplane.kube.queue import Again, WorkQueue
from clawplane.kube.values import is_object_name, timestamp
from clawplane.openclaw.values import items, text
from clawplane.operator.crd.instance import INSTANCE, InstanceSpec
from clawplane.operator.crd.selfconfig import SELF_CONFIG, SelfConfigSpec
from clawplane.operator.reconcile.cluster import Cluster, Index
from clawplane.operator.reconcile.defaults import with_defaults_of
from clawplane.operator.reconcile.events import record
from clawplane.operator.reconcile.ownership import MANAGER
from clawplane.operator.reconcile.report import Event
from clawplane.operator.reconcile.sources import contents_of
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.operator.render.objects import sources_needed
from clawplane.operator.selfconfig.decision import AGENT_MANAGER, RefusedError, agents_part, check_allowed, decide
from clawplane.schemas.base import Document

log = structlog.get_logger()

_KEPT_SECONDS = 3600
_PATIENCE = timedelta(minutes=2)
_AT_ONCE = 20  # then other instances have their turn


@dataclass(frozen=True, slots=True, order=True)
class _Request:
    made: tuple[str, int]
    uid: str
    instance: str
    completed: float | None
    deleting: bool

    @classmethod
    def of(cls, document: Document) -> "_Request":
        metadata, done = document["metadata"], text(document, "status", "phase") not in ("", "Pending")
        moment = text(document, "status", "completionTime") or metadata["creationTimestamp"]
        return cls(
            (metadata["creationTimestamp"], int(metadata["resourceVersion"])),
            metadata["uid"],
            text(document, "spec", "instanceRef"),
            datetime.fromisoformat(moment).timestamp() if done else None,
            is_leaving(document),
        )


class Requests:
    def __init__(self, cluster: Cluster, namespaces: Sequence[str]) -> None:
        self.queue: WorkQueue[Key] = WorkQueue()
        self.cache = Cache(cluster.api, Watched(SELF_CONFIG, _Request.of, self._changed), namespaces)
        self._cluster, self._api = cluster, cluster.api
        self._of_instance: Index[Key, Key] = Index()

    async def reconcile(self, instance: Key) -> Again | None:
        held = sorted((request, key) for key in self._of_instance[instance] if (request := self.cache.get(key)))
        expiry = time.time() - _KEPT_SECONDS
        due = [(request, key) for request, key in held if (request.completed or 0) <= expiry and not request.deleting]
        try:
            for request, key in due[:_AT_ONCE]:  # each write brings the instance round again
                await (self._api.delete(SELF_CONFIG, key, uid=request.uid) if request.completed else self._handle(key))
        except ApiError as error:
            log.debug("will retry", **instance._asdict(), cause=str(error))
            return Again()
        waits = [request.completed - expiry for request, _ in held if request.completed and request.completed > expiry]
        return Again(min(waits)) if waits else None

    def _changed(self, key: Key, old: _Request | None, new: _Request | None) -> None:
        for request, note in (old, self._of_instance.remove), (new, self._of_instance.add):
            if request:
                note(instance := Key(key.namespace, request.instance), key)
                self.queue.add(instance)

    async def _handle(self, key: Key) -> None:
        request = await self._api.get(SELF_CONFIG, key)
        if request is None or _Request.of(request).completed:
            return
        try:
            phase, message = "Applied", await self._apply(request)
        except RefusedError as refusal:
            phase, message = refusal.phase, str(refusal)
        except ApiError as error:
            age = datetime.now(UTC) - datetime.fromisoformat(request["metadata"]["creationTimestamp"])
            if error.is_transient or (error.status == 500 and age < _PATIENCE):  # a 500 may be either
                raise
            phase, message = "Failed", f"The API server refused the change: {str(error)[:500]}."
        except Exception as error:  # one request must not end the process
            phase, message = "Failed", f"The operator met a fault of its own, {cause_of(error)}. Please report it."
        status = {"phase": phase, "message": message, "completionTime": timestamp(datetime.now(UTC))}
        patch = {"metadata": {"uid": request["metadata"]["uid"]}, "status": status}
        self.cache.note(await self._api.patch(SELF_CONFIG, key, patch, manager=MANAGER, subresource="status"))
        event = (
            Event("Normal", phase, message) if phase == "Applied" else Event("Warning", f"SelfConfig{phase}", message)
        )
        await record(self._api, SELF_CONFIG, request, event)

    async def _apply(self, request: Document) -> str:
        """Doing this twice does no harm, so a crash before the status is written loses nothing."""
        key, name = Key.of(request), text(request, "spec", "instanceRef")
        target = Key(key.namespace, name)
        if not is_object_name(name) or (stored := await self._api.get(INSTANCE, target)) is None:
            raise RefusedError("spec.instanceRef names no instance in this namespace.")
        asked, spec = (
            SelfConfigSpec.model_validate(request["spec"]),
            InstanceSpec.model_validate(stored.get("spec", {})),
        )
        check_allowed(asked, spec)
        instance = Instance(*target, with_defaults_of(self._cluster, spec), stored["metadata"]["uid"])
        change = decide(asked, instance, agents_part(stored), await self._sources(instance))
        metadata = target._asdict() | {"resourceVersion": stored["metadata"]["resourceVersion"]}
        await self._api.apply(INSTANCE, INSTANCE.document(metadata, **present(spec=change.spec)), manager=AGENT_MANAGER)

        owners = [owner for owner in items(request, "metadata", "ownerReferences") if owner["uid"] != instance.uid]
        owners.append({"apiVersion": INSTANCE.api_version, "kind": INSTANCE.name, "name": name, "uid": instance.uid})
        with suppress(ApiError):  # the change is made, and the request expires anyway
            await self._api.patch(SELF_CONFIG, key, {"metadata": {"ownerReferences": owners}}, manager=MANAGER)
        events = [Event("Normal", "SelfConfigApplied", f"Applied the request {key.name}.")]
        if change.skipped:
            message = f"Not removed, since the instance's owner set it: {', '.join(change.skipped)}."
            events.append(Event("Warning", "SelfConfigSkippedRemoval", message))
        for event in events:
            await record(self._api, INSTANCE, stored, event, source=SELF_CONFIG)
        return " ".join(event.message for event in events)

    async def _sources(self, instance: Instance) -> Sources:
        found: dict[Kind, Document] = {CONFIG_MAP: {}, SECRET: {}}
        for kind, name in sources_needed(instance):
            if document := await self._api.get(kind, Key(instance.namespace, name)):
                found[kind][name] = contents_of(kind, document)
        return Sources(found[CONFIG_MAP], found[SECRET])
