"""The hash chain, and adding events to it.

An event gets its link after it has committed, so no writer waits for the chain and none that commits late is missed.
A link's hash covers all before it and takes no key, so that a checkpoint outlives any key. Its seal is the keyed part.
"""

import hashlib
import hmac
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import exists, func, literal, select

from clawplane.control.background import alongside, repeat
from clawplane.control.plane import Plane
from clawplane.store.database import Database, Row
from clawplane.store.tables import audit_chain, audit_unsealed

GENESIS = bytes(32)
BATCH = 2000
SEAL_SECONDS = 1


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @property
    def id(self) -> str:
        return self.seal(b"key id").hex()[:16]

    def seal(self, link_hash: bytes) -> bytes:
        return hmac.digest(self.secret, link_hash, "sha256")


def keys_of(plane: Plane) -> list[Key]:
    """The first seals. Each is bound to the Installation, so that another one's chain does not pass for this one's."""
    purpose = f"audit chain\0{plane.installation_id}".encode()
    secrets = plane.audit_secrets or [plane.auth.secret]
    return [Key(hmac.digest(secret.strip().encode(errors="surrogateescape"), purpose, "sha256")) for secret in secrets]


def link_hash(previous: bytes, position: int, event_id: str, digest: bytes, sealed_at: datetime) -> bytes:
    """Stored links and kept checkpoints depend on this, so it can never change."""
    moment = sealed_at.astimezone(UTC).isoformat(timespec="microseconds")
    return hashlib.sha256(f"v1 {previous.hex()} {position} {digest.hex()} {moment} {event_id}".encode()).digest()


async def head(db: Database) -> Row | None:
    return await db.first(select(audit_chain).order_by(audit_chain.c.position.desc()).limit(1))


async def seal(plane: Plane) -> bool:
    """Link one batch of the events that wait, and tell whether more may be waiting."""
    db, key = plane.db, keys_of(plane)[0]
    if not await db.scalar(select(exists().select_from(audit_unsealed))):
        return False
    async with db.transaction():
        await db.take_turn("audit chain")
        waiting, last = await _take_batch(db), await head(db)
        position, previous = (last.position, last.hash) if last else (0, GENESIS)
        now, key_id, links = plane.now(), key.id, []
        for event in (event for event in waiting if not event.linked):
            position += 1
            previous = link_hash(previous, position, event.event_id, event.digest, now)
            link = {"position": position, "event_id": event.event_id, "digest": event.digest, "sealed_at": now}
            links.append(link | {"hash": previous, "key_id": key_id, "seal": key.seal(previous)})
        if links:
            await db.execute(audit_chain.insert(), links)
    return len(waiting) == BATCH


async def _take_batch(db: Database) -> list[Row]:
    oldest = select(audit_unsealed.c.seq).order_by(audit_unsealed.c.seq).limit(literal(BATCH, literal_execute=True))
    taken = audit_unsealed.delete().where(audit_unsealed.c.seq == func.any(func.array(oldest.scalar_subquery())))
    rows = taken.returning(audit_unsealed).cte()
    # An event that was deleted and inserted again waits a second time. Its first link stands.
    linked = select(audit_chain.c.position).where(audit_chain.c.event_id == rows.c.event_id).scalar_subquery()
    found = await db.all(select(rows, linked.label("linked")).order_by(rows.c.seq.desc()))
    return sorted({row.event_id: row for row in found}.values(), key=lambda row: row.seq)


def sealing(plane: Plane) -> AbstractAsyncContextManager[None]:
    """Keep the chain current for the length of the block. This is the API's job: a worker has no key."""

    async def catch_up() -> None:
        while await seal(plane):
            pass

    return alongside(repeat(catch_up, SEAL_SECONDS, failure_event="audit.seal-failed"))
