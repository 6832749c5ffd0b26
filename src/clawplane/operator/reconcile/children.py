"""Writing an instance's objects when, and only when, they differ; and deleting those that it no longer has."""

import json
from collections.abc import Iterable, Mapping

from clawplane.kube.api import ApiError
from clawplane.kube.fields import covers
from clawplane.kube.kinds import CLAIM, CONFIG_MAP, JOB, SECRET, SERVICE_ACCOUNT, Kind, kind_of
from clawplane.operator.reconcile.observed import Seen
from clawplane.operator.reconcile.ownership import with_strays_claimed
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.inputs import PREFIX, Instance, digest
from clawplane.schemas.base import Document

_NEVER_PRUNED = (CLAIM, SECRET, SERVICE_ACCOUNT, JOB)  # state, an identity that others may share, and work in hand


class TakenError(Exception):
    """Another controller owns the object of that name."""


def address_of(document: Document) -> tuple[Kind, str]:
    return kind_of(document), document["metadata"]["name"]


def with_notes(document: Document, notes: Mapping[str, str]) -> Document:
    annotations = document["metadata"].get("annotations", {}) | {PREFIX + name: note for name, note in notes.items()}
    return document | {"metadata": document["metadata"] | {"annotations": annotations}}


async def put(view: View, instance: Instance, document: Document) -> None:
    kind, name = address_of(document)
    live, fingerprint = view.get(kind, name), digest(document)
    if live is not None:
        check_ours(instance, kind, name, live)
        same = live.controller and live.notes.get("applied") == fingerprint
        if live.has_strays:
            await _claim_strays(view, kind, name)
        elif same and covers(json.loads(live.our_fields), _content(document)):
            return
    await view.apply(kind, with_notes(document, {"applied": fingerprint}))


def check_ours(instance: Instance, kind: Kind, name: str, live: Seen) -> None:
    """An object that nobody controls is adopted."""
    owner = live.controller
    if owner is None or owner.uid == instance.uid:
        return
    if live.instance and owner.name == instance.name:
        raise ApiError(409, f"{kind.name} {name} is going away with an earlier instance of this name")
    raise TakenError(f"{kind.name} {name} belongs to {owner.kind} {owner.name}. Remove that, or rename the instance.")


async def prune(view: View, instance: Instance, wanted: Iterable[tuple[Kind, str]]) -> None:
    """Only what this very instance controls, and never what the spec names as the user's."""
    spared = {*wanted, *((CONFIG_MAP, name) for name in instance.source_config_maps)}
    for kind, name in view.cluster.children_of(instance.key):
        live = view.get(kind, name)
        ours = live and live.instance and live.instance.uid == instance.uid
        if live and ours and not live.deleting and kind not in _NEVER_PRUNED and (kind, name) not in spared:
            await view.api.delete(kind, view.key(name), uid=live.uid)


def _content(document: Document) -> Document:
    """An object's identity has no owner."""
    metadata = {name: value for name, value in document["metadata"].items() if name not in ("name", "namespace")}
    body = {name: value for name, value in document.items() if name not in ("apiVersion", "kind")}
    return body | {"metadata": metadata}


async def _claim_strays(view: View, kind: Kind, name: str) -> None:
    if live := await view.api.get(kind, view.key(name)):
        version, fields = live["metadata"]["resourceVersion"], with_strays_claimed(live)
        # The fingerprint goes too, so that the apply is owed even if this process ends here.
        metadata = {"resourceVersion": version, "managedFields": fields, "annotations": {PREFIX + "applied": None}}
        await view.patch(kind, name, {"metadata": metadata})
