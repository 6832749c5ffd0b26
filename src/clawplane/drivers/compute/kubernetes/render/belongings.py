"""What outlives a revision: an Agent's accounts and its disks."""

from clawplane.contracts import Revision
from clawplane.drivers.cluster import DOMAIN
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions
from clawplane.drivers.compute.kubernetes.render.names import Names, Role, roles_of
from clawplane.kube.kinds import CLAIM, SERVICE_ACCOUNT
from clawplane.kube.pods import present
from clawplane.schemas.base import Document

_DISK_SIZES = {"gateway": "10Gi", "agent": "40Gi"}


def belongings(names: Names, revision: Revision, options: KubernetesOptions) -> list[Document]:
    return [
        document
        for role in roles_of(revision)
        for document in (_account(names, role, revision), _claim(names, role, options))
    ]


def _account(names: Names, role: Role, revision: Revision) -> Document:
    metadata = names.metadata(names.account(role, revision))
    metadata["annotations"][f"{DOMAIN}/service-principal-id"] = names.agent.service_principal_id
    return SERVICE_ACCOUNT.document(metadata, automountServiceAccountToken=False)


def _claim(names: Names, role: Role, options: KubernetesOptions) -> Document:
    spec = present(
        accessModes=["ReadWriteOnce"],
        resources={"requests": {"storage": _DISK_SIZES[role]}},
        storageClassName=options.runtime.gateway_storage_class_name if options.runtime and role == "gateway" else "",
    )
    return CLAIM.document(names.metadata(names.claim(role)), spec=spec)
