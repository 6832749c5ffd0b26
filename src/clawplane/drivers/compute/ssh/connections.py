"""Connections to one host. Each serves one step or one caller, so a new key or a lost host shows at once."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import asyncssh

from clawplane.contracts import DependencyUnavailableError, NotReadyError, TransientDependencyError
from clawplane.credential_files import read_pem
from clawplane.documents import DocumentError, read_text
from clawplane.drivers.compute.ssh.options import Connection, Host

MAX_STEPS = 4
"""At once on one host. So a host that hangs holds few of the worker's lanes."""
PAUSE_SECONDS = 3

_MAX_HANDSHAKES = 4  # sshd drops connections when ten have yet to authenticate, and the API has its own four
_KEEPALIVE_SECONDS = 5


class Line:
    def __init__(self, settings: Connection, host: Host) -> None:
        self.name = host.address if host.port == 22 else f"{host.address} (port {host.port})"
        self._settings, self._host = settings, host
        self._handshakes = asyncio.Semaphore(_MAX_HANDSHAKES)
        self._steps = 0
        self._outage: str | None = None
        self._next_try = 0.0

    @asynccontextmanager
    async def connected(self, *, for_step: bool) -> AsyncIterator[asyncssh.SSHClientConnection]:
        if for_step and self._steps >= MAX_STEPS:
            raise NotReadyError(f"Waiting for a turn on the host {self.name}.")
        self._steps += for_step
        try:
            async with self._handshakes:
                connection = await self._connect()
            try:
                yield connection
            finally:
                connection.close()
        finally:
            self._steps -= for_step

    def lost(self, how: str) -> TransientDependencyError:
        return TransientDependencyError(f"The host {self.name} {how}.", code="SSH_HOST_UNREACHABLE")

    async def _connect(self) -> asyncssh.SSHClientConnection:
        patience = self._settings.connect_timeout_seconds
        if self._outage:  # one caller finds out whether it is back, and the rest do not wait for that
            if time.monotonic() < self._next_try:
                raise self.lost(self._outage)
            self._next_try = time.monotonic() + patience
        try:
            connection = await self._dial(patience)
        except asyncssh.HostKeyNotVerifiable:
            self._outage = None
            raise DependencyUnavailableError(
                f"The key of the host {self.name} is not the one in ssh.knownHostsFile, so nothing was sent to it. "
                "If you know why it changed, put the new key in that file.",
                code="SSH_HOST_KEY_MISMATCH",
            ) from None
        except asyncssh.PermissionDenied:
            self._outage = None
            raise DependencyUnavailableError(
                f"The host {self.name} does not let root in with ssh.identityFile. Add it to root's authorized_keys.",
                code="SSH_ACCESS_DENIED",
            ) from None
        except TimeoutError:
            self._outage = f"did not answer in {patience} s"
            self._next_try = time.monotonic() + PAUSE_SECONDS
            raise self.lost(self._outage) from None
        except (OSError, asyncssh.Error) as error:
            self._outage = None  # a refusal costs nobody any time
            reason = "its name is unknown, or sshd is not running" if isinstance(error, OSError) else "SSH failed"
            raise self.lost(f"cannot be reached: {reason}") from None
        self._outage = None
        return connection

    async def _dial(self, patience: int) -> asyncssh.SSHClientConnection:
        """With nothing of the user's own SSH set-up: no config, no agent and no other key."""
        key, known_hosts = await asyncio.to_thread(read_keys, self._settings)
        async with asyncio.timeout(patience):
            return await asyncssh.connect(
                self._host.address,
                self._host.port,
                username=self._host.user,
                client_keys=key,
                known_hosts=known_hosts,
                config=None,
                agent_path=None,
                gss_host=None,
                x509_trusted_certs=None,
                preferred_auth="publickey",
                keepalive_interval=_KEEPALIVE_SECONDS,
            )


def read_keys(settings: Connection) -> tuple[list[asyncssh.SSHKeyPair], asyncssh.SSHKnownHosts]:
    try:
        key = asyncssh.import_private_key(read_pem(Path(settings.identity_file)))
        certificate = Path(f"{settings.identity_file}-cert.pub")  # where OpenSSH looks
        certified = asyncssh.import_certificate(read_text(certificate)) if certificate.exists() else None
        pairs = asyncssh.load_keypairs([(key, certified) if certified else key])
    except (DocumentError, OSError, ValueError):
        raise _unusable("identityFile", "a private key with no passphrase") from None
    try:
        return list(pairs), asyncssh.import_known_hosts(read_text(Path(settings.known_hosts_file)))
    except (DocumentError, ValueError):
        raise _unusable("knownHostsFile", "host keys, as ssh-keyscan prints them") from None


def _unusable(field: str, content: str) -> DependencyUnavailableError:
    message = f"ssh.{field} must name a file that this process can read, and that holds {content}."
    return DependencyUnavailableError(message, code="SSH_FILE_UNUSABLE")
