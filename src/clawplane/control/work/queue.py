"""Claiming work, and each way of giving it back.

A lane has one claim at a time, which a unique index holds. A claim is a token and a lease: every write by its
holder needs both, so a worker that was frozen past its lease can change nothing. All times are the database's.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any
from uuid import UUID

from sqlalchemy import Executable, Interval, bindparam, case, exists, func, literal, null, select
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.exc import IntegrityError

from clawplane.control.work import repairs
from clawplane.control.work.items import NOW, Kind
from clawplane.schemas.deployments import DeploymentError
from clawplane.store.database import Database
from clawplane.store.tables import work

FIRST_RETRY_SECONDS = 1
LAST_RETRY_SECONDS = 300
MAX_RECOVERY_ROWS = 1000
CLAIM_RACES = 3

_RELEASED = {"claim_token": None, "lease_expires_at": None}
_HELD = work.c.claim_token == bindparam("token"), work.c.lease_expires_at > NOW
_LATER = NOW + bindparam("delay", type_=Interval)

# To build a statement costs more than to run it. An update also sets each column that is named in its parameters.
_FENCE = select(work.c.state).where(*_HELD).with_for_update(read=True, key_share=True)
_CHANGE = work.update().where(*_HELD)
_RENEW = _CHANGE.values(lease_expires_at=_LATER)
_REQUEUE = _CHANGE.values(state="queued", available_at=_LATER, attempted_at=NOW, **_RELEASED)
_FINISH = _CHANGE.values(reason=None, completed_at=NOW, **_RELEASED)


class LeaseLostError(Exception):
    """The item may be another worker's by now."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    key: str
    token: UUID
    kind: Kind
    lane: str
    namespace_id: str
    agent_id: str | None
    revision_id: str | None
    actor_id: str | None
    attempt: int
    checkpoint: str | None
    error: DeploymentError | None
    """Set if the item has failed, and this claim is for undoing it."""
    age: timedelta


