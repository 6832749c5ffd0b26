"""Lists a repository's tags over the OCI distribution API.

A tenant chooses the registry, so nothing in a reply is trusted, and no error quotes a reply or an exception.
"""

import asyncio
import json
import re
import ssl
from collections.abc import Collection
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from clawplane.operator.registry.logins import Login
from clawplane.operator.registry.repository import DOCKER_HUB, RegistryError, parse_repository
from clawplane.streams import read_at_most

PAGE_SIZE = 1000  # unasked, a registry may give far fewer at a time
MAX_PAGES = 100
MAX_TAGS = 50_000
MAX_MEBIBYTES = 8  # of all the replies to one listing
MAX_REDIRECTS = 5
MAX_SECONDS = 60  # for one listing
CONNECTIONS_PER_HOST = 16

_DOCKER_HUB_API = "registry-1.docker.io"
_REDIRECTS = (301, 302, 303, 307, 308)
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_TOKEN = re.compile(r"[!-~]+")
_SCHEME_OR_PARAMETER = re.compile(r'([\w-]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')
_CHECK_ADDRESS = "check that the repository names an OCI registry"
_ALLOW_PLAIN = "serve it over HTTPS, or have the operator's owner list it as a plain-HTTP registry"


def open_session() -> aiohttp.ClientSession:
    """Tenants share it, so it keeps no cookies, and only connections to the same host wait for each other."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, limit_per_host=CONNECTIONS_PER_HOST, ssl=ssl.create_default_context()),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "clawplane-operator", "Accept": "application/json"},
    )


async def list_tags(
    session: aiohttp.ClientSession, repository: str, login: Login | None = None, plain_http: Collection[str] = ()
) -> tuple[str, ...]:
    """All the tags, or `RegistryError`. `plain_http` holds each `host` or `host:port` as image names spell it."""
    try:
        async with asyncio.timeout(MAX_SECONDS):
            return await _Listing(session, repository, login, plain_http).tags()
    except _ListingError as error:
        reason = str(error)
    except TimeoutError:
        reason = f"the registry did not list its tags in {MAX_SECONDS} s; check it and the operator's network"
    except aiohttp.ClientConnectorCertificateError:
        reason = "the registry's certificate is not trusted; renew it, or add its CA to the operator's SSL_CERT_FILE"
    except aiohttp.ClientSSLError:
        reason = f"the registry does not speak TLS; {_ALLOW_PLAIN}"
    except ValueError:
        reason = f"an address of the registry is malformed; {_CHECK_ADDRESS}"
    except (aiohttp.ClientError, OSError) as error:
        reason = f"the registry cannot be reached ({type(error).__name__}); check its name and the operator's network"
    raise RegistryError(f"{repository}: {reason}")


class _ListingError(Exception):
    """A cause and its remedy."""


@dataclass(frozen=True)
class _Credential:
    """An `Authorization` header, and the one origin that may see it."""

    home: URL
    header: str = field(repr=False)


class _Listing:
    def __init__(
        self, session: aiohttp.ClientSession, repository: str, login: Login | None, plain_http: Collection[str]
    ) -> None:
        name = parse_repository(repository)
        listed = {host.lower() for host in plain_http}
        # A registry that the owner did not list may not point at those that are.
        self._plain = {_origin(URL(f"http://{host}")) for host in listed} if name.host in listed else set()
        host = _DOCKER_HUB_API if name.host == DOCKER_HUB else name.host
        self._url = URL(f"{'http' if self._plain else 'https'}://{host}/v2/{name.path}/tags/list?n={PAGE_SIZE}")
        self._scope = f"repository:{name.path}:pull"
        self._session = session
        self._login = login
        self._credential: _Credential | None = None
        self._bytes_left = MAX_MEBIBYTES * 2**20

    async def tags(self) -> tuple[str, ...]:
        tags: dict[str, None] = {}
        url = self._url
        for _ in range(MAX_PAGES):
            response, body = await self._page(url)
            page, known = _tags_in(body), len(tags)
            tags.update(dict.fromkeys(filter(_TAG.fullmatch, page)))
            if len(tags) > MAX_TAGS:
                break
            if link := response.links.get("next"):
                url = URL(link["url"])
                if _origin(url) != _origin(response.url):
                    raise _ListingError("the registry's next page is at another address; correct its public URL")
            elif len(page) == PAGE_SIZE and len(tags) > known:  # a registry may obey `n` and send no link
                url = self._url.update_query(last=page[-1])
            else:
                return tuple(tags)
        raise _ListingError(f"has more than {MAX_TAGS:,} tags or {MAX_PAGES} pages of them; delete old tags")

    async def _page(self, url: URL) -> tuple[aiohttp.ClientResponse, bytes]:
        response, body = await self._get(url, self._credential)
        # Any page may be challenged, as a token can expire between two. Only the registry itself gets an answer.
        if response.status == 401 and _origin(response.url) == _origin(self._url):
            self._credential = _Credential(self._url, await self._answer(response))
            response, body = await self._get(url, self._credential)
        if response.status != 200:
            raise self._refusal(response.status, "the registry")
        return response, body

    async def _answer(self, response: aiohttp.ClientResponse) -> str:
        challenges = _challenges(", ".join(response.headers.getall("WWW-Authenticate", ())))
        if "bearer" in challenges:
            return f"Bearer {await self._token(challenges['bearer'])}"
        if "basic" in challenges and self._login:
            return self._login.authorization()
        raise self._refusal(401, "the registry")

    async def _token(self, challenge: dict[str, str]) -> str:
        query = [("scope", scope) for scope in (challenge.get("scope") or self._scope).split()]
        if service := challenge.get("service"):
            query.append(("service", service))
        realm = URL(challenge.get("realm", "")).extend_query(query)
        credential = _Credential(realm, self._login.authorization()) if self._login else None
        response, body = await self._get(realm, credential)
        if response.status != 200:
            raise self._refusal(response.status, "the registry's token service")
        reply = _json_object(body)
        token = reply.get("token") or reply.get("access_token")
        if not isinstance(token, str) or not _TOKEN.fullmatch(token):
            raise _ListingError("the registry's token service gave no token; check the registry's realm")
        return token

    async def _get(self, url: URL, credential: _Credential | None) -> tuple[aiohttp.ClientResponse, bytes]:
        for _ in range(1 + MAX_REDIRECTS):
            if not url.host or url.user or url.password:
                raise aiohttp.InvalidURL(url)
            if url.scheme != "https" and _origin(url) not in self._plain:
                raise _ListingError(f"the registry names a token service or redirect without HTTPS; {_ALLOW_PLAIN}")
            headers = {}
            if credential and _origin(credential.home) == _origin(url):
                headers["Authorization"] = credential.header
            async with self._session.get(url, headers=headers, allow_redirects=False) as response:
                if response.status not in _REDIRECTS or "Location" not in response.headers:
                    return response, await self._read(response) if response.status == 200 else b""
                url = url.join(URL(response.headers["Location"]))
        raise _ListingError(f"the registry redirects more than {MAX_REDIRECTS} times; {_CHECK_ADDRESS}")

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        if (body := await read_at_most(response.content.iter_any(), self._bytes_left)) is None:
            raise _ListingError(f"the registry's answer is larger than {MAX_MEBIBYTES} MiB; delete old tags")
        self._bytes_left -= len(body)
        return body

    def _refusal(self, status: int, server: str) -> _ListingError:
        match status:
            case 401 | 403 if not self._login:  # many registries say the same of a repository that does not exist
                cause, remedy = "wants a login", "check the name, and add a Secret for it to image.pullSecrets"
            case 401:
                cause, remedy = "refused the login", "check the name, and the Secret in image.pullSecrets"
            case 403:
                cause, remedy = "denied access", "let the login in image.pullSecrets pull this repository"
            case 404:
                cause, remedy = "knows no such repository", "check the name, and image.pullSecrets if it is private"
            case 429:
                cause, remedy = "limits the rate of requests", "wait, or raise autoUpdate.checkInterval"
            case _:
                cause, remedy = "failed", "check it if this lasts, as the operator will try again"
        return _ListingError(f"{server} {cause} (HTTP {status}); {remedy}")


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port


def _challenges(header: str) -> dict[str, dict[str, str]]:
    """Each scheme's parameters, from `Basic realm="a", Bearer realm="b",scope="c"`."""
    challenges: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for name, assigned, quoted, bare in _SCHEME_OR_PARAMETER.findall(header):
        if assigned:
            parameters[name.lower()] = bare or re.sub(r"\\(.)", r"\1", quoted)
        else:
            parameters = challenges[name.lower()] = {}
    return challenges


def _json_object(body: bytes) -> dict[str, object]:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def _tags_in(body: bytes) -> list[str]:
    match _json_object(body):
        case {"tags": None}:  # every tag has been deleted
            return []
        case {"tags": list(tags)} if all(isinstance(tag, str) for tag in tags):
            return tags
    raise _ListingError(f"the registry's answer is no list of tags; {_CHECK_ADDRESS}")
