"""Roles, the bindings that grant them, and the principals that programs act as."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.schemas.base import Distinct, Name, Omittable, OpaqueId, Schema
from clawplane.schemas.envelope import PageQuery

ResourceKind = Literal[
    "installation",
    "namespace",
    "configuration",
    "preset",
    "service_account",
    "secret",
    "credential_source",
    "agent",
    "agent_revision",
]
Action = Literal["create", "read", "update", "delete", "deploy", "operate", "administer", "read_logs", "chat", "share"]

_EDIT: tuple[Action, ...] = ("create", "read", "update", "delete")
ACTIONS: dict[ResourceKind, tuple[Action, ...]] = {
    "installation": ("read", "administer"),
    "namespace": ("create", "read", "delete", "administer"),
    "configuration": _EDIT,
    "preset": _EDIT,
    "service_account": _EDIT,
    "secret": (*_EDIT, "operate"),
    "credential_source": (*_EDIT, "operate"),
    "agent": (*_EDIT, "deploy", "operate", "administer", "read_logs", "chat", "share"),
    "agent_revision": ("read",),
}
PERMISSION_NAMES = [f"{kind}:{action}" for kind, actions in ACTIONS.items() for action in actions]


class Permission(Schema):
    action: Action
    resource_kind: ResourceKind


class Role(Schema):
    id: str
    namespace_id: Omittable[str] = None
    name: Omittable[str] = None
    permissions: list[Permission]


class RoleCreate(Schema):
    name: Omittable[Name] = None
    permissions: Annotated[list[Permission], Field(min_length=1, max_length=64), Distinct]


class AccessBinding(Schema):
    id: str
    namespace_id: Omittable[str] = None
    subject_kind: Literal["identity", "group"]
    subject_id: str
    role_id: str
    resource_kind: Omittable[ResourceKind] = None
    resource_id: Omittable[str] = None


class AccessBindingQuery(PageQuery):
    subject_id: Omittable[OpaqueId] = None


class AccessBindingCreate(Schema):
    subject_kind: Literal["identity"]
    subject_id: OpaqueId
    role_id: OpaqueId
    resource_kind: ResourceKind
    resource_id: OpaqueId


class ServicePrincipal(Schema):
    id: str
    namespace_id: Omittable[str] = None
