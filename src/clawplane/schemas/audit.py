"""An audit event: who did what to which resource, and how it ended."""

from typing import Literal

from clawplane.schemas.base import Document, Omittable, Schema, Timestamp
from clawplane.schemas.iam import Action, ResourceKind

EventKind = Literal["bootstrap", "mutation", "authorization_denial", "access"]
Outcome = Literal["success", "denied", "failure"]


class AuditActor(Schema):
    principal_id: Omittable[str] = None
    issuer: Omittable[str] = None
    subject: Omittable[str] = None
    unresolved: Omittable[Literal[True]] = None


class AuditResource(Schema):
    kind: ResourceKind
    id: str
    namespace_id: Omittable[str] = None


class AuditAuthorization(Schema):
    principal_id: str
    action: Action
    resource: AuditResource


class AuditEvent(Schema):
    schema_version: Literal[1] = 1
    id: str
    installation_id: str
    namespace_id: Omittable[str] = None
    occurred_at: Timestamp
    source: Literal["occ"] = "occ"
    kind: EventKind
    actor_id: str
    actor: AuditActor
    action: str
    resource: AuditResource
    outcome: Outcome
    request_id: Omittable[str] = None
    admission_decision_id: Omittable[str] = None
    iam_driver_id: Omittable[str] = None
    authorization: Omittable[AuditAuthorization] = None
    decision_reason: Omittable[str] = None
    reason_code: Omittable[str] = None
    details: Omittable[Document] = None
