"""Starting everything in order, and stopping it in reverse."""

import os
import shutil
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from ipaddress import ip_network
from pathlib import Path

from rich.markup import escape

from clawplane.client.discovery import announce
from clawplane.contracts import ComputeDriver, DriverError
from clawplane.control.audit.chain import sealing
from clawplane.control.installation import checks
from clawplane.control.installation.bootstrap import bootstrap, installation_id
from clawplane.control.plane import AuthSettings, NativeAdminSettings, Plane, TrustedProxies
from clawplane.control.work.items import restart_deadlines
from clawplane.control.work.worker import WorkerSettings
from clawplane.drivers.compute.docker.options import DockerOptions
from clawplane.drivers.compute.local import LocalCompute
from clawplane.egress import EgressPolicy
from clawplane.local import placeholder
from clawplane.local.console_links import console_link, serving_links
from clawplane.local.credentials import ensure_service_key, keep_service_key_fresh, local_founding
from clawplane.local.directory import DataDirectory, generated
from clawplane.local.errors import StartError
from clawplane.local.model_proxy import claim_place
from clawplane.local.plane import configuration_root, local_plane, migrated_database, require_same_compute
from clawplane.local.starter import create_starter
from clawplane.local.terminal import log_problems_only, say, warn
from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION, InstallError, RuntimeCache, install_runtime
from clawplane.server.api import create_app, serving
from clawplane.server.lifetime import run_until_signalled
from clawplane.server.model_proxy import serving_model_proxy
from clawplane.server.settings.auth import read_audit_secrets
from clawplane.server.settings.database import libpq_url
from clawplane.server.settings.docker import SOCKET_HINT, read_docker
from clawplane.server.settings.variables import BadValueError, SettingError, Variables, dns_name
from clawplane.server.settings.worker import read_worker
from clawplane.server.worker import working

