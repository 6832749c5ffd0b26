"""What the Kubernetes Drivers share: explicit credentials, the marks of ownership, and finding a tenant's namespace."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from clawplane.contracts import DependencyUnavailableError, ScopeViolationError
from clawplane.kube.kinds import NAMESPACE, Key
from clawplane.schemas.base import Document, Schema
from clawplane.schemas.scalars import AbsolutePath

if TYPE_CHECKING:
    from clawplane.kube.api import Api

DOMAIN = "openclaw.dev"
MANAGED_BY = {"app.kubernetes.io/managed-by": "openclaw-enterprise"}
TENANT_LABEL = f"{DOMAIN}/namespace"


class InCluster(Schema):
    mode: Literal["inCluster"]


class Kubeconfig(Schema):
    mode: Literal["kubeconfig"]
    kubeconfig_path: AbsolutePath
    context: Annotated[str, Field(min_length=1)]


Authentication = Annotated[InCluster | Kubeconfig, Field(discriminator="mode")]


class StorageOptions(Schema):
    authentication: Authentication


def digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def ownership(**ids: str) -> Document:
    """The labels and annotations that say whose an object is. `service_principal` gives `.../service-principal`."""
    named = {f"{DOMAIN}/{kind.replace('_', '-')}": value for kind, value in ids.items()}
    return {"labels": MANAGED_BY | named, "annotations": {f"{name}-id": value for name, value in named.items()}}


def is_owned(document: Document, marks: Document) -> bool:
    """Whether the object carries all that `ownership` returned."""
    return all(marks[part].items() <= document["metadata"].get(part, {}).items() for part in marks)


def managed_namespace(namespace_id: str) -> str:
    return f"oce-{digest(namespace_id, 15)}"


@dataclass(frozen=True)
class Cluster:
    api: "Api"

    async def find_namespace(self, namespace_id: str) -> Document | None:
        """The Kubernetes namespace that was made for the tenant, or that it adopted."""
        own = await self.api.get(NAMESPACE, Key("", managed_namespace(namespace_id)))
        if own and is_owned(own, ownership(namespace=namespace_id)):
            return own
        claimed = [
            each
            for each in await self.api.select(NAMESPACE, "", f"{TENANT_LABEL}={namespace_id}")
            if each["metadata"].get("annotations", {}).get(f"{TENANT_LABEL}-id") == namespace_id
        ]
        if len(claimed) > 1:
            raise ScopeViolationError(f"Several Kubernetes namespaces have the label {TENANT_LABEL}={namespace_id}.")
        return claimed[0] if claimed else None

    async def namespace_of(self, namespace_id: str) -> str:
        found = await self.find_namespace(namespace_id)
        if found is None:
            raise DependencyUnavailableError("The Namespace has no Kubernetes namespace yet. Wait until it is ready.")
        return Key.of(found).name


@asynccontextmanager
async def open_cluster(authentication: Authentication) -> AsyncIterator[Cluster]:
    """Raises `CredentialsError`, in words that read on from the name of the setting."""
    from clawplane.kube.api import CredentialsError, connect  # slow, and not needed to check a file

    async with AsyncExitStack() as stack:
        if isinstance(authentication, Kubeconfig):
            connection = connect(Path(authentication.kubeconfig_path), context=authentication.context)
            problem = "names no usable kubeconfig and context. Try them with kubectl."
        else:
            connection = connect(None)
            problem = "is inCluster, but this is no pod with a ServiceAccount. Use mode: kubeconfig."
        try:
            api = await stack.enter_async_context(connection)
        except CredentialsError:
            raise CredentialsError(problem) from None
        if not api.verifies_tls:
            raise CredentialsError("names a cluster without verified HTTPS. Give its certificate-authority.")
        yield Cluster(api)
