"""Accounts, sessions and service keys."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from clawplane.schemas.base import Name, NamespaceId, Omittable, OpaqueId, Schema, Timestamp

DAY_SECONDS = 86_400

Email = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=3, max_length=320)]
Password = Annotated[str, Field(min_length=12, max_length=128)]


class SignIn(Schema):
    email: Email
    password: Password = Field(repr=False)


class SignedIn(Schema):
    authenticated: Literal[True]
    session_key: str


class User(Schema):
    id: str
    email: str
    name: str


class Session(SignedIn):
    user: User


class SignedOut(Schema):
    success: Literal[True]


class GitHubSubject(Schema):
    subject: Annotated[str, Field(pattern=r"^[1-9][0-9]{0,19}$")]


class AccountCreate(Schema):
    email: Annotated[Email, Field(pattern=r"^\s*[^@\s]+@[^@\s]+\s*$")]
    password: Password = Field(repr=False)
    name: Omittable[Name] = None
    role_id: Omittable[OpaqueId] = None
    github: Omittable[GitHubSubject] = None


class Account(User):
    principal_id: str


class Providers(Schema):
    github: bool
    google: bool
    oidc: bool
    password: bool
    session_binding: bool


class ServiceKeyCreate(Schema):
    service_principal_id: OpaqueId
    name: Annotated[str, Field(min_length=1, max_length=32, pattern=r"\S")]
    namespace_id: Omittable[NamespaceId] = None
    expires_in: Annotated[int, Field(ge=DAY_SECONDS, le=365 * DAY_SECONDS)] = 30 * DAY_SECONDS


class ServiceKey(Schema):
    id: str
    service_principal_id: str
    namespace_id: Omittable[str] = None
    name: str
    expires_at: Timestamp
    key: str = Field(repr=False, description="Shown once.")


class ServiceKeyRevoked(Schema):
    id: str
    revoked: Literal[True]
