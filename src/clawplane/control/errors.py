"""The refusals of the API. A message names the field or resource and the remedy, and never quotes a value."""

from collections.abc import Mapping, Sequence

from clawplane.schemas.envelope import DetailCode
from clawplane.schemas.problems import FieldPath, Problem


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        problems: Sequence[Problem] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.problems = problems
        self.headers = headers or {}


def bad_request(message: str) -> ApiError:
    return ApiError(400, "INVALID_REQUEST", message)


def invalid(problems: Sequence[Problem]) -> ApiError:
    message = "; ".join(f"{problem.field or 'The body'} {problem.message.rstrip('.')}" for problem in problems[:3])
    return ApiError(400, "INVALID_REQUEST", f"{message}.", problems=problems)


def invalid_field(path: str | FieldPath, message: str, code: DetailCode = "INVALID_VALUE") -> ApiError:
    return invalid([Problem((path,) if isinstance(path, str) else path, message, code)])


def unauthenticated(message: str = "Sign in, or send a valid service key in x-api-key.") -> ApiError:
    return ApiError(401, "UNAUTHENTICATED", message)


def forbidden(message: str) -> ApiError:
    return ApiError(403, "FORBIDDEN", message)


def not_found(what: str) -> ApiError:
    return ApiError(404, "NOT_FOUND", f"{what} was not found.")


def conflict(message: str, code: str = "RESOURCE_CONFLICT") -> ApiError:
    return ApiError(409, code, message)


def rate_limited(code: str, message: str, retry_after: int) -> ApiError:
    return ApiError(429, code, message, headers={"retry-after": str(retry_after)})


def not_implemented(message: str) -> ApiError:
    return ApiError(501, "NOT_IMPLEMENTED", message)


def unavailable(message: str, code: str = "DEPENDENCY_UNAVAILABLE") -> ApiError:
    return ApiError(503, code, message)
