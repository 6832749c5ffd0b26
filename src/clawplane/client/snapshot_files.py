"""A snapshot as a file under a passphrase, which never leaves this machine."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from pydantic import ValidationError

from clawplane.client.errors import InputError
from clawplane.client.snapshots import Snapshots
from clawplane.files import replacing
from clawplane.schemas.snapshots import Snapshot, SnapshotUpload
from clawplane.snapshots.sealing import SealError, seal, unseal
from clawplane.streams import CHUNK_BYTES

MIN_PASSPHRASE = 12


async def export_snapshot(snapshots: Snapshots, snapshot_id: str, path: Path, passphrase: str) -> Snapshot:
    """`path` is replaced only by a whole file, which only its owner can read."""
    if len(passphrase) < MIN_PASSPHRASE:
        raise InputError(f"The passphrase needs at least {MIN_PASSPHRASE} characters.")
    snapshot = await snapshots.get(snapshot_id)
    about = SnapshotUpload.model_construct(
        openclaw_version=snapshot.openclaw_version,
        agent_name=snapshot.agent_name,
        caller_id=snapshot.caller_id,
        draft=await snapshots.draft(snapshot_id),
    )
    try:
        with replacing(path) as file:
            async with aclosing(snapshots.download(snapshot_id)) as archive:
                async for piece in seal(archive, passphrase, about.model_dump_json().encode()):
                    await asyncio.to_thread(file.write, piece)
            await asyncio.to_thread(os.fsync, file)  # so that the last flush holds up no other task
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except SealError as error:
        raise InputError(f"Snapshot {snapshot_id} {error}.") from None
    return snapshot


async def import_snapshot(snapshots: Snapshots, path: Path, passphrase: str) -> Snapshot:
    """If any part of the file is missing or altered, nothing is kept."""
    try:
        async with aclosing(_pieces(path)) as pieces:
            label, archive = await unseal(pieces, passphrase)
            return await snapshots.upload(SnapshotUpload.model_validate_json(label, extra="ignore"), archive)
    except SealError as error:
        raise InputError(f"{path} {error}.") from None
    except ValidationError:
        raise InputError(f"{path} does not say which release of OpenClaw its state is from.") from None


async def _pieces(path: Path) -> AsyncGenerator[bytes, None]:
    try:
        with path.open("rb") as file:
            while piece := await asyncio.to_thread(file.read, CHUNK_BYTES):
                yield piece
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
