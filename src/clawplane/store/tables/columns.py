"""The schema, and the columns and constraints that many tables share."""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    DateTime,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Integer,
    MetaData,
    Text,
)

metadata = MetaData(
    schema="occ",
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        "ck": "%(table_name)s_%(constraint_name)s_check",
    },
)


def primary_id() -> Column[str]:
    return Column("id", Text, primary_key=True)


def required(name: str, kind: Any = Text, *extras: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *extras, nullable=False, **options)


def time(name: str, *, nullable: bool = False) -> Column[datetime]:
    return Column(name, DateTime(timezone=True), nullable=nullable)


def seq() -> Column[int]:
    """Creation order, in which lists are paged."""
    return Column("seq", BigInteger, Identity(), nullable=False)


def version() -> Column[int]:
    """Rises with each edit, and is the resource's ETag."""
    return Column("version", Integer, nullable=False, server_default="1")


def namespace_id(*, nullable: bool = False) -> Column[str]:
    return Column("namespace_id", Text, ForeignKey("occ.namespaces.id"), nullable=nullable)


def one_of(column: str, *values: str) -> CheckConstraint:
    return CheckConstraint(f"{column} IN ({', '.join(map(repr, values))})", name=column)


def same_namespace(column: str, table: str, *, ondelete: str | None = None) -> ForeignKeyConstraint:
    """A reference that cannot cross a Namespace."""
    return ForeignKeyConstraint(
        ["namespace_id", column], [f"occ.{table}.namespace_id", f"occ.{table}.id"], ondelete=ondelete
    )
