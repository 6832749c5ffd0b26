"""A change of model through `clawplane up`, behind the model proxy, against starting the same OpenClaw by hand."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from benchmarks.comparison import Comparison, Figure, medians
from benchmarks.deploy import KEY, bare_start, timed_deploy
from clawplane.openclaw.installer import RuntimeCache
from clawplane.testing.model_server import ModelServer, model_config
from tests.support.up import Machine

ROUNDS = 3


def run(cache: RuntimeCache, folder: Path) -> Iterator[Comparison | Figure]:
    with ModelServer(keys=[KEY]) as model, Machine(folder, cache).up("--no-starter") as machine:
        api, config, numbers = machine.api, model_config(model.base_url), itertools.count(2)
        agent = api.new_keyed_agent(api.new_secret(value=KEY), config, modelProxy="required")
        timed_deploy(api, agent)
        api.chat(agent)
        gateways = machine.gateways()

        def change_model() -> float:
            name = f"m{next(numbers)}"
            values = model_config(model.base_url, models=[{"id": name, "name": name}])
            policy = {f"acme/{name}": {"agentRuntime": {"id": "openclaw"}}}
            values["agents"]["defaults"] = {"model": {"primary": f"acme/{name}"}, "models": policy}
            api.patch(f"configurations/{agent['configurationId']}", {"values": values})
            seconds = timed_deploy(api, agent)
            if machine.gateways() != gateways:
                raise RuntimeError("The gateway was restarted.")
            if api.chat(agent).status != 200 or model.requests[-1].body["model"] != name:
                raise RuntimeError("The next turn did not use the new model.")
            return seconds

        seconds = medians(change_model, lambda: bare_start(cache, config), ROUNDS)
        yield Figure("A gateway's memory after its turns", "MB", gateways[0].memory_info().rss / 1e6)
    yield Comparison("Live config change / bare gateway start", "s", *seconds, at_most=0.3)
