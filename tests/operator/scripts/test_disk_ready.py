import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.network import free_port


class Readiness(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(self.server.status if self.path == "/readyz" else 404)
        self.end_headers()


@pytest.fixture
def gateway():
    with HTTPServer(("127.0.0.1", 0), Readiness) as server:
        server.status = 200
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_ready_needs_the_disk_and_the_gateway(pod, gateway):
    port = gateway.server_port
    assert pod.run("disk-ready.mjs", pod.root, 1, port) == ""
    assert f"needs {2**40 + 1} KiB" in pod.run("disk-ready.mjs", pod.root, 2**50 + 1, port, status=1)
    assert "is not writable" in pod.run("disk-ready.mjs", pod.root / "missing", 1, port, status=1)
    gateway.status = 503
    assert "status 503" in pod.run("disk-ready.mjs", pod.root, 1, port, status=1)
    assert "ECONNREFUSED" in pod.run("disk-ready.mjs", pod.root, 1, free_port(), status=1)


def test_a_gateway_that_never_answers_is_not_ready(pod):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "within 3 seconds" in pod.run("disk-ready.mjs", pod.root, 1, silent.getsockname()[1], status=1)
