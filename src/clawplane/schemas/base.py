"""The conventions and scalars that every schema follows."""

import re
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

T = TypeVar("T")


class Schema(BaseModel):
    """Closed and frozen; snake_case in Python and camelCase on the wire."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        cache_strings="keys",  # or Pydantic keeps the last 16,384 short values, IDs and passwords alike
        defer_build=True,  # a command pays only for the schemas it uses
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )


class Empty(Schema):
    """The body `{}`."""


class _NeverNull:
    """Python says "absent" with None. JSON leaves the field out, and may not say null."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        nullable = handler(source)
        assert nullable["type"] == "nullable"
        return core_schema.json_or_python_schema(json_schema=nullable["schema"], python_schema=nullable)


Omittable = Annotated[T | None, _NeverNull(), Field(exclude_if=lambda value: value is None)]

Document = dict[str, Any]


def id_pattern(prefix: str) -> str:
    return rf"^{prefix}_[0-9a-f]{{8}}-[0-9a-f]{{4}}-4[0-9a-f]{{3}}-[89ab][0-9a-f]{{3}}-[0-9a-f]{{12}}$"


NamespaceId = Annotated[str, StringConstraints(pattern=id_pattern("ns"))]
ConfigurationId = Annotated[str, StringConstraints(pattern=id_pattern("cfg"))]
SecretId = Annotated[str, StringConstraints(pattern=id_pattern("sec"))]
ServiceAccountId = Annotated[str, StringConstraints(pattern=id_pattern("sa"))]
AgentId = Annotated[str, StringConstraints(pattern=id_pattern("agt"))]
RevisionId = Annotated[str, StringConstraints(pattern=id_pattern("rev"))]
CredentialSourceId = Annotated[str, StringConstraints(pattern=id_pattern("cs"))]
OpaqueId = Annotated[str, StringConstraints(min_length=1, max_length=200)]


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


Timestamp = Annotated[
    datetime,
    PlainSerializer(format_time, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]

_NOT_A_NAME = re.compile(r"^[\s\ufeff]|[\s\ufeff]$|[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def _plain_name(name: str) -> str:
    if _NOT_A_NAME.search(name):
        raise PydanticCustomError("format", "must have no control characters, and no space at either end")
    return name


Name = Annotated[str, StringConstraints(min_length=1, max_length=200), AfterValidator(_plain_name)]


def at_most_bytes(limit: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text.encode()) > limit:
            raise PydanticCustomError("too_long", "must be at most {limit} bytes of UTF-8", {"limit": limit})
        return text

    return AfterValidator(check)


def _distinct(items: Sequence[Hashable]) -> Sequence[Hashable]:
    if len(set(items)) < len(items):
        raise ValueError("must not repeat an item")
    return items


Distinct = AfterValidator(_distinct)
