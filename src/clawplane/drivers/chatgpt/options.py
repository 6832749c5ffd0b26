"""The options of the ChatGPT Backend."""

from typing import Annotated

from pydantic import Field

from clawplane.schemas.base import Schema
from clawplane.schemas.scalars import AbsolutePath, matching

MAX_CREDENTIAL_SECONDS = 30 * 24 * 3600


class ChatGptConnection(Schema):
    workspace_id: Annotated[str, matching(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "must be a UUID")]
    api_key_path: AbsolutePath
    credential_ttl_seconds: Annotated[int, Field(ge=1, le=MAX_CREDENTIAL_SECONDS)] = MAX_CREDENTIAL_SECONDS
