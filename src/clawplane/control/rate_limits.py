"""Rate limits that hold across processes and restarts."""

import math
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import case
from sqlalchemy.dialects.postgresql import insert

from clawplane.control.errors import rate_limited
from clawplane.control.plane import Plane
from clawplane.store.tables import rate_limits


@dataclass(frozen=True)
class Excess:
    uses: int
    retry_after: int


@dataclass(frozen=True)
class RateLimit:
    """At most `uses` in the `seconds` that follow the first."""

    name: str
    uses: int
    seconds: int
    code: str = "RATE_LIMITED"
    message: str = "Too many attempts. Wait, then try again."

    async def spend(self, plane: Plane, *who: str) -> Excess | None:
        now = plane.now()
        fresh = insert(rate_limits).values(
            key=self._key(plane, *who), uses=1, resets_at=now + timedelta(seconds=self.seconds)
        )
        running = rate_limits.c.resets_at > now
        uses, resets_at = await plane.db.one(
            fresh.on_conflict_do_update(
                index_elements=[rate_limits.c.key],
                set_={
                    "uses": case((running, rate_limits.c.uses + 1), else_=1),
                    "resets_at": case((running, rate_limits.c.resets_at), else_=fresh.excluded.resets_at),
                },
            ).returning(rate_limits.c.uses, rate_limits.c.resets_at)
        )
        return Excess(uses - self.uses, math.ceil((resets_at - now).total_seconds())) if uses > self.uses else None

    async def require(self, plane: Plane, *who: str) -> None:
        """Spend one use, or answer 429."""
        if excess := await self.spend(plane, *who):
            raise rate_limited(self.code, self.message, excess.retry_after)

    async def refund(self, plane: Plane, *who: str) -> None:
        spent = rate_limits.update().filter_by(key=self._key(plane, *who)).where(rate_limits.c.uses > 0)
        await plane.db.execute(spent.values(uses=rate_limits.c.uses - 1))

    async def reset(self, plane: Plane, *who: str) -> None:
        await plane.db.execute(rate_limits.delete().filter_by(key=self._key(plane, *who)))

    def _key(self, plane: Plane, *who: str) -> str:
        # Hashed, because people type passwords into the email field.
        return plane.auth.sign("rate limit", self.name, *who).hex()


async def forget_lapsed(plane: Plane) -> None:
    await plane.db.execute(rate_limits.delete().where(rate_limits.c.resets_at < plane.now()))
