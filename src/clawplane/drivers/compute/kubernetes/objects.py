"""Writing and removing objects, and only those that are ours."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from clawplane.contracts import NotReadyError, ResourceConflictError, ScopeViolationError
from clawplane.drivers.cluster import digest, is_owned
from clawplane.kube.api import Api, ApiError
from clawplane.kube.kinds import CLAIM, DEPLOYMENT, SECRET, Key, Kind, kind_of
from clawplane.kube.metadata import is_leaving
from clawplane.kube.values import quantity
from clawplane.schemas.base import Document

MANAGER = "openclaw-enterprise-compute"

_FINGERPRINT = "clawplane.dev/fingerprint"


@dataclass(frozen=True)
class Objects:
    """One owner's view of the cluster."""

    api: Api
    marks: Document

    async def get(self, kind: Kind, key: Key) -> Document | None:
        """Of a Secret, only the metadata."""
        live = await self.api.get(kind, key, metadata_only=kind is SECRET)
        if live and not is_owned(live, self.marks):
            raise ScopeViolationError(
                f"The {kind.name} {key.name} exists, and is not Clawplane's. Rename or remove it."
            )
        return live

    async def find(self, kind: Kind, namespace: str) -> list[Document]:
        selector = ",".join(f"{name}={value}" for name, value in self.marks["labels"].items())
        found = await self.api.select(kind, namespace, selector, metadata_only=kind is SECRET)
        return [each for each in found if is_owned(each, self.marks)]

    async def keep(self, *documents: Document) -> None:
        """Make each object what it should be, and write nothing if it is. A claim with a disk is left alone."""
        for document in documents:
            kind, wanted = kind_of(document), _fingerprinted(document)
            live = await self._present(kind, Key.of(document))
            if live and kind is CLAIM and _awaits_another_class(live, wanted):
                await self.remove(kind, [live])
                raise NotReadyError(f"Replacing the claim {Key.of(live).name}, which never got a disk.")
            if live and (kind is CLAIM or _holds(live, wanted)):
                continue
            if live and kind is DEPLOYMENT:  # an apply would leave a container or a variable that someone added
                await self._replace(kind, live, wanted)
            else:
                await self._apply(kind, wanted)

    async def create_once(self, document: Document) -> Document:
        """The object as it was first written, by whichever process came first."""
        kind = kind_of(document)
        if live := await self._present(kind, Key.of(document)):
            return live
        try:
            return await self.api.create(kind, document, manager=MANAGER)
        except ApiError as error:
            if error.status != 409:
                raise _discreet(kind, error) from None
        if live := await self._present(kind, Key.of(document)):
            return live
        # Admission also answers 409 when it loses its write of a quota's count.
        raise NotReadyError(f"Waiting for Kubernetes to admit the {kind.name} {Key.of(document).name}.")

    async def remove(self, kind: Kind, documents: Iterable[Document | None]) -> None:
        for document in documents:
            if document and not is_leaving(document):
                await self.api.delete(kind, Key.of(document), uid=document["metadata"]["uid"])

    async def take_back(self, *documents: Document) -> None:
        """Undo `keep`. An object of such a name that is someone else's stays."""
        for document in documents:
            with suppress(ScopeViolationError):
                await self.remove(kind_of(document), [await self.get(kind_of(document), Key.of(document))])

    async def _present(self, kind: Kind, key: Key) -> Document | None:
        live = await self.get(kind, key)
        if live and is_leaving(live):
            raise NotReadyError(f"Waiting for Kubernetes to finish deleting the {kind.name} {key.name}.")
        return live

    async def _replace(self, kind: Kind, live: Document, wanted: Document) -> None:
        try:
            await self.api.update(kind, _in_place_of(live, wanted), manager=MANAGER)
        except ApiError as error:
            if error.status == 409:  # its controller writes its status all the while
                raise NotReadyError(f"The {kind.name} {Key.of(live).name} changed as it was being updated.") from None
            raise

    async def _apply(self, kind: Kind, document: Document) -> None:
        try:
            await self.api.apply(kind, document, manager=MANAGER, metadata_only=True)
        except ApiError as error:
            if error.status == 404 and kind.optional:
                raise ResourceConflictError(f"The cluster does not serve {kind.plural}. Install its CRD.") from None
            raise _discreet(kind, error) from None


def _discreet(kind: Kind, error: ApiError) -> ApiError:
    """A message about an invalid Secret may quote it."""
    hidden = kind is SECRET and error.status not in (0, 401, 403)
    return ApiError(error.status, f"a Secret could not be written (HTTP {error.status})") if hidden else error


def _fingerprinted(document: Document) -> Document:
    """The mark shows when something is no longer wanted. A Secret has none, as it would betray a weak value."""
    if kind_of(document) is SECRET:
        return document
    mark = {_FINGERPRINT: digest(json.dumps(document, sort_keys=True), 16)}
    return document | {"metadata": document["metadata"] | {"annotations": document["metadata"]["annotations"] | mark}}


def _awaits_another_class(claim: Document, wanted: Document) -> bool:
    spec = claim["spec"]
    return not spec.get("volumeName") and wanted["spec"].get("storageClassName") not in (
        None,
        spec.get("storageClassName"),
    )


def _in_place_of(live: Document, wanted: Document) -> Document:
    marks = {part: live["metadata"][part] | wanted["metadata"][part] for part in ("labels", "annotations")}
    return wanted | {"metadata": live["metadata"] | marks}


def _holds(live: Any, wanted: Any) -> bool:
    """Whether `live` is `wanted` plus defaults. The server leaves out what is empty or false."""
    if not wanted:
        return not live
    if isinstance(wanted, dict):
        return isinstance(live or {}, dict) and all(_holds((live or {}).get(name), wanted[name]) for name in wanted)
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) == len(wanted) and all(map(_holds, live, wanted))
    if isinstance(live, str) and isinstance(wanted, str) and (amount := quantity(wanted)):
        return quantity(live) == amount  # it stores 1024Mi as 1Gi
    return bool(live == wanted)
