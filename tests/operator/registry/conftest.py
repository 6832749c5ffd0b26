from contextlib import AsyncExitStack

import pytest
from aiohttp.test_utils import RawTestServer


@pytest.fixture
async def serve():
    """Starts a server that answers with `handler`, for what a sound registry never does. Returns its address."""
    async with AsyncExitStack() as stack:

        async def start(handler):
            server = await stack.enter_async_context(RawTestServer(handler))
            return f"{server.host}:{server.port}"

        yield start
