"""A ServiceAccount: the holder of a model provider's credential. It is not an IAM identity."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.schemas.base import Name, Omittable, Schema


class Credential(Schema):
    kind: Literal["api_key", "access_token", "oauth_access_token"]


class ServiceAccount(Schema):
    id: str
    namespace_id: str
    name: str
    credential: Omittable[Credential] = None


class ServiceAccountCreate(Schema):
    name: Name


class StoredKey(Schema):
    name: Annotated[str, Field(min_length=1, max_length=253)]
    key: Annotated[str, Field(min_length=1, max_length=253)]


class CredentialUpdate(Schema):
    kind: Literal["api_key", "oauth_access_token"]
    secret_ref: StoredKey
