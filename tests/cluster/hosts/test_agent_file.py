"""One agent file, applied with the CLI to real OpenClaw on each Compute Driver, behind the model proxy.

The Agent on local compute then moves to Kubernetes.
"""

import json
import os
import re
import socket
from contextlib import asynccontextmanager, contextmanager, nullcontext
from pathlib import Path

import pytest

from clawplane.cli.main import main
from clawplane.contracts import NamespaceRef
from clawplane.control.snapshots.stores import DirectoryStore
from clawplane.control.snapshots.vault import Vault
from clawplane.drivers.cluster import Cluster
from clawplane.drivers.compute.kubernetes.driver import KubernetesCompute
from clawplane.drivers.compute.local import LocalCompute
from clawplane.egress import EgressPolicy
from clawplane.kube.api import connect
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION
from clawplane.server.model_proxy import serving_model_proxy
from clawplane.store.database import Database
from clawplane.testing.deploys import KEY, finish
from clawplane.testing.model_server import WITHOUT_PLUGINS
from clawplane.testing.waiting import until
from tests.support.background import in_background
from tests.support.hosts import REAL_OPENCLAW, docker_driver, real_image, ssh_driver
from tests.support.kubernetes import HOST
from tests.support.kubernetes_compute import options
from tests.support.plane import running_plane
from tests.support.stub_gateway import real_cache

pytestmark = pytest.mark.cluster

EGRESS = EgressPolicy(private_hosts=frozenset([HOST]))
AGENT_FILE = """
name: helper
openclaw: {version}
model: {{id: acme/m1, baseUrl: "{url}", api: openai-completions, key: {{env: ACME_KEY}}}}
env: {{GREETING: {{env: GREETING}}}}
workspace: {{SOUL.md: Be brief.}}
config: {config}
"""


def local(folder):
    return nullcontext(LocalCompute(folder / "compute", real_cache(DEFAULT_OPENCLAW_VERSION), egress=EGRESS))


def ssh(folder):
    return nullcontext(ssh_driver(REAL_OPENCLAW))


def docker(folder):
    return nullcontext(docker_driver(real_image()))


@asynccontextmanager
async def kubernetes(folder):
    async with connect(Path(os.environ["TEST_KUBECONFIG"])) as api:
        yield KubernetesCompute(Cluster(api), options(f"{HOST}:5000/openclaw/openclaw:{DEFAULT_OPENCLAW_VERSION}"))


@asynccontextmanager
async def plane_on(open_driver, db, folder):
    store = {"snapshots": Vault(DirectoryStore(folder / "snapshots", reserve_bytes=0), [os.urandom(32)])}
    async with open_driver(folder) as compute:
        await compute.preflight()
        try:
            with socket.create_server((HOST, 0)) as listener:
                proxy = {"model_proxy_url": f"http://{HOST}:{listener.getsockname()[1]}", "egress": EGRESS}
                async with (
                    running_plane(db, folder, drivers=lambda db: {"compute": compute}, **store, **proxy) as live,
                    serving_model_proxy(live.plane, listener),
                ):
                    yield live
            await finish(compute.delete_namespace, NamespaceRef(id=live.namespace_id, name="default"))
        finally:
            await compute.close()


@pytest.fixture
def clawplane(capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return run


@pytest.fixture
def applied_on(clawplane, cluster, model, tmp_path_factory, monkeypatch):
    """An Installation of its own, to which the CLI speaks, in which the Agent has been deployed and has answered."""

    @contextmanager
    def applied_on(open_driver, config):
        folder, asked = tmp_path_factory.mktemp("plane"), len(model.requests)
        file = folder / "helper.yaml"
        file.write_text(
            AGENT_FILE.format(version=DEFAULT_OPENCLAW_VERSION, url=model.base_url, config=json.dumps(config))
        )
        with in_background(plane_on(open_driver, Database(cluster.new_database()), folder)) as live:
            variables = {
                "OCC_URL": live.url,
                "OCC_SERVICE_KEY_FILE": live.key_file,
                "OCC_SNAPSHOT_PASSPHRASE": "a long enough passphrase",
                "ACME_KEY": KEY,
                "GREETING": "Hello there",
            }
            for name, value in variables.items():
                monkeypatch.setenv(name, str(value))
            clawplane("apply", "-f", file, "--wait")
            with model.running('echo "$(cat SOUL.md) ${GREETING#Hello }" | tee answer'):
                assert "Be brief. there" in clawplane("chat", "helper", "Who are you?")
            assert {request.key for request in model.requests[asked:]} == {KEY}
            [agent] = live.api.get("agents").data
            calls = len(model.requests) - asked
            until(lambda: live.api.get(f"agents/{agent['id']}/usage").data["total"]["calls"] == calls)  # at the proxy
            yield file, live.api

    return applied_on


@pytest.mark.parametrize(
    "open_driver", [pytest.param(each, marks=pytest.mark.xdist_group(each.__name__)) for each in (ssh, docker)]
)
def test_the_same_file_deploys_answers_and_takes_a_new_model_live(open_driver, applied_on, clawplane, model):
    with applied_on(open_driver, {}) as (file, api):

        def started_at():
            [agent] = api.get("agents").data
            [pod] = api.get(f"agents/{agent['id']}/deployments/{agent['activeRevisionId']}/runtime").data["pods"]
            return pod["containers"][0]["startedAt"]

        before = started_at()
        file.write_text(file.read_text().replace("acme/m1", "acme/m2"))
        clawplane("apply", "-f", file, "--wait")
        assert clawplane("chat", "helper", "And now?").strip() == model.reply
        assert (model.requests[-1].body["model"], started_at()) == ("m2", before)
        assert json.loads(clawplane("snapshot", "take", "helper", "--wait", "-o", "json"))["status"] == "ready"


@pytest.mark.exhaustive
@pytest.mark.xdist_group("docker")
def test_a_conversation_goes_on_after_a_move_from_local_compute_to_kubernetes(applied_on, clawplane, model, tmp_path):
    exported = tmp_path / "helper.snapshot"
    with applied_on(local, WITHOUT_PLUGINS):
        clawplane("chat", "helper", "The lighthouse is striped.")
        taken = json.loads(clawplane("snapshot", "take", "helper", "--wait", "-o", "json"))
        clawplane("snapshot", "export", taken["id"], "--out", exported)

    with applied_on(kubernetes, WITHOUT_PLUGINS):
        imported = json.loads(clawplane("snapshot", "import", exported, "-o", "json"))
        clawplane("snapshot", "restore", imported["id"], "--into", "helper", "--wait")
        clawplane("chat", "helper", "What did I say?")
        assert re.search("The lighthouse is striped.*What did I say", model.requests[-1].text, re.DOTALL)
