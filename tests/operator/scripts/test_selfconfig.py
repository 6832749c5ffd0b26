"""selfconfig.sh, against a stand-in for the API server."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

CUSTOM = "/apis/openclaw.rocks/v1alpha1/namespaces/team"
AWKWARD = "\"quoted\" 'twice' $HOME \\ \n --é"


class Api(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.created.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.answer(201, {"metadata": {"name": "a-x1"}})

    def do_GET(self):
        if self.path.endswith("/forbidden"):
            return self.answer(403, {"kind": "Status", "message": "secrets is forbidden"})
        self.answer(200, {"path": self.path, "metadata": {"name": "a-x1"}, "status": self.server.outcome})

    def answer(self, status, body):
        self.send_response(status if self.headers["Authorization"] == "Bearer pod-token" else 401)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def api(pod):
    key, certificate = pod.folder / "key", pod.folder / "ca.crt"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (pod.folder / "token").write_text("pod-token\n")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.created, server.outcome = [], {"phase": "Applied", "message": "done"}
        pod.env |= {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(server.server_port),
            "OPENCLAW_INSTANCE_NAME": "a",
            "OPENCLAW_NAMESPACE": "team",
            "SELFCONFIG_ACCOUNT_DIR": str(pod.folder),
        }
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def selfconfig(pod, api, render_folder):
    return lambda *arguments, status=0: pod.run(str(render_folder / "seeds/selfconfig.sh"), *arguments, status=status)


@pytest.mark.parametrize(
    ("arguments", "action"),
    [
        (["add-skill", "@alice/excel"], {"addSkills": ["@alice/excel"]}),
        (["remove-skill", "x"], {"removeSkills": ["x"]}),
        (["config-patch", '{"a": {"b": null}}'], {"configPatch": {"a": {"b": None}}}),
        (["add-env", "NAME", ""], {"addEnvVars": [{"name": "NAME", "value": ""}]}),
        (["remove-env", "NAME"], {"removeEnvVars": ["NAME"]}),
        (["add-file", "a b.md", AWKWARD], {"addWorkspaceFiles": {"a b.md": AWKWARD}}),
        (["remove-file", "--version"], {"removeWorkspaceFiles": ["--version"]}),
    ],
)
def test_a_change_becomes_a_request(selfconfig, api, arguments, action):
    assert selfconfig(*arguments).endswith("a-x1: Applied: done\n")
    [(path, request)] = api.created
    assert path == f"{CUSTOM}/openclawselfconfigs"
    assert (request["metadata"], request["spec"]) == ({"generateName": "a-"}, {"instanceRef": "a", **action})


def test_reading(selfconfig):
    assert json.loads(selfconfig("get-instance"))["path"] == f"{CUSTOM}/openclawinstances/a"
    assert json.loads(selfconfig("get-config"))["path"] == "/api/v1/namespaces/team/configmaps/a-config"
    assert json.loads(selfconfig("get-secret", "s"))["path"] == "/api/v1/namespaces/team/secrets/s"
    assert selfconfig("status", "a-x1") == "a-x1: Applied: done\n"


def test_anything_but_applied_fails_with_its_reason(selfconfig, api):
    api.outcome = {"phase": "Denied", "message": "skills is not allowed"}
    assert "Denied: skills is not allowed" in selfconfig("add-skill", "x", status=1)
    api.outcome = None
    assert selfconfig("status", "a-x1", status=1) == "a-x1: Pending\n"
    assert "403: secrets is forbidden" in selfconfig("get-secret", "forbidden", status=1)


def test_bad_use_sends_nothing(selfconfig, api):
    assert "add-env NAME VALUE" in selfconfig("add-env", "NAME", status=2)
    assert "get-instance" in selfconfig("unknown", status=2)
    assert "not JSON" in selfconfig("config-patch", "{", status=1)
    assert "must be a JSON object" in selfconfig("config-patch", "[]", status=1)
    assert api.created == []
