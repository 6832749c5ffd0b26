"""What every trial finds in its cluster, and what should come of it."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing

from benchmarks.operator.bare_client import MANAGER, BareClient, serialised
from benchmarks.operator.process import OPERATOR_NAMESPACE
from clawplane.kube.api import Api
from clawplane.kube.kinds import CONFIG_MAP, NAMESPACE, SECRET, Key, Kind, kind_of
from clawplane.operator.crd.instance import INSTANCE, InstanceSpec
from clawplane.operator.definitions import DEFINITION, definitions
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.operator.render.objects import all_objects
from clawplane.operator.render.secrets import generated_secrets
from clawplane.schemas.base import Document
from clawplane.testing.waiting import eventually

TEAMS = [f"team-{number}" for number in range(20)]
UNRELATED_BYTES = 1024
STALL_SECONDS = 90


async def populate(api: Api, client: BareClient, instances: int, unrelated: int) -> list[Document]:
    """Make the CRDs, the unrelated objects and the instances. Gives the instances as the API server stored them."""
    for definition in definitions():
        await _establish(api, definition)
    for name in (OPERATOR_NAMESPACE, *TEAMS):
        await api.apply(NAMESPACE, NAMESPACE.document({"name": name}), manager=MANAGER)
    await client.apply([serialised(_unrelated(number))] for number in range(unrelated))
    await client.apply([serialised(_instance(number))] for number in range(instances))
    stored = [each async for page in api.pages(INSTANCE.path(), {}, metadata_only=False) for each in page["items"]]
    if len(stored) != instances:
        raise RuntimeError(f"The cluster holds {len(stored)} instances, not {instances}.")
    return stored


def objects_of(document: Document) -> list[tuple[Kind, Document]]:
    """What the operator would make for an instance, with the generated Secrets filled."""
    instance = Instance(*Key.of(document), InstanceSpec.model_validate(document["spec"]), document["metadata"]["uid"])
    contents = {Key.of(secret.shell): secret.contents() for secret in generated_secrets(instance)}
    objects = [(kind_of(each), each) for each in all_objects(instance, Sources())]
    return [(kind, each | {"stringData": contents[Key.of(each)]} if kind is SECRET else each) for kind, each in objects]


async def converged(api: Api, instances: Sequence[Document]) -> float:
    """The time of day at which the last instance was done. A watch costs the shared cores far less than lists would."""
    waiting = set(map(Key.of, instances))
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(STALL_SECONDS) as stall, aclosing(_changes(api)) as changes:
            while waiting:
                instance = await anext(changes)
                if _is_done(instance) and Key.of(instance) in waiting:
                    waiting.remove(Key.of(instance))
                    stall.reschedule(loop.time() + STALL_SECONDS)
    except TimeoutError:
        raise RuntimeError(
            f"The operator stalled with {len(waiting)} instances left, such as {min(waiting)}."
        ) from None
    return time.time()


async def _changes(api: Api) -> AsyncIterator[Document]:
    while True:  # the server may end a watch at any time
        async for page in api.pages(INSTANCE.path(), {}, metadata_only=False):
            for instance in page["items"]:
                yield instance
        since = page["metadata"]["resourceVersion"]
        async with aclosing(api.watch(INSTANCE.path(), {}, since=since, metadata_only=False)) as changes:
            async for _, instance in changes:
                yield instance


def _is_done(instance: Document) -> bool:
    status = instance.get("status", {})
    return "managedResources" in status and status.get("observedGeneration") == instance["metadata"]["generation"]


async def _establish(api: Api, definition: Document) -> None:
    async def established() -> bool:
        stored = await api.get(DEFINITION, Key.of(definition))
        conditions = stored["status"].get("conditions") or ()  # null at first
        return ("Established", "True") in [(each["type"], each["status"]) for each in conditions]

    await api.apply(DEFINITION, definition, manager=MANAGER)
    await eventually(established)


def _unrelated(number: int) -> tuple[Kind, Document]:
    metadata = {"namespace": TEAMS[number // 2 % len(TEAMS)], "name": f"unrelated-{number}"}
    kind, field = (SECRET, "stringData") if number % 2 else (CONFIG_MAP, "data")
    return kind, kind.document(metadata, **{field: {"value": secrets.token_hex(UNRELATED_BYTES // 2)}})


def _instance(number: int) -> tuple[Kind, Document]:
    return INSTANCE, INSTANCE.document({"namespace": TEAMS[number % len(TEAMS)], "name": f"agent-{number}"}, spec={})
