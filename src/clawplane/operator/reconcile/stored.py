"""An instance as the API server holds it, through one pass's writes."""

from clawplane.kube.kinds import Key
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.reconcile.cluster import Cluster
from clawplane.operator.reconcile.events import record
from clawplane.operator.reconcile.ownership import MANAGER
from clawplane.operator.reconcile.report import Event, merge_patch
from clawplane.schemas.base import Document


class Stored:
    """Each write holds only if nobody else has changed the instance since this pass saw it."""

    def __init__(self, cluster: Cluster, document: Document) -> None:
        self._cluster, self.document = cluster, document

    @property
    def status(self) -> Document:
        return dict(self.document.get("status", {}))

    @property
    def generation(self) -> int:
        return int(self.document["metadata"]["generation"])

    async def save(self, **fields: object) -> bool:
        """Set fields of the status, and say whether that changed it."""
        if patch := merge_patch(self.status, self.status | fields):
            await self.patch({"status": patch}, "status")
        return bool(patch)

    async def patch(self, patch: Document, subresource: str = "") -> None:
        metadata = patch.get("metadata", {}) | {"resourceVersion": self.document["metadata"]["resourceVersion"]}
        self.document = await self._cluster.api.patch(
            INSTANCE, Key.of(self.document), patch | {"metadata": metadata}, manager=MANAGER, subresource=subresource
        )
        self._cluster.instances.note(self.document)

    async def announce(self, event: Event) -> None:
        await record(self._cluster.api, INSTANCE, self.document, event)
