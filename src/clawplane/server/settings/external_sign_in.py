"""The variables of signing in with GitHub, Google or an OIDC provider."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from clawplane.control.auth.external.settings import (
    GOOGLE_ENDPOINTS,
    GOOGLE_ISSUER,
    Endpoints,
    ExternalSignIn,
    GitHub,
    OpenId,
)
from clawplane.credential_files import trusting
from clawplane.server.settings.variables import BadValueError, Variables, dns_name, matching, one_of, switch

RECOVERY_USER = "OCC_AUTH_GITHUB_RECOVERY_USER_ID"
_PASSWORDS = "OCC_AUTH_PASSWORD_SIGN_IN"
_ENDPOINTS = [f"OCC_AUTH_OIDC_{name}_URL" for name in ("AUTHORIZATION", "TOKEN", "JWKS")]
MAX_GITHUB_GROUPS = 50  # GitHub is asked about each at every sign-in

_https_url = matching(r"(?=[!-~]+$)https://[^/?#@]+(/[^?#]*)?", "an https:// URL with no query")


def read_external_sign_in(variables: Variables, base_url: str | None, extra_ca: Path | None) -> ExternalSignIn | None:
    """`base_url` is None if it was refused."""
    readers: dict[str, Callable[[Variables], GitHub | OpenId]] = {"github": _github, "google": _google, "oidc": _oidc}
    providers = {name: read(variables) for name, read in readers.items() if _is_asked_for(variables, name)}
    recovery_only = variables.read(_PASSWORDS, one_of("all", "recovery-only")) == "recovery-only"
    if not providers:
        variables.forbid("needs the client ID and secret of a sign-in provider", RECOVERY_USER)
        if recovery_only:
            variables.refuse(_PASSWORDS, "must be all unless a sign-in provider is configured")
        return None
    variables.require_with("external sign-in", RECOVERY_USER)
    variables.forbid("cannot be combined with external sign-in, whose cookie is never shared", "OCC_AUTH_COOKIE_DOMAIN")
    if "google" in providers and base_url and not base_url.startswith("https:"):
        variables.refuse("OCC_AUTH_BASE_URL", "must be https:// with Google sign-in")
    return ExternalSignIn(
        providers=providers,
        recovery_user_id=variables.read(RECOVERY_USER, str.strip) or "",
        recovery_only=recovery_only,
        tls=trusting(extra_ca),
    )


def _is_asked_for(variables: Variables, provider: str) -> bool:
    prefix = f"OCC_AUTH_{provider.upper()}_"
    return any(
        name.startswith(prefix) and name != RECOVERY_USER and name in variables for name in variables.environment
    )


def _github(variables: Variables) -> GitHub:
    return GitHub(name="github", **_common(variables, "GitHub", "ALLOWED_GROUPS", _team, is_public=True))


def _google(variables: Variables) -> OpenId:
    common = _common(variables, "Google", "ALLOWED_DOMAINS", dns_name, is_public=True)
    return OpenId(name="google", issuer=GOOGLE_ISSUER, endpoints=GOOGLE_ENDPOINTS, **common)


def _oidc(variables: Variables) -> OpenId:
    given = any(name in variables for name in _ENDPOINTS)
    urls = [variables.read(name, _https_url, required=given) or "" for name in _ENDPOINTS]
    token_auth = variables.read("OCC_AUTH_OIDC_TOKEN_AUTH", one_of("client_secret_post", "client_secret_basic"))
    return OpenId(
        name="oidc",
        issuer=variables.read("OCC_AUTH_OIDC_ISSUER", _https_url, required=True) or "",
        endpoints=Endpoints(*urls) if given else None,
        basic_auth=token_auth == "client_secret_basic",
        scopes=variables.read("OCC_AUTH_OIDC_SCOPES", _scopes) or OpenId.scopes,
        groups_claim=variables.read("OCC_AUTH_OIDC_GROUPS_CLAIM", str.strip) or OpenId.groups_claim,
        **_common(variables, "OIDC", "ALLOWED_GROUPS", _claim_value, is_public=False),
    )


def _common(
    variables: Variables, label: str, allowed_suffix: str, group: Callable[[str], str], *, is_public: bool
) -> dict[str, Any]:
    """Anyone in the world has an account at a provider that `is_public`."""
    prefix = f"OCC_AUTH_{label.upper()}_"
    variables.require_with(f"{label} sign-in", f"{prefix}CLIENT_ID", f"{prefix}CLIENT_SECRET")
    enrols = variables.read(f"{prefix}ENROL", switch) is True
    if enrols and is_public:
        variables.require_with(f"{prefix}ENROL, or anyone could make an account", prefix + allowed_suffix)
    return {
        # A Secret that was made from a file ends in a newline.
        "client_id": variables.read(f"{prefix}CLIENT_ID", str.strip),
        "client_secret": variables.read(f"{prefix}CLIENT_SECRET", str.strip),
        "allowed_groups": variables.read(prefix + allowed_suffix, partial(_groups, group=group)) or frozenset(),
        "group_map": variables.read(f"{prefix}GROUP_MAP", partial(_group_map, group=group)) or {},
        "enrols": enrols,
    }


def _groups(text: str, group: Callable[[str], str]) -> frozenset[str]:
    names = frozenset(map(group, text.split(",")))
    if group is _team and len(names) > MAX_GITHUB_GROUPS:
        raise BadValueError(f"must list at most {MAX_GITHUB_GROUPS} organisations and teams")
    return names


def _group_map(text: str, group: Callable[[str], str]) -> dict[str, str]:
    try:
        pairs = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        pairs = None
    if not (isinstance(pairs, dict) and all(isinstance(each, str) and each.isprintable() for each in pairs.values())):
        raise BadValueError("must be a JSON object from each of the provider's groups to the ID of a Group")
    if group is _team and len(pairs) > MAX_GITHUB_GROUPS:
        raise BadValueError(f"must list at most {MAX_GITHUB_GROUPS} organisations and teams")
    return {group(name): group_id for name, group_id in pairs.items()}


def _team(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*(/[a-z0-9_][a-z0-9_.-]*)?", name):
        raise BadValueError("must name only GitHub organisations and teams, as in acme or acme/platform")
    return name


def _claim_value(text: str) -> str:
    if not text.strip():
        raise BadValueError("must not hold an empty group")
    return text.strip()


def _scopes(text: str) -> str:
    if "openid" not in text.split():
        raise BadValueError("must list scopes with spaces between, openid among them")
    return " ".join(text.split())
