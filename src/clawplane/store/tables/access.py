"""Who exists, how they prove it, what they may do, and what they did."""

from sqlalchemy import (
    CheckConstraint,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from clawplane.store.tables.columns import (
    metadata,
    namespace_id,
    one_of,
    primary_id,
    required,
    same_namespace,
    seq,
    time,
)


def _subject_of_kind(role: str, kind: str) -> tuple[Column[str], Column[str], CheckConstraint, ForeignKeyConstraint]:
    return (
        required(f"{role}_id", index=True),
        required(f"{role}_kind", server_default=kind),
        one_of(f"{role}_kind", kind),
        ForeignKeyConstraint(
            [f"{role}_id", f"{role}_kind"], ["occ.iam_subjects.id", "occ.iam_subjects.kind"], ondelete="CASCADE"
        ),
    )


# Principals, ServicePrincipals and Groups share a table, so that a binding needs one foreign key.
subjects = Table(
    "iam_subjects",
    metadata,
    primary_id(),
    seq(),
    required("kind"),
    namespace_id(nullable=True),
    Column("agent_id", Text, unique=True),
    Column("issuer", Text),
    Column("subject", Text),
    Column("name", Text),
    one_of("kind", "principal", "service_principal", "group"),
    CheckConstraint("(kind = 'principal') = (issuer IS NOT NULL AND subject IS NOT NULL)", name="issuer"),
    CheckConstraint("kind <> 'principal' OR namespace_id IS NULL", name="people_are_unscoped"),
    CheckConstraint("agent_id IS NULL OR (kind = 'service_principal' AND namespace_id IS NOT NULL)", name="agent"),
    same_namespace("agent_id", "agents", ondelete="CASCADE"),
    UniqueConstraint("id", "kind"),
    UniqueConstraint("issuer", "subject"),
    Index(None, "namespace_id", "seq"),
)

memberships = Table(
    "iam_memberships",
    metadata,
    *_subject_of_kind("group", "group"),
    *_subject_of_kind("principal", "principal"),
    namespace_id(nullable=True),
    UniqueConstraint("principal_id", "group_id", "namespace_id", postgresql_nulls_not_distinct=True),
)

roles = Table(
    "iam_roles",
    metadata,
    primary_id(),
    seq(),
    namespace_id(nullable=True),
    Column("name", Text),
    required("permissions", ARRAY(Text), doc="Each is kind:action"),
    Index(None, "namespace_id", "seq"),
)

bindings = Table(
    "iam_bindings",
    metadata,
    primary_id(),
    seq(),
    namespace_id(nullable=True),
    required("subject_id", Text, ForeignKey("occ.iam_subjects.id", ondelete="CASCADE")),
    required("role_id", Text, ForeignKey("occ.iam_roles.id"), index=True),
    Column("resource_kind", Text),
    Column("resource_id", Text, index=True),
    CheckConstraint("(resource_kind IS NULL) = (resource_id IS NULL)", name="whole_target"),
    Index(None, "subject_id", "resource_id"),
    Index(None, "namespace_id", "seq"),
)

restrictions = Table(
    "iam_restrictions",
    metadata,
    primary_id(),
    namespace_id(nullable=True),
    required("resource_kind"),
    required("action"),
    Column("resource_id", Text, index=True),
    Index(None, "resource_kind", "action", "resource_id"),
)

accounts = Table(
    "accounts",
    metadata,
    primary_id(),
    required("email", unique=True),
    required("name"),
    required("password_hash"),
    time("created_at"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", LargeBinary, primary_key=True),
    required("account_id", Text, ForeignKey("occ.accounts.id", ondelete="CASCADE"), index=True),
    time("expires_at"),
    Index(None, "expires_at"),
)

service_keys = Table(
    "service_keys",
    metadata,
    primary_id(),
    required("key_hash", LargeBinary, unique=True),
    *_subject_of_kind("principal", "service_principal"),
    namespace_id(nullable=True),
    required("name"),
    time("created_at"),
    time("expires_at"),
)

rate_limits = Table(
    "rate_limits",
    metadata,
    Column("key", Text, primary_key=True),
    required("uses", Integer),
    time("resets_at"),
)

# No foreign keys: an event outlives everything that it names.
audit_events = Table(
    "audit_events",
    metadata,
    primary_id(),
    seq(),
    Column("namespace_id", Text),
    time("occurred_at"),
    required("event", JSONB),
    Index(None, "seq"),
)
