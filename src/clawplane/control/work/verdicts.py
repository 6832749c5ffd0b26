"""What to do about an error that a handler raised. No I/O."""

from dataclasses import dataclass
from datetime import timedelta

from clawplane import contracts
from clawplane.control.errors import ApiError
from clawplane.control.work.job import WorkFailedError
from clawplane.control.work.queue import Claim
from clawplane.schemas.deployments import DeploymentError, DeploymentErrorData
from clawplane.store.database import OUTAGES

SOONEST_RECHECK = timedelta(milliseconds=500)
LATEST_RECHECK = timedelta(seconds=5)
# Past this age, a Driver's wish to be called again soon is not worth the load.
EAGER_AGE = timedelta(minutes=3)


@dataclass(frozen=True)
class Wait:
    code: str
    reason: str
    delay: timedelta


@dataclass(frozen=True)
class Retry:
    code: str
    reason: str


@dataclass(frozen=True)
class GiveUp:
    error: DeploymentError


def judge(error: Exception, claim: Claim, max_attempts: int, timeout: timedelta) -> Wait | Retry | GiveUp:
    match error:
        case WorkFailedError():
            return GiveUp(error.error)
        case contracts.TransientDependencyError() if claim.age < timeout:
            return Wait(error.code, error.message, _recheck_delay(error, claim.age))
        case contracts.TransientDependencyError():
            return GiveUp(_timed_out(error, timeout))
        case contracts.RevisionFailedError():
            data = DeploymentErrorData(runtime_failure=error.failure) if error.failure else None
            return GiveUp(DeploymentError(code=error.code, message=error.message, data=data))
        case contracts.DependencyUnavailableError() | ApiError():
            code, reason = error.code, error.message
        case contracts.DriverError():
            return GiveUp(DeploymentError(code=error.code, message=error.message))
        case _ if isinstance(error, OUTAGES):
            code, reason = "DEPENDENCY_UNAVAILABLE", "The database was unavailable."
        case _:
            code, reason = "INTERNAL_ERROR", "Something went wrong. The worker's log has the cause."
    if claim.attempt < max_attempts:
        return Retry(code, reason)
    return GiveUp(DeploymentError(code=code, message=f"{reason} Gave up after {claim.attempt} attempts."))


def _recheck_delay(error: contracts.TransientDependencyError, age: timedelta) -> timedelta:
    if isinstance(error, contracts.NotReadyError) and error.recheck_seconds is not None and age < EAGER_AGE:
        return timedelta(seconds=error.recheck_seconds)
    return min(max(SOONEST_RECHECK, age / 20), LATEST_RECHECK)


def _timed_out(error: contracts.TransientDependencyError, timeout: timedelta) -> DeploymentError:
    return DeploymentError(
        code="CONVERGENCE_DEADLINE_EXCEEDED" if isinstance(error, contracts.NotReadyError) else error.code,
        message=f"Not done after {timeout.total_seconds():g} s. Last seen: {error.message}",
        data=DeploymentErrorData(timeout_ms=timeout // timedelta(milliseconds=1)),
    )
