"""Azure workload identity: a Pod's projected token is traded for an Entra token, which is the database's password."""

import asyncio
import threading
import time
from pathlib import Path

import aiohttp
import psycopg

from clawplane.credential_files import read_token
from clawplane.documents import UnusableFileError

PUBLIC_CLOUD = "login.microsoftonline.com"
TIMEOUT_SECONDS = 10
RENEW_SECONDS = 300  # before a token expires
_RESOURCES = {
    PUBLIC_CLOUD: "ossrdbms-aad.database.windows.net",
    "login.microsoftonline.us": "ossrdbms-aad.database.usgovcloudapi.net",
    "login.chinacloudapi.cn": "ossrdbms-aad.database.chinacloudapi.cn",
}


class TokenError(psycopg.OperationalError):
    """To every caller, an outage of the database. The message is ours, and safe to show."""


class WorkloadIdentity:
    """A `Password`: call it from a thread that runs no event loop."""

    def __init__(self, authority: str, tenant_id: str, client_id: str, assertion_file: Path) -> None:
        self._url = f"https://{authority}/{tenant_id}/oauth2/v2.0/token"
        self._form = {
            "grant_type": "client_credentials",
            "client_id": client_id,
            "scope": f"https://{_RESOURCES.get(authority, _RESOURCES[PUBLIC_CLOUD])}/.default",
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        }
        self._assertion_file = assertion_file
        self._lock = threading.Lock()
        self._token, self._expires_at = "", 0.0

    def __call__(self) -> str:
        with self._lock:
            if time.time() > self._expires_at - RENEW_SECONDS:
                try:
                    self._token, self._expires_at = asyncio.run(self._exchange(self._assertion()))
                except TokenError:
                    if time.time() > self._expires_at:
                        raise
            return self._token

    def _assertion(self) -> str:
        """Read each time, because the kubelet replaces it."""
        try:
            return read_token(self._assertion_file)
        except UnusableFileError as error:
            raise TokenError(f"AZURE_FEDERATED_TOKEN_FILE {error.reason}") from None

    async def _exchange(self, assertion: str) -> tuple[str, float]:
        form = self._form | {"client_assertion": assertion}
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS)) as session,
                session.post(self._url, data=form, allow_redirects=False) as response,
            ):
                answer = await response.json()
            if response.status != 200:
                code = int(answer["error_codes"][0])
                raise TokenError(f"Microsoft Entra refused the workload identity, with AADSTS{code}")
            return str(answer["access_token"]), time.time() + int(answer["expires_in"])
        except (aiohttp.ClientError, TimeoutError, LookupError, TypeError, ValueError):
            raise TokenError("Microsoft Entra gave no token") from None
