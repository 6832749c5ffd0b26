"""Runs the benchmarks named on the command line, or all of them. Exits with 1 if a target is missed."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.network import fence


def main() -> int:
    # In a process of its own: only one with no threads can be fenced.
    subprocess.run([sys.executable, "-m", "clawplane", "runtime", "install"], check=True)
    if not fence():
        sys.exit("OpenClaw calls out, and this machine allows no network namespace to fence it with.")
    from benchmarks import deploy, reads
    from clawplane.openclaw.installer import RuntimeCache

    benchmarks, met = {"reads": reads.run, "deploy": deploy.run}, True
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(benchmarks)}.")
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            for comparison in benchmarks[name](RuntimeCache(), Path(folder)):
                print(comparison, flush=True)
                met &= comparison.met
    return 0 if met else 1


sys.exit(main())
