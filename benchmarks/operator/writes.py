"""Writes as the API server counts them, dry runs and refusals included. It does not count by caller."""

import asyncio
import time
from collections import Counter

from benchmarks.operator.bare_client import BareClient
from benchmarks.operator.samples import samples_of
from clawplane.kube.api import Api
from clawplane.kube.kinds import EVENT, LEASE, STATEFUL_SET
from clawplane.operator.crd.instance import INSTANCE

Writes = Counter[tuple[str, str]]
"""By verb and resource."""

_READS = ("GET", "LIST", "WATCH")
_OPERATORS_EVENTS = {"fieldSelector": "source=openclawinstance-controller"}


async def writes_so_far(api: Api, client: BareClient) -> Writes:
    """All but Leases. Kubernetes never stops writing Events on unbound claims, so only the operator's Events count."""
    writes = await _counted(client)
    async for page in api.pages(EVENT.path(), _OPERATORS_EVENTS, metadata_only=True):
        writes["POST", EVENT.plural] += len(page["items"] or ())
    return writes


async def go_quiet(client: BareClient, seconds: float, patience: float = 480) -> Writes:
    """Wait for `seconds` without a write. Gives nothing, or the latest writes if `patience` ran out."""
    deadline, before = time.monotonic() + patience, await _counted(client)
    while True:
        await asyncio.sleep(seconds)
        now = await _counted(client)
        if not (latest := now - before) or time.monotonic() > deadline:
            return latest
        before = now


def check_visible(converging: Writes, instances: int) -> None:
    """A count of zero means something only if it saw what the operator must have written."""
    at_least = {STATEFUL_SET.plural: instances, f"{INSTANCE.plural}/status": instances, EVENT.plural: 1}
    for expected, fewest in at_least.items():
        seen = sum(count for (_, resource), count in converging.items() if resource == expected)
        if seen < fewest:
            raise RuntimeError(f"The count is blind: it saw {seen} writes of {expected} for {instances} instances.")


async def _counted(client: BareClient) -> Writes:
    writes = Writes()
    for sample in samples_of("apiserver_request_total", await client.text("/metrics")):
        verb, resource, subresource = (sample.labels.get(name, "") for name in ("verb", "resource", "subresource"))
        if verb not in _READS and resource not in (LEASE.plural, EVENT.plural):
            writes[verb, f"{resource}/{subresource}".rstrip("/")] += int(sample.value)
    return writes
