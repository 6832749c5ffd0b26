"""Everything that the API and the worker depend on, in one record."""

import asyncio
import hmac
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Network, IPv6Network
from typing import Literal

from clawplane.contracts import ComputeDriver, ConfigurationDriver, IAMDriver, Resource, SecretDriver
from clawplane.contracts.channel import ChannelDriver
from clawplane.contracts.credential_gateway import CredentialGatewayDriver
from clawplane.contracts.plugin import PluginDriver
from clawplane.contracts.repo import RepoDriver
from clawplane.contracts.service_account import ServiceAccountDriver
from clawplane.control.auth.external.settings import ExternalSignIn
from clawplane.control.metrics import Metrics
from clawplane.control.snapshots.vault import Vault
from clawplane.egress import EgressPolicy
from clawplane.schemas.audit import AuditEvent
from clawplane.schemas.installation import Backend
from clawplane.schemas.presets import PresetCreate
from clawplane.store.database import Database
from clawplane.store.tables import audit_events

AuditSink = Callable[[Database, AuditEvent], Awaitable[None]]
CONCURRENT_LOG_READS = 16
_ADD_EVENT = audit_events.insert()


@dataclass(frozen=True, kw_only=True)
class Drivers:
    iam: IAMDriver
    configuration: ConfigurationDriver
    secret: SecretDriver
    compute: ComputeDriver
    channel: ChannelDriver | None = None
    credential_gateway: CredentialGatewayDriver | None = None
    plugin: PluginDriver | None = None
    repo: RepoDriver | None = None
    service_account: ServiceAccountDriver | None = None
    """In the API process only."""


@dataclass(frozen=True)
class TrustedProxies:
    """The peers that may send forwarded headers, and the header in which they name the client."""

    networks: tuple[IPv4Network | IPv6Network, ...]
    header: str = "x-forwarded-for"


@dataclass(frozen=True, kw_only=True)
class NativeAdminSettings:
    domain: str
    """Each Agent has a host directly under it."""
    cookie_domain: str | None = None
    """Shares the session's cookie with every host under it. With none, a ticket gets each host a cookie of its own."""
    recheck_seconds: float = 20
    """How often an open socket is authorized again."""


@dataclass(frozen=True, kw_only=True)
class AuthSettings:
    mode: Literal["development", "production"]
    base_url: str
    """A bare origin."""
    secret: str = field(repr=False)
    proxies: TrustedProxies | None = None
    bridge: IPv4Network | IPv6Network | None = None
    """In development, peers here count as loopback: a container's port is reached over its bridge."""
    external: ExternalSignIn | None = None
    native_admin: NativeAdminSettings | None = None

    def __post_init__(self) -> None:
        if len(self.secret) < 32:
            raise ValueError("The auth secret needs at least 32 characters.")

    @property
    def secure(self) -> bool:
        return self.mode == "production" or self.base_url.startswith("https:")

    @property
    def cookie_domain(self) -> str | None:
        return self.native_admin.cookie_domain if self.native_admin else None

    @property
    def session_lifetime(self) -> timedelta:
        return timedelta(hours=8) if self.external else timedelta(days=7)

    @property
    def recovery_only(self) -> bool:
        return bool(self.external and self.external.recovery_only)

    def sign(self, purpose: str, *parts: str) -> bytes:
        """A signature for one purpose is worth nothing for another."""
        return hmac.digest(self.secret.encode(), "\0".join((purpose, *parts)).encode(), "sha256")


def system_clock() -> datetime:
    return datetime.now(UTC)


def random_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4()}"


async def store_event(db: Database, event: AuditEvent) -> None:
    columns = {"id": event.id, "namespace_id": event.namespace_id, "occurred_at": event.occurred_at}
    await db.execute(_ADD_EVENT, {**columns, "event": event.model_dump(mode="json")})


@dataclass(frozen=True, kw_only=True)
class Plane:
    db: Database
    installation_id: str
    drivers: Drivers
    auth: AuthSettings
    backends: Sequence[Backend] = ()
    now: Callable[[], datetime] = system_clock
    new_id: Callable[[str], str] = random_id
    audit_sink: AuditSink = store_event
    """Called inside the change's transaction. If it raises, the change is not made."""
    audit_secrets: Sequence[str] = field(default=(), repr=False)
    """The first seals the audit chain, and the others are accepted. With none, the auth secret serves."""
    egress: EgressPolicy = field(default_factory=EgressPolicy)
    """Which of a tenant's URLs may be called."""
    model_proxy_url: str | None = None
    """Where Agents reach the model proxy, if the Installation has one."""
    presets: Sequence[PresetCreate] = ()
    """Seeded into each new Namespace."""
    snapshots: Vault | None = None
    """With none, the Installation has no snapshots, and changes go on without them."""
    observability_url: str | None = None
    body_limit: int | None = None
    """Replaces every route's own cap."""
    agent_log_level: str = "info"
    serves_runtime_logs: bool = True
    metrics: Metrics | None = None
    log_readers: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(CONCURRENT_LOG_READS))

    def __post_init__(self) -> None:
        if self.body_limit is not None and self.body_limit < 1:
            raise ValueError("The body limit must be positive.")

    @property
    def installation(self) -> Resource:
        return Resource("installation", self.installation_id)

    @property
    def issuer(self) -> str:
        return f"occ:installation:{self.installation_id}:better-auth"
