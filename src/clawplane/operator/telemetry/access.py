"""Asks the API server whether a bearer token may read /metrics."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

import structlog

Create = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]
"""POST a body to an API path and give the reply."""

ALLOWED_SECONDS = 60
REFUSED_SECONDS = 10
MAX_VERDICTS = 256
MAX_REVIEWS_AT_ONCE = 8
_REVIEW_SECONDS = 10

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


class MetricsAccess:
    def __init__(self, create: Create, clock: Callable[[], float] = time.monotonic) -> None:
        self._create = create
        self._clock = clock
        self._verdicts: dict[bytes, tuple[HTTPStatus, float]] = {}
        self._reviews = asyncio.Semaphore(MAX_REVIEWS_AT_ONCE)

    async def verdict(self, authorization: str) -> HTTPStatus:
        """OK, or the status with which to refuse a request that has this Authorization header."""
        scheme, _, token = authorization.partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token or not token.isascii():
            return HTTPStatus.UNAUTHORIZED
        key = hashlib.sha256(token.encode()).digest()
        if (known := self._verdicts.get(key)) and self._clock() < known[1]:
            return known[0]
        if self._reviews.locked():
            return HTTPStatus.TOO_MANY_REQUESTS
        try:
            async with self._reviews, asyncio.timeout(_REVIEW_SECONDS):
                verdict = await self._review(token)
        except Exception as error:
            # The error's message may quote the request, and so the token.
            log.warning(
                "cannot check a metrics token; the operator must be able to create TokenReviews and "
                "SubjectAccessReviews",
                cause=type(error).__name__,
            )
            return HTTPStatus.SERVICE_UNAVAILABLE
        self._remember(key, verdict)
        return verdict

    async def _review(self, token: str) -> HTTPStatus:
        identity = await self._ask("authentication.k8s.io/v1", "TokenReview", {"token": token})
        if not identity.get("authenticated"):
            return HTTPStatus.UNAUTHORIZED
        user = identity["user"]
        question = {
            "user": user["username"],
            **{key: user[key] for key in ("uid", "groups", "extra") if key in user},
            "nonResourceAttributes": {"path": "/metrics", "verb": "get"},
        }
        answer = await self._ask("authorization.k8s.io/v1", "SubjectAccessReview", question)
        return HTTPStatus.OK if answer.get("allowed") else HTTPStatus.FORBIDDEN

    async def _ask(self, api_version: str, kind: str, spec: dict[str, Any]) -> dict[str, Any]:
        body = {"apiVersion": api_version, "kind": kind, "spec": spec}
        reply = await self._create(f"/apis/{api_version}/{kind.lower()}s", body)
        return reply.get("status") or {}

    def _remember(self, key: bytes, verdict: HTTPStatus) -> None:
        self._verdicts.pop(key, None)
        if len(self._verdicts) >= MAX_VERDICTS:
            # Refusals expire sooner, so a run of bad tokens pushes out its own kind first.
            del self._verdicts[min(self._verdicts, key=lambda other: self._verdicts[other][1])]
        seconds = ALLOWED_SECONDS if verdict is HTTPStatus.OK else REFUSED_SECONDS
        self._verdicts[key] = verdict, self._clock() + seconds
