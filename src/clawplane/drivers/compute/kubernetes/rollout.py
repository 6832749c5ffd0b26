"""The steps of a safe deploy, for one revision."""

from dataclasses import dataclass

from clawplane.contracts import Launch, ResourceConflictError, Revision, SandboxDriver
from clawplane.drivers.compute.failures import bad_credential
from clawplane.drivers.compute.hooks import Hooks
from clawplane.drivers.compute.kubernetes import checks, repositories, secrets, transfer
from clawplane.drivers.compute.kubernetes.objects import MANAGER
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions
from clawplane.drivers.compute.kubernetes.render import network, services
from clawplane.drivers.compute.kubernetes.render.belongings import belongings
from clawplane.drivers.compute.kubernetes.render.bundle import bundle, frozen
from clawplane.drivers.compute.kubernetes.render.names import (
    REVISION,
    ROLE,
    is_dedicated,
    revision_number,
    roles_of,
    sandbox_of,
)
from clawplane.drivers.compute.kubernetes.render.workloads import CHECK
from clawplane.drivers.compute.kubernetes.sandbox import as_namespace, confinement, harness_in, require_selected
from clawplane.drivers.compute.kubernetes.site import Site, current, waiting
from clawplane.drivers.compute.kubernetes.start import Start
from clawplane.drivers.compute.kubernetes.tenants import Tenant
from clawplane.kube.kinds import CONFIG_MAP, DEPLOYMENT, POD, SECRET, Key
from clawplane.kube.metadata import annotation, label
from clawplane.kube.status import has_ended
from clawplane.openclaw.credentials import CredentialError
from clawplane.openclaw.values import items
from clawplane.schemas.base import Document

# On the bundle, from when the revision passes its checks until it has served or is given up.
_ON_TRIAL = "clawplane.dev/on-trial"


