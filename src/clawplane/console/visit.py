"""What a page is given, and how it answers.

A GET gives a page, or a part of one that is kept live. The page's script posts each form, and either goes where `done`
says or shows the answer inside the form, so that a refusal loses nothing that was typed.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from clawplane.client import InputError, NamespaceClient
from clawplane.client.collection import is_id
from clawplane.client.errors import tolerate
from clawplane.client.root import DEFAULT_NAMESPACE
from clawplane.client.transport import Query, Reply, segment
from clawplane.console import views
from clawplane.console.api import VisitorApi
from clawplane.schemas.auth import User
from clawplane.schemas.namespaces import Namespace

T = TypeVar("T")

NAMESPACES_IN_MENU = 200


class RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, kw_only=True)
class Visit:
    request: Request
    api: VisitorApi
    form: Mapping[str, str] = field(repr=False)
    serves_native_ui: bool
    user: User | None = None
    namespaces: Sequence[Namespace] = ()
    chosen: Namespace | None = None
    may: Set[str] = frozenset()
    """Permissions on the Installation and the chosen Namespace, for a whole page to hide what would be refused."""

    def __getitem__(self, name: str) -> str:
        """A field of the form, or of the query, with no space round it."""
        return self.form.get(name, self.request.query_params.get(name, "")).strip()

    def step(self, name: str) -> str:
        """A parameter of the page's path, ready for the API's."""
        return segment(self.request.path_params[name])

    @property
    def namespace(self) -> NamespaceClient:
        if self.chosen is None:
            raise RefusalError(404, "No Namespace has been shared with you yet. Ask an administrator for access.")
        return NamespaceClient(self.api, self.chosen.id)

    @property
    def namespace_path(self) -> str:
        return f"/namespaces/{self.namespace.id}"

    @property
    def owner_path(self) -> str:
        """For a page that serves both: of the Agent that the address names, or else of the Namespace."""
        agent = f"/agents/{self.step('agentId')}" if "agentId" in self.request.path_params else ""
        return self.namespace_path + agent

    def link(self, path: str, **query: object) -> str:
        """To a page, in the same Namespace."""
        return views.link(path, **{"namespace": self.chosen and self.chosen.id} | query)

    async def agent_name(self, agent_id: str) -> str:
        """Of one that an earlier reply mentioned, and that may have gone since."""
        with tolerate(404):
            return (await self.namespace.agents.get(agent_id)).name
        return "A deleted Agent"

    async def page_of(self, path: str, shape: type[T], size: int, **filters: str) -> Reply[list[T]]:
        """The page of a list that the address's `cursor` names."""
        query: Query = {"limit": size, "cursor": self["cursor"], **filters}
        return await self.api.request("GET", path, list[shape], query=query)  # type: ignore[valid-type]

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return HTMLResponse(views.render(template, visit=self, here=self.link, **{"may": self.may} | values), status)

    def number(self, name: str, label: str) -> int:
        if not (self[name].isdecimal() and len(self[name]) < 10):
            raise InputError(f"{label} must be a whole number.")
        return int(self[name])


@dataclass(frozen=True)
class Page:
    method: Literal["GET", "POST"]
    path: str
    handler: Callable[[Visit], Awaitable[Response]]
    public: bool = False


def done(notice: str = "", *, go_to: str = "") -> Response:
    """The form has worked. The browser goes on, or else loads its page again."""
    return Response(status_code=204, headers={"x-location": go_to, "x-notice": quote(notice, errors="replace")})


async def with_namespace(visit: Visit, wanted: str) -> Visit:
    """The one that is wanted, or else `default`, or else the first."""
    api = visit.api
    listed = await api.call("GET", "/namespaces", list[Namespace], query={"limit": NAMESPACES_IN_MENU})
    visit = replace(visit, namespaces=listed)
    if not wanted:
        return replace(visit, chosen=min(listed, key=lambda each: each.name != DEFAULT_NAMESPACE, default=None))
    if not is_id(wanted, "ns"):
        raise RefusalError(404, "That address names no Namespace.")
    chosen = next((each for each in listed if each.id == wanted), None)
    return replace(visit, chosen=chosen or await api.call("GET", f"/namespaces/{wanted}", Namespace))


async def with_permissions(visit: Visit) -> Visit:
    everywhere = await visit.api.get("/permissions")
    may = {each for each in everywhere if each.startswith("installation:") or each == "namespace:create"}
    if visit.chosen:
        may.update(await visit.api.get(f"{visit.namespace_path}/permissions"))
    return replace(visit, may=may)
