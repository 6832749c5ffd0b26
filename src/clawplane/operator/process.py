"""The running operator: its caches, its workers, its Lease and its listeners."""

import asyncio
import socket
import uuid
from collections.abc import Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import structlog

from clawplane.kube.api import connect
from clawplane.kube.kinds import Key
from clawplane.kube.lease import Lease
from clawplane.operator.lifecycle.bucket import Buckets
from clawplane.operator.lifecycle.context import Services
from clawplane.operator.lifecycle.fleet import Fleet
from clawplane.operator.lifecycle.policy import Policy
from clawplane.operator.packs.cache import PackCache
from clawplane.operator.reconcile.cluster import Cluster
from clawplane.operator.reconcile.defaults import report_on_defaults
from clawplane.operator.reconcile.instances import Instances
from clawplane.operator.registry.cache import TagCache
from clawplane.operator.selfconfig.requests import Requests
from clawplane.operator.telemetry.metrics import LEASE_NAME, Metrics
from clawplane.operator.telemetry.serving import serving_health, serving_metrics

log = structlog.get_logger()

_WORKERS = 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    kubeconfig: Path | None = None
    namespaces: Sequence[str] = ()
    """Empty for all."""
    leader_elect: bool = False
    policy: Policy = field(default_factory=Policy)
    health_address: str = "0"
    metrics_address: str = "0"
    metrics_secure: bool = True
    otlp_endpoint: str = ""
    otlp_insecure: bool = True
    github_url: str = "https://api.github.com"
    github_token: str | None = field(default=None, repr=False)


async def run(settings: Settings) -> None:
    """Runs until it is cancelled, or loses its Lease."""
    metrics, ready, policy = Metrics(), asyncio.Event(), settings.policy
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(connect(settings.kubeconfig, metrics.requested))
        packs = await stack.enter_async_context(PackCache(settings.github_url, settings.github_token))
        tags = await stack.enter_async_context(TagCache(policy.plain_http_registries))
        review = partial(api.request, "POST") if settings.metrics_secure else None
        await stack.enter_async_context(serving_health(settings.health_address, ready.is_set))
        await stack.enter_async_context(serving_metrics(settings.metrics_address, metrics, review))
        cluster = Cluster(api, settings.namespaces)
        services = Services(policy, Buckets(policy.home), Fleet(cluster.instances, policy), packs, tags, metrics)
        requests = Requests(cluster, settings.namespaces)
        metrics.track_queue("openclawinstance", cluster.queue.depth)
        metrics.track_queue("openclawselfconfig", requests.queue.depth)

        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        if settings.otlp_endpoint:
            from clawplane.operator.telemetry.otlp import push_metrics  # gRPC costs memory that most never need

            tasks.create_task(push_metrics(settings.otlp_endpoint, metrics, insecure=settings.otlp_insecure))
        caches = [*cluster.caches, requests.cache]
        for cache in caches:
            tasks.create_task(cache.run())
        for cache in caches:
            await cache.filled()
        ready.set()
        log.info("watching", namespaces=list(settings.namespaces) or "all")

        identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        lease = Lease(api, Key(policy.home, LEASE_NAME), identity)
        async with lease.held() if settings.leader_elect else nullcontext(), asyncio.TaskGroup() as workers:
            log.info("leading")
            metrics.leading(True)
            workers.create_task(cluster.queue.run(Instances(cluster, services).reconcile, _WORKERS))
            workers.create_task(cluster.defaults_queue.run(partial(report_on_defaults, cluster), 1))
            workers.create_task(requests.queue.run(requests.reconcile, _WORKERS // 4))
