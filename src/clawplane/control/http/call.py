"""What a handler is given, and what it may give back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NoReturn, TypeVar

from sqlalchemy import select
from starlette.requests import Request

from clawplane.contracts import AgentRef, Resource
from clawplane.control.audit import service as audit
from clawplane.control.audit.service import Ruling
from clawplane.control.errors import ApiError, forbidden, not_found
from clawplane.control.iam.decisions import decide, denial_message
from clawplane.control.plane import Plane
from clawplane.schemas.audit import AuditActor, EventKind
from clawplane.schemas.iam import Action, ResourceKind
from clawplane.store.database import Database
from clawplane.store.tables import agents

T = TypeVar("T")


@dataclass(frozen=True)
class Reply(Generic[T]):
    """Data with more to say. A handler that has nothing more returns the data alone."""

    data: T
    version: int | str | None = None
    next_cursor: str | None = None
    cookies: Sequence[str] = ()
    meta: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Caller:
    principal_id: str
    account_id: str | None = None
    key_id: str | None = None
    token_id: str | None = None
    """Of the personal token, if that is how a person called."""

    @property
    def credential(self) -> dict[str, str | None]:
        """What work that goes on in the caller's name stores, for its audit events."""
        return {"account_id": self.account_id, "key_id": self.key_id, "token_id": self.token_id}


@dataclass(frozen=True, kw_only=True)
class Visit:
    """A request to a public route."""

    plane: Plane
    request: Request
    request_id: str

    @property
    def db(self) -> Database:
        return self.plane.db

    def __getitem__(self, parameter: str) -> str:
        return str(self.request.path_params[parameter])


@dataclass(frozen=True, kw_only=True)
class Call(Visit):
    """A request from a known caller, who holds every permission that the route declares."""

    caller: Caller
    action: str
    """The audit action."""
    grants: list[Ruling] = field(default_factory=list)

    @property
    def namespace_id(self) -> str:
        return self["namespaceId"]

    @property
    def agent_id(self) -> str | None:
        """None if the path names no Agent."""
        return self.request.path_params.get("agentId")

    @property
    def agent_or_namespace(self) -> Resource:
        """For a handler that serves both: the path's Agent, or its Namespace if it names none."""
        return self.resource("agent", self.agent_id) if self.agent_id else self.scope

    @property
    def scope(self) -> Resource:
        """For a handler that serves both: the path's Namespace, or the Installation if it names none."""
        if "namespaceId" in self.request.path_params:
            return self.resource("namespace", self.namespace_id)
        return self.plane.installation

    def resource(self, kind: ResourceKind, resource_id: str) -> Resource:
        return Resource(kind, resource_id, self.namespace_id)

    async def may(self, action: Action, resource: Resource) -> bool:
        return (await decide(self.plane, self.caller.principal_id, action, resource)).decision.allowed

    async def require(self, action: Action, resource: Resource) -> None:
        """Call this outside a transaction: a denial is recorded, and must not be rolled back."""
        ruling = await decide(self.plane, self.caller.principal_id, action, resource)
        if not ruling.decision.allowed:
            await self.deny(resource, denial_message(ruling), ruling=ruling)
        self.grants.append(ruling)

    async def require_of_agent(self, agent: AgentRef, action: Action, resource: Resource) -> None:
        """Like `require`, of the Agent's own principal."""
        ruling = await decide(self.plane, agent.service_principal_id, action, resource)
        if not ruling.decision.allowed:
            if not await self.db.first(select(agents.c.id).filter_by(id=agent.id)):  # its bindings went with it
                raise not_found(f"Agent {agent.id}")
            lack = f"The Agent's principal {ruling.principal_id} lacks {resource.kind}:{action} on {resource.id}."
            await self.deny(resource, f"{lack} Bind it a Role.", ruling=ruling, code="AGENT_PRINCIPAL_NOT_AUTHORIZED")

    async def deny(
        self, resource: Resource, message: str, *, ruling: Ruling | None = None, code: str = "AUTHORIZATION_DENIED"
    ) -> NoReturn:
        await self._record(resource, {}, kind="authorization_denial", outcome="denied", ruling=ruling, reason_code=code)
        raise forbidden(message)

    async def record(self, resource: Resource, *, kind: EventKind = "mutation", **details: Any) -> None:
        """Audit this call, in the transaction of the change that it made."""
        await self._record(resource, details, kind=kind, ruling=self.grants[0] if self.grants else None)

    def check_version(self, version: int | str) -> None:
        """Honour `If-Match`, if it was sent. A proxy that compresses marks a tag as weak, and shells eat quotes."""
        lines = self.request.headers.getlist("if-match")
        wanted = {tag.strip().removeprefix("W/").strip('"') for line in lines for tag in line.split(",")}
        if lines and wanted.isdisjoint(("*", str(version))):
            raise stale()

    async def _record(self, resource: Resource, details: dict[str, Any], **event: Any) -> None:
        caller = self.caller
        actor = AuditActor(
            principal_id=caller.principal_id,
            issuer=self.plane.issuer if caller.account_id else f"occ:installation:{self.plane.installation_id}:keys",
            subject=caller.account_id or caller.principal_id,
        )
        details = {**details, "actorServiceKeyId": caller.key_id, "actorPersonalTokenId": caller.token_id}
        await audit.record(
            self.plane, self.action, resource, actor, request_id=self.request_id, details=details, **event
        )


def stale() -> ApiError:
    return ApiError(412, "PRECONDITION_FAILED", "If-Match does not name the current ETag. Read the resource again.")
