"""Secret values in the control plane's own database, sealed under a key that is kept outside it."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import bindparam, exists, select, union_all

from clawplane.contracts import DependencyUnavailableError, SecretDriver, SecretRecord
from clawplane.documents import UnusableFileError, read_text
from clawplane.store.database import Database, Row
from clawplane.store.tables import provider_credentials, secret_values, secrets, webhooks

NONCE_BYTES = 12
_BY_ID = select(secret_values).filter_by(id=bindparam("id"))


class KeyFileError(Exception):
    """Reads on from the file's name."""


def read_keys(path: Path) -> list[bytes]:
    """One key on each line. A `#` starts a comment."""
    try:
        lines = [line.partition("#")[0].strip() for line in read_text(path).split("\n")]
    except UnusableFileError as error:
        raise KeyFileError(error.reason) from None
    if not any(lines) or not all(re.fullmatch("([0-9a-fA-F]{64})?", line) for line in lines):
        raise KeyFileError("must hold 64 hex digits on each line, as `openssl rand -hex 32` prints them")
    return [bytes.fromhex(line) for line in lines if line]


class PostgresSecrets(SecretDriver):
    id = "secret-postgres"
    implementation = "clawplane/postgres"
    joins_transaction = True

    def __init__(self, db: Database, key: bytes, *other_keys: bytes) -> None:
        """The first key seals, and any opens."""
        self._db = db
        self._key_id = _id_of(key)
        self._ciphers = {_id_of(each): AESGCM(each) for each in (key, *other_keys)}

    async def opens_every_value(self) -> bool:
        """False if the database holds values sealed under a key that this Driver lacks."""
        return not await self._db.scalar(select(exists().where(secret_values.c.key_id.not_in(self._ciphers))))

    async def reseal(self) -> int:
        """Move every value to the first key, and count them. It is safe beside running processes, and to repeat."""
        tables = secrets, provider_credentials, webhooks
        owners = union_all(*(select(each.c.id, each.c.namespace_id, each.c.name) for each in tables)).subquery()
        stale = select(owners).join(secret_values, owners.c.id == secret_values.c.id)
        count, unopened = 0, []
        for row in await self._db.all(stale.where(secret_values.c.key_id != self._key_id)):
            secret = SecretRecord(id=row.id, namespace_id=row.namespace_id, name=row.name)
            async with self._db.transaction():
                if stored := await self._db.first(select(secret_values).filter_by(id=secret.id).with_for_update()):
                    try:
                        await self.update(secret, self._open(secret, stored))
                        count += 1
                    except DependencyUnavailableError:
                        unopened.append(secret.id)
        if unopened:
            raise DependencyUnavailableError(
                f"No key opens {', '.join(unopened[:10])}. The rest were resealed. Update or delete those Secrets."
            )
        return count

    async def create(self, secret: SecretRecord, value: str) -> Mapping[str, str]:
        await self._db.execute(secret_values.insert().values(id=secret.id, **self._seal(secret, value)))
        return {}

    async def update(self, secret: SecretRecord, value: str) -> None:
        await self._db.execute(secret_values.update().filter_by(id=secret.id).values(self._seal(secret, value)))

    async def read(self, secret: SecretRecord) -> str:
        stored = await self._db.first(_BY_ID, {"id": secret.id})
        if stored is None:
            raise DependencyUnavailableError(f"Secret {secret.id} has no stored value.")
        return self._open(secret, stored)

    async def delete(self, secret: SecretRecord) -> None:
        await self._db.execute(secret_values.delete().filter_by(id=secret.id))

    def _seal(self, secret: SecretRecord, value: str) -> dict[str, str | bytes]:
        nonce = os.urandom(NONCE_BYTES)
        ciphertext = self._ciphers[self._key_id].encrypt(nonce, value.encode(), _owner(secret))
        return {"key_id": self._key_id, "sealed": nonce + ciphertext}

    def _open(self, secret: SecretRecord, stored: Row) -> str:
        nonce, ciphertext = stored.sealed[:NONCE_BYTES], stored.sealed[NONCE_BYTES:]
        try:
            return self._ciphers[stored.key_id].decrypt(nonce, ciphertext, _owner(secret)).decode()
        except (KeyError, InvalidTag):
            raise DependencyUnavailableError(f"Secret {secret.id} was altered, or sealed under another key.") from None


def _id_of(key: bytes) -> str:
    return hashlib.sha256(b"clawplane secret key id" + key).hexdigest()[:16]


def _owner(secret: SecretRecord) -> bytes:
    """Bound into the ciphertext, so that a value copied to another row does not open."""
    return f"{secret.namespace_id}/{secret.id}".encode()
