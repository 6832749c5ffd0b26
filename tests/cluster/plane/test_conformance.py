"""The Compute contract, on real OpenClaw in real pods."""

import copy

import pytest

from clawplane.contracts import DependencyUnavailableError
from clawplane.drivers.compute.kubernetes.driver import KubernetesCompute
from clawplane.openclaw.gateway import GatewayError, GatewayUnavailableError
from clawplane.testing.compute import ComputeConformance
from tests.support.envoy import envoy
from tests.support.kubernetes import HOST
from tests.support.kubernetes_compute import ROUTING, options

pytestmark = [pytest.mark.cluster, pytest.mark.exhaustive]

IMAGE = f"{HOST}:5000/openclaw/openclaw:2026.9.6"


@pytest.fixture(scope="class")
async def driver(kubernetes):
    driver = KubernetesCompute(kubernetes, options(IMAGE))
    assert await driver.preflight() == []
    return driver


class Routing:
    async def test_a_routed_gateway_is_reached_over_tls_with_the_key_of_the_moment(
        self, agent, model, kubernetes, tmp_path
    ):
        key, routed = tmp_path / "key", copy.copy(agent)
        async with envoy(kubernetes.api, HOST, tmp_path) as proxy:
            routing = options(IMAGE, gatewayRouting=ROUTING | {"hostname": HOST, "endpointPort": proxy.port})
            key.write_text(f"{proxy.key}\n")
            routed.driver = KubernetesCompute(kubernetes, routing, gateway_key_path=key)
            await routed.resume()
            with pytest.raises(GatewayUnavailableError):  # its certificate is not trusted
                await routed.read("SOUL.md")

            routed.driver = KubernetesCompute(
                kubernetes, routing, gateway_key_path=key, extra_ca_path=proxy.certificate
            )
            assert await routed.read("SOUL.md") == "Be brief."
            proxy.key = "the-second-key"
            with pytest.raises(GatewayError, match="rights"):
                await routed.chat()
            key.unlink()
            with pytest.raises(DependencyUnavailableError, match="OCC_GATEWAY_API_KEY_PATH"):
                await routed.chat()
            key.write_text(proxy.key)
            assert await routed.chat() == model.reply


class TestKubernetes(ComputeConformance, Routing):
    """The last base's tests run first. After the restarts, `Routing` would pay for a gateway's slow first turn."""
