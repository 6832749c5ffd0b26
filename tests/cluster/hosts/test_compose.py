"""The two ways to develop on Docker, on a real engine: `dev up` with real Compose, and `up --compute docker`."""

import json
import os
import subprocess
import uuid
from contextlib import ExitStack

import pytest

from clawplane.testing.waiting import until
from tests.support.api import Api
from tests.support.hosts import docker_engine, stub_image
from tests.support.kubernetes import HOST
from tests.support.network import free_port
from tests.support.postgres_image import postgres_image
from tests.support.programs import program
from tests.support.stub_gateway import real_cache
from tests.support.up import Machine

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("docker")]

OWNER = "org.openclaw.enterprise.namespace-id"
SIGN_IN = "/api/auth/sign-in/email"
AGENT = """
name: helper
model: {id: acme/large, baseUrl: "URL", api: openai-completions, key: {env: ACME_KEY}, proxy: required}
"""
# The image has been built from the same Dockerfile, with no network.
PREBUILT = """
services:
  migrate: {image: "clawplane:test", build: !reset null}
  remove-agents: {image: "clawplane:test", build: !reset null}
  bootstrap: {image: "clawplane:test"}
  controller: &private-model
    image: clawplane:test
    environment: {OCC_CONFIG_PATH: /installation.json}
    volumes: ["FOLDER/installation.json:/installation.json:ro"]
  worker: *private-model
  model-proxy: *private-model
"""


def docker(*arguments):
    return subprocess.check_output(["docker", "--host", f"unix://{docker_engine()}", *arguments], text=True).split()


def labelled(label):
    """Containers, volumes and networks."""
    lists = ("ps", "--all"), ("volume", "ls"), ("network", "ls")
    return [docker(*each, "--quiet", "--filter", f"label={label}") for each in lists]


def running(namespace_id):
    return docker("ps", "--quiet", "--filter", f"label={OWNER}={namespace_id}")


def remove(namespace_id):
    commands = ("rm", "--force"), ("volume", "rm"), ("network", "rm")
    for command, found in zip(commands, labelled(f"{OWNER}={namespace_id}"), strict=True):
        if found:
            docker(*command, *found)


@pytest.fixture
def machine(tmp_path, model):
    (tmp_path / "agent.yaml").write_text(AGENT.replace("URL", model.base_url))
    machine = Machine(tmp_path, real_cache())
    machine.environment |= {
        "DOCKER_HOST": f"unix://{docker_engine()}",
        "OCC_DOCKER_RUNTIME_IMAGE": stub_image(),
        "OCC_DOCKER_CPU_LIMIT": "1",
    }
    return machine


def shell(machine, command):
    """Not with `clawplane chat`, because the stub gateway cannot stream."""
    [agent] = machine.api.get("agents").data
    return machine.api.chat(agent, command).json["choices"][0]["message"]["content"]


def deploy_and_remember(machine):
    machine.ok("apply", "-f", machine.folder / "agent.yaml", "--wait", ACME_KEY="test-key")
    assert shell(machine, "echo remembered | tee ~/note") == "remembered"
    until(lambda: machine.api.get("usage").data["total"]["calls"])  # the deploy's check, made from a container


def recall(machine):
    return shell(machine, "cat ~/note")


@pytest.fixture
def strangers_volume():
    labels = {"managed": "true", "compute-driver": "compute-docker-development", "namespace-id": f"ns_{uuid.uuid4()}"}
    [volume] = docker("volume", "create", *(f"--label=org.openclaw.enterprise.{k}={v}" for k, v in labels.items()))
    yield volume
    docker("volume", "rm", "--force", volume)


