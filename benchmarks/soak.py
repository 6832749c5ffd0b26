"""Whether the API, the worker and the model proxy hold more memory after ten minutes of churn than after three."""

import os
import statistics
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.comparison import Comparison, Figure
from benchmarks.proxy_parts import running
from benchmarks.services import ADMINISTRATOR, Service, Services, kilobytes_each
from clawplane.local.postgres import private_postgres
from clawplane.openclaw.installer import RuntimeCache
from clawplane.store.tables import audit_chain, audit_events
from clawplane.testing.model_server import model_config
from clawplane.testing.waiting import until
from tests.support.api import Answer, Api, some_id
from tests.support.background import in_background
from tests.support.fake_gateway import FakeGateway
from tests.support.model_proxy import KEY, PATHS, PRICE, request_for

LIVES_A_MINUTE = 48
MINUTES = int(os.environ.get("BENCH_MINUTES", "10"))
WARM_MINUTE = max(1, MINUTES * 3 // 10)
SAMPLES_A_MINUTE = 6
MODEL_CALLS = 8
REDEPLOYS = 4
FLAT = 1.01
LEAK_BYTES = 1024

_COUNTERS = ("occ_http_requests_total", "occ_reconciliation_attempts_total")
_PAGES = ("agents", "audit", "usage", "secrets", "agents/{id}", "agents/{id}/revisions", "agents/{id}/details")


@dataclass(frozen=True)
class Sample:
    megabytes: float
    operations: float


def run(cache: RuntimeCache, folder: Path) -> Iterator[Comparison | Figure]:
    with ExitStack() as stack:
        database_url = stack.enter_context(in_background(private_postgres(cache.bin, folder / "postgres")))
        gateway = stack.enter_context(in_background(FakeGateway().serving()))
        services = Services(database_url, folder / "services", gateway.url)
        processes = {role: stack.enter_context(services.serve(role)) for role in ("api", "worker", "proxy")}
        api = services.administrator()
        tenant = Tenant(services, api, api.signed_in(**ADMINISTRATOR), stack.enter_context(running("provider")))
        minutes = [_minute(tenant, processes) for _ in range(MINUTES)]
        yield Figure("Disk for an audit event", "KB", kilobytes_each(database_url, audit_events, audit_chain))

    for role in processes:
        warm, last = minutes[WARM_MINUTE - 1][role], minutes[-1][role]
        operations = last.operations - warm.operations
        yield Comparison(
            f"Memory, {role}, {operations:,.0f} operations later", "MB", last.megabytes, warm.megabytes, at_most=FLAT
        )
        if MINUTES >= 10 and operations * LEAK_BYTES / 1e6 <= warm.megabytes * (FLAT - 1):
            raise RuntimeError(f"The {role} did too little for a leak of {LEAK_BYTES} bytes an operation to show.")


def _minute(tenant: "Tenant", processes: Mapping[str, Service]) -> dict[str, Sample]:
    """The median, since hashing a password takes 46 MB for a moment. On a slow machine a minute lasts longer."""
    started, lives, samples = time.monotonic(), [], []
    with ThreadPoolExecutor(4) as pool:
        for number in range(1, LIVES_A_MINUTE + 1):
            lives.append(pool.submit(tenant.live_one_life, number))
            time.sleep(max(0, started + 60 * number / LIVES_A_MINUTE - time.monotonic()))
            if number % (LIVES_A_MINUTE // SAMPLES_A_MINUTE) == 0:
                samples.append({role: _sample(service) for role, service in processes.items()})
    for life in lives:
        life.result()
    return {
        role: Sample(
            statistics.median(each[role].megabytes for each in samples),
            statistics.median(each[role].operations for each in samples),
        )
        for role in processes
    }


def _sample(service: Service) -> Sample:
    families = text_string_to_metric_families(service.metrics.get("/metrics").text)
    operations = sum(each.value for family in families for each in family.samples if each.name in _COUNTERS)
    return Sample(service.megabytes, operations)


@dataclass(frozen=True)
class Tenant:
    services: Services
    api: Api
    browser: Api
    provider_url: str

    def live_one_life(self, number: int) -> None:
        """Of an Agent, with all that it needs. No name or ID comes twice."""
        api, name = self.api, uuid.uuid4().hex
        secret = api.new_secret(name, KEY)
        values = model_config(f"{self.provider_url}/v1", models=[{"id": "m1", "name": "m1", "cost": PRICE}])
        agent = api.new_keyed_agent(secret, values, name, modelProxy="required")
        path = f"agents/{agent['id']}"
        _expect(200, api.put(f"{path}/budget", {"usd": 100}))
        token = self.services.tokens / api.deployed(agent, 120)["id"]

        proxy = Api(self.services.proxy_url, {"authorization": f"Bearer {token.read_text()}"})
        call = PATHS["openai-completions"], request_for("openai-completions", stream=True)
        for _ in range(MODEL_CALLS):
            _expect(200, proxy.post(*call))
        _expect(200, api.chat(agent, user=name, stream=number % 2 == 0))
        _expect(200, api.get("agents?limit=20"))
        _expect(200, self.browser.get("/console/" + _PAGES[number % len(_PAGES)].format(id=agent["id"])))
        self._be_refused(name, number)

        revisions = [api.deploy(agent) for _ in range(REDEPLOYS)]
        if error := api.finished(revisions[-1], 120)["error"]:
            raise RuntimeError(error)
        _expect(202, api.post(f"{path}/stop"))
        _expect(202, api.delete(path))
        until(lambda: api.get(path).status == 404, 120)
        _expect(401, proxy.post(*call))
        _expect(204, api.delete(f"configurations/{agent['configurationId']}"))
        _expect(204, api.delete(f"secrets/{secret['id']}"))
        token.unlink()

    def _be_refused(self, name: str, number: int) -> None:
        _expect(401, replace(self.api, headers={"x-api-key": name}).get(f"agents/{some_id('agt')}"))
        _expect(404, self.api.get(f"/{name}"))
        if number % 2 == 0:  # each costs as much as a dozen other requests
            guess = {"email": f"{name}@example.test", "password": name}
            _expect(401, self.api.anonymous.post("/api/auth/sign-in/email", guess))


def _expect(status: int, answer: Answer) -> None:
    if answer.status != status:
        raise RuntimeError(f"{answer.status} in place of {status}: {answer.text[:500]}")
