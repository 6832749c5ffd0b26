"""The options of the GitHub Backend and of its Repo Driver."""

from typing import Annotated

from pydantic import Field

from clawplane.schemas.base import Schema
from clawplane.schemas.scalars import AbsolutePath


class GitHubConnection(Schema):
    registry_path: AbsolutePath


class RepoOptions(Schema):
    control_socket: AbsolutePath
    session_duration_seconds: Annotated[int, Field(ge=1)]
    public_ca_path: AbsolutePath
