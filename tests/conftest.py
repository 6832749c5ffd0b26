import gc
import os
import time

import pytest
import structlog
from hypothesis import settings

from clawplane.testing.waiting import until
from tests.support.needs import need
from tests.support.network import fence

# Cluster tests must reach their cluster, and the test cluster's network has no route out.
HAS_CLUSTER = bool(os.environ.get("TEST_KUBECONFIG"))
FENCED = not HAS_CLUSTER and fence()

pytest_plugins = ["tests.support.postgres", "tests.support.plane"]

# The server runs in this process, and its log must not land in the output of a command under test.
structlog.configure(
    wrapper_class=structlog.make_filtering_bound_logger("info"),
    processors=[structlog.processors.KeyValueRenderer()],
    logger_factory=structlog.stdlib.LoggerFactory(),
)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# A developer's own Installation, cluster and keys are none of the tests' business.
AMBIENT = ("OCC_", "OPENCLAW_", "OPENAI_", "ANTHROPIC_", "PG", "KUBECONFIG", "KUBERNETES_", "GITHUB_TOKEN", "OTEL_")
for name in [name for name in os.environ if name.startswith(AMBIENT)]:
    del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="also run the tests that are marked `exhaustive`")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("exhaustive"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]
    # The longest go first, so that no process is left with several of them while the others idle.
    items.sort(key=lambda item: not item.get_closest_marker("openclaw"))


def pytest_collection_finish():
    """Or each full collection walks every module and every test."""
    gc.freeze()
    gc.set_threshold(20_000)


def is_near_midnight():
    """Budgets, usage and backups start a new day in UTC, which no test should meet halfway."""
    return -time.time() % (24 * 3600) < 120


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if is_near_midnight():  # `until` would start an event loop for every test
        until(lambda: not is_near_midnight(), 180)
    if item.get_closest_marker("cluster"):
        need(HAS_CLUSTER, "There is no cluster to test on: `make test-cluster` starts one")
    elif item.get_closest_marker("openclaw"):
        need(FENCED, "OpenClaw calls out, and this machine allows no network namespace to fence it with")
