"""Calls to an OpenShell gateway, on the stubs of NVIDIA's package.

Its SDK is not used: that blocks, and takes settings and logins from the home directory. No call carries a `request_id`.
OpenShell never runs an ID again once it has failed, and will not run it twice for a sandbox that a fall-back must make
anew. Every object has a fixed name instead, and is looked up first.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import grpc
from openshell._proto import openshell_pb2 as api
from openshell._proto.datamodel_pb2 import WorkspaceSelector
from openshell._proto.openshell_pb2_grpc import OpenShellStub

from clawplane.contracts import (
    DependencyUnavailableError,
    NotReadyError,
    ResourceConflictError,
    TransientDependencyError,
)
from clawplane.credential_files import read_pem, read_token
from clawplane.documents import UnusableFileError
from clawplane.drivers.openshell.options import BearerTokenFile, OpenShellConnection

Reply = TypeVar("Reply")
Status = grpc.StatusCode

ACCESS_DENIED = "OPENSHELL_ACCESS_DENIED"
DEFAULT_PORT = 8080
DEFAULT_TIMEOUT_MS = 10_000

_CHANNEL = [("grpc.enable_http_proxy", 0), ("grpc.enable_retries", 0), ("grpc.use_local_subchannel_pool", 1)]
_PASSING = Status.UNAVAILABLE, Status.DEADLINE_EXCEEDED, Status.RESOURCE_EXHAUSTED, Status.ABORTED
_REFUSALS = Status.INVALID_ARGUMENT, Status.FAILED_PRECONDITION, Status.NOT_FOUND, Status.ALREADY_EXISTS


class RefusedError(ResourceConflictError):
    code = "OPENSHELL_REFUSED"

    def __init__(self, message: str, status: Status) -> None:
        super().__init__(message)
        self.status = status


def malformed() -> DependencyUnavailableError:
    return DependencyUnavailableError("OpenShell's reply could not be read.", code="OPENSHELL_INVALID_RESPONSE")


@dataclass(frozen=True)
class Client:
    """For one workspace."""

    rpc: Any
    workspace: str
    connection: OpenShellConnection

    @property
    def scope(self) -> WorkspaceSelector:
        return WorkspaceSelector(workspace=self.workspace)

    async def call(self, method: Callable[..., Awaitable[Reply]], request: object) -> Reply:
        seconds = (self.connection.request_timeout_ms or DEFAULT_TIMEOUT_MS) / 1000
        try:
            reply = await method(request, timeout=seconds, metadata=authorization(self.connection))
        except grpc.aio.AioRpcError as error:
            raise _translated(error.code(), type(request).__name__.removesuffix("Request")) from None
        if reply is None:  # how gRPC reports bytes that are no message
            raise malformed()
        return reply

    async def attempt(self, method: Callable[..., Awaitable[Reply]], request: object, unless: Status) -> Reply | None:
        """None if OpenShell refuses with that status."""
        try:
            return await self.call(method, request)
        except RefusedError as error:
            if error.status != unless:
                raise
        return None

    async def find(self, method: Callable[..., Awaitable[Reply]], request: object) -> Reply | None:
        return await self.attempt(method, request, unless=Status.NOT_FOUND)

    async def delete(self, method: Callable[..., Awaitable[Any]], request: object, what: str) -> None:
        """An outcome that is not known never counts as done."""
        try:
            reply = await self.find(method, request)
        except RefusedError as error:
            if error.status != Status.FAILED_PRECONDITION:
                raise
            raise NotReadyError(f"OpenShell cannot delete {what} while something there uses it.") from None
        if reply is None or reply.outcome in (api.DELETION_OUTCOME_COMPLETED, api.DELETION_OUTCOME_ALREADY_ABSENT):
            return
        if reply.outcome == api.DELETION_OUTCOME_ACCEPTED:
            raise NotReadyError(f"Waiting for OpenShell to delete {what}.")
        raise malformed()


@asynccontextmanager
async def connect(connection: OpenShellConnection, workspace: str) -> AsyncIterator[Client]:
    """A connection for each operation: a renewed certificate is picked up, and no back-off outlasts an outage."""
    target = f"dns:///{address(connection, workspace)}"
    if connection.uses_tls:
        channel = grpc.aio.secure_channel(target, tls(connection), _CHANNEL)
    else:
        channel = grpc.aio.insecure_channel(target, _CHANNEL)
    async with channel:
        yield Client(OpenShellStub(channel), workspace, connection)


def address(connection: OpenShellConnection, workspace: str) -> str:
    """A workspace has the name of its tenant's Kubernetes namespace."""
    if connection.endpoint:
        url = urlsplit(connection.endpoint)
        return url.netloc if url.port else f"{url.netloc.rstrip(':')}:{443 if connection.uses_tls else 80}"
    name = connection.service_name or ""
    return f"{name if '.' in name else f'{name}.{workspace}.svc'}:{connection.port or DEFAULT_PORT}"


def tls(connection: OpenShellConnection) -> grpc.ChannelCredentials:
    roots, own = connection.root_certificate_path, connection.operator_tls
    return grpc.ssl_channel_credentials(
        root_certificates=_pem(roots, "rootCertificatePath") if roots else None,
        private_key=_pem(own.private_key_path, "operatorTls.privateKeyPath") if own else None,
        certificate_chain=_pem(own.certificate_path, "operatorTls.certificatePath") if own else None,
    )


def authorization(connection: OpenShellConnection) -> tuple[tuple[str, str], ...]:
    if not isinstance(connection.auth, BearerTokenFile):
        return ()
    return (("authorization", f"Bearer {_read(read_token, connection.auth.path, 'auth.path')}"),)


def _pem(path: str, field: str) -> bytes:
    return _read(read_pem, path, field).encode()


def _read(read: Callable[[Path], str], path: str, field: str) -> str:
    try:
        return read(Path(path))
    except UnusableFileError as error:
        message = f"The file that the OpenShell Backend's {field} names {error.reason}."
        raise DependencyUnavailableError(message) from None


def _translated(status: Status, method: str) -> Exception:
    """OpenShell's own words are dropped, as they may quote a credential."""
    what = f"{method} with {status.name}"
    if status in _PASSING:
        return TransientDependencyError(f"OpenShell is unavailable: it ended {what}.", code="OPENSHELL_UNAVAILABLE")
    if status in (Status.UNAUTHENTICATED, Status.PERMISSION_DENIED):
        message = f"OpenShell refused {what}. Check the Backend's credentials and their roles."
        return DependencyUnavailableError(message, code=ACCESS_DENIED)
    if status in _REFUSALS:
        return RefusedError(f"OpenShell refused {what}. Its log has the cause.", status)
    return DependencyUnavailableError(f"OpenShell failed {what}. Its log has the cause.")
