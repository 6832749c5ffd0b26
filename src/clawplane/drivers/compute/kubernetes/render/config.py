"""The `openclaw.json` of a gateway in a pod."""

from clawplane.contracts import Revision
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions
from clawplane.drivers.compute.kubernetes.render.codex import with_remote_codex
from clawplane.drivers.compute.kubernetes.render.names import HOME, is_dedicated
from clawplane.openclaw.config import effective_config
from clawplane.openclaw.launcher import require_lasting_workspace
from clawplane.openclaw.values import ConfigError, dig, variable_of
from clawplane.schemas.base import Document

IDENTITY_HEADER = "x-occ-identity"
IDENTITY = "occ-workspace-files"
PASSWORD_VARIABLE = "OPENCLAW_GATEWAY_PASSWORD"


def gateway_config(revision: Revision, options: KubernetesOptions) -> Document:
    """Raises `ConfigError`."""
    values = revision.configuration
    if dig(values, "gateway", "auth", "password") is not None and not shares_password(revision):
        raise ConfigError(f"gateway.auth.password may only refer to {PASSWORD_VARIABLE}. Remove it, or refer to that.")
    if is_dedicated(revision):
        return with_remote_codex(effective_config(values, _gateway(options), has_model_key=False))
    require_lasting_workspace(values, HOME)
    return effective_config(values, _gateway(options), has_model_key=revision.auth_method == "api_key")


def shares_password(revision: Revision) -> bool:
    """Whether OpenClaw's CLI is to work in the gateway's pod, for whoever has a shell there."""
    return variable_of(dig(revision.configuration, "gateway", "auth", "password")) == PASSWORD_VARIABLE


def _gateway(options: KubernetesOptions) -> Document:
    proxy = {"userHeader": IDENTITY_HEADER, "allowUsers": [IDENTITY], "allowLoopback": False, "requiredHeaders": None}
    return {
        "mode": "local",
        "bind": "lan",
        "port": options.network.gateway_port,
        "customBindHost": None,
        "trustedProxies": list(options.network.gateway_trusted_proxy_cidrs),
        "allowRealIpFallback": True,
        "auth": {
            "mode": "trusted-proxy",
            "token": None,
            "allowTailscale": False,
            "trustedProxy": proxy,
            "identityScopes": {IDENTITY: ["operator.admin"]},
        },
        "tailscale": {"mode": "off"},
        "tls": {"enabled": False},
        "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
    }
