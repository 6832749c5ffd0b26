"""How the API reaches a gateway: at its pod's address, or through Envoy."""

import asyncio
import ssl
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from yarl import URL

from clawplane.contracts import AgentRef, DependencyUnavailableError, GatewayEndpoint
from clawplane.credential_files import read_token, trusting
from clawplane.documents import DocumentError
from clawplane.drivers.compute.kubernetes.options import Routing
from clawplane.drivers.compute.kubernetes.render.config import IDENTITY, IDENTITY_HEADER
from clawplane.drivers.compute.kubernetes.render.services import route_path
from clawplane.schemas.base import Document

# OpenClaw wants a trusted proxy to name its client. This is the address that RFC 7600 sets aside for "none".
_NO_CLIENT = "192.0.0.8"


def direct(pod: Document) -> GatewayEndpoint:
    """Not the Service's address, which may still lead to another revision."""
    gateway = next(each for each in pod["spec"]["containers"] if each["name"] == "gateway")
    port = next(each["containerPort"] for each in gateway["ports"] if each["name"] == "http")
    url = URL.build(scheme="http", host=pod["status"]["podIP"], port=port)
    return GatewayEndpoint(url=str(url), headers={IDENTITY_HEADER: IDENTITY, "x-real-ip": _NO_CLIENT})


@dataclass(frozen=True)
class Router:
    routing: Routing
    key_path: Path | None
    extra_ca_path: Path | None

    async def endpoint(self, agent: AgentRef) -> GatewayEndpoint:
        url = URL.build(scheme="https", host=self.routing.host, port=self.routing.endpoint_port, path=route_path(agent))
        return GatewayEndpoint(url=str(url), headers={"x-api-key": await asyncio.to_thread(self._key)}, tls=self._tls)

    def _key(self) -> str:
        """Read for each use, so that a rotation needs no restart."""
        if self.key_path is None:
            raise DependencyUnavailableError("Gateways are routed, and OCC_GATEWAY_API_KEY_PATH is not set.")
        try:
            return read_token(self.key_path)
        except DocumentError:
            message = "The file that OCC_GATEWAY_API_KEY_PATH names holds no key just now."
            raise DependencyUnavailableError(message) from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return trusting(self.extra_ca_path)
