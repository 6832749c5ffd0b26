"""A stand-in for a model provider, on loopback. It speaks OpenAI's, Anthropic's and Ollama's chat APIs."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server_apis import APIS


@dataclass(frozen=True)
class ModelRequest:
    path: str
    headers: dict
    key: str | None
    body: dict

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


class ModelServer:
    """Answers every turn with `reply`.

    `keys` are the keys it accepts, and `models` the model ids that it knows; None accepts any.
    `base_url` ends in /v1, as OpenAI's does. For Anthropic and Ollama, use `origin`.
    """

    def __init__(self, keys=("test-key",), reply="Hello from the test model.", models=None, host="127.0.0.1"):
        self._host = host
        self.keys = None if keys is None else set(keys)
        self.models = models
        self.reply = reply
        self.requests = []
        self._failure = None
        self._command = None
        self._outputs_awaited = None
        self._released = threading.Event()
        self._released.set()

    def __enter__(self):
        self._server = ThreadingHTTPServer((self._host, 0), _Handler)
        self._server.answer = self._answer
        self.origin = f"http://{self._host}:{self._server.server_port}"
        self.base_url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._released.set()
        self._server.shutdown()
        self._server.server_close()

    @contextmanager
    def holding(self):
        """Requests are recorded, and get no reply until the block ends."""
        self._released.clear()
        try:
            yield
        finally:
            self._released.set()

    @contextmanager
    def failing(self, status, code=None):
        self._failure = status, code
        try:
            yield
        finally:
            self._failure = None

    @contextmanager
    def running(self, command):
        """Each turn has the agent run `command` with its exec tool, and replies with the output. One at a time."""
        self._command = command
        try:
            yield
        finally:
            self._command = None

    def _answer(self, path, headers, body):
        api = APIS.get(path)
        if api is None:
            return 404, "text/plain", "Not found"
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ") or None
        self.requests.append(ModelRequest(path, headers, key, body))
        if failure := self._refusal(key, body.get("model")):
            return failure[0], "application/json", json.dumps(api.error(*failure, key))
        self._released.wait()
        if self._command is None or not body.get("tools"):
            return 200, api.content_type, api.stream(body["model"], text=self.reply)
        outputs = api.tool_outputs(body)
        if len(outputs) == self._outputs_awaited:
            self._outputs_awaited = None
            return 200, api.content_type, api.stream(body["model"], text=outputs[-1])
        self._outputs_awaited = len(outputs) + 1
        call = f"call_{len(self.requests)}", {"command": self._command}
        return 200, api.content_type, api.stream(body["model"], call=call)

    def _refusal(self, key, model):
        if self.keys is not None and key not in self.keys:
            return 401, "invalid_api_key"
        if self.models is not None and model not in self.models:
            return 404, "model_not_found"
        return self._failure


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, content_type, content = self.server.answer(self.path.partition("?")[0], headers, body)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(content.encode())))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content.encode())

    def log_message(self, *_):
        pass
