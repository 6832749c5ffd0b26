"""Listing the models that a key may use. The key goes to the provider and nowhere else."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import aiohttp
from yarl import URL

from clawplane.control.errors import ApiError, invalid_field, rate_limited, unavailable
from clawplane.control.http.call import Call
from clawplane.control.namespaces import service as namespaces
from clawplane.control.rate_limits import RateLimit
from clawplane.egress import EgressPolicy, EgressRefusedError
from clawplane.openclaw.models import BUILT_IN_PROVIDERS
from clawplane.openclaw.values import text
from clawplane.schemas.models import DiscoveredModel, ModelDiscovery
from clawplane.streams import read_at_most

LOOKUPS = RateLimit(
    "model discovery",
    uses=30,
    seconds=60,
    code="MODEL_DISCOVERY_RATE_LIMITED",
    message="Too many model lookups. Try again in a minute.",
)
SECONDS = 15
MAX_PAGES = 10
MAX_PAGE_BYTES = 4 * 1024 * 1024
MAX_NAME = 200
CHATGPT, CHATGPT_ACCOUNTS = "https://chatgpt.com", "https://auth.openai.com/api/accounts"
CODEX_VERSION = "0.155.1"  # ChatGPT lists the models that this version of Codex can run

# OpenAI's list says nothing of what a model does, but for its name.
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|dall-e|moderation|transcribe|(^|[-/])tts(-|$)", re.IGNORECASE)
_NOT_FOR_CHAT_AT_OPENAI = re.compile(r"^(babbage|davinci|sora)|-(instruct|image|audio|realtime)")
_NO_LIST = "The provider's answer is not a list of models."


async def discover(call: Call, body: ModelDiscovery) -> list[DiscoveredModel]:
    """The provider's chat models, by ID. The key is not stored."""
    if body.api_key is None and body.base_url is None:
        raise invalid_field("apiKey", "is required, unless there is a baseUrl", "REQUIRED")
    await namespaces.get(call.db, call.namespace_id)
    if body.auth_method == "codex_pat" and (body.provider != "openai" or body.api_key is None):
        raise invalid_field("authMethod", "can be codex_pat only with the provider openai, and the token as apiKey")
    await LOOKUPS.require(call.plane, call.caller.principal_id)
    await call.record(namespaces.as_resource(call.namespace_id), kind="access", host=_list_url(body).raw_host)
    try:
        async with asyncio.timeout(SECONDS):
            entries = await _all_pages(call.plane.egress, body)
    except EgressRefusedError as error:
        if body.base_url is None:
            raise _unavailable(f"The provider may not be called: {error}.") from None
        raise invalid_field("baseUrl", f"may not be called by this Installation: {error}") from None
    except TimeoutError:
        raise _unavailable(f"The provider did not answer within {SECONDS} s.") from None
    except (aiohttp.ClientError, OSError, ValueError):
        raise _unavailable("The provider cannot be reached, or its certificate is not trusted.") from None
    return sorted({model.id: model for model in _chat_models(entries, body)}.values(), key=lambda model: model.id)


def _list_url(body: ModelDiscovery) -> URL:
    """An OpenAI base URL ends in its version and an Anthropic one does not, but people write each both ways."""
    try:
        if body.auth_method == "codex_pat":
            return URL(body.base_url or CHATGPT).origin() / "backend-api/codex/models"
        base = URL((body.base_url or BUILT_IN_PROVIDERS[body.provider].base_url).rstrip("/"))
    except ValueError:
        raise invalid_field("baseUrl", "is not a valid URL") from None
    versioned = base.name == "v1" or (body.provider == "openai" and base.name)
    return (base if versioned else base / "v1") / "models"


