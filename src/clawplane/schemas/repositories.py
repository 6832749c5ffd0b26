"""The repositories that an Agent asks for."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from clawplane.schemas.base import Omittable, Schema

Profile = Literal["git-read", "git-write", "git-full"]


class RepositoryBinding(Schema):
    repository_ref: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")]
    profile: Omittable[Profile] = None


def _each_once(bindings: list[RepositoryBinding]) -> list[RepositoryBinding]:
    if len({binding.repository_ref for binding in bindings}) < len(bindings):
        raise ValueError("must not repeat a repositoryRef")
    return bindings


RepositoryBindings = Annotated[list[RepositoryBinding], Field(max_length=16), AfterValidator(_each_once)]


class RepositoryAccess(Schema):
    default_profile: Profile
    repositories: RepositoryBindings


class RepositoryOptionsQuery(Schema):
    description_refs: Omittable[str] = None
