"""What every Compute Driver must do, said in the contract's terms alone.

Subclass `ComputeConformance` as `Test...`, and give it two fixtures of class scope or wider: `driver`, past its
preflight, and `model`, a `ModelServer` that the Driver's gateways can reach. Secrets come as handles that must be read.
The tests share one Agent, and each leaves it serving. If the Driver `moves_state`, two of their deploys are restores.
"""

import asyncio
import hashlib
import io
import json
import tarfile

import aiohttp
import pytest

from clawplane.contracts import Launch, NotReadyError, ResourceConflictError, RevisionFailedError
from clawplane.openclaw import control_ui
from clawplane.openclaw.gateway import Gateway, GatewayError, WorkspaceFileChangedError
from clawplane.openclaw.history import read_history
from clawplane.openclaw.logs import log_records
from clawplane.openclaw.state import is_left_out
from clawplane.testing.deploys import KEY, NAMESPACE, Agent, Secret, finish, stream_of
from clawplane.testing.model_server import WITHOUT_PLUGINS, model_config
from clawplane.testing.waiting import eventually


class ComputeConformance:
    @pytest.fixture(scope="class")
    @classmethod
    async def agent(cls, driver, model):
        launch = Launch(model_key=Secret(KEY).handle(), workspace_files={"SOUL.md": "Be brief.", "USER.md": "First."})
        agent = Agent(driver, model_config(model.base_url) | WITHOUT_PLUGINS, launch)
        await finish(driver.ensure_namespace, NAMESPACE)
        await driver.provision_runtime_credentials(agent.ref)
        await agent.deploy()
        yield agent
        for _ in range(2):
            await finish(driver.delete_agent, agent.ref)
        assert await agent.pod() is None
        assert not (await agent.logs()).lines
        await finish(driver.delete_namespace, NAMESPACE)

    async def test_the_agent_answers_with_its_model_and_its_initial_files(self, agent, model):
        assert await agent.chat() == model.reply
        assert model.requests[-1].key == KEY
        assert "Be brief." in model.requests[-1].text

    async def test_activating_again_restarts_nothing(self, agent):
        before = (await agent.pod()).containers[0]
        await agent.resume()
        assert (await agent.pod()).containers[0].started_at == before.started_at

    async def test_status_and_diagnostics_are_good_and_cost_no_model_call(self, agent, driver, model):
        calls = len(model.requests)
        pod = await agent.pod()
        assert (pod.role, pod.ready, pod.containers[0].state) == ("gateway", True, "running")

        async def verdicts():
            states = {check.state for check in await driver.diagnose(agent.active)}
            return "unknown" not in states and states  # a busy gateway may not answer in time

        assert await eventually(verdicts, 120) == {"succeeded"}
        assert len(model.requests) == calls

    async def test_a_revision_that_does_not_run_has_no_gateway_pod_or_logs(self, agent, driver):
        revision = agent.revision()
        with pytest.raises(NotReadyError):
            async with driver.gateway(revision):
                pass
        assert await agent.pod(revision) is None
        assert (await agent.logs(revision)).stream is None

    async def test_the_gateway_admits_nobody_without_its_credential(self, agent, driver):
        async with driver.gateway(agent.active) as endpoint, aiohttp.ClientSession() as session:
            stranger = Gateway(session, endpoint.url, None)
            with pytest.raises(GatewayError, match="rights"):
                await stranger.call("status")
            async with stranger.chat({"messages": [{"role": "user", "content": "Hello"}]}) as response:
                assert response.status in (401, 403)

    async def test_the_gateway_serves_its_ui_and_takes_the_proxys_word_for_the_browser(self, agent, driver):
        client = {"id": "openclaw-control-ui", "mode": "webchat", "version": "0", "platform": "MacIntel"}
        params = {"minProtocol": 3, "maxProtocol": 4, "scopes": ["operator.admin"], "client": client}
        connect = {"type": "req", "id": "1", "method": "connect", "params": params}
        async with driver.gateway(agent.active) as at, aiohttp.ClientSession() as session:
            headers = control_ui.request_headers(agent.active.configuration, at.token, at.headers)
            options = {"url": at.url.rstrip("/") + "/", "headers": headers, "ssl": at.tls or True}
            async with session.get(**options) as page:
                assert "<openclaw-app" in await page.text()
            handshake = control_ui.Handshake(token=at.token, device_seed=bytes(32), origin="https://agent.example.test")
            async with session.ws_connect(**options) as socket:
                handshake.to_browser(await socket.receive_str())
                await socket.send_str(handshake.to_gateway(json.dumps(connect)))
                while (hello := json.loads(handshake.to_browser(await socket.receive_str())))["type"] != "res":
                    pass
        assert hello["ok"], hello
        assert "operator.admin" in hello["payload"]["auth"]["scopes"]
        assert "deviceToken" not in hello["payload"]["auth"]

    async def test_a_workspace_file_is_written_only_over_what_the_writer_saw(self, agent):
        await agent.write("IDENTITY.md", "One")
        await agent.write("IDENTITY.md", "Zwei: ü", hashlib.sha256(b"One").hexdigest())
        with pytest.raises(WorkspaceFileChangedError):
            await agent.write("IDENTITY.md", "Three", hashlib.sha256(b"One").hexdigest())
        assert await agent.read("IDENTITY.md") == "Zwei: ü"
        assert await agent.read("MEMORY.md") is None

    async def test_logs_go_on_from_a_position_and_show_no_prompt_reply_or_key(self, agent, model):
        before = await agent.logs()
        await agent.chat("A private question")

        async def newer_lines():
            return (await agent.logs(position=before.position)).lines

        assert not set(await eventually(newer_lines)) & set(before.lines)
        chunk = await agent.logs()
        shown = repr(log_records(((line.time, line.text) for line in chunk.lines), chunk.stream))
        assert "kind='openclaw'" in shown
        assert "private question" not in shown
        assert model.reply not in shown
        assert KEY not in repr(chunk)

    async def test_a_state_holds_whole_databases_and_no_key(self, agent, driver):
        if not driver.moves_state:
            pytest.skip("This Driver does not move states.")
        archive = await agent.snapshot()
        assert KEY.encode() not in archive
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            assert ".openclaw/state/openclaw.sqlite" in tar.getnames()
            assert not [name for name in tar.getnames() if is_left_out(name) or name.endswith(".sqlite-wal")]

    def test_a_platform_key_is_refused_by_name(self, agent, driver):
        with pytest.raises(ResourceConflictError, match=r"gateway\.auth\.mode"):
            driver.validate_revision(agent.revision({"gateway": {"auth": {"mode": "none"}}}))

    async def test_a_bad_config_and_a_wrong_key_fail_while_the_old_revision_serves(self, agent, model):
        before = (await agent.pod()).containers[0]
        with pytest.raises(RevisionFailedError, match="bogus") as bad_config:
            await agent.deploy(agent.revision({"bogus": 1}))
        with pytest.raises(RevisionFailedError) as wrong_key:
            await agent.deploy(model_key=Secret("the-wrong-key").handle())
        assert bad_config.value.code == "CONFIGURATION_INVALID"
        assert wrong_key.value.code == wrong_key.value.failure.code == "RUNTIME_AUTHENTICATION_FAILED"
        assert "the-wrong-key" not in wrong_key.value.message
        assert (await agent.pod()).containers[0].started_at == before.started_at
        assert await agent.chat() == model.reply

    async def test_a_cutover_lets_a_turn_finish_and_keeps_the_state(self, agent, driver, model):
        await agent.write("USER.md", "Edited.")
        old, new = agent.active, agent.revision()
        await agent.prepare(new)
        with model.holding():
            turn = asyncio.create_task(agent.chat("A slow question"))
            await eventually(lambda: "A slow question" in model.requests[-1].text, 60)
            with pytest.raises(NotReadyError):
                await driver.activate_revision(new, agent.launch)
            assert not turn.done()
        assert await turn == model.reply
        await agent.deploy(new)
        assert await agent.read("USER.md") == "Edited."
        assert await agent.pod(old) is None

    async def test_a_revision_that_does_not_come_up_gives_way_to_the_old_one(self, agent, driver, model):
        earlier = await agent.snapshot() if driver.moves_state else None
        await agent.write("USER.md", "Kept.")
        key = {"source": "file", "provider": "files", "id": "value"}
        files = {"source": "file", "path": "/no/such/file", "mode": "singleValue"}
        broken = agent.revision(
            {"models": {"providers": {"acme": {"apiKey": key}}}, "secrets": {"providers": {"files": files}}}
        )
        # A restart must not depend on the provider.
        with model.failing(503), pytest.raises(RevisionFailedError, match="acme") as failed:
            await agent.deploy(broken, archive=earlier)
        assert failed.value.failure.cause
        assert await agent.read("USER.md") == "Kept."
        assert await agent.chat() == model.reply

    async def test_a_stop_lets_a_turn_finish_and_keeps_the_state(self, agent, driver, model):
        await agent.write("USER.md", "Running.")
        await agent.chat("Remember the lighthouse", user="keeper")
        earlier = await agent.snapshot() if driver.moves_state else None
        await agent.write("USER.md", "Stopped.")
        with model.holding():
            turn = asyncio.create_task(agent.chat("A last question"))
            await eventually(lambda: "A last question" in model.requests[-1].text, 60)
            with pytest.raises(NotReadyError):
                await driver.stop_agent(agent.ref)
        assert await turn == model.reply
        for _ in range(2):
            await finish(driver.stop_agent, agent.ref)
        assert await agent.pod() is None
        if earlier:
            assert _workspace_file(await agent.snapshot(), "USER.md") == b"Stopped."
            await _restore(agent, earlier)
        else:
            await agent.resume()
        assert await agent.read("USER.md") == ("Running." if earlier else "Stopped.")
        history = await agent.ask(lambda gateway: read_history(gateway, "main", "keeper"))
        assert [message.text for message in history] == ["Remember the lighthouse", model.reply]


async def _restore(agent, archive):
    """Half an archive is refused first."""
    revision = agent.revision()
    await agent.prepare(revision, staged_state=True)
    with pytest.raises(RevisionFailedError) as refused:
        await finish(lambda: agent.driver.stage_state(revision, stream_of(archive[: len(archive) // 2])))
    assert refused.value.code == "ARCHIVE_INVALID"
    await agent.deploy(revision, archive=archive)


def _workspace_file(archive, name):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return tar.extractfile(f".openclaw/workspace/{name}").read()
