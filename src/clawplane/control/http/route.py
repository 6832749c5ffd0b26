"""A route: its path, its handler, and who may call it. The handler's annotations give its body, query and reply."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, NoReturn, cast, get_args, get_origin, get_type_hints

from pydantic import BaseModel, TypeAdapter
from starlette.responses import Response

from clawplane.contracts import Resource
from clawplane.control.http.call import Reply
from clawplane.schemas.base import id_pattern
from clawplane.schemas.iam import ACTIONS, Action, ResourceKind

KIB = 1024
MAX_BODY_BYTES = 64 * KIB
MAX_PARAMETER_LENGTH = 200
NAMESPACE = "/namespaces/{namespaceId}"
AGENT = NAMESPACE + "/agents/{agentId}"
DEPLOYMENT = AGENT + "/deployments/{deploymentId}"

ADMIN = "installation:administer"
PUBLIC = "public"
SIGNED_IN = "signed in"  # what concerns the caller alone needs no permission
EACH_ITEM = "each item"  # a list that shows only what the caller may read needs no permission of its own
NAMED_IN_BODY = "named in the body"  # the handler requires the permissions, as the path does not name their resources
_NO_PERMISSION = PUBLIC, SIGNED_IN, EACH_ITEM, NAMED_IN_BODY

# Path parameters that hold a prefixed ID.
_ID_PARAMETERS: dict[str, tuple[ResourceKind, str]] = {
    "namespaceId": ("namespace", "ns"),
    "configurationId": ("configuration", "cfg"),
    "presetId": ("preset", "pre"),
    "serviceAccountId": ("service_account", "sa"),
    "secretId": ("secret", "sec"),
    "credentialSourceId": ("credential_source", "cs"),
    "agentId": ("agent", "agt"),
    "revisionId": ("agent_revision", "rev"),
    "deploymentId": ("agent_revision", "rev"),
}
ID_PATTERNS = {name: re.compile(id_pattern(prefix)) for name, (_, prefix) in _ID_PARAMETERS.items()}
ID_PATTERNS["snapshotId"] = re.compile(id_pattern("snap"))  # no kind of its own: its Agent's permissions cover it


@dataclass(frozen=True)
class Need:
    """A permission, and the path parameter that names its resource. None stands for the Installation."""

    kind: ResourceKind
    action: Action
    parameter: str | None

    def resource(self, installation_id: str, parameters: Mapping[str, str]) -> Resource:
        if self.parameter is None:
            return Resource(self.kind, installation_id)
        return Resource(self.kind, parameters[self.parameter], parameters["namespaceId"])


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    path: str
    handler: Callable[..., Awaitable[Any]]
    access: str
    """One of `_NO_PERMISSION`, or permissions as `kind:action`, all needed, with spaces between."""
    action: str
    """Names the operation in OpenAPI and, after `openclaw.`, in the audit log."""
    status: int = 200
    _: KW_ONLY
    credential: Literal["any", "person", "cookie", "bearer"] = "any"
    """`person` takes no service key. `bearer` also takes a key in `Authorization`, as OpenAI's clients send it."""
    max_body: int = MAX_BODY_BYTES
    slow: bool = False
    """The handler waits on an Agent, so it must not sit on a database connection."""
    enveloped: bool = True
    upload: str | None = None
    """The media type of a body that the handler reads as a stream, and limits by itself."""
    media_types: tuple[str, ...] = ("application/json",)
    """Those that a success may have. For any but JSON, the handler returns a `Response`."""
    also: tuple[int, type[BaseModel] | None] | None = None
    """A second status that is no failure, and the type of its `data`."""

    def __post_init__(self) -> None:
        if not self.needs and self.access not in _NO_PERMISSION:
            raise ValueError(f"{self.action} declares no permission")

    @cached_property
    def parameters(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    @cached_property
    def needs(self) -> list[Need]:
        return [] if self.access in _NO_PERMISSION else [self._need(each) for each in self.access.split()]

    @cached_property
    def body(self) -> type[BaseModel] | None:
        return get_type_hints(self.handler).get("body")

    @cached_property
    def query(self) -> type[BaseModel] | None:
        return get_type_hints(self.handler).get("query")

    @cached_property
    def reply(self) -> Any:
        """The type of `data`, or None if the handler returns no JSON of ours."""
        hint = get_type_hints(self.handler)["return"]
        if get_origin(hint) is Reply:
            return get_args(hint)[0]
        if Response in get_args(hint):
            return get_args(hint)[0]
        return None if hint in (type(None), NoReturn, Response) else hint

    @cached_property
    def reply_adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.reply)

    def _need(self, permission: str) -> Need:
        kind, action = cast("tuple[ResourceKind, Action]", permission.split(":"))
        if action not in ACTIONS[kind]:
            raise ValueError(f"{self.action} needs {permission}, which is no permission")
        if kind == "installation" or permission == "namespace:create":
            return Need(kind, action, None)
        if action == "create":
            return Need(kind, action, "namespaceId")
        (parameter,) = (name for name in self.parameters if name in _ID_PARAMETERS and _ID_PARAMETERS[name][0] == kind)
        return Need(kind, action, parameter)
