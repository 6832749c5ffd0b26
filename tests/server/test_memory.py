"""What a long-running process does about its memory."""

import gc
import platform
import weakref

import psutil
import pytest

from clawplane.control.background import alongside
from clawplane.schemas.chat import ChatRequest
from clawplane.schemas.secrets import SecretCreate
from clawplane.server import lifetime
from clawplane.server.memory import keep_collecting
from clawplane.testing.waiting import eventually


async def test_the_collector_comes_by_the_clock_however_few_objects_are_made():
    class Knot:
        def __init__(self):
            self.itself = self

    async with alongside(keep_collecting(0.01)):
        await eventually(lambda: not gc.isenabled(), 10)
        knot = weakref.ref(Knot())
        await eventually(lambda: knot() is None, 10)
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("schema", "body", "field"),
    [
        (SecretCreate, '{"name": "twice", "value": "v"}', "name"),
        (ChatRequest, '{"user": "twice", "messages": [{}]}', "user"),
    ],
)
def test_no_value_of_a_request_is_kept_for_the_next(schema, body, field):
    first, second = (getattr(schema.model_validate_json(body), field) for _ in range(2))
    assert first is not second


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc can be asked to")
def test_a_service_gives_back_what_a_burst_has_freed_in_the_middle_of_its_heap(monkeypatch):
    def resident():
        return psutil.Process().memory_info().rss

    async def service():
        bodies = [b"x" * 50_000 for _ in range(4_000)]  # glibc would map larger ones, each by itself
        burst = sum(map(len, bodies))
        bodies = bodies[::100]  # these keep the heap from shrinking
        held = resident()
        await eventually(lambda: resident() < held - burst / 2)

    monkeypatch.setattr(lifetime, "TRIM_SECONDS", 0.01)
    lifetime.run_until_signalled(service())
