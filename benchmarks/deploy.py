"""A first deploy through `clawplane up`, against starting the same OpenClaw by hand with the same config."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.comparison import Comparison, medians
from clawplane.openclaw.config import GATEWAY_ENVIRONMENT, LOOPBACK_GATEWAY, effective_config
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION, RuntimeCache
from clawplane.openclaw.models import MODEL_KEY_VARIABLE
from clawplane.testing.model_server import ModelServer, model_config
from clawplane.testing.waiting import until
from tests.support.api import Api
from tests.support.network import free_port
from tests.support.up import Machine

ROUNDS = 5
KEY = "benchmark-key"


def run(cache: RuntimeCache, folder: Path) -> Iterator[Comparison]:
    with ModelServer(keys=[KEY]) as model, Machine(folder, cache).up("--no-starter") as machine:
        config, secret = model_config(model.base_url), machine.api.new_secret(value=KEY)
        seconds = medians(lambda: _deploy(machine.api, secret, config), lambda: bare_start(cache, config), ROUNDS)
    yield Comparison("First deploy / bare gateway start", "s", *seconds, at_most=1.3)


def _deploy(api: Api, secret: dict[str, object], config: dict[str, object]) -> float:
    agent = api.new_keyed_agent(secret, config)
    elapsed = timed_deploy(api, agent)
    api.delete(f"agents/{agent['id']}")
    until(lambda: api.get(f"agents/{agent['id']}").status == 404, 120)
    return elapsed


def timed_deploy(api: Api, agent: dict[str, object]) -> float:
    """From the deploy request until the deployment reads as succeeded."""
    started = time.monotonic()
    revision = api.deploy(agent)
    while (deployment := api.deployment(revision))["progress"]:
        time.sleep(0.1)
    elapsed = time.monotonic() - started
    if deployment["error"]:
        raise RuntimeError(deployment["error"])
    return elapsed


def bare_start(cache: RuntimeCache, config: dict[str, object]) -> float:
    """From starting the process, on new state, until /readyz answers 200."""
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "openclaw.json")
        file.write_text(json.dumps(effective_config(config, LOOPBACK_GATEWAY, has_model_key=True)))
        environment = GATEWAY_ENVIRONMENT | {
            "PATH": f"{cache.bin}:/usr/bin:/bin",
            "HOME": home,
            "TMPDIR": home,
            "OPENCLAW_STATE_DIR": f"{home}/state",
            "OPENCLAW_CONFIG_PATH": str(file),
            "OPENCLAW_GATEWAY_TOKEN": KEY,
            MODEL_KEY_VARIABLE: KEY,
        }
        command = ["node", cache.openclaw(DEFAULT_OPENCLAW_VERSION), "gateway", "run", "--port", str(port)]
        started = time.monotonic()
        with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as gateway:
            try:
                while not _ready(port):
                    if gateway.poll() is not None:
                        raise RuntimeError(f"The bare gateway exited with {gateway.returncode}.")
                    time.sleep(0.1)
                return time.monotonic() - started
            finally:
                gateway.terminate()


def _ready(port: int) -> bool:
    with suppress(OSError):
        return bool(Api(f"http://127.0.0.1:{port}", {}).get("/readyz").status == 200)
    return False
