"""The typed client of the HTTP API. See docs/python-client.md."""

from clawplane.client.agent import AgentClient
from clawplane.client.collection import Versioned
from clawplane.client.errors import (
    ApiError,
    ClientError,
    DeploymentFailedError,
    InputError,
    UnknownNameError,
    UnreachableError,
)
from clawplane.client.root import Client, NamespaceClient

__all__ = [
    "AgentClient",
    "ApiError",
    "Client",
    "ClientError",
    "DeploymentFailedError",
    "InputError",
    "NamespaceClient",
    "UnknownNameError",
    "UnreachableError",
    "Versioned",
]
