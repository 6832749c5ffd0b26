"""What OpenShell needs in a tenant's Kubernetes namespace: the labels that it selects by, and its chart's objects."""

from collections.abc import Mapping

from clawplane.contracts import ResourceConflictError, SandboxNamespace
from clawplane.drivers.compute.kubernetes.errors import translating
from clawplane.drivers.compute.kubernetes.objects import Objects
from clawplane.drivers.openshell.options import SandboxGateway
from clawplane.kube.api import Api
from clawplane.kube.kinds import NAMESPACE, Key
from clawplane.openclaw.values import section
from clawplane.schemas.base import Document

MANAGER = "openclaw-enterprise-sandbox"


async def furnish(api: Api, options: SandboxGateway, namespace: SandboxNamespace) -> None:
    with translating():
        if options.operator_namespace_labels:
            await _label(api, Key("", namespace.kubernetes_name), options.operator_namespace_labels)
        await Objects(api, _marks(namespace)).keep(*_documents(options, namespace))


async def clear(api: Api, options: SandboxGateway, namespace: SandboxNamespace) -> None:
    """For the sake of an adopted namespace, which outlives its tenant. Its labels stay: they may be its owner's."""
    with translating():
        await Objects(api, _marks(namespace)).take_back(*reversed(_documents(options, namespace)))


async def _label(api: Api, key: Key, wanted: Mapping[str, str]) -> None:
    labels = section(await api.get(NAMESPACE, key), "metadata", "labels")
    if clashes := [name for name, value in wanted.items() if labels.get(name, value) != value]:
        raise ResourceConflictError(f"The Kubernetes namespace {key.name} has another {clashes[0]}. Remove that label.")
    if not wanted.items() <= labels.items():
        await api.patch(NAMESPACE, key, {"metadata": {"labels": dict(wanted)}}, manager=MANAGER)


def _documents(options: SandboxGateway, namespace: SandboxNamespace) -> list[Document]:
    def placed(manifest: Document) -> Document:
        marks = {part: section(manifest, "metadata", part) | own for part, own in _marks(namespace).items()}
        return manifest | {"metadata": manifest["metadata"] | marks | {"namespace": namespace.kubernetes_name}}

    return [placed(each) for each in (*options.operator_workspace_resources, *options.network_policy_resources)]


def _marks(namespace: SandboxNamespace) -> Document:
    return {"labels": dict(namespace.labels), "annotations": dict(namespace.annotations)}
