"""Everything that the client raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from clawplane.schemas.deployments import Deployment
from clawplane.schemas.envelope import Error


class ClientError(Exception):
    """`str()` of any of these is one line for a person, and holds no secret."""

    def __str__(self) -> str:
        return " ".join(super().__str__().splitlines())


class InputError(ClientError):
    """An argument or a file is wrong. The server was not asked to change anything."""


class UnknownNameError(ClientError):
    """Nothing that the caller may read has this name."""


class UnreachableError(ClientError):
    """No whole answer came back, so a write may or may not have happened."""


class ApiError(ClientError):
    """The server refused or failed."""

    def __init__(
        self, status: int, error: Error, request_id: str | None = None, retry_after: int | None = None
    ) -> None:
        super().__init__(f"OCC operation failed (HTTP {status}): {error.code}: {error.message}")
        self.status = status
        self.code = error.code
        self.message = error.message
        self.details = error.details or []
        self.request_id = request_id
        self.retry_after = retry_after


class DeploymentFailedError(ClientError):
    """Says why, and which revision still serves."""

    def __init__(self, message: str, deployment: Deployment) -> None:
        super().__init__(message)
        self.deployment = deployment


@contextmanager
def tolerate(*statuses: int) -> Iterator[None]:
    """Leave the block quietly if the server answers with one of these statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise
