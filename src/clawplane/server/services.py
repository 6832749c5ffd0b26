"""`serve api` and `serve worker`: start in order, run until a signal, and stop in reverse."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import replace
from ipaddress import ip_address

from clawplane.contracts import DriverError
from clawplane.control.audit.chain import sealing
from clawplane.control.auth import recovery
from clawplane.control.installation import checks
from clawplane.control.logs import log
from clawplane.control.metrics import Metrics
from clawplane.control.plane import Plane
from clawplane.control.presets.seeds import seed_existing_namespaces
from clawplane.control.service_accounts.upkeep import keeping_accounts
from clawplane.schemas.installation import Backend
from clawplane.server.installation import open_drivers
from clawplane.server.lifetime import GRACE_SECONDS, LINGER_SECONDS, serve_until_signalled
from clawplane.server.listeners import listen
from clawplane.server.logs import log_as_json
from clawplane.server.metrics import fleet_gauges, serving_metrics
from clawplane.server.settings import SettingError
from clawplane.server.settings.docker import SOCKET_HINT
from clawplane.server.settings.external_sign_in import RECOVERY_USER
from clawplane.server.settings.services import (
    ApiProcess,
    ServiceSettings,
    WorkerProcess,
    read_api,
    read_worker_process,
)
from clawplane.server.settings.snapshots import open_vault
from clawplane.server.startup import blaming, open_database, require_installation
from clawplane.server.worker import working


def serve_api(environment: Mapping[str, str]) -> None:
    serve_until_signalled(running_api(read_api(environment)))


def serve_worker(environment: Mapping[str, str]) -> None:
    serve_until_signalled(running_worker(read_worker_process(environment)))


@asynccontextmanager
async def running_api(settings: ApiProcess) -> AsyncIterator[None]:
    from clawplane.server.api import create_app, serving  # the worker does without FastAPI's memory

    async with _open_plane("api", settings) as plane:
        if settings.auth.mode == "production" and not (settings.auth.proxies or settings.auth.external):
            message = "Sign-ins are limited by email alone. Set OCC_AUTH_TRUSTED_PROXY_CIDRS to limit each address too."
            log.warning("authentication.sign-in-limit-warning", message=message)
        with blaming(settings.database):
            await seed_existing_namespaces(plane)
            await _require_recovery_user(plane)
        app = create_app(replace(plane, serves_runtime_logs=settings.serves_runtime_logs))
        loopback = [replace(settings.listener, host=ip_address("127.0.0.1"))] if settings.also_on_loopback else []
        with ExitStack() as stack:
            listeners = [stack.enter_context(listen(each)) for each in (settings.listener, *loopback)]
            linger = LINGER_SECONDS if settings.auth.mode == "production" else 0  # for a load balancer to notice
            async with (
                sealing(plane),
                keeping_accounts(plane),
                serving(app, *listeners, linger_seconds=linger, grace_seconds=GRACE_SECONDS),
            ):
                log.info("api.started", host=str(settings.listener.host), port=settings.listener.port)
                try:
                    yield
                finally:
                    log.info("api.draining")


@asynccontextmanager
async def running_worker(settings: WorkerProcess) -> AsyncIterator[None]:
    readiness, liveness = settings.worker.readiness_file, settings.worker.liveness_file
    async with AsyncExitStack() as stack:
        if readiness:
            readiness.unlink(missing_ok=True)  # a killed container leaves it in the Pod's volume
            stack.callback(readiness.unlink, missing_ok=True)
        if liveness:
            liveness.touch()
        plane = await stack.enter_async_context(_open_plane("worker", settings))
        await stack.enter_async_context(working(plane, settings.worker))
        yield


@asynccontextmanager
async def _open_plane(service: str, settings: ServiceSettings) -> AsyncIterator[Plane]:
    installation = settings.installation
    log_as_json(service, installation.log_level)
    for warning in installation.warnings:
        log.warning("startup-warning", message=warning)
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(
            open_database(
                settings.database,
                production=settings.auth.mode == "production",
                timeout_seconds=settings.database_timeout_seconds,
            )
        )
        with blaming(settings.database):
            found = await require_installation(db)
            drivers = await stack.enter_async_context(open_drivers(installation, db, settings.surroundings))
        try:
            for finding in await drivers.compute.preflight():
                log.warning("compute.preflight-warning", code=finding.code, message=finding.message)
        except DriverError as error:
            if installation.has_default_drivers:
                raise SettingError(f"Docker Compute failed its preflight. {error} {SOCKET_HINT}.") from None
            raise SettingError(f"{installation.source}: drivers.compute failed its preflight. {error}") from None
        metrics = None
        if settings.metrics:
            metrics, listener = Metrics(service), stack.enter_context(listen(settings.metrics))
            gauges = fleet_gauges(metrics, db) if service == "worker" else None
            await stack.enter_async_context(serving_metrics(metrics, listener, gauges))
        plane = Plane(
            db=db,
            installation_id=found,
            drivers=drivers,
            auth=settings.auth,
            backends=[Backend(id=each.id, type=kind) for kind, each in installation.backends.items()],
            audit_secrets=settings.audit_secrets,
            egress=installation.egress,
            model_proxy_url=settings.model_proxy_url,
            presets=installation.presets,
            snapshots=open_vault(installation.snapshots, installation.source),
            observability_url=installation.observability_url,
            agent_log_level=installation.log_level,
            metrics=metrics,
        )
        with blaming(settings.database):
            for event, message in await checks.findings(plane):
                log.warning(event, message=message)
        try:
            yield plane
        finally:
            log.info(f"{service}.stopped")


async def _require_recovery_user(plane: Plane) -> None:
    """Only the first start with a provider fails for want of one: a restart must not take a working API down."""
    external = plane.auth.external
    if external and not await recovery.ensure_recovery_user(plane, external.recovery_user_id):
        message = f"{RECOVERY_USER} must be the ID of an enabled administrator with a password: see `account list`."
        if await recovery.current(plane.db) is None:
            raise SettingError(message)
        log.warning("startup-warning", message=message)
