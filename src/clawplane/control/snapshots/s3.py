"""A store in an S3 bucket.

A snapshot is a folder of numbered parts. A multipart upload that a crash cut short could not be listed, and would be
billed for until someone noticed.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError, NotFoundError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from clawplane.control.snapshots.stores import StoreFullError, StoreUnavailableError
from clawplane.credential_files import read_token
from clawplane.documents import UnusableFileError
from clawplane.streams import in_chunks

if TYPE_CHECKING:
    from obstore.store import S3Credential

PART_BYTES = 4 * 1024 * 1024
_FULL = ("QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "507 Insufficient Storage")


@dataclass(frozen=True, kw_only=True)
class BucketStore:
    bucket: str
    region: str
    endpoint: str | None
    prefix: str | None
    access_key_id_path: Path
    secret_access_key_path: Path

    async def put(self, name: str, content: AsyncIterable[bytes]) -> None:
        client, numbers = await asyncio.to_thread(self._connect), count()
        async for part in in_chunks(content, PART_BYTES):
            with _bucket_errors():
                await client.put_async(_part(name, next(numbers)), part, use_multipart=False)

    async def get(self, name: str) -> AsyncGenerator[bytes, None]:
        client = await asyncio.to_thread(self._connect)
        for number in count():
            with _bucket_errors():
                try:
                    found = await client.get_async(_part(name, number))
                except (FileNotFoundError, NotFoundError):
                    return
                if found.meta["size"] > PART_BYTES:  # not what was written, and the reader finds the rest missing
                    return
                part = bytes(await found.bytes_async())
            yield part

    async def delete(self, name: str) -> None:
        client = await asyncio.to_thread(self._connect)
        with _bucket_errors():
            async for page in client.list_async(name):
                for part in page:
                    await client.delete_async(part["path"])

    def _connect(self) -> S3Store:
        """The files are read each time, so a new key needs no restart. What is set here, no `AWS_*` variable can be."""
        try:
            key_id, key = read_token(self.access_key_id_path), read_token(self.secret_access_key_path)
        except UnusableFileError as error:
            raise StoreUnavailableError(f"A file of the snapshot bucket's access key {error.reason}.") from None
        endpoint = (self.endpoint or f"https://s3.{self.region}.amazonaws.com").rstrip("/")

        def credential() -> "S3Credential":
            return {"access_key_id": key_id, "secret_access_key": key, "expires_at": None}

        with _bucket_errors():
            return S3Store(
                self.bucket,
                prefix=self.prefix,
                region=self.region,
                endpoint=endpoint,
                aws_endpoint_url_s3=endpoint,
                skip_signature=False,
                virtual_hosted_style_request=False,
                credential_provider=credential,
                client_options={"allow_http": endpoint.startswith("http:"), "timeout": timedelta(minutes=2)},
                retry_config={"max_retries": 3},
            )


def _part(name: str, number: int) -> str:
    return f"{name}/{number:06}"


@contextmanager
def _bucket_errors() -> Iterator[None]:
    """The library's messages quote URLs and replies, which are not a tenant's to see."""
    try:
        yield
    except (BaseError, OSError) as error:
        if any(sign in str(error) for sign in _FULL):
            raise StoreFullError from None
        match error:
            case PermissionDeniedError() | UnauthenticatedError() | PermissionError():
                cause = "refused the access key"
            case NotFoundError() | FileNotFoundError():
                cause = "does not exist"
            case _:
                cause = "cannot be reached, or refused the request"
        raise StoreUnavailableError(f"The snapshot bucket {cause}. Check snapshots.s3 in the Installation.") from None
