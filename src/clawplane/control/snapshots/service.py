"""Asking for, listing, uploading, downloading and deleting snapshots."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from sqlalchemy import ColumnElement, func, select
from starlette.responses import Response, StreamingResponse
from starlette.types import Send

from clawplane.contracts import DriverError
from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.agents.visibility import is_readable
from clawplane.control.errors import conflict, not_found
from clawplane.control.http import inputs
from clawplane.control.http.call import Call, Reply
from clawplane.control.logs import log
from clawplane.control.namespaces import service as namespaces
from clawplane.control.snapshots import identities, records, taking, transfer
from clawplane.schemas.snapshots import Snapshot, SnapshotDraft, SnapshotQuery, SnapshotUpload
from clawplane.store.database import Row
from clawplane.store.tables.snapshots import snapshots

TAR = "application/x-tar"
MAX_BY_HAND = 100
"""Of each Agent's manual snapshots, and of each Namespace's uploads."""


async def take(call: Call) -> Snapshot:
    """The Agent goes on serving. The snapshot is `pending` until the worker has stored it."""
    async with call.db.transaction():
        agent = await agents.get_writable(call, "edit")
        records.require_available(call.plane)
        served = await taking.last_run(call.plane, agent.id)
        if served is None:
            raise conflict("The Agent has never served here, so it has no state. Deploy it first.")
        await _require_room(call, "This Agent", snapshots.c.agent_id == agent.id, snapshots.c.reason == "manual")
        row = await taking.request(call.plane, agent, served, "manual", call.caller.principal_id)
        await call.record(call.resource("agent", agent.id), snapshotId=row.id)
    return records.render(row)


async def list_all(call: Call, query: SnapshotQuery) -> Reply[list[Snapshot]]:
    """Newest first: those of the Agents that the caller may read."""
    await namespaces.get(call.db, call.namespace_id)
    light = select(*(column for column in snapshots.c if column is not snapshots.c.draft))
    guard = func.coalesce(snapshots.c.agent_id, snapshots.c.namespace_id)
    readable = await is_readable(call, guard, snapshots.c.namespace_id == call.namespace_id)
    return await rows.page(call, snapshots, query, records.render, readable, select_from=light, newest_first=True)


async def read(call: Call) -> Snapshot:
    """It needs `agent:read` on the snapshot's Agent."""
    row, caller_id = await records.get(call, call["snapshotId"], "read"), call.caller.principal_id
    return records.render(row).model_copy(update={"caller_id": (row.former_ids or {}).get(caller_id, caller_id)})


async def read_draft(call: Call) -> SnapshotDraft | None:
    """It needs `agent:administer` on the snapshot's Agent."""
    row = await records.get(call, call["snapshotId"], "administer")
    return SnapshotDraft.model_validate(row.draft) if row.draft else None


async def delete(call: Call) -> None:
    """It needs `agent:administer` on the snapshot's Agent. One that is pending is cancelled."""
    row = await records.get(call, call["snapshotId"], "administer")
    async with call.db.transaction():
        if not await records.remove(call.db, snapshots.c.id == row.id):
            raise conflict("A deploy is restoring this snapshot. Wait for that to end.")
        await call.record(records.guard(call.namespace_id, row), snapshotId=row.id)


async def export(call: Call) -> Response:
    """The tar archive, in the clear. It needs `agent:administer` on the snapshot's Agent."""
    row = await records.get(call, call["snapshotId"], "administer")
    records.require_ready(row)
    await call.record(records.guard(call.namespace_id, row), kind="access", snapshotId=row.id)
    archive = transfer.read(call.plane, row)
    first = await anext(archive)  # most faults show here, while they can still be answered
    return _Download(row, first, archive)


async def begin_upload(call: Call, body: SnapshotUpload) -> Snapshot:
    """The snapshot is `pending` until its archive has been sent, and is dropped if that does not begin soon."""
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        records.require_available(call.plane)
        await _require_room(call, "This Namespace", snapshots.c.reason == "upload")
        about = {
            "openclaw_version": body.openclaw_version,
            "agent_name": body.agent_name,
            "draft": body.draft and body.draft.model_dump(mode="json"),
            "former_ids": await identities.claimed(call, body.caller_id),
        }
        row = await records.add(call.plane, call.namespace_id, "upload", call.caller.principal_id, **about)
        await call.record(records.guard(call.namespace_id, row), snapshotId=row.id)
    return records.render(row)


async def upload(call: Call) -> Snapshot:
    """An uncompressed tar with `.openclaw/` at its top. If it is refused, the snapshot is dropped."""
    row = await rows.find(call.db, snapshots, call.namespace_id, call["snapshotId"])
    if row is None or (row.reason, row.created_by) != ("upload", call.caller.principal_id):
        raise not_found(f"Your upload {call['snapshotId']}")
    if row.status != "pending":
        raise conflict("This snapshot has its archive already. Begin another upload.")
    try:
        inputs.check_media_type(call.request, TAR)
        inputs.check_declared_length(call.request, records.vault_of(call.plane).max_bytes)
        return records.render(await transfer.write(call.plane, row, call.request.stream(), call.db.transaction))
    except Exception:
        await records.remove(call.db, snapshots.c.id == row.id, records.PENDING)
        raise


class _Download(StreamingResponse):
    """A fault after the first byte leaves the reply unfinished, so the server cuts the connection."""

    def __init__(self, snapshot: Row, first: bytes, rest: AsyncGenerator[bytes, None]) -> None:
        headers = {
            "content-length": str(snapshot.size_bytes),
            "content-disposition": f'attachment; filename="{snapshot.id}.tar"',
        }
        super().__init__(transfer.resumed(first, rest), headers=headers, media_type=TAR)
        self._rest = rest

    async def stream_response(self, send: Send) -> None:
        async with aclosing(self._rest):
            try:
                await super().stream_response(send)
            except DriverError as error:
                log.error("snapshots.export-failed", code=error.code, message=error.message)


async def _require_room(call: Call, owner: str, *which: ColumnElement[bool]) -> None:
    kept = snapshots.c.namespace_id == call.namespace_id, snapshots.c.status != "failed", *which
    if await call.db.scalar(select(func.count()).where(*kept)) >= MAX_BY_HAND:
        raise conflict(f"{owner} has {MAX_BY_HAND} such snapshots, which is the limit. Delete one first.")
