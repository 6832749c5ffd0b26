"""Secret values in the control plane's own database, sealed under a key that is kept outside it."""

import hashlib
import os
from collections.abc import Mapping

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import exists, select

from clawplane.contracts import DependencyUnavailableError, SecretDriver, SecretRecord
from clawplane.store.database import Database
from clawplane.store.tables import secret_values

KEY_BYTES = 32
NONCE_BYTES = 12


class PostgresSecrets(SecretDriver):
    id = "secret-postgres"
    implementation = "clawplane/postgres"
    joins_transaction = True

    def __init__(self, db: Database, key: bytes) -> None:
        self._db = db
        self._cipher = AESGCM(key)
        self._key_id = hashlib.sha256(b"clawplane secret key id" + key).hexdigest()[:16]

    async def opens_every_value(self) -> bool:
        """False if the database holds values sealed under another key."""
        return not await self._db.scalar(select(exists().where(secret_values.c.key_id != self._key_id)))

    async def create(self, secret: SecretRecord, value: str) -> Mapping[str, str]:
        await self._db.execute(secret_values.insert().values(id=secret.id, **self._seal(secret, value)))
        return {}

    async def update(self, secret: SecretRecord, value: str) -> None:
        await self._db.execute(secret_values.update().filter_by(id=secret.id).values(self._seal(secret, value)))

    async def read(self, secret: SecretRecord) -> str:
        sealed = await self._db.scalar(select(secret_values.c.sealed).filter_by(id=secret.id))
        if sealed is None:
            raise DependencyUnavailableError(f"Secret {secret.id} has no stored value.")
        try:
            return self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], _owner(secret)).decode()
        except InvalidTag:
            raise DependencyUnavailableError(f"Secret {secret.id} was altered, or sealed under another key.") from None

    async def delete(self, secret: SecretRecord) -> None:
        await self._db.execute(secret_values.delete().filter_by(id=secret.id))

    def _seal(self, secret: SecretRecord, value: str) -> dict[str, str | bytes]:
        nonce = os.urandom(NONCE_BYTES)
        return {"key_id": self._key_id, "sealed": nonce + self._cipher.encrypt(nonce, value.encode(), _owner(secret))}


def _owner(secret: SecretRecord) -> bytes:
    """Bound into the ciphertext, so that a value copied to another row does not open."""
    return f"{secret.namespace_id}/{secret.id}".encode()
