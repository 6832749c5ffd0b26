"""The snapshot store of `up`."""

from sqlalchemy import func, select

from clawplane.control.snapshots.records import READY
from clawplane.control.snapshots.stores import DirectoryStore
from clawplane.control.snapshots.vault import Vault
from clawplane.local.directory import DataDirectory
from clawplane.local.keys import keys_in
from clawplane.local.terminal import warn
from clawplane.store.database import Database
from clawplane.store.tables.snapshots import snapshots


async def local_vault(db: Database, directory: DataDirectory) -> Vault:
    """A lost key is no reason to keep the Agents down, so it gives a warning."""
    key_file = directory.snapshot_key
    vault = Vault(DirectoryStore(directory.snapshots), keys_in(key_file))
    if locked := await db.scalar(select(func.count()).where(READY, snapshots.c.key_id.not_in(vault.key_ids))):
        warn(f"{key_file} lacks the key to {locked} of the snapshots. Add the old key from a backup, as its last line.")
    return vault
