"""TRIAL INSTANCES UNRELATED, on the new cluster that KUBECONFIG names. Figures go to standard output, as JSON lines."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import uvloop

from benchmarks.operator.bare_client import BareClient, bare_client, serialised
from benchmarks.operator.fleet import converged, objects_of, populate
from benchmarks.operator.process import running_operator
from benchmarks.operator.writes import Writes, check_visible, go_quiet, writes_so_far
from clawplane.kube.api import Api, connect
from clawplane.schemas.base import Document

REST_SECONDS = 20
PATIENCE_SECONDS = 1500


async def floor(api: Api, client: BareClient, instances: Sequence[Document]) -> None:
    batches = [list(map(serialised, objects_of(instance))) for instance in instances]
    started = time.monotonic()
    await client.apply(batches)
    seconds = time.monotonic() - started
    _note(f"A bare client applied {sum(map(len, batches)):,} objects in {seconds:.1f} s")
    _report({"seconds": seconds})


async def converge(api: Api, client: BareClient, instances: Sequence[Document]) -> None:
    async with running_operator(_kubeconfig()) as operator:
        _report_convergence(await converged(api, instances) - operator.led_at(), len(instances))


async def hold(api: Api, client: BareClient, instances: Sequence[Document]) -> None:
    """Converge, rest, and restart."""
    at_first = await writes_so_far(api, client)
    async with running_operator(_kubeconfig()) as operator:
        _report_convergence(await converged(api, instances) - operator.led_at(), len(instances))
        _note(f"Its peak so far is {operator.peak_mib():.0f} MiB. Waiting for the cluster's controllers to catch up")
        await operator.passed_over(len(instances))
        if busy := await go_quiet(client, seconds=10):
            _note(f"The cluster never went quiet, so the writes below may not all be the operator's: {busy}")
        settled = await writes_so_far(api, client)
        converging = settled - at_first
        check_visible(converging, len(instances))

        await asyncio.sleep(REST_SECONDS)
        rested = await writes_so_far(api, client)
        _report_writes("at rest", rested - settled, converging)
        first_peak = operator.peak_mib()

    async with running_operator(_kubeconfig()) as operator:
        await operator.passed_over(len(instances))
        await go_quiet(client, seconds=3, patience=30)
        second_peak = operator.peak_mib()
    _report_writes("across a restart", await writes_so_far(api, client) - rested, converging)
    _note(f"The first operator peaked at {first_peak:.0f} MiB, and the second at {second_peak:.0f} MiB")
    _report({"MiB": max(first_peak, second_peak)})


def _report_convergence(seconds: float, count: int) -> None:
    _note(f"The operator converged {count:,} instances in {seconds:.1f} s")
    _report({"seconds": seconds})


def _report_writes(when: str, writes: Writes, converging: Writes) -> None:
    for (verb, resource), count in writes.most_common():
        _note(f"Written {when}: {verb} {resource}, {count:,} times")
    _report({when: writes.total(), "converging": converging.total()})


def _report(figures: dict[str, float]) -> None:
    print(json.dumps(figures), flush=True)


def _note(text: str) -> None:
    print(f"  {text}", file=sys.stderr)


def _kubeconfig() -> Path:
    return Path(os.environ["KUBECONFIG"])


async def main(name: str, count: str, unrelated: str) -> None:
    trial = {"floor": floor, "converge": converge, "hold": hold}[name]
    async with asyncio.timeout(PATIENCE_SECONDS), connect(_kubeconfig()) as api, bare_client(_kubeconfig()) as client:
        instances = await populate(api, client, int(count), int(unrelated))
        if busy := await go_quiet(client, seconds=2, patience=60):
            raise RuntimeError(f"The cluster is not quiet before the trial: {busy}")
        await trial(api, client, instances)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
