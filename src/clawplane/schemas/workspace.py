"""The instruction files in an Agent's workspace."""

from typing import Annotated, Literal

from clawplane.schemas.base import Schema, at_most_bytes

MAX_FILE_BYTES = 16 * 1024

WorkspaceFileName = Literal["AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md"]
WorkspaceText = Annotated[str, at_most_bytes(MAX_FILE_BYTES)]


class WorkspaceFile(Schema):
    name: WorkspaceFileName
    content: str


class WorkspaceFileWrite(Schema):
    content: WorkspaceText


class WorkspaceFileWritten(Schema):
    name: WorkspaceFileName
    size: int
