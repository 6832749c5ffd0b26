"""Deciding, at admission, whether a revision goes through the model proxy, and giving it its token at launch."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from clawplane.contracts import Revision, SecretHandle, SecretRecord
from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.errors import conflict
from clawplane.control.http.call import Call
from clawplane.control.model_proxy.tokens import token_for
from clawplane.control.plane import Plane
from clawplane.control.secrets.records import committed_value
from clawplane.egress import EgressPolicy, EgressRefusedError
from clawplane.openclaw.credentials import SUBSCRIPTION_PREFIX
from clawplane.openclaw.model_proxy import route_of
from clawplane.openclaw.models import key_variable
from clawplane.openclaw.values import ConfigError, field_name, shorten, walk
from clawplane.schemas.agents import SecretAuth
from clawplane.schemas.deployments import RevisionContent
from clawplane.schemas.model_proxy import ModelRoute, ProxyMode
from clawplane.store.database import Row
from clawplane.store.tables import secrets

_SOME_PUBLIC_ADDRESS = "1.1.1.1"
_SHORTEST_KEY = 16  # a shorter one may be a local server's placeholder, and turn up in a text by chance


async def routed(call: Call, content: RevisionContent, mode: ProxyMode | None) -> RevisionContent:
    """The caller must have been found to hold `secret:operate` on the revision's Secrets."""
    route = obstacle = None
    if mode in ("auto", "required"):
        try:
            route = await _route(call, content)
        except ConfigError as error:
            obstacle = str(error)
    if obstacle and mode == "required":
        raise conflict(f"The Agent cannot use the model proxy: {obstacle}.", "MODEL_PROXY_UNAVAILABLE")
    return content.model_copy(update={"model_route": route, "model_proxy_obstacle": obstacle})


def mode_again(agent: Row, earlier: RevisionContent) -> ProxyMode:
    """For an earlier revision that is deployed anew: as it was, unless the Agent has come to require the proxy."""
    if agents.render(agent).model_proxy == "required":
        return "required"
    return "auto" if earlier.model_route or earlier.model_proxy_obstacle else "off"


def token_handle(plane: Plane, revision: Revision) -> SecretHandle:
    """It has no location, so a Driver that shares the Secret store copies the token, and mounts no key."""
    agent = revision.agent
    record = SecretRecord(id=revision.id, namespace_id=agent.namespace.id, name="model token")
    return SecretHandle(record=record, read=lambda: token_for(plane, agent.namespace.id, agent.id, revision.id))


async def _route(call: Call, content: RevisionContent) -> ModelRoute:
    auth, bindings = content.harness_auth, content.secret_bindings or {}
    if call.plane.model_proxy_url is None:
        raise ConfigError("this Installation runs none")
    if content.harness.id != "openclaw":
        raise ConfigError("its model is called by Codex")
    if not (isinstance(auth, SecretAuth) and auth.method == "api_key"):
        raise ConfigError("it has no model key in a Secret")
    route = route_of(content.configuration, call.plane.model_proxy_url)
    _require_callable(call.plane.egress, route.base_url)
    key = await _value(call, auth.source.id)
    if key.startswith(SUBSCRIPTION_PREFIX):
        raise ConfigError("its key is a subscription's token, which OpenClaw must see")
    if (variable := key_variable(content.configuration)) in bindings:
        raise ConfigError(f"its variable {shorten(variable)} takes the place of the model key")
    for name, binding in bindings.items():
        value = await _value(call, binding.source.id)
        if value == key or _has_key(value, key):  # `apply` makes a Secret for each use of one value
            raise ConfigError(f"its variable {shorten(name)} holds the model key")
    for path, value in walk(content.configuration):
        if _has_key(value, key):
            raise ConfigError(f"{field_name(path)} holds the model key")
    return route


def _has_key(value: object, key: str) -> bool:
    return isinstance(value, str) and len(key) >= _SHORTEST_KEY and key in value


def _require_callable(egress: EgressPolicy, base_url: str) -> None:
    """By the URL alone. A name that turns out to be private fails the deploy's check instead."""
    url = urlsplit(base_url)
    host = url.hostname or ""
    address = "127.0.0.1" if host == "localhost" else _SOME_PUBLIC_ADDRESS
    with suppress(ValueError):
        address = str(ip_address(host))
    try:
        egress.check(url.scheme, host, address)
    except EgressRefusedError:
        raise ConfigError(f"{shorten(host)} is neither public HTTPS nor a private host that it may call") from None


async def _value(call: Call, secret_id: str) -> str:
    async with call.db.shared(secret_id):
        return (await committed_value(call.plane, await rows.get(call, secrets, secret_id))).strip()
