"""What tokens, budgets and metering cost a model call, and whether the model proxy holds a reply back."""

import asyncio
import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import uvloop
from yarl import URL

from benchmarks.comparison import Comparison, medians
from benchmarks.proxy_parts import SLOWLY, WORDS, running
from clawplane.local.postgres import private_postgres
from clawplane.local.terminal import log_problems_only
from clawplane.openclaw.installer import RuntimeCache
from clawplane.store.database import Database
from clawplane.store.migrate import migrate
from clawplane.testing.waiting import until
from tests.support.background import in_background
from tests.support.model_proxy import proxied_plane

ROUNDS = 7
AGENTS = 8
CONNECTIONS = 64
CALLS_EACH = 25
REQUEST_BYTES = 57_000

_LAST_CHUNK = b"\r\n0\r\n\r\n"


def run(cache: RuntimeCache, folder: Path) -> Iterator[Comparison]:
    log_problems_only()  # of the API, which runs in this process
    with ExitStack() as stack:
        migrate(database_url := stack.enter_context(in_background(private_postgres(cache.bin, folder / "postgres"))))
        plane = stack.enter_context(in_background(proxied_plane(Database(database_url), folder, worker=None)))
        provider, api = stack.enter_context(running("provider")), plane.live.api
        with plane.live.working():
            agents = [plane.new_agent(f"agent-{number}", f"{provider}/v1") for number in range(AGENTS)]
        for path in "budget", *(f"{agent.path}/budget" for agent in agents):
            assert api.put(path, {"usd": 1_000_000}).status == 200
        proxy, bare = stack.enter_context(plane.process())[0], stack.enter_context(running("pass-through", provider))

        requests = [_request(agent.token, "ping") for agent in agents]
        rates = medians(*(partial(_calls_per_second, url, requests) for url in (proxy, bare)), rounds=ROUNDS)
        calls = ROUNDS * CONNECTIONS * CALLS_EACH
        until(lambda: api.get("usage").data["total"]["outputTokens"] == calls * WORDS)  # every call was metered
        yield Comparison("Model proxy / bare pass-through", "calls/s", *rates, at_least=0.4)

        first, last = uvloop.run(_first_and_last_event(proxy, _request(agents[0].token, SLOWLY.decode())))
        yield Comparison("Model proxy, first event / last event", "ms", first, last, at_most=0.1)


def _request(token: str, text: str) -> bytes:
    """Shaped as OpenClaw's: a long system prompt, twelve tools and a short message."""
    properties = {f"field_{n}": {"type": "string", "description": "What this field is for. " * 2} for n in range(8)}
    function = {"description": "Does one job.", "parameters": {"type": "object", "properties": properties}}
    body = {
        "model": "m1",
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_completion_tokens": 8192,
        "tools": [{"type": "function", "function": {"name": f"tool_{n}", **function}} for n in range(12)],
        "messages": [system := {"role": "system", "content": ""}, {"role": "user", "content": text}],
    }
    line = '- A line of the "system prompt" — with as much to escape as one usually has, and no more.\n'
    room = REQUEST_BYTES - len(json.dumps(body))
    system["content"] = line * (room // len(json.dumps(line, ensure_ascii=False)[1:-1].encode()) + 1)
    content = json.dumps(body, ensure_ascii=False).encode()
    head = f"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {token}\r\n"
    return f"{head}content-type: application/json\r\ncontent-length: {len(content)}\r\n\r\n".encode() + content


def _calls_per_second(url: str, requests: Sequence[bytes]) -> float:
    async def keep_calling(request: bytes) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(url).port)
        for _ in range(CALLS_EACH):
            writer.write(request)
            if not (head := await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head.decode())
            length = re.search(rb"(?i)content-length: (\d+)", head)
            await (reader.readexactly(int(length[1])) if length else reader.readuntil(_LAST_CHUNK))
        writer.close()

    async def everyone() -> float:
        started = time.monotonic()
        await asyncio.gather(*(keep_calling(requests[number % len(requests)]) for number in range(CONNECTIONS)))
        return CONNECTIONS * CALLS_EACH / (time.monotonic() - started)

    return uvloop.run(everyone())


async def _first_and_last_event(url: str, request: bytes) -> tuple[float, float]:
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(url).port)
    started, times = time.monotonic(), []
    writer.write(request)
    for sign in b"data: ", _LAST_CHUNK:
        await reader.readuntil(sign)
        times.append(1000 * (time.monotonic() - started))
    writer.close()
    return times[0], times[1]