async def _all_pages(egress: EgressPolicy, body: ModelDiscovery) -> list[Any]:
    url, key, entries = _list_url(body), (body.api_key or "").strip(), []
    if body.auth_method == "codex_pat":
        return await _codex_models(egress, url, url.origin() if body.base_url else URL(CHATGPT_ACCOUNTS), key)
    if body.provider == "openai":
        return list((await _page(egress, url, {"authorization": f"Bearer {key}"} if key else {}))["data"])
    url, headers = url % {"limit": 1000}, {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
    for _ in range(MAX_PAGES):
        page = await _page(egress, url, headers)
        entries += page["data"]
        if not page.get("has_more"):
            return entries
        url %= {"after_id": text(page, "last_id")}
    raise _invalid(f"The provider's list goes on for more than {MAX_PAGES} pages.")


async def _codex_models(egress: EgressPolicy, url: URL, accounts: URL, token: str) -> list[Any]:
    """As Codex asks: first whose token it is, and then what that workspace offers."""
    headers = {"authorization": f"Bearer {token}"}
    owner = text(await _get(egress, accounts / "v1/user-auth-credential/whoami", headers), "chatgpt_account_id")
    if not re.fullmatch("[!-~]{1,200}", owner):
        raise _invalid("The provider did not say whose token this is.")
    match await _get(egress, url % {"client_version": CODEX_VERSION}, headers | {"chatgpt-account-id": owner}):
        case {"models": list(models)}:
            listed = (each for each in models if text(each, "visibility") == "list")
            return [each | {"id": each.get("slug")} for each in listed]
    raise _invalid(_NO_LIST)


async def _page(egress: EgressPolicy, url: URL, headers: Mapping[str, str]) -> dict[str, Any]:
    match page := await _get(egress, url, headers):
        case {"data": list()}:
            return dict(page)
        case {"object": "list", "data": None}:  # Ollama, before a model is pulled
            return {"data": []}
    raise _invalid(_NO_LIST)


async def _get(egress: EgressPolicy, url: URL, headers: Mapping[str, str]) -> Any:
    async with egress.request("GET", str(url), headers=headers) as response:
        if response.status != 200:
            raise _refusal(response)
        if (raw := await read_at_most(response.content.iter_any(), MAX_PAGE_BYTES)) is None:
            raise _invalid(f"The provider's list is larger than {MAX_PAGE_BYTES >> 20} MiB.")
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        return None


def _chat_models(entries: list[Any], body: ModelDiscovery) -> Iterator[DiscoveredModel]:
    at_openai = _list_url(body).raw_host == URL(BUILT_IN_PROVIDERS["openai"].base_url).raw_host
    for entry in entries:
        model_id = text(entry, "id")
        if not _is_name(model_id):
            raise _invalid("The provider's list has a model with no usable ID.")
        if _NOT_FOR_CHAT.search(model_id) or (at_openai and _NOT_FOR_CHAT_AT_OPENAI.search(model_id)):
            continue
        name = text(entry, "display_name") or text(entry, "name")
        yield DiscoveredModel(id=model_id, name=name if _is_name(name) else model_id)


def _is_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME and name.isprintable()


def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    """The provider's own words may quote the key, so they are not even read."""
    if response.status in (401, 403):
        message = "The provider refused apiKey. Check the key, and that it may list models."
        return ApiError(400, "MODEL_DISCOVERY_CREDENTIALS_REJECTED", message)
    if response.status == 429:
        wait = re.fullmatch(r"[0-9]{1,4}", response.headers.get("retry-after", ""))
        return rate_limited(LOOKUPS.code, "The provider is limiting this key's rate.", int(wait[0]) if wait else 60)
    if response.status < 400 or response.status in (404, 405):
        return _invalid(f"The provider answered {response.status} and no list of models. Check baseUrl.")
    return _unavailable(f"The provider answered {response.status}. Try again later.")


def _unavailable(message: str) -> ApiError:
    return unavailable(message, "MODEL_DISCOVERY_UNAVAILABLE")


def _invalid(message: str) -> ApiError:
    return unavailable(message, "MODEL_DISCOVERY_INVALID_RESPONSE")