def test_the_stack_keeps_its_agents_until_its_volumes_go(machine, strangers_volume):
    project, port, key_file = f"test-{uuid.uuid4().hex[:8]}", free_port(), machine.folder / "key.json"
    (machine.folder / "prebuilt.yaml").write_text(PREBUILT.replace("FOLDER", str(machine.folder)))
    (machine.folder / "installation.json").write_text(json.dumps({"egress": {"privateHosts": [HOST]}}))
    options = ["--", "-p", project, "-f", "compose.yaml", "-f", machine.folder / "prebuilt.yaml"]
    machine.environment |= {
        "PATH": f"{os.environ['PATH']}:{program('docker-compose').parent}",
        "COMPOSE_DISABLE_ENV_FILE": "1",
        "OCC_CONTAINER_ENGINE_SOCKET": str(docker_engine()),
        "OCC_DEVELOPMENT_CONTAINER_ENGINE": "docker",
        "OCC_DEVELOPMENT_POSTGRES_IMAGE": postgres_image(docker_engine()),
        "OPENCLAW_DEV_PORT": str(port),
        "OPENCLAW_DEV_PROXY_PORT": str(free_port()),
        "OPENCLAW_DEV_EMAIL": "me@example.test",
    }
    try:
        assert f"API URL: http://127.0.0.1:{port}\n" in machine.ok("dev", "up", "--key-output", key_file, *options)
        assert key_file.stat().st_mode & 0o777 == 0o600
        namespace = json.loads(machine.ok("namespace", "get", "default", "-o", "json"))["id"]
        key = json.loads(key_file.read_text())["data"]["key"]
        machine.api = Api(f"http://127.0.0.1:{port}", {"x-api-key": key}, namespace)
        deploy_and_remember(machine)

        snapshot = machine.api.post(f"agents/{machine.api.get('agents').data[0]['id']}/snapshots").data
        until(lambda: machine.api.get(f"snapshots/{snapshot['id']}").data["status"] == "ready", 120)

        api, person = machine.api.anonymous, {"email": "me@example.test"}
        [password] = docker("exec", f"{project}-controller-1", "cat", "/var/lib/openclaw/bootstrap/admin-password")
        passwords = password, "openclaw-development-password"
        assert [api.post(SIGN_IN, person | {"password": each}).status for each in passwords] == [200, 401]
        assert docker("port", f"{project}-controller-1") == ["3000/tcp", "->", f"127.0.0.1:{port}"]
        assert docker("inspect", "--format", "{{.HostConfig.NetworkMode}}", f"{project}-postgres-1") == ["none"]

        machine.ok("dev", "down", *options)
        until(lambda: "No server was found" in machine.run("status").stderr)
        docker("rm", "--force", *running(namespace))  # so the state must come from its volume
        machine.ok("dev", "up", *options)
        machine.ok("agent", "deploy", "helper", "--wait")  # which opens the Secret, with the first start's key
        assert recall(machine) == "remembered"
        assert "remembered" in machine.api.get(f"snapshots/{snapshot['id']}/export").text  # the worker wrote it
        assert all(labelled(f"{OWNER}={namespace}"))
    finally:
        machine.ok("dev", "down", "--volumes", *options)
    assert labelled(f"{OWNER}={namespace}") == labelled(f"com.docker.compose.project={project}") == [[], [], []]
    assert strangers_volume in docker("volume", "ls", "--quiet")


def test_up_leaves_its_containers_running_and_keeps_to_its_driver(machine):
    with ExitStack() as cleanup:
        with machine.up("--compute", "docker", "--allow-host", HOST):
            namespace = machine.api.get("").data["id"]
            cleanup.callback(remove, namespace)
            assert ("apply -f" in machine.output, machine.api.get("agents").data) == (True, [])
            deploy_and_remember(machine)
            containers = running(namespace)
            assert machine.stop() == 0
        assert "containers keep running" in machine.output
        assert running(namespace) == containers != []

        refusal = machine.run("up", "--dir", machine.data, "--port", 0)
        assert (refusal.returncode, "helper. Start with --compute docker" in refusal.stderr) == (1, True)
        with machine.up("--compute", "docker", "--allow-host", HOST):
            assert (recall(machine), running(namespace)) == ("remembered", containers)
