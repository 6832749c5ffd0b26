"""Every kind of file that a user writes: a clean sample, and the function through which the product reads it."""

import asyncio
import io
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import asyncssh
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from clawplane.cli import channels, snapshots
from clawplane.cli.arguments import read_body
from clawplane.cli.terminal import CommandError
from clawplane.client import InputError
from clawplane.client.agent_file import AgentSpec, read_agent_files
from clawplane.client.audit import read_checkpoint
from clawplane.client.key_file import read_key_file
from clawplane.contracts import DependencyUnavailableError
from clawplane.credential_files import read_token, trusting
from clawplane.documents import STDIN, DocumentError
from clawplane.drivers.compute.ssh import connections
from clawplane.drivers.compute.ssh.options import Connection
from clawplane.drivers.github import app
from clawplane.drivers.github.files import BadFileError, read_as
from clawplane.drivers.github.registry import read_registry
from clawplane.drivers.secret.postgres import KeyFileError, read_keys
from clawplane.importing.config_files import read_config
from clawplane.importing.dotenv import parse_dotenv
from clawplane.importing.origin import Origin
from clawplane.kube.api import CredentialsError, connect
from clawplane.local.directory import generated
from clawplane.local.errors import StartError
from clawplane.operator.manifests import read_manifests
from clawplane.server import repository_broker
from clawplane.server.installation import pins, read_installation
from clawplane.server.settings import SettingError
from clawplane.server.settings.repository_broker import _ConfigFile
from tests.server.installation_files import MANUAL, write_installation
from tests.support.repositories import BACKEND, registry

EXAMPLES = Path(__file__).parents[2] / "examples"
KEY = "hunter2-0123456789abcdef"
"""No message may repeat it."""
REFUSALS = (
    *(DocumentError, InputError, CommandError, SettingError, BadFileError, CredentialsError),
    *(KeyFileError, pins.PackageError, StartError, DependencyUnavailableError),
)
"""Each of these reaches the user as one line."""


@dataclass(frozen=True)
class Kind:
    name: str
    sample: str
    read: Callable[[Path], object]
    """Gives what can be compared."""

    @property
    def is_document(self):
        return self.name.endswith((".yaml", ".json", ".json5"))


def run(coroutine):
    """Unlike `asyncio.run`, it leaves the other tests their event loop."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(coroutine)


def _json(value):
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _beside(path, name, text):
    (file := path.with_name(name)).write_text(text)
    return file


def _from_standard_input(path):
    with path.open("rb") as file, patch.object(sys, "stdin", io.TextIOWrapper(file)):
        return read_body(STDIN)


def _agent(**fields):
    return AgentSpec.from_dict({"name": "a", "model": {"id": "acme/large"}} | fields)


def _manifests(path):
    found = read_manifests([path])
    return [(each.spec, each.refusals, found.findings(each)) for each in found.resources]


def _presets(path):
    return read_installation(write_installation(path.parent, {"presets.files": [path.name]}), production=True).presets


def _kubeconfig(path):
    async def load():
        async with connect(path) as api:
            return await api._addressed("/version", {})

    return run(load())


def _ssh(identity, known_hosts):
    pairs, hosts = connections.read_keys(Connection(identity_file=str(identity), known_hosts_file=str(known_hosts)))
    return [pair.public_data for pair in pairs], [key.public_data for key in hosts.match("host", "", None)[0]]


AGENT = """\
name: café
model:
  id: acme/large-1
  baseUrl: https://models.example.com/v1
  api: openai-completions
  key: {secret: acme}
  price: {input: 3, output: 1.5}
budget: {usd: 20, per: month}
labels: {team: ops}
channels:
  telegram: {botToken: {secret: bot}, people: [12345]}
plugins: [diffs]
workspace:
  SOUL.md: |
    Be brief.
    Be kind.
config:
  tools: {deny: [browser]}
"""
KUBECONFIG = f"""\
apiVersion: v1
kind: Config
current-context: here
clusters:
  - name: one
    cluster: {{server: "https://cluster.example.com"}}
contexts:
  - name: here
    context: {{cluster: one, user: me}}
users:
  - name: me
    user: {{token: {KEY}}}
