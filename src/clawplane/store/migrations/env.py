"""Alembic runs this with the connection that `migrate` opened."""

from alembic import context

from clawplane.store.tables.columns import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table_schema=metadata.schema,
    include_schemas=True,
)
context.run_migrations()
