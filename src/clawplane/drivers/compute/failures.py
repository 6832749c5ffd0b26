"""Why a revision cannot serve, in words that its owner can act on."""

from datetime import UTC, datetime

from clawplane.contracts import Revision, RevisionFailedError
from clawplane.openclaw.credentials import CredentialError
from clawplane.openclaw.launcher import Refusal
from clawplane.openclaw.logs import redact
from clawplane.openclaw.values import shorten
from clawplane.schemas.deployments import RuntimeFailure

STARVED = "RUNTIME_CPU_STARVED"
"""The code of a start that lost one of OpenClaw's leases. The next may fare better, so each Driver tries again."""

_MAX_LENGTH = 499


def failure(
    check: str, cause: str, code: str = RevisionFailedError.code, *, component: str = "gateway"
) -> RevisionFailedError:
    cause = redact(cause)[:_MAX_LENGTH]  # part of it may be the Agent's word
    data = RuntimeFailure(component=component, check=check, checked_at=datetime.now(UTC), code=code, cause=cause)
    return RevisionFailedError(cause, code=code, failure=data)


def bad_credential(error: CredentialError) -> RevisionFailedError:
    return failure("credentials", str(error), error.code)


def no_key_for(provider: str) -> RevisionFailedError:
    cause = f'The gateway found no key for the provider "{shorten(provider)}". Check what its apiKey refers to.'
    return failure("credentials", cause, "RUNTIME_AUTHENTICATION_FAILED")


def invalid_config(revision: Revision, reason: str) -> RevisionFailedError:
    cause = f"OpenClaw {revision.harness.version} refuses the Configuration: {reason}."
    return failure("configuration", cause, "CONFIGURATION_INVALID")


def never_ready(seconds: float) -> RevisionFailedError:
    return failure("readiness", f"The gateway was not ready after {seconds:g} s. See `clawplane agent logs`.")


def early_exit(revision: Revision, exit_code: int, refusal: Refusal) -> RevisionFailedError:
    if refusal.newer_state:
        return failure(
            "state",
            f"OpenClaw {revision.harness.version} cannot open state that a newer release has migrated. To go back to "
            "the state saved before the upgrade, run `clawplane agent rollback --restore-state`.",
        )
    if refusal.starved:
        cause = "The machine was too busy for the gateway to start. Deploy again when it has CPU to spare."
        return failure("startup", cause, STARVED)
    if refusal.invalid_config:
        return invalid_config(revision, refusal.cause)
    said = f": {refusal.cause}." if refusal.cause else ". See `clawplane agent logs`."
    return failure("startup", f"The gateway exited with code {exit_code} before it was ready{said}")
