"""A real S3 server, seaweedfs, with authentication and one bucket."""

import asyncio
import json
import secrets
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from clawplane.testing.waiting import until
from tests.support.background import in_background
from tests.support.network import free_port
from tests.support.programs import program
from tests.support.relay import relay

BUCKET = "agents"
LISTENERS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


class S3:
    """Its users come through a relay, which an outage closes. Its own methods work throughout."""

    def __init__(self, host, port, relay_port, key_id, key):
        self.secret = {
            "S3_BUCKET": BUCKET,
            "S3_ENDPOINT": f"http://{host}:{relay_port}",
            "S3_ACCESS_KEY_ID": key_id,
            "S3_SECRET_ACCESS_KEY": key,
        }
        self._environment = {
            "RCLONE_CONFIG": "/dev/null",
            "RCLONE_S3_PROVIDER": "Other",
            "RCLONE_S3_ENDPOINT": f"http://127.0.0.1:{port}",
            "RCLONE_S3_ACCESS_KEY_ID": key_id,
            "RCLONE_S3_SECRET_ACCESS_KEY": key,
        }
        self._route = partial(asyncio.open_connection, "127.0.0.1", port), host, relay_port
        self._relay = ExitStack()

    def files(self, prefix=""):
        """The sorted paths, from the top of the bucket, of the files in the folder `prefix`."""
        folder = f"{prefix.strip('/')}/".lstrip("/")
        listing = self.rclone("lsjson", "-R", "--files-only", "--no-modtime", "--no-mimetype", f":s3:{BUCKET}/{folder}")
        return sorted(folder + entry["Path"] for entry in json.loads(listing))

    def read(self, path):
        """The file's bytes."""
        return self.rclone("cat", "--error-on-no-transfer", f":s3:{BUCKET}/{path}")

    def write(self, path, content):
        self.rclone("rcat", f":s3:{BUCKET}/{path}", stdin=content.encode() if isinstance(content, str) else content)

    def rclone(self, *arguments, stdin=b""):
        command = [program("rclone"), *arguments]
        done = subprocess.run(command, env=self._environment, input=stdin, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    @contextmanager
    def outage(self):
        """Open connections are cut, and new ones refused."""
        self.close()
        try:
            yield
        finally:
            self.open()

    def open(self):
        self._relay.enter_context(in_background(relay(*self._route)))

    def close(self):
        self._relay.close()


@contextmanager
def s3_server(host="127.0.0.1"):
    relay_port, ports = free_port(), {name: free_port() for name in LISTENERS}
    key_id, key = secrets.token_hex(10), secrets.token_hex(20)
    identity = {"name": "tests", "credentials": [{"accessKey": key_id, "secretKey": key}], "actions": ["Admin"]}
    with tempfile.TemporaryDirectory(prefix="s3-") as folder, ExitStack() as stack:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        log = Path(folder, "log")
        server = subprocess.Popen(
            [program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
             "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0",
             "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
             "-filer.localSocket=filer.sock", *(f"-{name}={port}" for name, port in ports.items())],
            env={"HOME": folder},
            cwd=folder, stdout=stack.enter_context(log.open("wb")), stderr=subprocess.STDOUT,
        )  # fmt: skip
        stack.callback(server.wait)
        stack.callback(server.kill)
        until(lambda: server.poll() is not None or _listens(ports["s3.port"]), seconds=90)
        assert server.poll() is None, log.read_text()
        s3 = S3(host, ports["s3.port"], relay_port, key_id, key)
        s3.rclone("mkdir", f":s3:{BUCKET}")
        s3.open()
        stack.callback(s3.close)
        yield s3


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
