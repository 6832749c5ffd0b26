"""Searching the Plugin Driver's catalog, with a credential that the caller need never see."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from clawplane.contracts.plugin import CatalogCredential, PluginDiscoveryError, PluginDriver
from clawplane.control.agents import records as agents
from clawplane.control.errors import (
    ApiError,
    invalid_field,
    not_found,
    not_implemented,
    rate_limited,
    unavailable,
)
from clawplane.control.http.call import Call
from clawplane.control.namespaces import service as namespaces
from clawplane.control.plane import Plane
from clawplane.control.rate_limits import RateLimit
from clawplane.control.secrets import uses
from clawplane.control.secrets.reading import value_for
from clawplane.schemas.base import Document
from clawplane.schemas.plugin_catalog import (
    AgentPluginLookup,
    AgentPluginSearch,
    CatalogAccess,
    CatalogEntry,
    CatalogPage,
    OwnCatalogAccess,
    PluginCapabilities,
    PluginLookup,
    PluginSearch,
)
from clawplane.schemas.secrets import SecretRef

LOOKUPS = RateLimit(
    "plugin discovery",
    uses=120,
    seconds=60,
    code="PLUGIN_DISCOVERY_RATE_LIMITED",
    message="Too many plugin lookups. Try again in a minute.",
)


async def search(call: Call, body: PluginSearch) -> CatalogPage:
    """A Secret that is named needs secret:operate. `accessToken` is not stored."""
    return await search_for_agent(call, body)


async def details(call: Call, body: PluginLookup) -> CatalogEntry:
    """One entry of the catalog, with its tools if they are known."""
    return await details_for_agent(call, body)


async def search_for_agent(call: Call, body: AgentPluginSearch) -> CatalogPage:
    """A catalog that needs a credential is given the Agent's own, which needs secret:operate."""
    async with _asking(call, body) as (driver, credential):
        return await driver.search((body.q or "").strip(), body.cursor, credential)


async def details_for_agent(call: Call, body: AgentPluginLookup) -> CatalogEntry:
    async with _asking(call, body) as (driver, credential):
        entry = await driver.details(body.plugin_id, credential)
    if entry is None:
        raise not_found("That plugin")
    return entry


async def capabilities(call: Call) -> PluginCapabilities:
    """The policies that an Agent's `plugins` may hold."""
    await agents.get(call)
    driver = _selected(call.plane)
    return PluginCapabilities(discovery_credential=driver.discovery_credential, **dict(driver.policies))


def of_installation(plane: Plane) -> Document:
    """What the Driver adds to the Installation's `capabilities`."""
    if (driver := plane.drivers.plugin) is None:
        return {}
    discovery = {"credential": driver.discovery_credential}
    return {"pluginDiscovery": discovery, "pluginPolicies": driver.policies.model_dump(mode="json")}


def _selected(plane: Plane) -> PluginDriver:
    if plane.drivers.plugin is None:
        raise not_implemented("No Driver of this Installation offers plugins.")
    return plane.drivers.plugin


@asynccontextmanager
async def _asking(call: Call, body: CatalogAccess) -> AsyncIterator[tuple[PluginDriver, CatalogCredential | None]]:
    await namespaces.get(call.db, call.namespace_id)
    saved = None if isinstance(body, OwnCatalogAccess) else agents.render(await agents.get(call)).harness_auth
    driver, credential = _selected(call.plane), None
    if driver.discovery_credential == "required":
        await LOOKUPS.require(call.plane, call.caller.principal_id)
        own = agents.key_secret(saved)
        if body.oauth_login:
            credential = CatalogCredential("login", await _read(call, driver, body.oauth_login, "oauthLogin"))
        elif isinstance(body, OwnCatalogAccess) and body.secret_ref:
            credential = CatalogCredential("token", await _read(call, driver, body.secret_ref, "secretRef"))
        elif isinstance(body, OwnCatalogAccess) and body.access_token:
            credential = CatalogCredential("token", body.access_token)
        elif saved and own and saved.method != "api_key":
            value = await _read(call, driver, own, "harnessAuth")
            credential = CatalogCredential("login" if saved.method == "oauth" else "token", value)
    try:
        yield driver, credential
    except PluginDiscoveryError as error:
        raise _refusal(error) from None


async def _read(call: Call, driver: PluginDriver, ref: SecretRef, field: str) -> str:
    await uses.require_usable(call, ref, (field,))
    value = await value_for(call.plane, call.namespace_id, ref.id, driver.hosts)
    await call.record(call.resource("secret", ref.id), kind="access")
    return value


def _refusal(error: PluginDiscoveryError) -> ApiError:
    code = f"PLUGIN_DISCOVERY_{error.reason.upper()}"
    match error.reason:
        case "invalid_cursor":
            return invalid_field("cursor", "is not one that this catalog gave; search again without it")
        case "rate_limited":
            return rate_limited(code, error.message, error.retry_after or 60)
        case "credentials_rejected":
            return ApiError(400, code, error.message)
        case _:
            return unavailable(error.message, code)
