"""A Namespace: one tenant."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.schemas.base import Name, Omittable, Schema, Timestamp

NamespaceStatus = Literal["provisioning", "ready", "failed", "deleting"]
DnsLabel = Annotated[str, Field(max_length=63, pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$")]


class Namespace(Schema):
    id: str
    name: str
    existing_namespace: Omittable[str] = None
    status: NamespaceStatus
    created_at: Timestamp


class NamespaceCreate(Schema):
    name: Name
    existing_namespace: Omittable[DnsLabel] = None
