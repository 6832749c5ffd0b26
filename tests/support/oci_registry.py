"""Debian's docker-registry, with stand-ins for two things that it lacks.

Version 2.8 gives all tags at once, and checks tokens but issues none. So `page_size` and `tokens` put a relay in front,
which pages as the OCI distribution specification says and issues the JSON Web Tokens that the registry documents.
"""

import ctypes
import hashlib
import json
import shutil
import socket
import ssl
import subprocess
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import aiohttp
from aiohttp import web
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from yarl import URL

from tests.support.background import in_background
from tests.support.certificates import self_signed
from tests.support.needs import need
from tests.support.network import free_port

SERVICE = "test-registry"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


@dataclass
class Registry:
    address: str
    certificate: Path
    """What to trust when `tls` is set. Its key also signs the tokens."""
    key: Path
    login: tuple[str, str] | None
    tokens: bool
    behind_relay: str
    """The URL of docker-registry itself."""

    def push(self, repository, *tags):
        """Give the tags to an image without layers. `repository` may start with the registry's address."""
        name = repository.removeprefix(f"{self.address}/")
        config = b'{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": []}}'
        digest = f"sha256:{hashlib.sha256(config).hexdigest()}"
        descriptor = {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest, "size": len(config)}
        manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": descriptor, "layers": []})
        authorization = f"Bearer {self.token(name, 'pull', 'push')}" if self.tokens else self.basic
        opener = build_opener(
            ProxyHandler({}), HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate))
        )

        def send(method, url, body=b"", media_type="application/octet-stream"):
            headers = {"Content-Type": media_type, "Authorization": authorization}
            with opener.open(Request(url, body, headers, method=method), timeout=30) as response:
                return response.headers

        upload = send("POST", f"{self.behind_relay}/v2/{name}/blobs/uploads/")["Location"]
        send("PUT", f"{upload}&digest={digest}", config)
        for tag in tags:
            send("PUT", f"{self.behind_relay}/v2/{name}/manifests/{tag}", manifest.encode(), MANIFEST_TYPE)

    @property
    def basic(self):
        return "Basic " + b64encode(":".join(self.login).encode()).decode() if self.login else ""

    def token(self, name, *actions):
        chain = [b64encode(ssl.PEM_cert_to_DER_cert(self.certificate.read_text())).decode()]
        access = [{"type": "repository", "name": name, "actions": actions}]
        claims = {"iss": SERVICE, "aud": SERVICE, "exp": int(time.time()) + 300, "access": access}
        signed = b".".join(_unpadded(json.dumps(part).encode()) for part in ({"alg": "ES256", "x5c": chain}, claims))
        key = serialization.load_pem_private_key(self.key.read_bytes(), None)
        halves = decode_dss_signature(key.sign(signed, ec.ECDSA(hashes.SHA256())))
        return (signed + b"." + _unpadded(b"".join(each.to_bytes(32) for each in halves))).decode()


@contextmanager
def oci_registry(host="127.0.0.1", *, port=None, login=None, tokens=False, page_size=None, tls=False):
    """`host` is an IPv4 address, `login` a name and password. With `tokens` and no login, anyone gets a token."""
    need(shutil.which("docker-registry"), "docker-registry is missing: install Debian's package of that name")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="oci-registry-")))
        certificate, key = self_signed(folder, host)
        scheme, port, relayed = "https" if tls else "http", port or free_port(), tokens or page_size
        backend = URL(f"http://127.0.0.1:{free_port()}" if relayed else f"{scheme}://{host}:{port}")
        registry = Registry(f"{host}:{port}", certificate, key, login, tokens, str(backend))
        config = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": backend.authority}}
        if backend.scheme == "https":
            config["http"]["tls"] = {"certificate": str(certificate), "key": str(key)}
        if tokens:
            trust = {"service": SERVICE, "issuer": SERVICE, "rootcertbundle": str(certificate)}
            config["auth"] = {"token": {"realm": f"{scheme}://{registry.address}/token", **trust}}
        elif login:
            (folder / "htpasswd").write_text(f"{login[0]}:{_bcrypt(login[1])}\n")
            config["auth"] = {"htpasswd": {"realm": SERVICE, "path": str(folder / "htpasswd")}}
        stack.enter_context(_serving(folder, config, backend))
        if relayed:
            stack.enter_context(in_background(_relay(registry, host, port, page_size, tls)))
        yield registry


@contextmanager
def _serving(folder, config, url):
    (folder / "config.yml").write_text(json.dumps(config))
    command = [shutil.which("docker-registry"), "serve", folder / "config.yml"]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, env={}) as process:
        try:
            # `until` starts an event loop, which an async test cannot do on its own thread.
            deadline = time.monotonic() + 30
            while not _listens(url):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.02)
                assert process.returncode is None, (folder / "log").read_text()
                assert time.monotonic() < deadline, "docker-registry did not start listening"
            yield
        finally:
            process.kill()


def _listens(url):
    with socket.socket() as probe:
        return probe.connect_ex((url.host, url.port)) == 0


@asynccontextmanager
async def _relay(registry, host, port, page_size, tls):
    async def issue(request):
        given = request.headers.get("Authorization", "")
        if request.query["service"] != SERVICE or given not in ("", registry.basic):
            raise web.HTTPUnauthorized
        # A caller without rights is no error: it gets a token that grants nothing.
        actions = ["pull"] if given == registry.basic else []
        return web.json_response({"token": registry.token(request.query["scope"].split(":")[1], *actions)})

    async def forward(request):
        url = registry.behind_relay + request.path
        async with session.request(request.method, url, headers=request.headers) as reply:
            if not (page_size and reply.ok and request.path.endswith("/tags/list")):
                return web.Response(status=reply.status, headers=reply.headers, body=await reply.read())
            listing = await reply.json()
        size = min(int(request.query.get("n", page_size)), page_size)
        rest = sorted(tag for tag in listing["tags"] if tag > request.query.get("last", ""))
        more = {"Link": f'<{request.path}?n={size}&last={rest[size - 1]}>; rel="next"'} if len(rest) > size else {}
        return web.json_response(listing | {"tags": rest[:size]}, headers=more)

    app = web.Application()
    app.add_routes([web.get("/token", issue), web.get("/v2/{rest:.*}", forward)])
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(registry.certificate, registry.key)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    async with aiohttp.ClientSession() as session:
        try:
            await web.TCPSite(runner, host, port, ssl_context=context if tls else None).start()
            yield
        finally:
            await runner.cleanup()


def _bcrypt(password):
    """The only hash that the registry's htpasswd file may hold."""
    crypt = ctypes.CDLL("libcrypt.so.1").crypt
    crypt.restype = ctypes.c_char_p
    return crypt(password.encode(), b"$2b$04$" + b"." * 22).decode()


def _unpadded(data):
    return urlsafe_b64encode(data).rstrip(b"=")
