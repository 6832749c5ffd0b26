"""A stand-in for a model provider, on loopback. It speaks OpenAI's, Anthropic's and Ollama's chat APIs."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from clawplane.testing.model_server_apis import APIS, ToolCall, Usage

# What Codex asks of ChatGPT about a personal access token, before it calls a model with it.
ACCOUNT_DOCUMENTS = {
    "/v1/user-auth-credential/whoami": {
        "email": "agent@example.test",
        "chatgpt_user_id": "user-test",
        "chatgpt_account_id": "account-test",
        "chatgpt_plan_type": "enterprise",
        "chatgpt_account_is_fedramp": False,
    },
    "/backend-api/wham/config/bundle": {},
}


WITHOUT_PLUGINS = {"plugins": {"enabled": False}}
"""Add this to a config, and a real gateway's start and first turn cost a quarter less."""


def model_config(base_url="https://models.example.test/v1", **more):
    """An `openclaw.json` whose model is at `base_url`."""
    provider = {"api": "openai-completions", "baseUrl": base_url, "models": [{"id": "m1", "name": "m1"}]} | more
    defaults = {"model": {"primary": "acme/m1"}, "models": {"acme/m1": {"agentRuntime": {"id": "openclaw"}}}}
    return {"agents": {"defaults": defaults}, "models": {"providers": {"acme": provider}}}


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

    `keys` are the keys it accepts, and `models` the model ids that it knows; None accepts any, and lists `m1`.
    `base_url` ends in /v1, as OpenAI's does. For Anthropic and Ollama, use `origin`.
    Each reply reports `usage`, and `served` is the sum of all that it has answered.

    Codex takes `base_url` as its `openai_base_url`. For a personal access token, which is a key that starts with
    "at-", it also needs `origin` in CODEX_AUTHAPI_BASE_URL, `origin`/backend-api as its `chatgpt_base_url`, and
    `features.enable_request_compression` off: this server cannot read zstd.
    """

    def __init__(self, keys=("test-key",), reply="Hello from the test model.", models=None, host="127.0.0.1"):
        self._host = host
        self.keys = None if keys is None else set(keys)
        self.models = models
        self.reply = reply
        self.requests = []
        self.usage = Usage(input=10, output=5)
        self._usages = []
        self._failure = None
        self._command = None
        self._outputs_awaited = None
        self._released = threading.Event()
        self._released.set()

    def __enter__(self):
        self._server = _Server((self._host, 0), _Handler)
        self._server.answer = self._answer
        self._server.look_up = self._look_up
        self.origin = f"http://{self._host}:{self._server.server_port}"
        self.base_url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._released.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def served(self):
        return Usage(*map(sum, zip(*self._usages, strict=True)))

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
        """Each turn has the agent run `command` with its shell tool, and replies with the output. One at a time."""
        self._command = command
        try:
            yield
        finally:
            self._command = None

    def _answer(self, path, headers, body):
        api = APIS.get(path)
        if api is None:
            return 404, "text/plain", "Not found"
        key = _key(headers)
        self.requests.append(ModelRequest(path, headers, key, body))
        if failure := self._refusal(key, body.get("model")):
            return failure[0], "application/json", json.dumps(api.error(*failure, key))
        self._released.wait()
        self._usages.append(usage := self.usage)
        if not body.get("stream", api.streams_unasked):
            return 200, "application/json", json.dumps(api.whole(body, usage, self.reply))
        if self._command is None or not body.get("tools"):
            return 200, api.content_type, api.stream(body, usage, text=self.reply)
        outputs = api.tool_outputs(body)
        if len(outputs) == self._outputs_awaited:
            self._outputs_awaited = None
            return 200, api.content_type, api.stream(body, usage, text=outputs[-1])
        self._outputs_awaited = len(outputs) + 1
        call = _shell_call(f"call_{len(self.requests)}", self._command, body["tools"])
        return 200, api.content_type, api.stream(body, usage, call=call)

    def _look_up(self, target, headers):
        path, _, query = target.partition("?")
        if path == "/v1/models":
            status, document = self._list_models(dict(parse_qsl(query)), headers)
            return status, "application/json", json.dumps(document)
        if path in APIS:  # Codex tries a WebSocket first, and this status makes it fall back without retries.
            return 426, "text/plain", "No WebSocket here"
        if path not in ACCOUNT_DOCUMENTS:
            return 404, "text/plain", "Not found"
        if self.keys is not None and _key(headers) not in self.keys:
            return 401, "text/plain", "Unauthorized"
        return 200, "application/json", json.dumps(ACCOUNT_DOCUMENTS[path])

    def _list_models(self, query, headers):
        key, as_anthropic, names = _key(headers), "anthropic-version" in headers, list(self.models or ["m1"])
        if failure := self._refusal(key, names[0]):
            return failure[0], APIS["/v1/messages" if as_anthropic else "/v1/chat/completions"].error(*failure, key)
        if not as_anthropic:
            data = [{"id": name, "object": "model", "created": 0, "owned_by": "system"} for name in names]
            return 200, {"object": "list", "data": data}
        rest = names[names.index(query["after_id"]) + 1 :] if "after_id" in query else names
        page, made = rest[: int(query.get("limit", 20))], "2026-01-01T00:00:00Z"
        data = [{"type": "model", "id": name, "display_name": name.title(), "created_at": made} for name in page]
        return 200, {"data": data, "has_more": page != rest, "first_id": page[0], "last_id": page[-1]}

    def _refusal(self, key, model):
        if self.keys is not None and key not in self.keys:
            return 401, "invalid_api_key"
        if self.models is not None and model not in self.models:
            return 404, "model_not_found"
        return self._failure


def _key(headers):
    return headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ") or None


def _shell_call(call_id, command, tools):
    if any(tool.get("name") == "exec_command" for tool in tools):  # Codex
        return ToolCall(call_id, "exec_command", {"cmd": command})
    return ToolCall(call_id, "exec", {"command": command})


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self._send(*self.server.look_up(self.path, self.headers))

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if "Content-Encoding" in self.headers:
            self._send(400, "text/plain", "The test model server reads no compressed request")
            return
        body = json.loads(content)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self._send(*self.server.answer(self.path.partition("?")[0], headers, body))

    def _send(self, status, content_type, content):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(content.encode())))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content.encode())

    def log_message(self, *_):
        pass