_STILL_RUNNING = (
    "Stopping. The Agents' containers keep running: to end one, use `agent stop` while Clawplane is up. "
    "Those behind the model proxy have no model until then."
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Options:
    directory: DataDirectory
    listener: socket.socket
    starter: bool
    egress: EgressPolicy
    public_url: str | None
    native_admin: NativeAdminSettings | None
    docker: DockerOptions | None
    database_url: str | None
    worker: WorkerSettings
    audit_secrets: Sequence[str]
    environment: Mapping[str, str]


def run(
    directory: DataDirectory,
    listener: socket.socket,
    starter: bool,
    allowed_hosts: Sequence[str],
    public_url: str | None,
    agent_domain: str | None,
    on_docker: bool,
) -> None:
    log_problems_only()
    variables = Variables(os.environ)
    options = Options(
        directory=directory,
        listener=listener,
        starter=starter and not on_docker,  # its model is on loopback, which a container cannot reach
        egress=EgressPolicy(allow_loopback=True, private_hosts=frozenset(allowed_hosts)),
        public_url=public_url,
        native_admin=_native_admin(public_url, agent_domain),
        docker=read_docker(variables) if on_docker else None,
        database_url=variables.read("OCC_DATABASE_URL", libpq_url),
        worker=read_worker(variables),
        audit_secrets=read_audit_secrets(variables),
        environment=os.environ,
    )
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # as under nohup
    try:
        variables.check()
        run_until_signalled(_run(options), *hangup)
    except (SettingError, InstallError, DriverError) as error:
        raise StartError(str(error)) from None


def _native_admin(public_url: str | None, agent_domain: str | None) -> NativeAdminSettings | None:
    if public_url is None:
        return NativeAdminSettings(domain="localhost")  # browsers resolve the names under it themselves
    try:
        return None if agent_domain is None else NativeAdminSettings(domain=dns_name(agent_domain))
    except BadValueError as error:
        raise StartError(f"--agent-domain {error}.") from None


async def _run(options: Options) -> None:
    directory, environment = options.directory, options.environment
    url = f"http://127.0.0.1:{options.listener.getsockname()[1]}"
    auth = replace(_auth_settings(url, options), native_admin=options.native_admin)
    model_key = auth.sign("placeholder model").hex()
    cache = RuntimeCache()
    await install_runtime(cache, [] if options.docker else [DEFAULT_OPENCLAW_VERSION])

    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(migrated_database(options.database_url, cache.bin, directory))
        await require_same_compute(db, directory, on_docker=options.docker is not None)
        if options.docker:
            compute = await _docker_compute(options.docker, stack)
        else:
            compute = await _local_compute(options, cache, model_key, stack)
        plane = await local_plane(db, directory, compute, auth, environment)
        # The auth secret stays an accepted key, since it sealed the links from before any other was set.
        plane = replace(plane, egress=options.egress, audit_secrets=[*options.audit_secrets, auth.secret])
        await _make_ready(plane, options)
        if proxy := await stack.enter_async_context(
            claim_place(directory.model_proxy_port, options.docker, environment)
        ):
            plane = replace(plane, model_proxy_url=proxy.url)
            await stack.enter_async_context(serving_model_proxy(plane, proxy.listener))

        # The API outlasts the gateways, so that the turns which they finish still reach their callers.
        api = await stack.enter_async_context(AsyncExitStack())
        await api.enter_async_context(sealing(plane))
        if options.docker:
            stack.callback(say, _STILL_RUNNING)
        else:
            stack.push_async_callback(_drain, compute)
        await stack.enter_async_context(working(plane, options.worker))
        app = create_app(plane)
        if starter_is_new := options.starter and directory.starter_pending.exists():
            await create_starter(app, directory, model_key)
        links = await api.enter_async_context(serving_links(plane, directory.console))
        link = await console_link(plane) if _may_print_link(options) else None
        api.enter_context(announce(url, directory.service_key, links))
        await api.enter_async_context(serving(app, options.listener))
        _welcome(url, options, starter_is_new, link)
        await keep_service_key_fresh(plane, directory.service_key)


async def _local_compute(options: Options, cache: RuntimeCache, model_key: str, stack: AsyncExitStack) -> ComputeDriver:
    model_url = await stack.enter_async_context(placeholder.placeholder_model(model_key))
    return LocalCompute(
        options.directory.compute,
        cache,
        egress=options.egress,
        environment={placeholder.URL_VARIABLE: model_url},
        hidden=list(filter(None, [options.directory.root, configuration_root(options.environment)])),
    )


async def _docker_compute(docker: DockerOptions, stack: AsyncExitStack) -> ComputeDriver:
    from clawplane.drivers.compute.docker.driver import DockerCompute

    compute = DockerCompute(docker)
    stack.push_async_callback(compute.close)
    return compute


def _auth_settings(url: str, options: Options) -> AuthSettings:
    secret = generated(options.directory.auth_secret).hex()
    if options.public_url is None:
        return AuthSettings(mode="development", base_url=url, secret=secret)
    loopback = TrustedProxies((ip_network("127.0.0.0/8"),))
    return AuthSettings(mode="production", base_url=options.public_url, secret=secret, proxies=loopback)


async def _make_ready(plane: Plane, options: Options) -> None:
    directory = options.directory
    if await installation_id(plane.db) is None:
        founding = local_founding(directory, options.environment)
        if options.starter:
            directory.starter_pending.touch()
        await bootstrap(plane, founding)
    await ensure_service_key(plane, directory.service_key)
    await restart_deadlines(plane.db)
    for _, message in await checks.findings(plane):
        warn(message)
    try:
        for warning in await plane.drivers.compute.preflight():
            warn(warning.message)
    except DriverError as error:
        raise StartError(f"{error} {SOCKET_HINT}." if options.docker else str(error)) from None
    if options.public_url and not plane.drivers.compute.isolates_namespaces:
        raise StartError(
            "--public-url needs Agents to be confined, or they could read every key. Allow user namespaces."
        )


async def _drain(compute: ComputeDriver) -> None:
    try:
        say("Stopping once the running turns have finished. Press Ctrl-C again to cut them off.")
    finally:  # the terminal may be gone
        await compute.close()


def _may_print_link(options: Options) -> bool:
    """Others read a journal, and with a public URL a log's reader need not even be on this machine."""
    return sys.stdout.isatty() or not (options.public_url or "JOURNAL_STREAM" in options.environment)


def _welcome(url: str, options: Options, starter_is_new: bool, link: str | None) -> None:
    program = escape(_program_name())
    say(f"Clawplane is up at [bold]{url}[/], with its data in {escape(str(options.directory.root))}")
    if link:
        say(f"Open the console with this link, which signs you in once: [bold]{escape(link)}[/]")
    else:
        say(f"For a link that signs you in to the console, run [bold]{program} console[/]")
    if options.public_url:
        say(f"Your reverse proxy serves it as [bold]{escape(options.public_url)}[/]")
    elif options.docker:
        say(f"Agents run in containers. In another terminal, deploy one: [bold]{program} apply -f FILE --wait[/]")
        say("Ctrl-C leaves Agents running.")
    else:
        first_step = "chat starter" if starter_is_new else "status"
        say(f"In another terminal, try [bold]{program} {first_step}[/]. Ctrl-C stops everything.")


def _program_name() -> str:
    """How this program can be run again from here: a checkout's copy is not on the PATH."""
    if shutil.which("clawplane"):
        return "clawplane"
    return sys.argv[0] if Path(sys.argv[0]).name in ("clawplane", "occ") else f"{sys.executable} -m clawplane"
