"""The variables of signing in: the secret, the origin, and the proxies in front of the API."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network

from clawplane.control.plane import AuthSettings, TrustedProxies
from clawplane.server.settings.variables import BadValueError, Variables, matching, network, one_of, origin

_CIDRS, _PRESET, _HEADER = "OCC_AUTH_TRUSTED_PROXY_CIDRS", "OCC_AUTH_TRUSTED_PROXY_PRESET", "OCC_AUTH_CLIENT_IP_HEADER"
# `forwarded` has a syntax of its own, which is not read.
_NOT_AN_ADDRESS = re.compile(
    r"(proxy-)?authorization|(set-)?cookie|x-api-key|host|origin|referer|connection|upgrade|transfer-encoding|forwarded"
    r"|x-forwarded-(host|proto|port)|x-request-id|(content|sec|x-occ|x-openclaw)-.*"
)


def read_auth(variables: Variables, production: bool) -> AuthSettings | None:
    secret = variables.read("OCC_AUTH_SECRET", matching(r"(?s).{32,}", "at least 32 characters long"), required=True)
    base_url = variables.read("OCC_AUTH_BASE_URL", origin, required=True)
    if not (secret and base_url):
        return None
    return AuthSettings(mode="production" if production else "development", base_url=base_url, secret=secret)


def read_audit_secrets(variables: Variables) -> Sequence[str]:
    return variables.read("OCC_AUDIT_KEYS", _audit_secrets) or ()


def read_proxies(variables: Variables, production: bool) -> TrustedProxies | None:
    if not production:
        variables.forbid("is for production only", _CIDRS, _PRESET, _HEADER)
        return None
    if _CIDRS not in variables:
        variables.forbid(f"needs {_CIDRS}", _PRESET, _HEADER)
        return None
    networks = variables.read(_CIDRS, _networks)
    preset = variables.read(_PRESET, one_of("ingress-nginx", "aws", "generic"))
    header = variables.read(_HEADER, _header, required=preset == "generic")
    if preset != "generic" and header not in (None, TrustedProxies.header):
        variables.refuse(_HEADER, f"needs {_PRESET}=generic: the named presets read {TrustedProxies.header}")
    return TrustedProxies(networks or (), header or TrustedProxies.header)


def _audit_secrets(text: str) -> Sequence[str]:
    keys = [line.strip() for line in text.removeprefix("\ufeff").splitlines() if line.strip()]
    if min(map(len, keys), default=0) < 32:
        raise BadValueError("must hold one key on each line, newest first, each at least 32 characters long")
    return keys


def _networks(text: str) -> tuple[IPv4Network | IPv6Network, ...]:
    return tuple(map(network, text.split(",")))


def _header(text: str) -> str:
    if _NOT_AN_ADDRESS.fullmatch(text):
        raise BadValueError("must not be a credential, routing or internal header")
    return matching(r"[a-z0-9][a-z0-9-]{0,63}", "a lowercase header name of up to 64 characters")(text)
