"""The OpenClaw releases that tests run: real ones from the user's cache, and a stub that starts in an instant."""

import shutil
from pathlib import Path

import pytest

from clawplane.openclaw.gateway import GatewayOutcomeUnknownError
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION, RuntimeCache
from clawplane.testing.waiting import eventually
from tests.support.needs import need

OLDER_OPENCLAW_VERSION = "2026.9.5"
"""The newest release whose state the default one migrates."""


def real_cache(*versions):
    """Tests are fenced off from the network, so they install nothing."""
    cache = RuntimeCache()
    need(cache.has_programs(), "Node is not in the cache: run `clawplane runtime install`")
    for version in versions:
        need(cache.has_openclaw(version), f"OpenClaw {version} is not in the cache")
    return cache


def stub_cache(root, *, confined=True, versions=(DEFAULT_OPENCLAW_VERSION, OLDER_OPENCLAW_VERSION)):
    """A cache with the real Node, in which each of `versions` is stub_gateway.mjs."""
    real, cache = real_cache(), RuntimeCache(root)
    cache.root.mkdir(parents=True, exist_ok=True)
    if confined:
        cache.programs.symlink_to(real.programs)
    else:
        cache.bin.mkdir(parents=True)
        (cache.bin / "node").symlink_to(real.bin / "node")
        (cache.programs / ".installed").touch()
    for version in versions:
        cache.openclaw(version).parent.mkdir(parents=True)
        shutil.copy(Path(__file__).with_suffix(".mjs"), cache.openclaw(version))
        (cache.release(version) / ".installed").touch()
    return cache


async def crash(agent):
    """Kill its stub in the middle of a turn."""
    with pytest.raises(GatewayOutcomeUnknownError):
        await agent.chat("kill -9 $GATEWAY")


async def restarted(agent, times, seconds=30):
    """Its pod, once it is ready after at least that many restarts."""

    async def is_back():
        pod = await agent.pod()
        return pod.ready and pod.containers[0].restart_count >= times and pod

    return await eventually(is_back, seconds)
