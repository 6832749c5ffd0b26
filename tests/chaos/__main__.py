"""`make chaos`. A seed fixes the order of the faults and calls, and which revisions fail, but not their timing."""

import argparse
import asyncio
import random
import sys

from tests.chaos.run import chaos
from tests.support.network import fence

parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
parser.add_argument("--seconds", type=int, default=120, help="for how long new faults begin")
parser.add_argument("--agents", type=int, default=200)
options = parser.parse_args()
if options.agents < 20:
    parser.error("--agents must be at least 20")

fence()
found = asyncio.run(chaos(options.seed, seconds=options.seconds, agents=options.agents))
print("\n".join(found) or "Every check passed.")
sys.exit(bool(found))
