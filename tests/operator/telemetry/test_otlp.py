import asyncio
from contextlib import asynccontextmanager, suppress

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE

from clawplane.operator.telemetry import otlp
from clawplane.operator.telemetry.metrics import Metrics
from tests.support.network import free_port

pytestmark = pytest.mark.timeout(60, func_only=True)


class Collector(metrics_service_pb2_grpc.MetricsServiceServicer):
    def __init__(self):
        self.requests = asyncio.Queue()

    async def Export(self, request, context):  # noqa: N802
        self.requests.put_nowait(request)
        return metrics_service_pb2.ExportMetricsServiceResponse()

    async def next_metrics(self):
        (source,) = (await self.requests.get()).resource_metrics
        assert attributes(source.resource) == {"service.name": "openclaw-operator"}
        return {metric.name: metric for metric in source.scope_metrics[0].metrics}


class Log(asyncio.Queue):
    def warning(self, event, **_):
        self.put_nowait(event)

    info = warning


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setattr(otlp, "log", Log())
    return otlp.log


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@asynccontextmanager
async def collecting(address):
    server, collector = grpc.aio.server(), Collector()
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(collector, server)
    server.add_insecure_port(address)
    await server.start()
    try:
        yield collector
    finally:
        await server.stop(None)


@asynccontextmanager
async def pushing(endpoint, metrics, insecure=True):
    task = asyncio.create_task(otlp.push_metrics(endpoint, metrics, insecure=insecure, interval=0.02))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def attributes(holder):
    return {pair.key: pair.value.string_value for pair in holder.attributes}


@pytest.mark.parametrize("form", ["{}", "http://{}/"])
async def test_counters_gauges_and_histograms_arrive_as_their_own_kinds(address, form):
    metrics = Metrics()
    for seconds in (0.5, 0.75, 100):
        metrics.reconciled("team", "helper", "error", seconds)
    metrics.observed("team", "helper", phase="Running", ready=True, version="1", image="a:1")

    async with collecting(address) as collector, pushing(form.format(address), metrics):
        got = await collector.next_metrics()

    passes = got["openclaw_reconcile_total"].sum
    assert (passes.is_monotonic, passes.aggregation_temporality) == (True, AGGREGATION_TEMPORALITY_CUMULATIVE)
    assert {attributes(point)["result"]: point.as_double for point in passes.data_points}["error"] == 3
    (ready,) = got["openclaw_instance_ready"].gauge.data_points
    assert (attributes(ready), ready.as_double) == ({"namespace": "team", "instance": "helper"}, 1)
    (times,) = got["openclaw_reconcile_duration_seconds"].histogram.data_points
    assert (times.count, times.sum, attributes(times)) == (3, 101.25, attributes(ready))
    buckets = zip([*times.explicit_bounds, "more"], times.bucket_counts, strict=True)
    assert {bound: count for bound, count in buckets if count} == {1: 2, "more": 1}
    assert 0 < times.start_time_unix_nano < times.time_unix_nano


async def test_pushing_outlasts_an_outage(address, log):
    async with pushing(address, Metrics()):
        assert await log.get() == "cannot push metrics; still trying"
        async with collecting(address) as collector:
            assert "openclaw_managed_instances" in await collector.next_metrics()
            assert await log.get() == "pushing metrics again"


@pytest.mark.parametrize(("form", "insecure"), [("{}", False), ("https://{}", True)])
async def test_nothing_goes_in_the_clear_when_tls_is_asked_for(address, log, form, insecure):
    async with collecting(address) as collector, pushing(form.format(address), Metrics(), insecure):
        assert await log.get() == "cannot push metrics; still trying"
    assert collector.requests.empty()


async def test_a_fleet_too_large_for_one_message_arrives_whole(address):
    metrics, names = Metrics(), {f"agent-{number}".ljust(63, "x") for number in range(2200)}
    for name in names:
        metrics.observed("n" * 63, name, phase="Running", ready=True, version="1", image="a:1")

    phases, got = [], {}
    async with collecting(address) as collector, pushing(address, metrics):
        while "openclaw_managed_instances" not in got:
            got = await collector.next_metrics()
            if "openclaw_instance_phase" in got:
                phases += got["openclaw_instance_phase"].gauge.data_points

    assert sum(point.ByteSize() for point in phases) > 4 * 2**20
    assert {attributes(point)["instance"] for point in phases if point.as_double} == names
