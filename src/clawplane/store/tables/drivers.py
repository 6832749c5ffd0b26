"""What the PostgreSQL Drivers keep. Like any Driver's storage, it refers to no other table."""

from sqlalchemy import JSON, Integer, LargeBinary, Table

from clawplane.store.tables.columns import metadata, primary_id, required, time

configuration_documents = Table(
    "configuration_documents",
    metadata,
    primary_id(),
    required("namespace_id"),
    required("generation", Integer),
    required("document", JSON),
    time("created_at"),
)

secret_values = Table(
    "secret_values",
    metadata,
    primary_id(),
    required("key_id", doc="Tells which key sealed the value"),
    required("sealed", LargeBinary, doc="A 12-byte nonce, then AES-256-GCM ciphertext"),
)
