"""`list`, `get`, `create`, `update` and `delete`, written once for every kind that a Namespace holds."""

from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import App, Parameter

from clawplane.cli.arguments import BodyFile, read_body
from clawplane.cli.output import Columns
from clawplane.cli.session import Session
from clawplane.client import NamespaceClient

ALL_VERBS = ("list", "get", "create", "update", "delete")
Reference = Annotated[str, Parameter(name="ID", help="An ID, or the name of a Secret or a Preset.")]


def resource_commands(
    kind: str,
    collection_of: Callable[[NamespaceClient], Any],
    columns: Columns,
    *,
    verbs: tuple[str, ...] = ALL_VERBS,
    get_columns: Columns | None = None,
    reference_type: Any = Reference,
) -> App:
    async def list_(*, session: Session) -> None:
        """List those that you may read."""
        session.show(await collection_of(await session.namespace()).list(), columns)

    async def get(reference: reference_type, /, *, session: Session) -> None:
        """Show one."""
        session.show(await collection_of(await session.namespace()).get(reference), get_columns or columns)

    async def create(*, file: BodyFile, session: Session) -> None:
        """Create one from a file."""
        body = read_body(file)
        session.show(await collection_of(await session.namespace()).create(body), columns)

    async def update(reference: reference_type, /, *, file: BodyFile, session: Session) -> None:
        """Change one from a file."""
        body = read_body(file)
        session.show(await collection_of(await session.namespace()).update(reference, body), columns)

    async def delete(reference: reference_type, /, *, session: Session) -> None:
        """Delete one."""
        collection = collection_of(await session.namespace())
        await collection.delete(resource_id := await collection.id_of(reference))
        session.show_deleted(kind, resource_id)

    app = App(name=kind)
    commands: tuple[Callable[..., Any], ...] = list_, get, create, update, delete
    for verb, command in zip(ALL_VERBS, commands, strict=True):
        if verb in verbs:
            app.command(command, name=verb)
    return app
