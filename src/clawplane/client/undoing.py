"""Taking back what a command has made, when it cannot finish."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from clawplane.client.errors import ClientError, tolerate
from clawplane.client.polling import Progress
from clawplane.client.root import NamespaceClient


@dataclass(frozen=True)
class Made:
    """Each thing is in use by those made after it."""

    _namespace: NamespaceClient
    _removals: list[tuple[str, Callable[[], Awaitable[object]]]] = field(default_factory=list)
    """The command that would remove each, and a function that does."""

    def snapshot(self, id: str) -> None:
        self._removals.append((f"snapshot delete {id}", partial(self._namespace.snapshots.delete, id)))

    def secret(self, id: str) -> None:
        self._removals.append((f"secret delete {id}", partial(self._namespace.secrets.delete, id)))

    def configuration(self, id: str) -> None:
        self._removals.append((f"configuration delete {id}", partial(self._namespace.configurations.delete, id)))

    def agent(self, id: str) -> None:
        self._removals.append((f"agent delete {id} --wait", partial(self._delete_agent, id)))

    async def remove(self, progress: Progress) -> list[str]:
        """Returns the commands for what is left."""
        if self._removals:
            progress("Removing what was made")
        while self._removals:
            try:
                with tolerate(404):
                    await self._removals[-1][1]()
            except ClientError:
                break
            self._removals.pop()
        return [f"clawplane {command}" for command, _ in reversed(self._removals)]

    async def _delete_agent(self, id: str) -> None:
        handle = await self._namespace.agent(id)
        await self._namespace.agents.delete(id)
        await handle.wait_until_deleted()


@asynccontextmanager
async def all_or_nothing(namespace: NamespaceClient, progress: Progress = lambda _: None) -> AsyncIterator[Made]:
    """If the block fails, what it noted is removed. The error then says how to remove whatever could not be."""
    made = Made(namespace)
    try:
        yield made
    except BaseException as error:
        if left := await made.remove(progress):
            cause = error if isinstance(error, ClientError) else "The command was interrupted."
            raise ClientError(f"{cause} To remove what it made, run: {'; '.join(left)}") from error
        raise
