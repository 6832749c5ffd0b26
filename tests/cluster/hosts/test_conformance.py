"""The Compute contract, on real OpenClaw under real systemd and in real containers."""

import pytest

from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION
from clawplane.testing.compute import ComputeConformance
from tests.support.hosts import REAL_OPENCLAW, docker_driver, real_image, ssh_driver

pytestmark = [pytest.mark.cluster, pytest.mark.exhaustive]


@pytest.mark.xdist_group("ssh")
class TestSsh(ComputeConformance):
    @pytest.fixture(scope="class")
    @classmethod
    async def driver(cls):
        driver = ssh_driver(REAL_OPENCLAW)
        assert await driver.preflight() == []
        assert driver.default_openclaw_version == DEFAULT_OPENCLAW_VERSION
        return driver


@pytest.mark.xdist_group("docker")
class TestDocker(ComputeConformance):
    @pytest.fixture(scope="class")
    @classmethod
    async def driver(cls):
        real_image()
        driver = docker_driver(None)
        await driver.preflight()
        yield driver
        await driver.close()
