"""What every section of a custom resource has in common. A field's docstring is its description in the CRD."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from clawplane.schemas.base import Document

PRESERVE = "x-kubernetes-preserve-unknown-fields"


class Section(BaseModel):
    """Unknown fields are set aside for the validator, since a stored object must always be readable."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="allow",
        frozen=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        strict=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        """As the API server does."""
        return {name: value for name, value in data.items() if value is not None} if isinstance(data, dict) else data


class OpenSection(Section):
    """Stored whole, fields unknown to us included."""

    model_config = ConfigDict(json_schema_extra={PRESERVE: True})


def extension(**keywords: Any) -> Any:
    return Field(json_schema_extra={"x-kubernetes-" + name.replace("_", "-"): v for name, v in keywords.items()})


AS_SET = extension(list_type="set")

Int32 = Annotated[int, Field(json_schema_extra={"format": "int32"})]
Int64 = Annotated[int, Field(json_schema_extra={"format": "int64"})]
Port = Annotated[Int32, Field(ge=1, le=65535)]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Filled = Annotated[str, Field(min_length=1)]
RawConfig = Annotated[Document, Field(json_schema_extra={PRESERVE: True})]
