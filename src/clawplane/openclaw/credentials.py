"""Checks a model credential with one tiny streaming completion, sent where OpenClaw would send its own."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from clawplane.egress import EgressPolicy, EgressRefusedError
from clawplane.openclaw.models import (
    OWN_TRANSPORT,
    Model,
    endpoint_of,
    key_variable,
    primary_model,
    provider_of,
)
from clawplane.openclaw.values import dig, expand, section, shorten, variable_of, variables_in
from clawplane.schemas.base import Document

PROBE_SECONDS = 120  # a local server may have to load the model first
REST_SECONDS = 5  # for the rest of a good reply: the model proxy must estimate the cost of one that is dropped
BAD_REQUEST = (400, 422)
SUBSCRIPTION_PREFIX = "sk-ant-oat"
# All that matters in a provider's reply. OpenAI reports an empty account as a rate limit, Anthropic as a bad request.
SPENT_ON_THOUGHT = "output limit was reached"
OUT_OF_CREDIT = ("insufficient_quota", "credit balance")
# And in the model proxy's, when it cannot pass the call on.
PROXY_FAULTS = {
    "CLAWPLANE_PROVIDER_UNREACHABLE": "unreachable",
    "CLAWPLANE_PROVIDER_TLS": "tls",
    "CLAWPLANE_PROVIDER_TIMEOUT": "timeout",
    "CLAWPLANE_EGRESS_REFUSED": "private",
    "CLAWPLANE_UNAVAILABLE": "proxy",
    "CLAWPLANE_KEY_UNUSABLE": "unusable",
    "CLAWPLANE_TOKEN_REFUSED": "token",
    "CLAWPLANE_UNPRICED_MODEL": "unpriced",
    "CLAWPLANE_PROVIDER_REDIRECT": "redirect",
    "CLAWPLANE_OVER_BUDGET": None,  # the proxy has tried the key in a way that costs nothing
}

_AUTHENTICATION_FAILED = "RUNTIME_AUTHENTICATION_FAILED"
_MAX_TOKENS = 16  # the least that the Responses API takes
_MESSAGES = [{"role": "user", "content": "Say OK."}]
_MAX_ERROR_BYTES = 8 * 1024


class CredentialError(Exception):
    """The message is our own: a provider's reply may quote the key."""

    def __init__(self, message: str, code: str = "RUNTIME_MODEL_PROBE_FAILED") -> None:
        super().__init__(message)
        self.code = code


class KeyRejectedError(CredentialError):
    """The provider has answered, and will not serve this key."""


@dataclass(frozen=True)
class Probe:
    model: Model
    url: str
    headers: Mapping[str, str] = field(repr=False)
    bodies: tuple[Document, ...]
    """The next is tried only if the provider calls the one before a bad request."""


async def check_credential(
    values: Document, environment: Mapping[str, str], egress: EgressPolicy, seconds: float = PROBE_SECONDS
) -> None:
    """`environment` is the gateway's, secrets included. Raises `CredentialError`."""
    if probe := probe_for(values, environment):
        await try_probe(probe, egress, seconds)


async def try_probe(probe: Probe, egress: EgressPolicy, seconds: float = PROBE_SECONDS) -> None:
    try:
        for body in probe.bodies:
            status, content = await _send(probe, body, egress, seconds)
            if status not in BAD_REQUEST or SPENT_ON_THOUGHT in content:
                break
    except EgressRefusedError as error:
        remedy = f"To allow it, run `clawplane up --allow-host {error.host}`, or name it in egress.privateHosts."
        raise CredentialError(f"{_provider(probe.model)} may not be called: {error}. {remedy}") from None
    except TimeoutError:
        raise unanswered(probe.model, "timeout", seconds) from None
    except aiohttp.ClientSSLError:
        raise unanswered(probe.model, "tls") from None
    except (aiohttp.ClientError, OSError, ValueError):
        raise unanswered(probe.model, "unreachable") from None
    if refusal := verdict(probe.model, status, content):
        raise refusal


def unanswered(model: Model, why: str, seconds: float = PROBE_SECONDS) -> CredentialError:
    provider = _provider(model)
    match why:
        case "key":
            message = "The model key has a line break or a character that is not ASCII."
            return KeyRejectedError(message, _AUTHENTICATION_FAILED)
        case "unusable":
            remedy = "Check that its Secret exists, has the provider among any allowedHosts, and is one line of ASCII."
            return CredentialError(f"The model proxy cannot use the model key. {remedy}", _AUTHENTICATION_FAILED)
        case "token":
            remedy = "Deploy again if it has been revoked. If not, check that the proxy uses this database."
            return CredentialError(f"The model proxy refused the revision's token, so the key is unchecked. {remedy}")
        case "timeout":
            message = f"{provider} did not answer in {seconds:.0f} s. Check its baseUrl."
            return CredentialError(message, "RUNTIME_MODEL_PROBE_TIMEOUT")
        case "private":
            remedy = "Name it in egress.privateHosts or --allow-host, or set model.proxy to off."
            return CredentialError(f"{provider} has a private address, which the model proxy may not call. {remedy}")
        case "proxy":
            return CredentialError("The model proxy cannot read the model key. Check its log, and deploy again.")
        case "unpriced":
            remedy = "Set model.price in the agent file, or the model's cost in openclaw.json."
            return CredentialError(f"The Agent is under a budget, and {shorten(model.id)} has no known price. {remedy}")
        case "redirect":
            return CredentialError(f"{provider} answered with a redirect or a web page. Check its baseUrl.")
        case "tls":
            return CredentialError(f"{provider} has no TLS certificate that this machine trusts. Check its baseUrl.")
    return CredentialError(f"{provider} cannot be reached. Check its baseUrl, and that it is running.")


