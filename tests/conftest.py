import os

import pytest
import structlog
from hypothesis import settings

from tests.support.needs import need
from tests.support.network import fence

FENCED = fence()

pytest_plugins = ["tests.support.postgres", "tests.support.plane"]

# The server runs in this process, and its log must not land in the output of a command under test.
structlog.configure(
    wrapper_class=structlog.make_filtering_bound_logger("info"),
    processors=[structlog.processors.KeyValueRenderer()],
    logger_factory=structlog.stdlib.LoggerFactory(),
)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# A developer's own Installation and keys are none of the tests' business.
for name in [name for name in os.environ if name.startswith(("OCC_", "OPENCLAW_", "OPENAI_", "ANTHROPIC_", "PG"))]:
    del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("openclaw"):
        need(FENCED, "OpenClaw calls out, and this machine allows no network namespace to fence it with")
