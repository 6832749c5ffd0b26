"""An embedded Agent on a channel, on real OpenClaw in a real pod. Telegram is a stand-in."""

from uuid import uuid4

import pytest

from clawplane.contracts import Launch, NamespaceRef
from clawplane.drivers.compute.kubernetes.driver import KubernetesCompute
from clawplane.openclaw import channels
from clawplane.testing.deploys import KEY, Agent, Secret, finish
from clawplane.testing.model_server import model_config
from clawplane.testing.waiting import eventually
from tests.cluster.plane.test_conformance import IMAGE
from tests.support.kubernetes import HOST
from tests.support.kubernetes_compute import options
from tests.support.telegram import TOKEN, FakeTelegram

pytestmark = [pytest.mark.cluster, pytest.mark.exhaustive]

FRIEND = 1001
PATIENCE = 240


@pytest.fixture
def driver(kubernetes):
    return KubernetesCompute(kubernetes, options(IMAGE))


@pytest.fixture
async def telegram():
    async with FakeTelegram().serving(HOST) as server:
        yield server


@pytest.fixture
async def agent(driver, model, telegram):
    accounts = {"default": {"botToken": "${GOOD}"}, "revoked": {"botToken": "${REVOKED}"}}
    config = model_config(model.base_url) | {"channels": {"telegram": {"apiRoot": telegram.url, "accounts": accounts}}}
    tokens = {"GOOD": Secret(TOKEN).handle(), "REVOKED": Secret("1:revoked").handle()}
    namespace = NamespaceRef(id=f"ns_{uuid4()}", name="default")
    agent = Agent(driver, config, Launch(model_key=Secret(KEY).handle(), environment=tokens), namespace=namespace)
    await finish(driver.ensure_namespace, namespace)
    await driver.provision_runtime_credentials(agent.ref)
    yield agent
    await finish(driver.delete_agent, agent.ref)
    await finish(driver.delete_namespace, namespace)


async def test_a_stranger_pairs_and_is_answered_beside_an_account_that_has_failed(agent, model, telegram):
    await agent.deploy()

    async def settled():
        accounts = await agent.ask(lambda gateway: channels.read_status(gateway, agent.config))
        states = {each.account: each.state for each in accounts}
        return "connecting" not in states.values() and states

    assert await eventually(settled, PATIENCE) == {"default": "connected", "revoked": "failed"}
    telegram.write(FRIEND, "Hello?")
    await eventually(lambda: telegram.said_to(FRIEND), PATIENCE)
    [request] = await agent.ask(channels.list_requests)
    await agent.ask(lambda gateway: channels.approve(gateway, request))
    telegram.write(FRIEND, "Hello again.")
    assert await eventually(lambda: model.reply in telegram.said_to(FRIEND), PATIENCE)
