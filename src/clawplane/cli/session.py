"""What a command that talks to a server is given: a client, a Namespace and a way to print."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from cyclopts import Parameter
from pydantic import BaseModel, ValidationError

from clawplane.cli.options import Options
from clawplane.cli.output import Columns, Row, render
from clawplane.cli.terminal import CommandError, one_line, say
from clawplane.client import AgentClient, Client, ClientError, NamespaceClient
from clawplane.client.discovery import LocalPlane, all_local, find_local, is_running
from clawplane.client.key_file import KeyFile, read_key_file
from clawplane.client.root import DEFAULT_TIMEOUT_SECONDS
from clawplane.client.saved_logins import SavedLogin, find_login, latest_login
from clawplane.client.transport import origin_of, to_wire
from clawplane.documents import DocumentError
from clawplane.schemas.problems import problems_in

T = TypeVar("T")


@Parameter(parse=False)
@dataclass(frozen=True)
class Session:
    options: Options

    @cached_property
    def client(self) -> Client:
        """Made when first used, so that a fault in a file is reported even with no server."""
        url, key = self.url, self._key()
        return Client(
            url,
            key.key,
            key_namespace_id=key.namespace_id,
            timeout_seconds=self.timeout_seconds,
            ca_bundle=self.trusted_bundle,
        )

    @cached_property
    def url(self) -> str:
        """The server that is named, or else the `up` that runs here, or else that of the latest login."""
        if self.options.url:
            return origin_of(self.options.url)
        # A service key is never sent to a server that only a login names.
        if found := self._local or (None if self.options.service_key_file else latest_login()):
            return found.url
        raise CommandError("No server was found. Start one with `clawplane up`, or name one with --url or OCC_URL.")

    @cached_property
    def saved_login(self) -> SavedLogin | None:
        saved = find_login(self.url)
        return None if saved and saved.is_local != is_running(self.url) else saved

    @property
    def timeout_seconds(self) -> int:
        text = self.options.timeout_seconds or str(DEFAULT_TIMEOUT_SECONDS)
        if not (text.isdecimal() and len(text) < 10 and int(text) > 0):
            raise CommandError("--timeout-seconds or OCC_TIMEOUT_SECONDS must be a whole number above 0.")
        return int(text)

    @property
    def ca_bundle(self) -> Path | None:
        return Path(self.options.ca_bundle) if self.options.ca_bundle else None

    @property
    def trusted_bundle(self) -> Path | None:
        """The one that is named, or else that of the login which this session acts under."""
        if self.ca_bundle or self.options.service_key_file:
            return self.ca_bundle
        return self.saved_login.ca_bundle if self.saved_login else None

    def _key(self) -> KeyFile:
        if self.options.service_key_file:
            return read_key_file(Path(self.options.service_key_file))
        if self.saved_login:
            return KeyFile(self.saved_login.data.key, None)
        if self._local:  # its key is for that `up` alone
            return read_key_file(self._local.service_key_file)
        raise CommandError(
            "A server named by --url or OCC_URL needs --service-key-file or OCC_SERVICE_KEY_FILE, or `clawplane login`."
        )

    @cached_property
    def _local(self) -> LocalPlane | None:
        return None if self.options.url else find_local()

    def check_still_running(self) -> None:
        """Call after a long pause: anyone may have taken the port of an `up` that has ended since."""
        if self._local and self._local not in all_local():
            raise CommandError("`clawplane up` or the development stack has stopped. Start it again.")

    async def namespace(self) -> NamespaceClient:
        return await self.client.namespace(self.options.namespace)

    async def agent(self, reference: str) -> AgentClient:
        return await (await self.namespace()).agent(reference)

    def show(self, result: BaseModel | Row | Sequence[BaseModel | Row], columns: Columns) -> None:
        data = [_row(item) for item in result] if isinstance(result, Sequence) else _row(result)
        say(render(data, columns, self.options.output))

    def show_deleted(self, kind: str, resource_id: str) -> None:
        if self.options.output == "table":
            say(one_line(f"Deleted {kind} {resource_id}."))
        else:
            self.show({"deleted": True, "kind": kind, "id": resource_id}, {})

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.close()


def run(options: Options, command: Callable[[Session], Awaitable[T]]) -> T:
    async def in_session() -> T:
        session = Session(options)
        try:
            return await command(session)
        finally:
            await session.close()

    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(in_session())
    except (ClientError, DocumentError) as error:
        raise CommandError(error) from None
    except ValidationError as error:  # a flag's value does not fit the request that it goes in
        field = error.errors()[0]["loc"][0]
        raise CommandError(f"{field} {problems_in(error, {})[0].message}.") from None


def _row(item: BaseModel | Row) -> Row:
    return to_wire(item) if isinstance(item, BaseModel) else item
