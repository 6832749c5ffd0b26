"""The model of the starter Agent: a Chat Completions server that gives every turn the same reply."""

import hmac
import json
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

URL_VARIABLE = "CLAWPLANE_PLACEHOLDER_URL"
MAX_REQUEST_BYTES = 32 * 1024 * 1024

REPLY = """\
This is a placeholder reply: I am a real OpenClaw agent, but I have no real model yet.

To attach one, save this as starter.yaml:

    name: starter
    model:
      id: anthropic/claude-opus-5
      key: {env: ANTHROPIC_API_KEY}

Then run: clawplane apply -f starter.yaml --wait

The README shows the same step for OpenAI and Ollama."""


@asynccontextmanager
async def placeholder_model(key: str) -> AsyncIterator[str]:
    """Serve on a free loopback port, and yield the base URL."""

    async def complete(request: web.Request) -> web.Response:
        offered = request.headers.get("authorization", "").encode(errors="replace")
        if not hmac.compare_digest(offered, f"Bearer {key}".encode()):
            return web.json_response({"error": {"code": "invalid_api_key", "message": "Wrong key."}}, status=401)
        await request.read()
        return web.Response(text=_events(), content_type="text/event-stream")

    app = web.Application(client_max_size=MAX_REQUEST_BYTES)
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    finally:
        await runner.cleanup()


def _events() -> str:
    """OpenClaw always asks for a stream."""
    head = {"id": "placeholder", "object": "chat.completion.chunk", "created": int(time.time()), "model": "placeholder"}
    choices = [
        {"index": 0, "delta": {"role": "assistant", "content": REPLY}, "finish_reason": None},
        {"index": 0, "delta": {}, "finish_reason": "stop"},
    ]
    events = [*(json.dumps(head | {"choices": [choice]}) for choice in choices), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events)