"""
CHECKPOINT = {
    "kind": "ClawplaneAuditCheckpoint",
    "version": 1,
    "installationId": "ins_1",
    "position": 7,
    "hash": "sha256:" + "ab" * 32,
    "sealedAt": "2026-01-31T09:00:00.000Z",
}
PRESET = {"name": "café", "template": {"configuration": {"values": {"tools": {"deny": ["browser"]}}}}}
BROKER = {"gateway": {"listen": "0.0.0.0:8443"}, "backend": {"kind": "github-app-registry", "backendId": BACKEND}}


def _authority():
    """A certificate, and its key as GitHub gives an App's."""
    key, name, now = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=test"), datetime.now(UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now)
    certificate = draft.add_extension(x509.BasicConstraints(True, None), critical=True).sign(key, SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    return certificate.public_bytes(Encoding.PEM).decode(), private.decode()


def kinds():
    ed25519 = asyncssh.generate_private_key("ssh-ed25519")
    identity = ed25519.export_private_key().decode()
    known_hosts = f"# from ssh-keyscan\nhost {ed25519.export_public_key().decode()}"
    certified = ed25519.generate_user_certificate(ed25519, "me").export_certificate().decode()
    certificate, certificate_key = _authority()

    def ssh_certificate(path):
        return _ssh(_beside(path, "id", identity), _beside(path, "hosts", known_hosts))

    def tls(certificate_path, key_path):
        return repository_broker._following(certificate_path, key_path).protocol  # it checks that they are a pair

    return [
        Kind("agents.yaml", AGENT, lambda path: read_agent_files([path])),
        Kind("model-key", f"{KEY}\n", lambda path: _agent(model={"id": "a/b", "key": {"file": str(path)}}).keys),
        Kind("SOUL.md", "Be brief.\nBe café.\n", lambda path: _agent(files={"SOUL.md": {"file": str(path)}}).files),
        Kind("body.json", _json({"name": "café", "value": KEY}), read_body),
        Kind("standard-input.yaml", f"name: café\nvalue: {KEY}\n", _from_standard_input),
        Kind("service-key.json", _json({"data": {"key": KEY}}), read_key_file),
        Kind("checkpoint.json", _json(CHECKPOINT), read_checkpoint),
        Kind("passphrase", f"{KEY} café\n", lambda path: snapshots._passphrase(path, twice=False)),
        Kind("bot-token", f"{KEY}\n", lambda path: channels._read("--bot-token-from", f"file:{path}")),
        Kind("occ.yaml", MANUAL, lambda path: read_installation(path, production=True).drivers),
        Kind("preset.json", _json(PRESET), _presets),
        Kind("drivers.txt", "# reviewed\nacme-iam==1.0 \\\n  --hash=sha256:00\n", pins._requirements),
        Kind("registry.json", _json(registry("ns_a")), lambda path: read_registry(path, BACKEND)),
        Kind("broker.json", _json(BROKER), lambda path: read_as(_ConfigFile, path)),
        Kind("instance.yaml", (EXAMPLES / "operator/minimal.yaml").read_text(), _manifests),
        Kind("kubeconfig.yaml", KUBECONFIG, _kubeconfig),
        Kind(
            "openclaw.json5",
            "// mine\n{\n  ui: {name: 'café'},\n  tools: {deny: ['browser',]},\n}\n",
            lambda path: read_config(Origin.of_folder(path.parent), path)[0],
        ),
        Kind(
            ".env",
            f"# mine\nKEY={KEY}\nexport NOTE='café\nau lait'\n",
            lambda path: parse_dotenv(Origin.of_folder(path.parent).read(path))[0],
        ),
        Kind("token", f"{KEY}\n", read_token),
        Kind("secret.key", f"{'ab' * 32}\n{'cd' * 32}  # the old one\n", read_keys),
        Kind("auth-secret", f"{'ab' * 32}\n", generated),
        Kind("app.pem", certificate_key, lambda path: app.read_key(path).thumbprint()),
        Kind("ca.pem", certificate, lambda path: trusting(path).get_ca_certs()),
        Kind("tls.crt", certificate, lambda path: tls(path, _beside(path, "key", certificate_key))),
        Kind("tls.key", certificate_key, lambda path: tls(_beside(path, "crt", certificate), path)),
        Kind("id_ed25519", identity, lambda path: _ssh(path, _beside(path, "hosts", known_hosts))),
        Kind("id-cert.pub", certified, ssh_certificate),
        Kind("known_hosts", known_hosts, lambda path: _ssh(_beside(path, "key", identity), path)),
    ]
