"""The Compute contract on Kubernetes. The Driver remembers nothing: each step starts from what the cluster holds."""

import re
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence, Set
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from clawplane.contracts import (
    AgentRef,
    ComputeDriver,
    GatewayEndpoint,
    Launch,
    LifecycleHooks,
    LogChunk,
    LogRequest,
    NamespaceRef,
    PreflightWarning,
    ResourceConflictError,
    Revision,
    SandboxDriver,
    Workload,
)
from clawplane.drivers.cluster import Cluster
from clawplane.drivers.compute.diagnostics import ask_gateway, caller, check
from clawplane.drivers.compute.hooks import Hooks
from clawplane.drivers.compute.images import version_of
from clawplane.drivers.compute.kubernetes import access, logs, secrets, status, transfer
from clawplane.drivers.compute.kubernetes.errors import translating
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions, TenantBindings
from clawplane.drivers.compute.kubernetes.plugins import read_warnings
from clawplane.drivers.compute.kubernetes.render import network, services
from clawplane.drivers.compute.kubernetes.render.config import gateway_config
from clawplane.drivers.compute.kubernetes.render.names import REVISION, ROLE, roles_of
from clawplane.drivers.compute.kubernetes.render.transfer import TRANSFER
from clawplane.drivers.compute.kubernetes.rollout import Rollout
from clawplane.drivers.compute.kubernetes.sandbox import as_namespace, as_ref, require_selected, sandbox_checks
from clawplane.drivers.compute.kubernetes.site import Chosen, Site, current, waiting
from clawplane.drivers.compute.kubernetes.tenants import Tenant
from clawplane.drivers.compute.progress import not_serving
from clawplane.drivers.compute.transfers import transferring
from clawplane.kube import kinds
from clawplane.kube.metadata import label
from clawplane.kube.status import is_ready
from clawplane.openclaw.values import ConfigError, text
from clawplane.schemas.deployments import DeploymentWarning
from clawplane.schemas.runtime import Check, RuntimeImage

OLDEST_KUBERNETES = (1, 34)

_AUTH_METHODS = {
    "embedded": ("api_key", "runtime"),
    "dedicated": ("api_key", "codex_pat", "oauth", "credential_source"),
}
_OF_REVISIONS = (kinds.POD, kinds.SECRET, kinds.CONFIG_MAP, kinds.NETWORK_POLICY)
_OF_THE_AGENT = (kinds.SERVICE, kinds.SERVICE_ACCOUNT, kinds.CLAIM)


