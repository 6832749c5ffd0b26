"""The work queue. A finished deploy's row is also the record of that deployment."""

from sqlalchemy import CheckConstraint, Column, Index, Integer, Table, Text, Uuid, text
from sqlalchemy.dialects.postgresql import JSONB

from clawplane.store.tables.columns import metadata, namespace_id, one_of, required, same_namespace, time

work = Table(
    "controller_work",
    metadata,
    Column("idempotency_key", Text, primary_key=True),
    required("kind"),
    required("lane", index=True, doc="An Agent, provisioning job, upgrade, credential source or Namespace"),
    namespace_id(),
    Column("agent_id", Text, index=True),
    Column("revision_id", Text, unique=True),
    Column("actor_id", Text, doc="Null for the platform's own maintenance"),
    required("state"),
    required("attempt_count", Integer),
    time("available_at"),
    Column("claim_token", Uuid, unique=True),
    time("lease_expires_at", nullable=True),
    Column("checkpoint", Text, doc="How far the handler got, for its own use"),
    Column("error", JSONB(none_as_null=True), doc="On an unfinished row: it has failed, and is being undone"),
    Column("reason_code", Text),
    Column("reason", Text),
    time("attempted_at", nullable=True),
    time("created_at"),
    time("phase_started_at"),
    time("completed_at", nullable=True),
    one_of("state", "queued", "claimed", "succeeded", "failed_permanent"),
    CheckConstraint("(state = 'claimed') = (claim_token IS NOT NULL AND lease_expires_at IS NOT NULL)", name="claim"),
    same_namespace("agent_id", "agents", ondelete="CASCADE"),
    same_namespace("revision_id", "revisions", ondelete="CASCADE"),
    Index("controller_work_one_claim_per_lane", "lane", unique=True, postgresql_where=text("state = 'claimed'")),
    Index(
        "controller_work_due",
        "available_at",
        "created_at",
        "idempotency_key",
        postgresql_where=text("state = 'queued'"),
    ),
    # For recovery. It leaves out new items, so that no claim can be planned on it.
    Index("controller_work_tried", "attempt_count", postgresql_where=text("state = 'queued' AND attempt_count > 0")),
)
