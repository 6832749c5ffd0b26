"""Runs the benchmarks named on the command line, or all of them. Exits with 1 if a target is missed."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path

from benchmarks.comparison import Comparison, Figure
from benchmarks.operator import scale
from tests.support.network import fence

PARTS = ("operator", "reads", "deploy", "reload", "proxy", "snapshots", "drain", "soak")


def main(named: Sequence[str]) -> int:
    if unknown := set(named) - set(PARTS):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(PARTS)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that whatever was started is stopped
    met = True
    with closing(_comparisons(named)) as comparisons:
        for comparison in comparisons:
            print(comparison, flush=True)
            met &= comparison.met
    return 0 if met else 1


def _comparisons(named: Sequence[str]) -> Iterator[Comparison | Figure]:
    # This part goes before the fence, since the cluster may have tools to fetch. It has a network of its own.
    if "operator" in (named or PARTS):
        if not (obstacle := scale.obstacle()):
            yield from scale.run()
        elif named:
            sys.exit(obstacle)
        else:
            print(f"Skipped. {obstacle}", flush=True)
    if others := [name for name in named or PARTS if name != "operator"]:
        yield from _fenced(others)


def _fenced(names: Sequence[str]) -> Iterator[Comparison | Figure]:
    # In a process of its own: only one with no threads can be fenced.
    subprocess.run([sys.executable, "-m", "clawplane", "runtime", "install"], check=True)
    if not fence():
        sys.exit("OpenClaw calls out, and this machine allows no network namespace to fence it with.")
    from clawplane.openclaw.installer import RuntimeCache

    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            yield from import_module(f"benchmarks.{name}").run(RuntimeCache(), Path(folder))


sys.exit(main(sys.argv[1:]))
