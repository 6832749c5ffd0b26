"""Reading what an instance refers to: Secrets, ConfigMaps and skill packs."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count

from clawplane.kube.kinds import CONFIG_MAP, SECRET, Key, Kind
from clawplane.openclaw.values import section
from clawplane.operator.packs.cache import PackCache
from clawplane.operator.packs.model import Pack, PackError, merged
from clawplane.operator.reconcile.report import Report, Verdict
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.operator.render.objects import sources_needed
from clawplane.operator.render.setup import PLAN_FILE, packs_in, seed_map_name
from clawplane.operator.render.skills import skills_by_workspace
from clawplane.schemas.base import Document


async def read_sources(view: View, instance: Instance, packs: Mapping[str, Pack]) -> Sources:
    found: dict[Kind, dict[str, Mapping[str, bytes]]] = {CONFIG_MAP: {}, SECRET: {}}
    for kind, name in sources_needed(instance):
        if (contents := await _read(view, kind, name)) is not None:
            found[kind][name] = contents
    return Sources(found[CONFIG_MAP], found[SECRET], packs)


def contents_of(kind: Kind, document: Document) -> dict[str, bytes]:
    """A Secret's values are not kept, only their hashes."""
    if kind is SECRET:
        return {
            key: hashlib.sha256((value or "").encode()).digest() for key, value in section(document, "data").items()
        }
    binary = {key: base64.b64decode(value or "") for key, value in section(document, "binaryData").items()}
    return binary | {key: text.encode() for key, text in section(document, "data").items()}


def hold_contents(view: View, kind: Kind, document: Document) -> None:
    version = int(document["metadata"]["resourceVersion"])
    view.cluster.contents[kind, Key.of(document)] = version, contents_of(kind, document)


async def resolve_packs(view: View, instance: Instance, cache: PackCache, report: Report) -> dict[str, Pack] | None:
    """None while a first fetch is under way, which wakes the instance when it ends."""
    wake = partial(view.cluster.queue.add, instance.key)
    listed = {name: entries for name, entries in skills_by_workspace(instance, "pack").items() if entries}
    outcomes = {name: [cache.lookup(entry, wake) for entry in entries] for name, entries in listed.items()}
    flat = [outcome for each in outcomes.values() for outcome in each]
    if None in flat:
        return None
    packs = {name: merged(whole) for name, each in outcomes.items() if len(whole := _packs(each)) == len(each)}
    if errors := dict.fromkeys(f"{outcome}." for outcome in flat if isinstance(outcome, PackError)):
        message = " ".join([*errors, "The agent keeps the pack files that it has."])
        report.add(Verdict("SkillPacksReady", False, "ResolutionFailed", message, "SkillPackResolutionFailed"))
        return await _last_rendered_packs(view, instance) | packs
    if listed:
        report.add(Verdict("SkillPacksReady", True, "Resolved", "Every pack has been fetched."))
    return packs


def _packs(outcomes: Iterable[object]) -> list[Pack]:
    return [outcome for outcome in outcomes if isinstance(outcome, Pack)]


async def _read(view: View, kind: Kind, name: str) -> Mapping[str, bytes] | None:
    if (live := view.get(kind, name)) is None:
        return None
    address, held = (kind, view.key(name)), view.cluster.contents
    if address not in held or held[address][0] < int(live.version):
        if (document := await view.api.get(*address)) is None:
            return None
        hold_contents(view, kind, document)
    return held[address][1]


async def _last_rendered_packs(view: View, instance: Instance) -> dict[str, Pack]:
    settings = await view.api.get(CONFIG_MAP, view.key(instance.config_map_name("config")))
    seeds: dict[str, bytes] = {}
    for index in count():
        if (shard := await view.api.get(CONFIG_MAP, view.key(seed_map_name(instance, index)))) is None:
            break
        seeds |= contents_of(CONFIG_MAP, shard)
    with suppress(ValueError, LookupError, TypeError):  # there is no plan, or somebody has edited it
        return packs_in(json.loads(section(settings, "data")[PLAN_FILE]), seeds)
    return {}
