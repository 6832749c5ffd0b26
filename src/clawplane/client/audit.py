"""The audit log: reading its events, and checking its chain."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from clawplane.client.errors import ApiError, InputError, UnreachableError, tolerate
from clawplane.client.transport import Query, Transport, to_wire
from clawplane.documents import read_document
from clawplane.schemas.audit import (
    AuditFeed,
    AuditFilter,
    Checkpoint,
    Entry,
    ExportFormat,
    Fault,
    UnknownKey,
    Verification,
)
from clawplane.schemas.installation import Installation
from clawplane.schemas.problems import problems_in

FOLLOW_SECONDS = 1.0
MAX_FAULTS = 100


class AuditLog:
    """The events of the Installation, or of one Namespace. Get one from `Client.audit_log`."""

    def __init__(self, transport: Transport, parent: str) -> None:
        self._transport = transport
        self._path = f"{parent}/audit-events"

    def events(self, wanted: AuditFilter | None = None, *, page_size: int = 500) -> AsyncGenerator[Entry, None]:
        """Newest first."""
        return self._transport.pages(self._path, Entry, {**_query(wanted), "limit": page_size})

    async def feed(self, wanted: AuditFilter | None = None, *, after: int | None = None) -> AuditFeed:
        query = {**_query(wanted), "after": None if after is None else str(after)}  # a 0 would be left out
        return await self._transport.call("GET", f"{self._path}/feed", AuditFeed, query=query)

    async def follow(
        self, wanted: AuditFilter | None = None, *, after: int | None = None, interval_seconds: float = FOLLOW_SECONDS
    ) -> AsyncGenerator[AuditFeed, None]:
        """Page after page, without end. Once it has begun, it outlasts a restart of the server, with an empty page."""
        page = await self.feed(wanted, after=after)
        while True:
            yield page
            if page.caught_up:
                await asyncio.sleep(interval_seconds)
            try:
                page = await self.feed(wanted, after=page.position)
            except (ApiError, UnreachableError) as error:
                if isinstance(error, ApiError) and error.status not in (502, 503, 504):
                    raise
                page = AuditFeed(events=[], position=page.position, caught_up=True)

    def export(self, format: ExportFormat, wanted: AuditFilter | None = None) -> AsyncGenerator[bytes, None]:
        """The file, oldest event first, in pieces. One that breaks off raises `UnreachableError`."""
        return self._transport.download(f"{self._path}/export", {**_query(wanted), "format": format})


@dataclass
class Report:
    links: int = 0
    sealed_late: int = 0
    fault_count: int = 0
    faults: list[Fault] = field(default_factory=list)
    """The first `MAX_FAULTS`."""
    unknown_keys: list[UnknownKey] = field(default_factory=list)
    """Only what no checkpoint vouches for."""

    @property
    def status(self) -> Literal["intact", "broken", "unverified"]:
        return "broken" if self.fault_count else "unverified" if self.unknown_keys else "intact"

    def add_faults(self, faults: Sequence[Fault]) -> None:
        self.fault_count += len(faults)
        self.faults += faults[: MAX_FAULTS - len(self.faults)]

    def add_unknown(self, stretch: UnknownKey) -> None:
        if self.unknown_keys and self.unknown_keys[-1].key_id == stretch.key_id:
            stretch = stretch.model_copy(update={"first": self.unknown_keys.pop().first})
        self.unknown_keys.append(stretch)


class AuditChain:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def checkpoint(self, position: int | None = None) -> Checkpoint:
        """By default, of the whole log as it is now."""
        query = {"position": position}
        return await self._transport.call("GET", "/audit-chain/checkpoint", Checkpoint, query=query)

    async def verify(self, checkpoints: Sequence[Checkpoint] = ()) -> Report:
        """Check every event, and that the log still begins with all that each checkpoint stands for."""
        report, vouched, cursor = Report(), 0, None
        for checkpoint in checkpoints:
            if fault := await self._compare(checkpoint):
                report.add_faults([fault])
            else:
                vouched = max(vouched, checkpoint.position)
        while True:
            page = await self._transport.request(
                "GET", "/audit-chain/verification", Verification, query={"cursor": cursor}
            )
            report.links += page.data.links
            report.sealed_late += page.data.sealed_late
            report.add_faults(page.data.faults)
            for stretch in page.data.unknown_keys:
                if stretch.last > vouched:
                    report.add_unknown(stretch.model_copy(update={"first": max(stretch.first, vouched + 1)}))
            if not (cursor := page.next_cursor):
                return report

    async def _compare(self, kept: Checkpoint) -> Fault | None:
        with tolerate(404):
            present = await self.checkpoint(kept.position)
            if present.hash == kept.hash:
                return None
            await self._require_own(kept)
            return Fault(kind="rewritten", position=kept.position, message="The log differs from the checkpoint's.")
        await self._require_own(kept)
        return Fault(kind="cut", position=kept.position, message="The log no longer has the checkpoint's link.")

    async def _require_own(self, kept: Checkpoint) -> None:
        here = await self._transport.call("GET", "/installation", Installation)
        if kept.installation_id != here.id:
            raise InputError(f"A checkpoint is of the Installation {kept.installation_id}, and this is {here.id}.")


def read_checkpoint(path: Path) -> Checkpoint:
    document = read_document(path)
    match document.value:
        case {"kind": "ClawplaneAuditCheckpoint", "version": int(version)} if version > 1:
            raise InputError(f"{document.where()}: is of version {version}, from a later release. Upgrade Clawplane.")
        case {"kind": "ClawplaneAuditCheckpoint"}:
            try:
                return Checkpoint.model_validate(document.value, extra="ignore")
            except ValidationError as error:
                problem = problems_in(error, document.value)[0]
                raise InputError(f"{document.where(problem.path)}: {problem.field} {problem.message}.") from None
    raise InputError(f"{document.where()}: is not a checkpoint. `clawplane audit checkpoint` makes one.")


def _query(wanted: AuditFilter | None) -> Query:
    return to_wire(wanted) if wanted else {}
