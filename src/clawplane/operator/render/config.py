"""The agent's `openclaw.json`: the user's, with what the pod needs wherever that is silent."""

from functools import lru_cache
from typing import Any

from clawplane.documents import MAX_DEPTH, DocumentError, decode_text, parse_json
from clawplane.openclaw.values import dig, nests_deeper, section, with_defaults
from clawplane.operator.render.feature import GATEWAY_PORT, Feature
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.schemas.base import Document

TOKEN_VARIABLE = "OPENCLAW_GATEWAY_TOKEN"

_LOOPBACK = "127.0.0.0/8"


class UnreadableConfigError(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def user_config(instance: Instance, sources: Sources) -> Document:
    """Raises `UnreadableConfigError` if its ConfigMap is missing or makes no sense."""
    settings = instance.spec.config
    config = settings.raw or {}
    if nests_deeper([config, settings.overlay], MAX_DEPTH):
        raise UnreadableConfigError(
            "ConfigUnreadable", f"spec.config nests more than {MAX_DEPTH} levels deep. Flatten it."
        )
    if source := settings.config_map_ref:
        key = source.key or "openclaw.json"
        if (keys := sources.config_maps.get(source.name)) is None:
            remedy = "Create it, or correct spec.config.configMapRef.name."
            raise UnreadableConfigError("ConfigMapNotFound", f"ConfigMap {source.name} does not exist. {remedy}")
        if key not in keys:
            remedy = "Add it, or correct spec.config.configMapRef.key."
            raise UnreadableConfigError("ConfigMapKeyNotFound", f"ConfigMap {source.name} has no key {key}. {remedy}")
        config = _parsed(keys[key], f"ConfigMap {source.name}, key {key}")
    return dict(with_defaults(settings.overlay or {}, config))


@lru_cache(maxsize=64)
def _parsed(raw: bytes, source: str) -> Document:
    try:
        text = decode_text(raw, source)
        config = parse_json(text, source).value if text.strip() else {}
    except DocumentError as error:
        raise UnreadableConfigError("ConfigUnreadable", f"{error}.") from None
    if not isinstance(config, dict):
        raise UnreadableConfigError("ConfigUnreadable", f"{source}: must hold one object, in braces.")
    return config


def enriched(instance: Instance, config: Document, features: Feature, pack_entries: Document) -> Document:
    origins = _origins(instance)
    gateway: Document = {"mode": "local", "controlUi": {"allowedOrigins": origins}, "trustedProxies": []}
    defaults = with_defaults({"gateway": gateway}, features.config)
    for name, profile in section(config, "browser", "profiles").items():
        if dig(profile, "cdpPort") and dig(defaults, "browser", "profiles", name):
            defaults = _with(
                defaults, ("browser", "profiles", name), _without_url(defaults["browser"]["profiles"][name])
            )
    config = dict(with_defaults(config, defaults | ({"skills": {"entries": pack_entries}} if pack_entries else {})))
    if takes_token(config) and not dig(config, "gateway", "auth", "token"):
        # A reference, so that the token is in no ConfigMap, and a merge replaces any copy on the volume.
        config = with_defaults(config, {"gateway": {"auth": {"mode": "token"}}})
        config = _with(config, ("gateway", "auth", "token"), f"${{{TOKEN_VARIABLE}}}")
    if instance.edition >= 2:
        config = _joined(config, ("gateway", "controlUi", "allowedOrigins"), origins)
    return _joined(config, ("gateway", "trustedProxies"), [_LOOPBACK])


def takes_token(config: Document) -> bool:
    """Behind a trusted proxy, a gateway that is given a token refuses to start."""
    return bool(dig(config, "gateway", "auth", "mode") != "trusted-proxy")


def _origins(instance: Instance) -> list[str]:
    ingress, route = instance.spec.networking.ingress, instance.spec.networking.http_route
    secured = {host for entry in ingress.tls for host in entry.hosts}
    hosts = [entry.host for entry in ingress.hosts if entry.host]
    origins = {
        *(f"http://{host}:{GATEWAY_PORT}" for host in ("localhost", "127.0.0.1")),
        *(f"{'https' if {host, '*.' + host.partition('.')[2]} & secured else 'http'}://{host}" for host in hosts),
        *(f"https://{host}" for host in route.hostnames if route.enabled and "*" not in host),
        *instance.spec.gateway.control_ui_origins,
    }
    return sorted(origins)


def _without_url(profile: Document) -> Document:
    return {name: value for name, value in profile.items() if name != "cdpUrl"}


def _joined(config: Document, path: tuple[str, ...], ours: list[str]) -> Document:
    listed = dig(config, *path)
    if not isinstance(listed, list):
        return config
    return dict(_with(config, path, [*listed, *(each for each in ours if each not in listed)]))


def _with(node: Any, path: tuple[str, ...], value: object) -> Any:
    """A copy with `value` at `path`. What is no object stays as it is, for OpenClaw to name."""
    if not path:
        return value
    return node | {path[0]: _with(node.get(path[0], {}), path[1:], value)} if isinstance(node, dict) else node
