"""The verbs that every kind of resource shares."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel
from pydantic.alias_generators import to_camel, to_snake

from clawplane.client.errors import ApiError, InputError, UnknownNameError
from clawplane.client.transport import Transport, segment
from clawplane.schemas.base import id_pattern
from clawplane.schemas.envelope import Error

PAGE_SIZE = 500


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


T = TypeVar("T")
Resource = TypeVar("Resource", bound=_Identified)
Create = TypeVar("Create", bound=BaseModel)
Update = TypeVar("Update", bound=BaseModel)


@dataclass(frozen=True)
class Versioned(Generic[T]):
    """Pass `etag` as `if_match`, and the write fails with 412 if anyone has changed `value` since."""

    value: T
    etag: str | None


def is_id(reference: str, prefix: str) -> bool:
    return re.fullmatch(id_pattern(prefix), reference) is not None


@dataclass(frozen=True)
class Collection(Generic[Resource, Create]):
    """A `reference` is an ID, which costs no lookup, or a name where the kind has unique names."""

    _transport: Transport
    _path: str
    _model: type[Resource]
    _prefix: str | None = None
    """None where IDs are opaque."""
    _named: bool = False

    def __aiter__(self) -> AsyncIterator[Resource]:
        return self._transport.pages(self._path, self._model, {"limit": PAGE_SIZE})

    async def list(self, **filters: str) -> Sequence[Resource]:
        """`filters` are those of the list's route, in snake_case."""
        query: dict[str, str | int] = {to_camel(name): value for name, value in filters.items()}
        query["limit"] = PAGE_SIZE
        return [resource async for resource in self._transport.pages(self._path, self._model, query)]

    async def find(self, name: str) -> Resource | None:
        """The one with exactly this name, if the caller may read it."""
        return next(iter(await self.list(name=name)), None) if name else None

    async def id_of(self, reference: str) -> str:
        kind = self._model.__name__
        if self._prefix is None or is_id(reference, self._prefix):
            return reference
        if not self._named or is_id(reference, "[a-z]+"):
            raise InputError(f"{reference!r} is not a valid {kind} ID, which is {self._prefix}_ and a UUID.")
        try:
            resource = await self.find(reference)
        except ApiError as error:
            if error.status != 403:
                raise
            remedy = f"Finding {reference!r} by name needs that; you can give the {kind}'s ID instead."
            raise ApiError(403, Error(code=error.code, message=f"{error.message} {remedy}"), error.request_id) from None
        if resource:
            return resource.id
        command = to_snake(kind).replace("_", "-")
        raise UnknownNameError(f"No {kind} is named {reference!r}. `clawplane {command} list` shows their names.")

    async def get(self, reference: str) -> Resource:
        return (await self.get_versioned(reference)).value

    async def get_versioned(self, reference: str) -> Versioned[Resource]:
        reply = await self._transport.request("GET", await self._path_of(reference), self._model)
        return Versioned(reply.data, reply.etag)

    async def create(self, body: Create | Mapping[str, Any]) -> Resource:
        return await self._transport.call("POST", self._path, self._model, body)

    async def delete(self, reference: str, *, if_match: str | None = None) -> Resource | None:
        """Returns a Namespace or an Agent, whose teardown has only begun. Anything else is gone at once."""
        shape: Any = self._model | None
        reply: Resource | None = await self._transport.call(
            "DELETE", await self._path_of(reference), shape, if_match=if_match
        )
        return reply

    async def _path_of(self, reference: str) -> str:
        return f"{self._path}/{segment(await self.id_of(reference))}"


class EditableCollection(Collection[Resource, Create], Generic[Resource, Create, Update]):
    async def update(
        self, reference: str, body: Update | Mapping[str, Any], *, if_match: str | None = None
    ) -> Resource:
        return (await self.update_versioned(reference, body, if_match=if_match)).value

    async def update_versioned(
        self, reference: str, body: Update | Mapping[str, Any], *, if_match: str | None = None
    ) -> Versioned[Resource]:
        path = await self._path_of(reference)
        reply = await self._transport.request("PATCH", path, self._model, body, if_match=if_match)
        return Versioned(reply.data, reply.etag)
