"""`serve repository-broker`: the one process that holds the GitHub App's key."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from pathlib import Path

import aiohttp

from clawplane.control.logs import log
from clawplane.control.repositories.sessions import announce_broker
from clawplane.credential_files import presenting, read_pem
from clawplane.documents import DocumentError
from clawplane.drivers.github.app import GitHubApp
from clawplane.proxy.repositories.exchange import Broker
from clawplane.proxy.repositories.server import serving
from clawplane.proxy.repositories.tokens import Tokens
from clawplane.server.lifetime import LINGER_SECONDS, serve_until_signalled
from clawplane.server.listeners import listen_at
from clawplane.server.settings import SettingError
from clawplane.server.settings.repository_broker import BrokerProcess, read_broker
from clawplane.server.startup import blaming, open_database, require_installation

# GitHub is silent while it checks a large push.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=600)


def serve_broker(environment: Mapping[str, str]) -> None:
    serve_until_signalled(running_broker(read_broker(environment)))


@asynccontextmanager
async def running_broker(settings: BrokerProcess) -> AsyncIterator[Broker]:
    for warning in settings.warnings:
        log.warning("startup-warning", message=warning)
    tls, connector = _following(*settings.certificate), aiohttp.TCPConnector(ssl=settings.github_trust, limit=0)
    async with (
        aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar()) as http,
        open_database(settings.database, production=settings.production) as db,
    ):
        with listen_at(*settings.address, f"{settings.source}: gateway.listen") as listener:
            with blaming(settings.database):
                found = await require_installation(db)
                await announce_broker(db, settings.registry.current().backend_id, settings.origin)
            github = GitHubApp(http, settings.key, settings.github)
            broker = Broker(
                db=db,
                installation_id=found,
                registry=settings.registry,
                github=github,
                tokens=Tokens(github),
                profiles=settings.profiles,
                limits=settings.limits,
            )
            async with serving(broker, listener, tls):
                log.info("repository-broker.started", host=settings.address[0], port=settings.address[1])
                try:
                    yield broker
                finally:
                    await asyncio.sleep(LINGER_SECONDS if settings.production else 0)  # for the Service to notice


def _following(certificate: Path, key: Path) -> ssl.SSLContext:
    """A renewed certificate is served from the next connection on."""

    @lru_cache(maxsize=1)
    def load(_: tuple[int, int]) -> ssl.SSLContext:
        return presenting(read_pem(certificate), read_pem(key))

    def present() -> ssl.SSLContext:
        return load((certificate.stat().st_mtime_ns, key.stat().st_mtime_ns))

    def choose(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        with suppress(OSError, DocumentError):  # one of the two files may be ahead of the other
            connection.context = present()

    try:
        first = present()
    except (OSError, DocumentError):
        raise SettingError(
            f"{certificate} and {key} must hold a PEM certificate and its key, with no passphrase."
        ) from None
    first.sni_callback = choose
    return first
