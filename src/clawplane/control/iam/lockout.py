"""No change may leave the Installation with nobody who can sign in and administer it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import any_, literal, select

from clawplane.control.errors import conflict
from clawplane.control.plane import Plane
from clawplane.store.tables import accounts, bindings, memberships, roles, subjects


@asynccontextmanager
async def keeping_an_administrator(plane: Plane) -> AsyncIterator[None]:
    """A transaction, one at a time, that ends in 409 if it took away the last administrator."""
    async with plane.db.transaction():
        await plane.db.take_turn("administrators")
        before = await _standing(plane)
        yield
        if await _standing(plane) < before:
            raise conflict("That would lock out the last administrator. Make another person an administrator first.")


async def _standing(plane: Plane) -> tuple[bool, bool]:
    """Whether an enabled person administers the Installation, and whether one does so by a binding with no target.

    A binding on the Installation alone is worth less: its holder has nothing else to grant, so cannot name a successor.
    """
    groups = select(memberships.c.group_id).filter_by(principal_id=subjects.c.id, namespace_id=None).correlate(subjects)
    targets = await plane.db.all(
        select(bindings.c.resource_id)
        .distinct()
        .join(roles, roles.c.id == bindings.c.role_id)
        .join(subjects, (bindings.c.subject_id == subjects.c.id) | bindings.c.subject_id.in_(groups))
        .join(accounts, (accounts.c.id == subjects.c.subject) & (subjects.c.issuer == plane.issuer))
        .where(literal("installation:administer") == any_(roles.c.permissions), ~accounts.c.disabled)
        .where(bindings.c.namespace_id.is_(None), roles.c.namespace_id.is_(None))
        .where(bindings.c.resource_id.is_(None) | (bindings.c.resource_id == plane.installation_id))
    )
    return bool(targets), any(row.resource_id is None for row in targets)
