"""A Preset: a template from which a client fills in an Agent and its Configuration."""

import re
from typing import Annotated, Literal

from pydantic import Field

from clawplane.schemas.base import Document, Name, Omittable, Schema, Timestamp

# `{{ vars.name }}`. A backslash before it makes it plain text.
VARIABLE_TOKEN = re.compile(r"(?P<escape>\\)?\{\{\s*vars\.(?P<name>[A-Za-z_][A-Za-z0-9_]*)\s*\}\}")


class PresetVariable(Schema):
    type: Literal["string", "number", "boolean", "password"]
    description: Omittable[str] = None
    default: Omittable[str | bool | int | float] = None


class PresetConfiguration(Schema):
    values: Omittable[Document] = None
    secret_bindings: Omittable[Document] = None


class PresetTemplate(Schema):
    variables: Omittable[dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], PresetVariable]] = None
    agent: Omittable[Document] = None
    configuration: Omittable[PresetConfiguration] = None


class Preset(Schema):
    id: str
    namespace_id: str
    name: str
    template: PresetTemplate
    created_at: Timestamp


class PresetCreate(Schema):
    name: Name
    template: PresetTemplate


class PresetUpdate(Schema):
    name: Omittable[Name] = None
    template: Omittable[PresetTemplate] = None
