"""Shares, Groups, administrators and Restrictions, and asking what IAM would decide."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from clawplane.schemas.auth import Email
from clawplane.schemas.base import Name, Omittable, OpaqueId, Schema
from clawplane.schemas.iam import PERMISSION_NAMES, Action, ResourceKind

ShareRole = Literal["owner", "editor", "user", "viewer"]
SubjectKind = Literal["person", "group", "service_principal"]


def _exactly_one(**fields: str | None) -> None:
    if sum(value is not None for value in fields.values()) != 1:
        raise ValueError(f"must have exactly one of {', '.join(fields)}")


def _permission(name: str) -> str:
    if name not in PERMISSION_NAMES:
        raise ValueError("must be a kind and one of its actions, such as agent:deploy")
    return name


PermissionName = Annotated[str, AfterValidator(_permission)]


class Subject(Schema):
    subject_id: str
    subject_kind: SubjectKind
    name: str
    email: Omittable[str] = None


class Share(Subject):
    role: ShareRole


class ShareCreate(Schema):
    role: ShareRole
    email: Omittable[Email] = None
    group: Omittable[Name] = None
    subject_id: Omittable[OpaqueId] = None

    @model_validator(mode="after")
    def _names_one_subject(self) -> Self:
        _exactly_one(email=self.email, group=self.group, subjectId=self.subject_id)
        return self


class Administrator(Subject):
    role: Literal["administrator"]


class AdministratorCreate(Schema):
    email: Omittable[Email] = None
    group: Omittable[Name] = None

    @model_validator(mode="after")
    def _names_one_subject(self) -> Self:
        _exactly_one(email=self.email, group=self.group)
        return self


class Group(Schema):
    id: str
    name: str


class GroupCreate(Schema):
    name: Name


class Member(Schema):
    principal_id: str
    name: str
    email: Omittable[str] = None


class MemberCreate(Schema):
    email: Omittable[Email] = None
    principal_id: Omittable[OpaqueId] = None

    @model_validator(mode="after")
    def _names_one_person(self) -> Self:
        _exactly_one(email=self.email, principalId=self.principal_id)
        return self


class GrantCreate(Schema):
    """A binding whose subject may be a Group, and which with no target reaches the whole Namespace."""

    subject_kind: Literal["identity", "group"]
    subject_id: OpaqueId
    role_id: OpaqueId
    resource_kind: Omittable[ResourceKind] = None
    resource_id: Omittable[OpaqueId] = None

    @model_validator(mode="after")
    def _has_a_whole_target(self) -> Self:
        if (self.resource_kind is None) != (self.resource_id is None):
            raise ValueError("must have both of resourceKind and resourceId, or neither")
        return self


class RestrictionCreate(Schema):
    action: Action
    resource_kind: ResourceKind
    resource_id: Omittable[OpaqueId] = None


class Restriction(RestrictionCreate):
    id: str
    namespace_id: Omittable[str] = None
    effect: Literal["deny"]
    set_by: Literal["administrator", "owner"]


class ExplainQuery(Schema):
    permission: PermissionName
    subject: Omittable[Annotated[str, Field(min_length=1, max_length=320)]] = None
    """An email or an identity's ID. By default, the caller."""
    resource: Omittable[OpaqueId] = None
    """An ID. By default, the question is about every resource of the kind."""


class DecidingBinding(Schema):
    id: str
    role_id: str
    role_name: Omittable[str] = None
    group_id: Omittable[str] = None
    group_name: Omittable[str] = None
    namespace_id: Omittable[str] = None
    resource_kind: Omittable[ResourceKind] = None
    resource_id: Omittable[str] = None
    shared_id: Omittable[str] = None
    """The Namespace or the Agent whose share this binding is part of."""


class Explanation(Schema):
    subject_id: str
    permission: str
    resource_id: Omittable[str] = None
    allowed: bool
    reason: str
    implied_by: Omittable[str] = None
    """The wider permission that allowed it, if it is not held itself."""
    bindings: list[DecidingBinding]
    restrictions: list[Restriction]