@dataclass(frozen=True)
class Queue:
    db: Database
    max_attempts: int = 5
    lease: timedelta = timedelta(seconds=5)
    jitter: Callable[[], float] = random.random

    async def claim(self) -> Claim | None:
        for _ in range(CLAIM_RACES):
            try:
                row = await self.db.first(self._take_next)
            except IntegrityError:  # another worker took a different item of the same lane
                continue
            return _as_claim(row) if row else None
        return None

    async def renew(self, claim: Claim) -> None:
        await self._update(_RENEW, claim, delay=self.lease)

    async def fence(self, claim: Claim) -> None:
        """Call this first in a transaction. The lock keeps recovery away until the commit, but lets renewals by."""
        if await self.db.first(_FENCE, {"token": claim.token}) is None:
            raise LeaseLostError

    async def save_checkpoint(self, claim: Claim, checkpoint: str) -> None:
        await self._update(_CHANGE, claim, checkpoint=checkpoint)

    async def defer(self, claim: Claim, code: str, reason: str, delay: timedelta) -> None:
        """Wait for something, at no cost in attempts."""
        await self._update(
            _REQUEUE, claim, reason_code=code, reason=reason, delay=delay, attempt_count=claim.attempt - 1
        )

    async def retry(self, claim: Claim, code: str, reason: str) -> timedelta:
        delay = timedelta(seconds=backoff_ceiling(claim.attempt) * self.jitter())
        await self._update(_REQUEUE, claim, reason_code=code, reason=reason, delay=delay)
        return delay

    async def begin_undo(self, claim: Claim, error: DeploymentError) -> None:
        """Undoing gets attempts and a deadline of its own, and can be resumed by any worker."""
        undo = _REQUEUE.values(error=error.model_dump(mode="json"), attempt_count=0, phase_started_at=NOW)
        await self._update(undo, claim, reason_code=error.code, reason=error.message, delay=timedelta(0))

    async def succeed(self, claim: Claim, code: str) -> None:
        await self._update(_FINISH, claim, state="succeeded", reason_code=code)

    async def fail(self, claim: Claim, error: DeploymentError) -> None:
        outcome = {"reason_code": error.code, "error": error.model_dump(mode="json")}
        await self._update(_FINISH, claim, state="failed_permanent", **outcome)

    async def recover(self, limit: int = 100) -> int:
        """Requeue claims whose worker is gone. An item with no attempt left fails, by way of being undone."""
        if not 1 <= limit <= MAX_RECOVERY_ROWS:
            raise ValueError(f"Recovery takes 1 to {MAX_RECOVERY_ROWS} rows at a time.")
        return int(await self.db.scalar(self._requeue_stuck, {"rows": limit}))

    # An idle worker sends these two several times a second, so they are built once.
    @cached_property
    def _take_next(self) -> Executable:
        rival = work.alias()
        due = (
            select(work.c.idempotency_key)
            .where(work.c.state == literal("queued", literal_execute=True), work.c.available_at <= func.now())
            .where(work.c.attempt_count < self.max_attempts)
            .where(~exists().where(rival.c.lane == work.c.lane, rival.c.state == "claimed"))
            .order_by(work.c.available_at, work.c.created_at, work.c.idempotency_key)
            .limit(1)
            .with_for_update(skip_locked=True, of=work)
            .correlate(None)
        )
        return (
            work.update()
            .where(work.c.idempotency_key == due.scalar_subquery())
            .values(
                state="claimed",
                claim_token=func.gen_random_uuid(),
                lease_expires_at=NOW + self.lease,
                attempt_count=work.c.attempt_count + 1,
                # The time for which no worker was there is no fault of the work.
                phase_started_at=case((work.c.attempted_at.is_(None), NOW), else_=work.c.phase_started_at),
            )
            .returning(work, (NOW - work.c.phase_started_at).label("age"))
        )

    @cached_property
    def _requeue_stuck(self) -> Executable:
        claimed, spent = work.c.state == "claimed", work.c.attempt_count >= self.max_attempts
        stuck = (
            select(work.c.idempotency_key)
            .where((claimed & (work.c.lease_expires_at <= NOW)) | ((work.c.state == "queued") & spent))
            .limit(bindparam("rows"))
            .with_for_update(skip_locked=True)
            .cte("stuck")
            .prefix_with("MATERIALIZED")
        )
        code = case((claimed, "LEASE_EXPIRED"), else_="MAX_ATTEMPTS_EXHAUSTED")
        reason = case((claimed, "The worker stopped answering."), else_="Every attempt was used.")
        hopeless = spent & work.c.error.is_not(None)
        cause = func.jsonb_build_object("code", code, "message", reason, type_=JSONB)
        requeued = (
            work.update()
            .where(work.c.idempotency_key == stuck.c.idempotency_key)
            .values(
                state=case((hopeless, "failed_permanent"), else_="queued"),
                completed_at=case((hopeless, NOW), else_=null()),
                error=case((spent, func.coalesce(work.c.error, cause)), else_=work.c.error),
                attempt_count=case((spent, 0), else_=work.c.attempt_count),
                phase_started_at=case((spent, NOW), else_=work.c.phase_started_at),
                reason_code=code,
                reason=reason,
                attempted_at=NOW,
                **_RELEASED,
            )
            .returning(work.c.namespace_id, work.c.agent_id, work.c.reason_code)
            .cte("requeued")
        )
        lost = repairs.noting(requeued.c.namespace_id, requeued.c.agent_id, requeued.c.reason_code == "LEASE_EXPIRED")
        return select(func.count()).select_from(requeued).add_cte(lost.cte("noted"))

    async def _update(self, statement: Executable, claim: Claim, **values: Any) -> None:
        if (await self.db.execute(statement, {"token": claim.token, **values})).rowcount == 0:
            raise LeaseLostError


def backoff_ceiling(attempt: int) -> float:
    return min(LAST_RETRY_SECONDS, FIRST_RETRY_SECONDS * 2.0 ** min(attempt - 1, 32))


def _as_claim(row: Any) -> Claim:
    return Claim(
        key=row.idempotency_key,
        token=row.claim_token,
        kind=row.kind,
        lane=row.lane,
        namespace_id=row.namespace_id,
        agent_id=row.agent_id,
        revision_id=row.revision_id,
        actor_id=row.actor_id,
        attempt=row.attempt_count,
        checkpoint=row.checkpoint,
        error=DeploymentError.model_validate(row.error) if row.error else None,
        age=row.age,
    )
