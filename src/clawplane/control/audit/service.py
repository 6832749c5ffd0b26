"""Writing audit events."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from pydantic.alias_generators import to_camel

from clawplane.contracts import Decision, Resource
from clawplane.control.errors import unavailable
from clawplane.control.logs import log
from clawplane.control.plane import Plane
from clawplane.failures import cause_of
from clawplane.openclaw.logs import redact
from clawplane.schemas.audit import AuditActor, AuditAuthorization, AuditEvent, AuditResource, EventKind, Outcome
from clawplane.schemas.iam import Action

UNRESOLVED = AuditActor(unresolved=True)
REDACTED = "[REDACTED]"
_PRIVATE_KEY = re.compile(
    r"(password|secret|token|key|credentials?|authorization|cookie|values?|contents?|prompt|messages?|body)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Ruling:
    """A question put to IAM, and its answer."""

    principal_id: str
    action: Action
    resource: Resource
    decision: Decision


async def record(
    plane: Plane,
    action: str,
    resource: Resource,
    actor: AuditActor,
    *,
    kind: EventKind = "mutation",
    outcome: Outcome = "success",
    request_id: str | None = None,
    ruling: Ruling | None = None,
    reason_code: str | None = None,
    details: Mapping[str, Any] | None = None,
) -> None:
    """Joins the open transaction. If the event cannot be written, whatever it describes must not happen."""
    details = {key: value for key, value in (details or {}).items() if value not in (None, [])}
    decided: dict[str, Any] = {}
    if ruling:
        details["iamEvidence"] = {to_camel(key): value for key, value in asdict(ruling.decision.evidence).items()}
        decided = {
            "admission_decision_id": plane.new_id("adm"),
            "iam_driver_id": plane.drivers.iam.id,
            "decision_reason": ruling.decision.reason[:120],
            "authorization": AuditAuthorization(
                principal_id=ruling.principal_id,
                action=ruling.action,
                resource=AuditResource(**asdict(ruling.resource)),
            ),
        }
    event = AuditEvent(
        id=plane.new_id("aud"),
        installation_id=plane.installation_id,
        namespace_id=resource.namespace_id,
        occurred_at=plane.now(),
        kind=kind,
        actor_id=actor.principal_id or "unresolved",
        actor=actor,
        action=action,
        resource=AuditResource(**asdict(resource)),
        outcome=outcome,
        request_id=request_id,
        reason_code=reason_code,
        details=redacted(details) or None,
        **decided,
    )
    try:
        await plane.audit_sink(plane.db, event)
    except Exception as error:
        log.error("audit.write-failed", requestId=request_id, cause=cause_of(error))
        raise unavailable("The audit log cannot be written, so nothing was done. Try again later.") from error


def redacted(value: Any) -> Any:
    match value:
        case Mapping():
            return {key: REDACTED if _PRIVATE_KEY.search(key) else redacted(item) for key, item in value.items()}
        case list() | tuple():
            return [redacted(item) for item in value]
        case str() if redact(value) != value:
            return REDACTED
        case _:
            return value
