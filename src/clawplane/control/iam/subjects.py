"""Finding a person, a Group or a ServicePrincipal by what people call them, and describing them that way."""

from typing import Any

from sqlalchemy import ColumnElement, Select, func, select

from clawplane.control.errors import invalid_field
from clawplane.control.plane import Plane
from clawplane.schemas.delegation import Subject, SubjectKind
from clawplane.store.database import Row
from clawplane.store.tables import accounts, subjects

IS_GROUP = (subjects.c.kind == "group") & subjects.c.namespace_id.is_(None)
IS_PERSON = subjects.c.kind == "principal"


def described(plane: Plane) -> Select[*tuple[Any, ...]]:
    """Rows for `render`."""
    name = func.coalesce(accounts.c.name, subjects.c.name, subjects.c.id)
    signs_in = (accounts.c.id == subjects.c.subject) & (subjects.c.issuer == plane.issuer)
    columns = select(subjects.c.id, subjects.c.seq, subjects.c.kind, name.label("name"), accounts.c.email)
    return columns.outerjoin_from(subjects, accounts, signs_in)


def render(row: Row) -> Subject:
    kind: SubjectKind = "person" if row.kind == "principal" else row.kind
    return Subject(subject_id=row.id, subject_kind=kind, name=row.name, email=row.email)


async def find(plane: Plane, *where: ColumnElement[bool]) -> Subject | None:
    """Inside a transaction, the subject cannot be deleted until the commit."""
    wanted = described(plane).where(*where).order_by(subjects.c.seq).limit(1)
    row = await plane.db.first(wanted.with_for_update(read=True, key_share=True, of=subjects))
    return render(row) if row else None


async def person(plane: Plane, email: str) -> Subject:
    if found := await find(plane, accounts.c.email == email):
        return found
    raise invalid_field("email", "must be the email of an account. An administrator can create one")


async def group(plane: Plane, name: str) -> Subject:
    if found := await find(plane, IS_GROUP, subjects.c.name == name):
        return found
    raise invalid_field("group", "must be the name of a Group. An administrator can create one")