def proxy_out_of_reach(url: str) -> CredentialError:
    return CredentialError(
        f"The Agent cannot reach the model proxy at {shorten(url)}. Check that it runs, that no firewall is in the way,"
        " and any certificate."
    )


def probe_for(values: Document, environment: Mapping[str, str]) -> Probe | None:
    """None if only OpenClaw itself could make the call."""
    model = primary_model(values)
    if model is None:
        return None
    provider = provider_of(values, model)
    base_url, api = endpoint_of(values, model)
    headers = section(provider, "headers") | section(provider, "request", "headers")
    if missing := sorted(variables_in([base_url, api, provider.get("apiKey"), headers]) - environment.keys()):
        raise CredentialError(
            f'The provider "{shorten(model.provider)}" refers to ${{{shorten(missing[0])}}}, which is not set. '
            "Give the Agent a model key, or bind a Secret to that name.",
            _AUTHENTICATION_FAILED if missing[0] == key_variable(values) else "RUNTIME_MODEL_PROBE_FAILED",
        )
    key = expand(provider["apiKey"], environment) if "apiKey" in provider else environment.get(key_variable(values))
    if not base_url or _is_beyond_us(provider, key) or (key is None and section(values, "auth", "profiles")):
        return None
    if key is None and model.provider != "ollama" and not provider.get("baseUrl"):
        raise CredentialError(
            f'The provider "{shorten(model.provider)}" needs a key. Set model.key in the agent file.',
            _AUTHENTICATION_FAILED,
        )
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise unanswered(model, "key")
    request = _request(expand(api, environment), (expand(base_url, environment) or "").strip().rstrip("/"), key)
    if request is None:
        return None
    url, auth, bodies = request
    if provider.get("authHeader") is True:
        auth = auth | {"Authorization": f"Bearer {key}"}
    extra = {name: expand(value, environment) or "" for name, value in headers.items()}
    return Probe(model, url, auth | extra, tuple({"model": model.id, "stream": True} | body for body in bodies))


def _is_beyond_us(provider: Document, key: str | None) -> bool:
    """The key is in the Agent's own state or is a subscription's token, or the call needs a transport of its own."""
    reference = provider.get("apiKey")
    return bool(
        (isinstance(reference, dict) and not variable_of(reference))
        or (key or "").startswith(SUBSCRIPTION_PREFIX)
        or provider.get("auth", "api-key") != "api-key"
        or any(dig(provider, *path) for path in OWN_TRANSPORT)
    )


def _request(api: str | None, base: str, key: str) -> tuple[str, dict[str, str], list[Document]] | None:
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    chat: Document = {"messages": _MESSAGES}
    match api:
        case "openai-completions":
            # OpenAI's newer models take only the first limit, and some imitators only the second.
            limits = "max_completion_tokens", "max_tokens"
            return f"{base}/chat/completions", bearer, [chat | {limit: _MAX_TOKENS} for limit in limits]
        case "openai-responses":
            return f"{base}/responses", bearer, [{"input": _MESSAGES, "max_output_tokens": _MAX_TOKENS, "store": False}]
        case "anthropic-messages":
            headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
            return f"{base.removesuffix('/v1')}/v1/messages", headers, [chat | {"max_tokens": _MAX_TOKENS}]
        case "ollama":
            return f"{base.removesuffix('/v1')}/api/chat", bearer, [chat | {"options": {"num_predict": 1}}]
    return None


async def _send(probe: Probe, body: Document, egress: EgressPolicy, seconds: float) -> tuple[int, str]:
    timeout = aiohttp.ClientTimeout(total=seconds)
    async with egress.request("POST", probe.url, json=body, headers=probe.headers, timeout=timeout) as response:
        try:  # of a good reply, one byte shows whether it is a web page
            content = await response.content.readexactly(1 if response.ok else _MAX_ERROR_BYTES)
        except asyncio.IncompleteReadError as short:
            content = short.partial
        if response.ok:
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(REST_SECONDS):
                    while await response.content.readany():
                        pass
        return response.status, content.decode(errors="replace")


def _provider(model: Model) -> str:
    return f'The provider "{shorten(model.provider)}"'


def verdict(asked: Model, status: int, content: str) -> CredentialError | None:
    provider, model = _provider(asked), shorten(asked.id)
    if SPENT_ON_THOUGHT in content:  # by a reasoning model
        return None
    for why in (why for code, why in PROXY_FAULTS.items() if code in content):
        return unanswered(asked, why) if why else None
    if status in (401, 403):
        return KeyRejectedError(
            f"{provider} refused the model key (HTTP {status}). Check the key, and that it may use {model}.",
            _AUTHENTICATION_FAILED,
        )
    if status == 402 or (status >= 400 and any(phrase in content for phrase in OUT_OF_CREDIT)):
        return KeyRejectedError(
            f"{provider} reports that the account is out of credit (HTTP {status}). Check its billing."
        )
    if status == 429 or (status == 200 and content != "<"):
        return None
    if status >= 500:
        return CredentialError(f"{provider} is failing (HTTP {status}), so the key is unchecked. Deploy again later.")
    if status >= 400:
        return KeyRejectedError(
            f"{provider} does not serve {model} (HTTP {status}). Check the model id, baseUrl and api."
        )
    return CredentialError(f"{provider} answered with a redirect or a web page (HTTP {status}). Check its baseUrl.")
