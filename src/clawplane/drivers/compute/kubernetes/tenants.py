"""Making, adopting, repairing and giving up a tenant's Kubernetes namespace."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from clawplane.contracts import NamespaceRef, NotReadyError, ResourceConflictError, ScopeViolationError
from clawplane.drivers.cluster import DOMAIN, TENANT_LABEL, Cluster, is_owned, ownership
from clawplane.drivers.compute.kubernetes.errors import is_over_quota
from clawplane.drivers.compute.kubernetes.objects import MANAGER, Objects
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions, TenantBindings
from clawplane.drivers.compute.kubernetes.render import tenant
from clawplane.drivers.compute.kubernetes.render.names import GATEWAY_LABEL, namespace_name
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import NAMESPACE, NETWORK_POLICY, Key
from clawplane.kube.metadata import annotation, is_leaving, label
from clawplane.schemas.base import Document

_LIFECYCLE = f"{DOMAIN}/namespace-lifecycle"


@dataclass(frozen=True)
class Tenant:
    cluster: Cluster
    options: KubernetesOptions
    bindings: TenantBindings | None
    ref: NamespaceRef

    @property
    def name(self) -> str:
        return namespace_name(self.ref)

    async def provision(self, *, anew: bool) -> None:
        await self._claim()
        with self._awaiting_rights():
            await self._bind()
            if anew and self.ref.existing_namespace:
                await self._refuse_foreign_policies()
            await self._objects.keep(*self._furnishings)

    async def give_up(self) -> None:
        """Delete a namespace that we made. From an adopted one, take only what is ours."""
        live = await self.cluster.find_namespace(self.ref.id)
        if live is None:
            return
        if not self.ref.existing_namespace:
            await self._objects.remove(NAMESPACE, [await self._objects.get(NAMESPACE, Key("", self.name))])
            raise NotReadyError(f"Waiting for Kubernetes to delete the namespace {self.name}.")
        with self._awaiting_rights():
            await self._bind()
            await self._objects.take_back(*self._furnishings, *self._role_bindings)
        released = {"labels": dict.fromkeys((TENANT_LABEL, GATEWAY_LABEL)), "annotations": {f"{TENANT_LABEL}-id": None}}
        await self._patch(live, released)

    async def _claim(self) -> None:
        if not self.ref.existing_namespace:
            return await self._objects.keep(tenant.namespace(self.ref.id, self.options))
        live = await self.cluster.api.get(NAMESPACE, Key("", self.name))
        if live is None or is_leaving(live):
            raise ResourceConflictError(f"The Kubernetes namespace {self.name} does not exist. Create it first.")
        if label(live, TENANT_LABEL) not in ("", self.ref.id):
            raise ScopeViolationError(f"The Kubernetes namespace {self.name} belongs to another Namespace.")
        if annotation(live, _LIFECYCLE) != "external":
            raise ScopeViolationError(f"To offer {self.name} for adoption, annotate it with {_LIFECYCLE}=external.")
        for name, level in tenant.RESTRICTED.items():
            if label(live, name) != level:
                raise ScopeViolationError(f"The Kubernetes namespace {self.name} needs the label {name}={level}.")
        if not is_owned(live, claim := tenant.claim(self.ref.id, self.options)):
            await self._patch(live, claim)
        return None

    async def _bind(self) -> None:
        for binding in self._role_bindings:
            with suppress(ScopeViolationError):  # someone has bound that role by hand
                await self._objects.keep(binding)

    async def _refuse_foreign_policies(self) -> None:
        """Policies add up, so any other could open what ours close."""
        for policy in await self.cluster.api.select(NETWORK_POLICY, self.name, "", metadata_only=True):
            if not is_owned(policy, self._objects.marks):
                raise ScopeViolationError(f"{self.name} has the NetworkPolicy {Key.of(policy).name}. Remove it first.")

    async def _patch(self, live: Document, metadata: Document) -> None:
        unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
        await self.cluster.api.patch(NAMESPACE, Key.of(live), {"metadata": metadata | unchanged}, manager=MANAGER)

    @contextmanager
    def _awaiting_rights(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status != 403 or is_over_quota(error):
                raise
            message = f"Waiting for the chart's tenant roles to be bound in the Kubernetes namespace {self.name}."
            raise NotReadyError(message, code="TENANT_ACCESS_PENDING") from None

    @property
    def _objects(self) -> Objects:
        return Objects(self.cluster.api, ownership(namespace=self.ref.id))

    @property
    def _furnishings(self) -> list[Document]:
        return tenant.furnishings(self.ref.id, self.name, self.options)

    @property
    def _role_bindings(self) -> list[Document]:
        return tenant.role_bindings(self.ref.id, self.name, self.bindings) if self.bindings else []
