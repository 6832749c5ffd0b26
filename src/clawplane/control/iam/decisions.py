"""The one place where the API and the worker ask IAM."""

from clawplane.contracts import Decision, Resource
from clawplane.control.audit.service import Ruling
from clawplane.control.errors import unavailable
from clawplane.control.logs import log
from clawplane.control.plane import Plane
from clawplane.failures import cause_of
from clawplane.schemas.iam import Action


async def decide(plane: Plane, principal_id: str, action: Action, resource: Resource) -> Ruling:
    ruling = await _ask(plane, principal_id, action, resource)
    # An Agent's administrator may read its logs too, unless a Restriction on reading them says otherwise.
    if action == "read_logs" and not ruling.decision.allowed and not ruling.decision.evidence.restriction_ids:
        fallback = await _ask(plane, principal_id, "administer", resource)
        return fallback if fallback.decision.allowed else ruling
    return ruling


async def _ask(plane: Plane, principal_id: str, action: Action, resource: Resource) -> Ruling:
    try:
        decision = await plane.drivers.iam.authorize(principal_id, action, resource)
        if not (isinstance(decision, Decision) and isinstance(decision.allowed, bool)):
            raise TypeError("malformed decision")
    except Exception as error:
        log.error("iam.decision-failed", cause=cause_of(error))
        raise unavailable("Permissions cannot be checked now. Try again later.") from error
    return Ruling(principal_id, action, resource, decision)


def denial_message(ruling: Ruling) -> str:
    resource = ruling.resource
    return f"{ruling.principal_id} lacks {resource.kind}:{ruling.action} on {resource.id}. {ruling.decision.reason}"
