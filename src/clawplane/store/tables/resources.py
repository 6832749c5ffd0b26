"""What tenants make. Native documents are `json`, not `jsonb`, which would reorder their keys."""

from sqlalchemy import (
    JSON,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKeyConstraint,
    Index,
    Integer,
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
    version,
)


def _named_in_namespace() -> tuple[UniqueConstraint, UniqueConstraint, Index]:
    return (
        UniqueConstraint("namespace_id", "id"),
        UniqueConstraint("namespace_id", "name"),
        Index(None, "namespace_id", "seq"),
    )


installation = Table(
    "installation",
    metadata,
    primary_id(),
    required("singleton", Boolean, server_default="true", unique=True),
    required("name"),
    required("service_principal_id", doc="The administrator that bootstrap made for programs"),
    time("created_at"),
    CheckConstraint("singleton", name="singleton"),
)

namespaces = Table(
    "namespaces",
    metadata,
    primary_id(),
    seq(),
    required("name", unique=True),
    Column("existing_namespace", Text),
    required("status", doc="A deleted Namespace stays as a row, to keep its name reserved"),
    time("created_at"),
    one_of("status", "provisioning", "ready", "failed", "deleting", "deleted"),
    Index(None, "seq"),
)

configurations = Table(
    "configurations",
    metadata,
    primary_id(),
    seq(),
    namespace_id(),
    required("driver_id"),
    required("generation", Integer),
    required("secret_bindings", JSON),
    Column("committed_values", JSON(none_as_null=True), doc="Set while an outside Driver may be ahead of this row"),
    time("created_at"),
    UniqueConstraint("namespace_id", "id"),
    Index(None, "namespace_id", "seq"),
)

secrets = Table(
    "secrets",
    metadata,
    primary_id(),
    seq(),
    namespace_id(),
    required("name"),
    required("driver_id"),
    required("location", JSONB),
    required("allowed_hosts", ARRAY(Text)),
    version(),
    *_named_in_namespace(),
)

presets = Table(
    "presets",
    metadata,
    primary_id(),
    seq(),
    namespace_id(),
    required("name"),
    required("template", JSON),
    required("seeded", Boolean, doc="Came with the Namespace, and has not been edited"),
    version(),
    time("created_at"),
    *_named_in_namespace(),
)

service_accounts = Table(
    "service_accounts",
    metadata,
    primary_id(),
    seq(),
    namespace_id(),
    required("name"),
    Column("credential", JSONB),
    *_named_in_namespace(),
)

agents = Table(
    "agents",
    metadata,
    primary_id(),
    seq(),
    namespace_id(),
    required("name"),
    required("configuration_id", index=True),
    Column("service_account_id", Text, index=True),
    required("settings", JSONB),
    Column("initial_workspace_files", JSONB(none_as_null=True), doc="Cleared at the first activation"),
    required("status"),
    required("desired_runtime_state"),
    Column("active_revision_id", Text),
    Column("candidate_revision_id", Text, doc="Being activated, and not yet confirmed"),
    required("revision_count", Integer, server_default="0"),
    required("stopped_through", Integer, server_default="0", doc="A stop supersedes revisions up to this number"),
    version(),
    time("created_at"),
    one_of("status", "active", "deleting"),
    one_of("desired_runtime_state", "running", "stopped"),
    same_namespace("configuration_id", "configurations"),
    same_namespace("service_account_id", "service_accounts"),
    *(
        ForeignKeyConstraint(["id", column], ["occ.revisions.agent_id", "occ.revisions.id"], use_alter=True)
        for column in ("active_revision_id", "candidate_revision_id")
    ),
    *_named_in_namespace(),
)

revisions = Table(
    "revisions",
    metadata,
    primary_id(),
    namespace_id(),
    required("agent_id"),
    required("number", Integer),
    required("content", JSON),
    required("restore_state", Boolean),
    time("created_at"),
    same_namespace("agent_id", "agents", ondelete="CASCADE"),
    UniqueConstraint("agent_id", "number"),
    UniqueConstraint("agent_id", "id"),
    UniqueConstraint("namespace_id", "id"),
)

secret_uses = Table(
    "secret_uses",
    metadata,
    required("namespace_id"),
    required("secret_id", index=True),
    Column("configuration_id", Text, index=True),
    Column("agent_id", Text, index=True),
    Column("revision_id", Text, index=True),
    CheckConstraint("num_nonnulls(configuration_id, agent_id, revision_id) = 1", name="one_user"),
    same_namespace("secret_id", "secrets"),
    same_namespace("configuration_id", "configurations", ondelete="CASCADE"),
    same_namespace("agent_id", "agents", ondelete="CASCADE"),
    same_namespace("revision_id", "revisions", ondelete="CASCADE"),
)
