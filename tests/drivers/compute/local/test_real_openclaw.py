"""compute-local on real OpenClaw. Starts are dear, so each Agent here also tries a different kind of provider."""

from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from clawplane.contracts import Launch
from clawplane.drivers.compute.local import LocalCompute
from clawplane.egress import EgressPolicy
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION
from clawplane.testing.compute import ComputeConformance
from clawplane.testing.deploys import KEY, Agent, Secret
from clawplane.testing.model_server import ModelServer
from tests.support.needs import need
from tests.support.reloads import TOKEN
from tests.support.stub_gateway import real_cache

pytestmark = pytest.mark.openclaw


def built_in(model, **provider):
    defaults = {"model": {"primary": model}, "models": {model: {"agentRuntime": {"id": "openclaw"}}}}
    return {"agents": {"defaults": defaults}, "models": {"providers": {model.partition("/")[0]: provider}}}


def files_in(folder):
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


@pytest.fixture(scope="class")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="class")
async def driver(data):
    cache = real_cache(DEFAULT_OPENCLAW_VERSION)
    driver = LocalCompute(data / "compute", cache, egress=EgressPolicy(allow_loopback=True), hidden=[data])
    await driver.preflight()
    yield driver
    await driver.close()


@pytest.fixture(scope="class")
def model():
    with ModelServer() as server:
        yield server


@pytest.mark.slow
@pytest.mark.xdist_group("compute-conformance")
class TestConformance(ComputeConformance):
    pass


@pytest.mark.xdist_group("compute-confinement")
class TestConfinement:
    @pytest.fixture(scope="class")
    @classmethod
    async def agent(cls, driver, model):
        need(driver.isolates_namespaces, "bubblewrap does not work here")
        launch = Launch(model_key=Secret(KEY).handle(), environment={"BOUND": Secret("a-bound-value").handle()})
        config = built_in("anthropic/claude-sonnet-5", baseUrl=model.origin) | {"plugins": {"allow": ["anthropic"]}}
        agent = Agent(driver, config, launch)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AMBIENT_CREDENTIAL", "ambient")
            await agent.deploy(replace(agent.revision(), model_proxy_url=model.origin))
        return agent

    @pytest.fixture
    def shell(self, agent, model):
        async def run(command):
            with model.running(command):
                return await agent.chat()

        return run

    async def test_the_built_in_anthropic_provider_gets_the_key(self, agent, model):
        assert await agent.chat() == model.reply
        assert (model.requests[-1].path, model.requests[-1].headers["x-api-key"]) == ("/v1/messages", KEY)

    async def test_it_takes_a_new_model_and_token_with_no_restart(self, agent, model):
        before = (await agent.pod()).containers[0].started_at
        model.keys.add(TOKEN)
        revision = replace(agent.revision(built_in("anthropic/claude-opus-5")), model_proxy_url=model.origin)
        await agent.deploy(revision, model_key=Secret(TOKEN).handle())
        assert await agent.chat() == model.reply
        assert (model.requests[-1].body["model"], model.requests[-1].key) == ("claude-opus-5", TOKEN)
        assert (await agent.pod()).containers[0].started_at == before

    async def test_the_shell_sees_only_its_own_files(self, shell, data):
        neighbour = data / "compute/namespaces/ns_other/agt_other/home"
        neighbour.mkdir(parents=True)
        private = [data, neighbour, Path.home(), __file__, "/etc/shadow", "/etc/ssh", "/etc/ssl/private", "/run"]
        paths = " ".join(f"'{path}'" for path in [*private, "/etc/hosts"])
        assert await shell(f'for path in {paths}; do test -e "$path" && echo "$path"; done') == "/etc/hosts"

    async def test_the_shell_can_change_only_its_home_and_has_no_capabilities(self, shell):
        places = "/ /usr /etc/openclaw /opt/* /proc/sys/kernel/core_pattern ~"
        assert await shell(f"for place in {places}; do test -w $place && echo $place; done") == "/home/node"
        assert await shell("test -O /dev/null || echo no") == "no"
        status = await shell("grep -E 'CapEff|CapPrm|NoNewPrivs' /proc/self/status")
        assert status.split()[1::2] == ["0" * 16, "0" * 16, "1"]

    async def test_the_shell_sees_no_ambient_variable_other_process_or_token(self, shell):
        names = await shell("(env; cat /proc/[0-9]*/environ | tr '\\0' '\\n') | cut -d= -f1 | sort -u")
        assert "BOUND" in names.split()
        assert not {"AMBIENT_CREDENTIAL", "PYTEST_VERSION", "OPENCLAW_GATEWAY_TOKEN"} & set(names.split())
        processes = await shell("cat /proc/[0-9]*/comm")
        assert "openclaw" in processes
        assert psutil.Process().name() not in processes.split()

    async def test_ordinary_tools_work(self, shell):
        script = "require('dns').lookup('localhost', 4, (_, address) => console.log(address))"
        output = await shell(f"whoami; node -e \"{script}\"; echo a b | awk '{{print $2}}'; ls /etc/ssl/certs/..")
        assert output.split()[:3] == ["node", "127.0.0.1", "b"]
        assert "certs" in output

    async def test_nothing_is_scheduled_unasked(self, agent):
        assert (await agent.ask(lambda gateway: gateway.call("cron.list")))["jobs"] == []

    async def test_no_secret_is_in_an_argument_list_or_a_file(self, agent, driver, data):
        async with driver.gateway(agent.active) as endpoint:
            secrets = [endpoint.token, KEY, TOKEN, "a-bound-value"]
        seen = [repr(child.as_dict(["cmdline"])).encode() for child in psutil.Process().children(recursive=True)]
        seen += files_in(data)
        assert not [secret for secret in secrets if any(secret.encode() in content for content in seen)]
