"""`serve api` and `serve worker`: starting, refusing to start, and stopping."""

import asyncio
import http.client
import json
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pytest
from starlette.responses import StreamingResponse

from clawplane.server.api import serving
from clawplane.testing.waiting import eventually, until
from tests.server.environments import api_variables, bootstrap_variables, worker_variables
from tests.server.installation_files import write_installation
from tests.support.api import Api
from tests.support.certificates import self_signed
from tests.support.network import free_port


class OldCluster(BaseHTTPRequestHandler):
    """Answers Compute's preflight. Any other call waits, as one does when a worker is stopped in mid-work."""

    def do_GET(self):
        if self.path.partition("?")[0] not in ("/version", "/api/v1/namespaces"):
            return self.server.closing.wait()
        self.send_response(200 if self.headers["authorization"] == "Bearer good" else 401)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"gitVersion": "v1.20.0", "items": [], "metadata": {}}')

    do_POST = do_PATCH = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def installation_file(tmp_path_factory):
    """Takes the token that the Drivers send."""
    certificate, key = self_signed(tmp_path_factory.mktemp("cluster"), "127.0.0.1")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    server = ThreadingHTTPServer(("127.0.0.1", 0), OldCluster)
    server.socket, server.closing = context.wrap_socket(server.socket, server_side=True), threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()

    def write(token="good"):
        folder = tmp_path_factory.mktemp("installation")
        cluster = {"server": f"https://127.0.0.1:{server.server_port}", "certificate-authority": str(certificate)}
        kubeconfig = {
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": {"token": token}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        chosen = {"mode": "kubeconfig", "kubeconfigPath": str(folder / "kubeconfig"), "context": "a"}
        drivers = ("compute", "configuration", "secret")
        return write_installation(folder, {f"drivers.{name}.configuration.authentication": chosen for name in drivers})

    yield write
    server.closing.set()
    server.shutdown()
    server.server_close()


@contextmanager
def started(service, variables, metrics_port, folder):
    """Gives the process, and a function that gives its log by event."""
    metrics = {"OCC_METRICS_ENABLED": "true", "OCC_METRICS_HOST": "127.0.0.1", "OCC_METRICS_PORT": metrics_port}
    words, output = [sys.executable, "-m", "clawplane", "serve", service], folder / f"{service}.log"
    with (
        output.open("w") as file,
        subprocess.Popen(words, env=variables | metrics, stdout=file, stderr=file) as process,
    ):
        try:
            yield process, lambda: {(e := json.loads(line))["event"]: e for line in output.read_text().split("\n")[:-1]}
        finally:
            process.kill()
            print(output.read_text())


def test_both_processes_run_as_the_application_role_and_stop_in_order(migrated, command, installation_file, tmp_path):
    url, file = migrated.application, installation_file()
    port, *metrics_ports = (str(free_port()) for _ in range(3))
    assert command("bootstrap", bootstrap_variables(tmp_path, url))[0] == 0
    ready, alive = tmp_path / "ready", tmp_path / "alive"
    probes = {"OCC_WORKER_READINESS_PATH": str(ready), "OCC_WORKER_LIVENESS_PATH": str(alive)}
    with (
        started("api", api_variables(file, url) | {"OCC_PORT": port}, metrics_ports[0], tmp_path) as (server, api_log),
        started("worker", worker_variables(file, url) | probes, metrics_ports[1], tmp_path) as (worker, worker_log),
        psycopg.connect(migrated.migration, autocommit=True) as owner,
    ):
        until(lambda: ready.exists() and "api.started" in api_log(), 60)
        assert list(api_log()) == ["compute.preflight-warning", "authentication.sign-in-limit-warning", "api.started"]
        assert list(worker_log()) == ["compute.preflight-warning", "worker.started"]

        key = json.loads((tmp_path / "key.json").read_text())["data"]["key"]
        api = Api(f"http://127.0.0.1:{port}", {"x-api-key": key})
        api.signed_in("admin@example.test", (tmp_path / "password").read_text().strip())
        [namespace] = api.get("/namespaces").data
        presets = api.get(f"/namespaces/{namespace['id']}/presets")
        assert len(presets.data) == 3
        until(lambda: api_log()["http.completed"]["requestId"] == presets.headers["x-request-id"])
        assert api_log()["http.completed"]["route"] == "/namespaces/{namespaceId}/presets"
        assert api.get("/metrics").status == 404
        api_metrics, worker_metrics = (Api(f"http://127.0.0.1:{n}", {}).get("/metrics").text for n in metrics_ports)
        assert 'method="GET",route="/namespaces",service="api",status_class="2xx"} 1.0' in api_metrics
        assert 'occ_work_pending{service="worker"} 1.0' in worker_metrics

        with closing(http.client.HTTPConnection("127.0.0.1", int(port))) as kept:

            def connection_header():
                kept.request("GET", "/readyz")
                with kept.getresponse() as response:
                    assert (response.status, response.read()) == (200, b'{"status":"ready"}')
                    return response.headers["connection"]

            assert connection_header() is None
            server.terminate()
            until(lambda: connection_header() == "close")
            assert connection_header() == "close"  # on a new connection

        def work():
            return owner.execute("SELECT state, attempt_count FROM occ.controller_work").fetchall()

        until(lambda: work() == [("claimed", 1)])
        owner.execute("REVOKE UPDATE ON occ.controller_work FROM occ_app")
        until(lambda: alive.stat().st_mtime > ready.stat().st_mtime + 0.4)
        owner.execute("GRANT UPDATE ON occ.controller_work TO occ_app")
        until(lambda: alive.stat().st_mtime < ready.stat().st_mtime + 0.1)
        worker.terminate()
        assert (worker.wait(30), work(), ready.exists()) == (0, [("queued", 0)], False)
        assert server.wait(30) == 0
        assert (list(api_log())[-1], list(worker_log())[-1]) == ("api.stopped", "worker.stopped")


def test_what_only_a_start_can_find_stops_it(migrated, command, installation_file, tmp_path):
    url = migrated.application

    def refusal(words, variables):
        status, lines = command(words, variables)
        [line] = [line for line in lines if line["severity"] == "ERROR"]
        assert (status, line["event"]) == (1, "startup-error" if words == "serve api" else "worker.startup-error")
        return line["message"]

    both = {"serve api": api_variables, "serve worker": worker_variables}
    for words, variables in both.items():
        assert "clawplane bootstrap" in refusal(words, variables(installation_file(), url))
    command("bootstrap", bootstrap_variables(tmp_path, url))
    for words, variables in both.items():
        assert "drivers.compute failed its preflight" in refusal(words, variables(installation_file("bad"), url))
    github = {f"OCC_AUTH_GITHUB_{name}": "unknown" for name in ("CLIENT_ID", "CLIENT_SECRET", "RECOVERY_USER_ID")}
    assert "RECOVERY_USER_ID must be" in refusal("serve api", api_variables(installation_file(), url) | github)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        variables = api_variables(installation_file(), url) | {"OCC_PORT": str(taken.getsockname()[1])}
        assert refusal("serve api", variables).startswith("OCC_HOST and OCC_PORT cannot be listened on")


def test_a_worker_leaves_a_later_releases_work_unspent(live_plane):
    fresh = "kind = 'later', state = 'queued', attempt_count = 0, completed_at = NULL"
    live_plane.sql(f"UPDATE occ.controller_work SET {fresh}")
    work = "SELECT state, attempt_count, reason_code FROM occ.controller_work"
    until(lambda: live_plane.sql(work) == [("queued", 0, "WORKER_OUTDATED")])


async def test_a_stream_and_a_request_that_is_still_arriving_outlast_the_listener():
    finish = asyncio.Event()

    async def parts():
        yield b"first"
        await finish.wait()
        yield b"last"

    async def app(scope, receive, send):
        await StreamingResponse(parts())(scope, receive, send)

    listener, stack = socket.create_server(("127.0.0.1", 0)), AsyncExitStack()
    await stack.enter_async_context(serving(app, listener, grace_seconds=30))
    idle, arriving, streaming = [await asyncio.open_connection(*listener.getsockname()) for _ in range(3)]
    arriving[1].write(b"GET / HTTP/1.1\r\nHo")
    streaming[1].write(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    await streaming[0].readuntil(b"first")

    stopping = asyncio.create_task(stack.aclose())
    assert await idle[0].read() == b""
    await eventually(lambda: listener.fileno() == -1)
    arriving[1].write(b"st: a\r\n\r\n")
    finish.set()
    for reader, _ in arriving, streaming:
        assert (await reader.read()).endswith(b"last\r\n0\r\n\r\n")
    await stopping
    for _, writer in idle, arriving, streaming:
        writer.close()
