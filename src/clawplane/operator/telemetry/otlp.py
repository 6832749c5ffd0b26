"""Pushes the operator's metrics over OTLP gRPC. Import it only when asked to: gRPC is large."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import grpc
import structlog
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1 import metrics_pb2 as otlp
from prometheus_client import Metric
from prometheus_client.samples import Sample

from clawplane.operator.telemetry.metrics import Metrics

INTERVAL_SECONDS = 30.0
_TIMEOUT_SECONDS = 10
# A collector refuses a message over 4 MiB unless told otherwise.
_POINTS_PER_REQUEST = 2000
_EXPORT = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export"
_CUMULATIVE = otlp.AGGREGATION_TEMPORALITY_CUMULATIVE

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


async def push_metrics(endpoint: str, metrics: Metrics, *, insecure: bool, interval: float = INTERVAL_SECONDS) -> None:
    """Push until cancelled. Totals are cumulative, so a push that fails loses nothing.

    `endpoint` is `host:port`, or a URL as in OTEL_EXPORTER_OTLP_ENDPOINT; `https://` means TLS whatever `insecure` is.
    """
    target = endpoint.removeprefix("http://").removeprefix("https://").rstrip("/")
    tls = endpoint.startswith("https://") or not insecure
    started = time.time_ns()
    failing = False
    while True:
        await asyncio.sleep(interval)
        try:
            await _send(target, tls, await asyncio.to_thread(list, _requests(metrics, started)))
        except grpc.aio.AioRpcError as error:
            if not failing:
                log.warning("cannot push metrics; still trying", code=error.code().name, cause=error.details())
            failing = True
        else:
            if failing:
                log.info("pushing metrics again")
            failing = False


async def _send(target: str, tls: bool, requests: list[bytes]) -> None:
    # A new channel each time follows a collector that has moved, and carries no backoff over from an outage.
    channel = (
        grpc.aio.secure_channel(target, grpc.ssl_channel_credentials()) if tls else grpc.aio.insecure_channel(target)
    )
    async with channel:
        export: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_EXPORT)
        for request in requests:
            await export(request, timeout=_TIMEOUT_SECONDS)


def _requests(metrics: Metrics, started: int) -> Iterator[bytes]:
    times = {"start_time_unix_nano": started, "time_unix_nano": time.time_ns()}
    batch: list[otlp.Metric] = []
    size = 0
    for family in metrics.registry.collect():
        series = _series(family)
        for first in range(0, len(series), _POINTS_PER_REQUEST):
            part = series[first : first + _POINTS_PER_REQUEST]
            if size + len(part) > _POINTS_PER_REQUEST:
                yield _request(batch)
                batch, size = [], 0
            batch.append(_metric(family, part, times))
            size += len(part)
    yield _request(batch)


def _request(batch: list[otlp.Metric]) -> bytes:
    request = ExportMetricsServiceRequest()
    source = request.resource_metrics.add()
    source.resource.attributes.extend(_attributes({"service.name": "openclaw-operator"}))
    source.scope_metrics.add().metrics.extend(batch)
    serialized: bytes = request.SerializeToString()
    return serialized


def _series(family: Metric) -> list[list[Sample]]:
    """The samples that make each data point: one, or a histogram's buckets, count and sum."""
    grouped = defaultdict(list)
    for sample in family.samples:
        grouped[tuple(value for name, value in sample.labels.items() if name != "le")].append(sample)
    return list(grouped.values())


def _metric(family: Metric, series: list[list[Sample]], times: dict[str, Any]) -> otlp.Metric:
    if family.type == "histogram":
        histogram = otlp.Histogram(
            data_points=[_histogram_point(samples, times) for samples in series], aggregation_temporality=_CUMULATIVE
        )
        return otlp.Metric(name=family.name, description=family.documentation, histogram=histogram)
    points = [
        otlp.NumberDataPoint(attributes=_attributes(sample.labels), as_double=float(sample.value), **times)
        for (sample,) in series
    ]
    if family.type == "counter":
        total = otlp.Sum(data_points=points, is_monotonic=True, aggregation_temporality=_CUMULATIVE)
        return otlp.Metric(name=f"{family.name}_total", description=family.documentation, sum=total)
    return otlp.Metric(name=family.name, description=family.documentation, gauge=otlp.Gauge(data_points=points))


def _histogram_point(samples: list[Sample], times: dict[str, Any]) -> otlp.HistogramDataPoint:
    *buckets, count, total = samples
    # Prometheus counts all that lies under a bound; OTLP, only what lies between two.
    running = [0, *(int(bucket.value) for bucket in buckets)]
    return otlp.HistogramDataPoint(
        attributes=_attributes(count.labels),
        count=int(count.value),
        sum=total.value,
        explicit_bounds=[float(bucket.labels["le"]) for bucket in buckets[:-1]],
        bucket_counts=[upper - lower for lower, upper in pairwise(running)],
        **times,
    )


def _attributes(labels: Mapping[str, str]) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(string_value=value)) for key, value in labels.items()]