@dataclass(frozen=True)
class Rollout:
    tenant: Tenant
    site: Site
    hooks: Hooks
    revision: Revision

    @property
    def sandbox(self) -> SandboxDriver | None:
        """A revision that served before a Sandbox was selected is kept, and fallen back on, as it was."""
        if self.revision.sandbox_id is None:
            return None
        require_selected(self.site.sandbox, self.revision)
        return self.site.sandbox

    async def prepare(self, launch: Launch) -> None:
        site, pods = self.site, await self.site.find(POD)
        site.require_stoppable(pods)
        own = await site.get(CONFIG_MAP, site.names.bundle(self.revision))
        if not (own and self._is_being_checked(pods)):  # else it was done a moment ago
            await self._furnish(launch)
            own = own or await self._new_bundle(launch)
        await secrets.require_sources(site, launch)
        if self.sandbox and (harness := harness_in(own, site.names, self.revision, launch.attachments)):
            self.sandbox.validate_harness(harness)
        if not _on_trial(own):
            await site.objects.create_once(services.gateway_service(site.names, None, site.options))
            await checks.run_checks(site, self.revision, own)
            await checks.require_admission(site, own)
            await self._mark(own, on_trial=True)
        await site.objects.remove(POD, (pod for pod in await site.find(POD, self._is_own) if label(pod, ROLE) == CHECK))

    async def activate(self, launch: Launch) -> None:
        site, sandbox = self.site, self.sandbox
        own = await site.get(CONFIG_MAP, site.names.bundle(self.revision))
        if not (own and _on_trial(own) and await site.find(DEPLOYMENT, self._is_own)):  # else it was done a moment ago
            await self._furnish(launch)
            own = own or await self._new_bundle(launch)
        await self._make_way(_on_trial(own))
        await site.objects.keep(*frozen(own, "deployments"))
        pods = await site.pods_of(self.revision)
        # Each pod is looked at before any is waited for, as one that has failed holds up the other.
        start = Start(site, self.revision, on_trial=_on_trial(own), can_fall_back=launch.predecessor is not None)
        progress = [await start.progress("gateway", current(pods, "gateway"))]
        if sandbox and (harness := harness_in(own, site.names, self.revision, launch.attachments)):
            progress.append(await start.hand_over(sandbox, harness, current(pods, "agent")))
        elif is_dedicated(self.revision):
            progress.append(await start.progress("agent", current(pods, "agent")))
        if message := next(filter(None, progress), None):
            raise waiting(message)
        await site.objects.keep(services.gateway_service(site.names, self.revision, site.options))
        await site.objects.remove(SECRET, [await site.get(SECRET, site.names.setup)])
        await transfer.note_served(site, own)
        if _on_trial(own):
            await self._mark(own, on_trial=False)

    async def deactivate(self) -> None:
        """The state is put back by the pod that starts next."""
        if own := await self.site.get(CONFIG_MAP, self.site.names.bundle(self.revision)):
            await self._mark(own, on_trial=False)
        await self.hooks.before_workload_stop(self.site.agent, self.revision.id)
        await self.site.stop(self._is_own)

    async def _furnish(self, launch: Launch) -> None:
        """Everything but the bundle and the pods, with the fences first."""
        site, revision = self.site, self.revision
        names, options = site.names, site.options
        await self.tenant.provision(anew=False)
        if self.sandbox:
            await self.sandbox.ensure_namespace(as_namespace(self.tenant.ref))
        await site.objects.keep(
            *network.agent_policies(names, revision, options, launch.predecessor), *belongings(names, revision, options)
        )
        if is_dedicated(revision):
            await site.objects.keep(services.harness_service(names))
        if options.gateway_routing:
            await site.objects.keep(services.route(names, options.gateway_routing, options.network.gateway_port))
        await secrets.deliver(site, revision, launch)
        await repositories.deliver(site, revision, launch)

    async def _new_bundle(self, launch: Launch) -> Document:
        site, revision, names = self.site, self.revision, self.site.names
        hook_variables = await self.hooks.before_workload_start(revision)
        running = [each["spec"]["template"] for each in await site.find(DEPLOYMENT, self._is_own)]
        if launch.image_of and (earlier := await site.get(CONFIG_MAP, names.bundle(launch.image_of))):
            running += [
                *(each["spec"]["template"] for each in frozen(earlier, "deployments")),
                *frozen(earlier, "handed"),
            ]
        options = _with_images_of([*running, *filter(sandbox_of, await site.pods_of(revision))], site.options)
        try:
            rendered = bundle(names, revision, launch, options, hook_variables, confinement(self.sandbox))
            return await site.objects.create_once(rendered)
        except CredentialError as error:
            raise bad_credential(error) from None

    async def _make_way(self, on_trial: bool) -> None:
        """Kubernetes replaces a lone gateway by itself, so that even with no worker alive the next one starts."""
        site, deployments = self.site, await self.site.find(DEPLOYMENT)
        if arriving := self.revision.id not in (label(each, REVISION) for each in deployments):
            if not on_trial and any(revision_number(each) > self.revision.number for each in deployments):
                raise ResourceConflictError("The cluster runs a later revision than this one. Deploy again.")
            await self.hooks.before_workload_start(self.revision)
        harnesses = (each for each in (*deployments, *await site.find(POD)) if label(each, ROLE) == "agent")
        # A Sandbox may be running a Harness that has no pod just now.
        if (arriving and site.sandbox) or any(label(each, REVISION) != self.revision.id for each in harnesses):
            await site.stop(lambda revision_id: revision_id != self.revision.id)

    async def _mark(self, own: Document, *, on_trial: bool) -> None:
        patch = {"metadata": {"annotations": {_ON_TRIAL: "true" if on_trial else None}}}
        await self.site.api.patch(CONFIG_MAP, Key.of(own), patch, manager=MANAGER)

    def _is_being_checked(self, pods: list[Document]) -> bool:
        checking = [pod for pod in pods if label(pod, ROLE) == CHECK and self._is_own(label(pod, REVISION))]
        return len(checking) == len(roles_of(self.revision)) and not all(map(has_ended, checking))

    def _is_own(self, revision_id: str) -> bool:
        return revision_id == self.revision.id


def _on_trial(own: Document) -> bool:
    return bool(annotation(own, _ON_TRIAL))


def _with_images_of(pods: list[Document], options: KubernetesOptions) -> KubernetesOptions:
    """Neither going back, nor making again a bundle that someone deleted, may upgrade the Agent."""
    containers = (each for pod in pods for each in items(pod, "spec", "containers"))
    images = {each["name"]: each["image"] for each in containers if each["name"] in ("gateway", "agent")}
    return options.model_copy(update={"images": options.images.model_copy(update=images)})
