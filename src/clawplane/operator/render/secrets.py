"""The Secrets that the operator makes. Each is filled once, when it is created, and never again."""

import base64
import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from clawplane.kube.kinds import SECRET
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.tailscale import state_secret_name
from clawplane.schemas.base import Document


@dataclass(frozen=True)
class GeneratedSecret:
    shell: Document
    contents: Callable[[], dict[str, str]]
    event: str = ""


def generated_secrets(instance: Instance) -> list[GeneratedSecret]:
    generated, login = [], instance.spec.networking.ingress.security.basic_auth
    if not instance.spec.gateway.existing_secret:
        shell = instance.child(SECRET, token_secret_name(instance), type="Opaque")
        generated.append(GeneratedSecret(shell, lambda: {"token": secrets.token_hex(32)}, "GatewayTokenCreated"))
    if name := state_secret_name(instance):
        generated.append(GeneratedSecret(instance.child(SECRET, name, type="Opaque"), dict))
    if (name := login_secret_name(instance)) and not login.existing_secret:
        # Traefik reads a Secret of several keys only if it has this type.
        shell = instance.child(SECRET, name, type="kubernetes.io/basic-auth")
        generated.append(GeneratedSecret(shell, lambda: _login(login.username or "openclaw"), "BasicAuthSecretCreated"))
    return generated


def token_secret_name(instance: Instance) -> str:
    return instance.spec.gateway.existing_secret or f"{instance.name}-gateway-token"


def login_secret_name(instance: Instance) -> str:
    ingress = instance.spec.networking.ingress
    if not (ingress.enabled and ingress.security.basic_auth.enabled):
        return ""
    return ingress.security.basic_auth.existing_secret or f"{instance.name}-basic-auth"


def _login(username: str) -> dict[str, str]:
    password = secrets.token_hex(20)
    hashed = base64.b64encode(hashlib.sha1(password.encode()).digest()).decode()  # ample for 160 random bits
    return {"username": username, "password": password, "auth": f"{username}:{{SHA}}{hashed}"}