class KubernetesCompute(ComputeDriver):
    implementation = "occ/kubernetes"
    adopts_namespaces = True
    installs_plugins = True
    moves_state = True
    runs_any_version = False
    reuses_images = True
    provisioning_modes = ("dedicated",)
    maintenance_seconds = 300.0

    def __init__(
        self,
        cluster: Cluster,
        options: KubernetesOptions,
        *,
        id: str = "compute-kubernetes",
        gateway_key_path: Path | None = None,
        extra_ca_path: Path | None = None,
        tenant_bindings: TenantBindings | None = None,
        hooks: Sequence[LifecycleHooks] = (),
        sandbox: SandboxDriver | None = None,
    ) -> None:
        self.id = id
        self.sandbox_driver = sandbox
        self.device_login_harnesses = () if sandbox else ("codex",)
        self.default_openclaw_version = version_of(options.images.gateway)
        self._cluster = cluster
        self._options = options
        self._bindings = tenant_bindings
        self._hooks = Hooks(hooks)
        routing = options.gateway_routing
        self._router = routing and access.Router(routing, gateway_key_path, extra_ca_path)

    async def preflight(self) -> Sequence[PreflightWarning]:
        with translating():
            version = text(await self._cluster.api.request("GET", "/version"), "gitVersion")
            await self._cluster.api.request("GET", kinds.NAMESPACE.path(), query={"limit": "1"})
        if tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_KUBERNETES:
            return []
        message = "Kubernetes {} is older than {}.{}, the oldest that Clawplane is tested on."
        return [PreflightWarning("KUBERNETES_VERSION_BELOW_MINIMUM", message.format(version, *OLDEST_KUBERNETES))]

    def validate_revision(self, revision: Revision) -> None:
        require_selected(self.sandbox_driver, revision)
        mode = revision.harness.mode
        if revision.auth_method not in _AUTH_METHODS[mode]:
            methods = " or ".join(f'"{method}"' for method in _AUTH_METHODS[mode])
            raise ResourceConflictError(f"With executionMode {mode}, harnessAuth.method must be {methods}.")
        if revision.auth_method == "oauth" and revision.sandbox_id:
            raise ResourceConflictError('Under a Sandbox, harnessAuth.method cannot be "oauth". Use a key or a token.')
        network.require_way_to_model(revision, self._options)
        try:
            gateway_config(revision, self._options)
        except ConfigError as error:
            raise ResourceConflictError(str(error)) from error

    async def ensure_namespace(self, namespace: NamespaceRef) -> None:
        with translating():
            await self._tenant(namespace).provision(anew=True)
        if self.sandbox_driver:
            await self.sandbox_driver.ensure_namespace(as_namespace(namespace))
        await self._hooks.after_namespace_prepared(namespace)

    async def delete_namespace(self, namespace: NamespaceRef) -> None:
        await self._hooks.before_namespace_delete(namespace)
        with translating():
            # If its adoption failed, the Kubernetes namespace that it names is someone else's.
            if self.sandbox_driver and await self._cluster.find_namespace(namespace.id):
                await self.sandbox_driver.cleanup(as_namespace(namespace))
            await self._tenant(namespace).give_up()

    async def prepare_revision(self, revision: Revision, launch: Launch) -> None:
        self.validate_revision(revision)
        with translating():
            await self._rollout(revision).prepare(launch)

    async def activate_revision(self, revision: Revision, launch: Launch) -> None:
        with translating():
            await self._rollout(revision).activate(launch)

    async def plugin_warnings(self, revision: Revision) -> Sequence[DeploymentWarning]:
        with translating():
            return await read_warnings(self._site(revision.agent), revision)

    async def deactivate_revision(self, revision: Revision) -> None:
        with translating():
            await self._rollout(revision).deactivate()

    async def retire_revisions(self, agent: AgentRef, keep: Set[str]) -> None:
        def is_retired(revision_id: str) -> bool:
            return revision_id not in ("", *keep)

        site = self._site(agent)
        with translating(), transferring():
            await self._stop(site, is_retired)
            for kind in _OF_REVISIONS:
                if kind is kinds.CONFIG_MAP:  # a bundle says whether anything was staged
                    await transfer.clear_up(site, is_retired)
                await site.remove(kind, is_retired)

    async def stop_agent(self, agent: AgentRef) -> None:
        site = self._site(agent)
        with translating():
            await self._stop(site, bool)
            pods = await site.find(kinds.POD)
            await site.objects.remove(kinds.POD, (pod for pod in pods if label(pod, ROLE) != TRANSFER))
            if self._router:
                await site.remove(kinds.HTTP_ROUTE)
            if await site.get(kinds.SERVICE, site.names.of("gateway")):
                await site.objects.keep(services.gateway_service(site.names, None, self._options))

    async def delete_agent(self, agent: AgentRef) -> None:
        site = self._site(agent)
        with translating():
            if await self._cluster.find_namespace(agent.namespace.id) is None:
                return
            await self.stop_agent(agent)
            if [each for kind in (*_OF_REVISIONS, *_OF_THE_AGENT) for each in await site.remove(kind)]:
                raise waiting("Waiting for Kubernetes to delete the Agent's disks.")

    async def read_state(self, revision: Revision) -> AsyncGenerator[bytes, None]:
        with translating(), transferring():
            async with aclosing(transfer.read_state(self._site(revision.agent), revision)) as chunks:
                async for chunk in chunks:
                    yield chunk

    async def stage_state(self, revision: Revision, archive: AsyncIterable[bytes]) -> None:
        with translating(), transferring():
            await transfer.stage_state(self._site(revision.agent), revision, archive)

    @asynccontextmanager
    async def gateway(self, revision: Revision) -> AsyncIterator[GatewayEndpoint]:
        with translating():
            pods = await self._site(revision.agent).pods_of(revision)
        serving = [pod for role in roles_of(revision) if (pod := current(pods, role)) and is_ready(pod)]
        if len(serving) < len(roles_of(revision)):
            raise not_serving()
        yield await self._router.endpoint(revision.agent) if self._router else access.direct(serving[0])

    async def describe_runtime(self, revision: Revision) -> Workload:
        with translating():
            return await status.describe(self._site(revision.agent), revision)

    async def read_logs(self, revision: Revision, request: LogRequest) -> LogChunk:
        site = self._site(revision.agent)
        if request.source == "sandbox" and (sandbox := site.selected(revision.sandbox_id)):
            return await sandbox.read_logs(as_ref(revision.agent, revision.id), request)
        with translating():
            return await logs.read(site, await site.pods_of(revision), request)

    async def diagnose(self, revision: Revision) -> Sequence[Check]:
        with translating():
            pods = await self._site(revision.agent).pods_of(revision)
        checks = []
        for role in roles_of(revision):
            pod, name = current(pods, role), "GATEWAY" if role == "gateway" else "HARNESS"
            checks += [
                check("process", f"{name}_NOT_RUNNING", text(pod, "status", "phase") == "Running", component=role),
                check("readiness", f"{name}_NOT_READY", pod is not None and is_ready(pod), component=role),
            ]
        checks += await sandbox_checks(self._site(revision.agent).selected(revision.sandbox_id), revision)
        return checks + await ask_gateway(caller(lambda: self.gateway(revision)))

    async def runtime_images(self, revision: Revision) -> Sequence[RuntimeImage]:
        with translating():
            return status.images(await self._site(revision.agent).pods_of(revision))

    async def has_runtime_credentials(self, agent: AgentRef) -> bool:
        with translating():
            return await secrets.has_transport(self._site(agent))

    async def provision_runtime_credentials(self, agent: AgentRef) -> None:
        with translating():
            await secrets.provision_transport(self._site(agent))

    async def _stop(self, site: Site, chosen: Chosen) -> None:
        for bundle in await site.find(kinds.CONFIG_MAP, chosen):
            await self._hooks.before_workload_stop(site.agent, label(bundle, REVISION))
        await site.stop(chosen)

    def _tenant(self, namespace: NamespaceRef) -> Tenant:
        return Tenant(self._cluster, self._options, self._bindings, namespace)

    def _site(self, agent: AgentRef) -> Site:
        return Site(self._cluster.api, self._options, agent, self.sandbox_driver)

    def _rollout(self, revision: Revision) -> Rollout:
        return Rollout(self._tenant(revision.agent.namespace), self._site(revision.agent), self._hooks, revision)
