import asyncio

import pytest

from tests.chaos.run import chaos


@pytest.mark.slow
def test_a_small_fleet_comes_through_each_fault_once(runtime_cache):
    assert asyncio.run(chaos(seed=1, seconds=0, agents=30)) == []
