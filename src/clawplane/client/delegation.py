"""Shares, Groups, administrators and explanations.

`who` is an email, an ID, or a Group's name. Write `group:NAME` for a name that looks like one of the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from clawplane.client.collection import PAGE_SIZE, Collection, is_id
from clawplane.client.errors import UnknownNameError
from clawplane.client.transport import Transport, segment
from clawplane.schemas.delegation import (
    Administrator,
    Explanation,
    Group,
    GroupCreate,
    Member,
    Share,
    ShareRole,
    Subject,
)

Holder = TypeVar("Holder", bound=Subject)


def _named(who: str) -> dict[str, str]:
    if who.startswith("group:") or not ("@" in who or is_id(who, "[a-z]+")):
        return {"group": who.removeprefix("group:")}
    return {"email": who.strip().lower()} if "@" in who else {"subjectId": who}


@dataclass(frozen=True)
class _Holders(Generic[Holder]):
    _transport: Transport
    _path: str
    _model: type[Holder]

    async def list(self) -> Sequence[Holder]:
        return [each async for each in self._transport.pages(self._path, self._model, {"limit": PAGE_SIZE})]

    async def remove(self, who: str) -> Holder:
        """Returns what was removed."""
        wanted = _named(who)
        for each in await self.list():
            group = each.name if each.subject_kind == "group" else None
            if who == each.subject_id or wanted in ({"email": each.email}, {"group": group}):
                await self._transport.call("DELETE", f"{self._path}/{segment(each.subject_id)}", None)
                return each
        raise UnknownNameError(f"{who!r} is not among the {self._model.__name__.lower()}s, so nothing was removed.")


class Shares(_Holders[Share]):
    """Of one Namespace, or one Agent."""

    async def add(self, who: str, role: ShareRole) -> Share:
        """Replaces any share that `who` has here."""
        return await self._transport.call("POST", self._path, Share, {"role": role, **_named(who)})


class Administrators(_Holders[Administrator]):
    async def add(self, who: str) -> Administrator:
        """`who` is an email, or a Group's name."""
        return await self._transport.call("POST", self._path, Administrator, _named(who))


class Groups(Collection[Group, GroupCreate]):
    """A `person` is an email, or a Principal's ID."""

    async def id_of(self, reference: str) -> str:
        if is_id(reference, "grp"):
            return reference
        if group := await self.find(reference):
            return group.id
        raise UnknownNameError(f"No Group is named {reference!r}. `clawplane iam group list` shows their names.")

    async def members(self, reference: str) -> Sequence[Member]:
        path = f"{await self._path_of(reference)}/members"
        return [each async for each in self._transport.pages(path, Member, {"limit": PAGE_SIZE})]

    async def add_member(self, reference: str, person: str) -> Member:
        body = {"email" if "@" in person else "principalId": person}
        return await self._transport.call("POST", f"{await self._path_of(reference)}/members", Member, body)

    async def remove_member(self, reference: str, person: str) -> Member:
        group_id = await self.id_of(reference)
        for each in await self.members(group_id):
            if person == each.principal_id or person.strip().lower() == each.email:
                path = f"{await self._path_of(group_id)}/members/{segment(each.principal_id)}"
                await self._transport.call("DELETE", path, None)
                return each
        raise UnknownNameError(f"{person!r} is not a member of {reference!r}, so nothing was removed.")


async def explain(
    transport: Transport, parent: str, permission: str, resource_id: str | None, subject: str | None
) -> Explanation:
    query = {"permission": permission, "resource": resource_id, "subject": subject}
    return await transport.call("GET", f"{parent}/iam/explain", Explanation, query=query)
