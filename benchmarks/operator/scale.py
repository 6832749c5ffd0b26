"""The operator's targets, from three trials. Each has a new cluster, and runs inside that cluster's network."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchmarks.comparison import Comparison

ROOT = Path(__file__).parents[2]
CLUSTER = ROOT / "tests/support/cluster/cluster"
INSTANCES = os.environ.get("BENCH_INSTANCES") or "1000"
UNRELATED_PER_INSTANCE = 5
MEMORY_MIB = 200


def obstacle() -> str | None:
    """Why this benchmark cannot run here and now."""
    if not INSTANCES.isdecimal() or int(INSTANCES) == 0 or int(INSTANCES) % 10:
        return "BENCH_INSTANCES must be a multiple of 10, such as 100."
    if os.geteuid() != 0:
        return "The operator benchmark starts the test cluster, which needs root."
    if subprocess.run([CLUSTER, "exec", "true"], capture_output=True, check=False).returncode == 0:
        return "The operator benchmark would replace the test cluster that is running. Run `make cluster-down` first."
    return None


def run() -> Iterator[Comparison]:
    many, few = int(INSTANCES), int(INSTANCES) // 10
    unrelated = many * UNRELATED_PER_INSTANCE
    (floor,) = _figures("floor", many, unrelated)
    (small,) = _figures("converge", few, unrelated)
    with closing(_figures("hold", many, unrelated)) as figures:
        seconds = next(figures)["seconds"]
        yield Comparison(f"{many:,} new instances / bare client", "s", seconds, floor["seconds"], at_most=1.5)
        yield Comparison(f"{many:,} new instances / {few:,}", "s", seconds, small["seconds"], at_most=12)
        for when in ("at rest", "across a restart"):
            writes = next(figures)
            name = f"Writes {when} / while converging"
            yield Comparison(name, "writes", writes[when], writes["converging"], at_most=0)
        (memory,) = figures
    yield Comparison("Operator's peak resident memory / its limit", "MiB", memory["MiB"], MEMORY_MIB, at_most=1)


def _figures(trial: str, instances: int, unrelated: int) -> Iterator[dict[str, float]]:
    """Each line that the trial prints, as it comes."""
    print(f"  Starting a cluster for the trial '{trial}', with {instances:,} instances", file=sys.stderr)
    command = [CLUSTER, "exec", sys.executable, "-m", "benchmarks.operator.trials", trial, instances, unrelated]
    with (
        _new_cluster(),
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            list(map(str, command)),
            cwd=ROOT,
            env=os.environ | {"TMPDIR": folder},
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield from map(json.loads, process.stdout)
            if process.wait() != 0:
                sys.exit(f"The trial '{trial}' failed.")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # and its operator with it


@contextmanager
def _new_cluster() -> Iterator[None]:
    try:
        subprocess.run([CLUSTER, "up", "--no-node"], check=True)
        yield
    finally:
        subprocess.run([CLUSTER, "down"], check=True)
