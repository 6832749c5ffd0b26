"""Whether an Agent's active revision serves, as the worker can tell. In a cluster it has no way to the gateway."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from clawplane.contracts import ComputeDriver, DriverError, NotReadyError, NotSupportedError, Revision
from clawplane.control.agents import records
from clawplane.control.deployments import revisions
from clawplane.control.errors import ApiError
from clawplane.control.plane import Plane
from clawplane.schemas.runtime import Pod
from clawplane.store.database import Row

# Longer than a restart takes, on a busy machine too.
DOWN_AFTER = timedelta(minutes=2)
LOOK_SECONDS = 15
_NOT_SERVING = "Its gateway is not serving."


@dataclass(frozen=True)
class Health:
    trouble: str | None = None
    """None while it serves."""
    restarts: int | None = None
    seen: bool = True
    """False if the Compute Driver could not look."""


async def health_of(plane: Plane, agent: Row) -> Health:
    if agent.active_revision_id is None:
        return Health("It has no revision that has served.")
    try:
        active = await revisions.load(plane.db, await records.as_ref(plane.db, agent), agent.active_revision_id)
        async with asyncio.timeout(LOOK_SECONDS):
            return await _look(plane.drivers.compute, active.revision)
    except TimeoutError:
        return Health(f"The Compute Driver did not answer in {LOOK_SECONDS} s.", seen=False)
    except (DriverError, ApiError) as error:
        return Health(error.message, seen=False)


async def _look(compute: ComputeDriver, revision: Revision) -> Health:
    try:
        return _judged((await compute.describe_runtime(revision)).pods)
    except NotSupportedError:
        pass
    try:
        async with compute.gateway(revision):
            return Health()
    except NotReadyError:
        return Health(_NOT_SERVING)
    except NotSupportedError:  # a Driver that tells nothing is taken at its word: the activation succeeded
        return Health()


def _judged(pods: Sequence[Pod]) -> Health:
    """A pod that was evicted can linger beside its successor, so one that is ready is enough for its role."""
    serving = pods and {pod.role for pod in pods} == {pod.role for pod in pods if pod.ready}
    # A local gateway that `up` has started anew counts a restart too, but has no termination to show for it.
    restarts = sum(each.restart_count for pod in pods for each in pod.containers if each.last_termination)
    return Health(None if serving else _NOT_SERVING, restarts)
