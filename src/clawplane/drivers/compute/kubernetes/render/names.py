"""The names, labels and ports of an Agent's objects."""

from dataclasses import dataclass
from typing import Literal

from clawplane.contracts import AgentRef, NamespaceRef, Revision
from clawplane.drivers.cluster import DOMAIN, digest, managed_namespace, ownership
from clawplane.kube.metadata import annotation
from clawplane.kube.pods import present
from clawplane.schemas.base import Document

HOME = "/home/node"

AGENT = f"{DOMAIN}/agent"
REVISION = f"{DOMAIN}/revision"
REVISION_NUMBER = f"{DOMAIN}/agent-revision"
ROLE = f"{DOMAIN}/workload-role"
APPLICATION = "app.kubernetes.io/name"
PROFILE = {f"{DOMAIN}/network-profile": "broad-egress-v1"}
FENCED_PROFILE = dict.fromkeys(PROFILE, "provider-fenced-v1")
CALLS_MODEL = {"clawplane.dev/calls-model": "true"}
GATEWAY_LABEL = "openclaw-enterprise.io/gateway"
SANDBOX = "clawplane.dev/sandbox"  # an annotation, on a bundle and on a pod that the Sandbox runs

Role = Literal["gateway", "agent"]
"""`agent` is a dedicated Agent's Harness."""


def is_dedicated(revision: Revision) -> bool:
    return revision.harness.mode == "dedicated"


def roles_of(revision: Revision) -> tuple[Role, ...]:
    return ("gateway", "agent") if is_dedicated(revision) else ("gateway",)


def model_role(revision: Revision) -> Role:
    """The one that holds the model key and the workspace."""
    return roles_of(revision)[-1]


def namespace_name(namespace: NamespaceRef) -> str:
    return namespace.existing_namespace or managed_namespace(namespace.id)


def sandbox_of(document: Document) -> str:
    return annotation(document, SANDBOX)


def revision_number(document: Document) -> int:
    return int(annotation(document, REVISION_NUMBER) or 0)


@dataclass(frozen=True)
class Names:
    agent: AgentRef
    namespace: str

    def of(self, prefix: str, revision: Revision | None = None) -> str:
        own = f"{prefix}-{digest(self.agent.id, 12)}"
        return f"{own}-rev-{digest(revision.id, 12)}" if revision else own

    def deployment(self, role: Role, revision: Revision) -> str:
        return self.of(role, revision if role == "agent" else None)

    def bundle(self, revision: Revision) -> str:
        return self.of("gateway", revision)

    def account(self, role: Role, revision: Revision) -> str:
        return self.of("agent" if role == model_role(revision) else "gateway")

    def claim(self, role: Role) -> str:
        return self.of("gateway-state" if role == "gateway" else "workspace")

    def copies(self, role: Role, revision: Revision) -> str:
        return self.of("gateway-secrets" if role == "gateway" else "harness-secrets", revision)

    @property
    def setup(self) -> str:
        return self.of("workspace-setup")

    @property
    def marks(self) -> Document:
        """What every object of the Agent's carries."""
        return ownership(namespace=self.agent.namespace.id, agent=self.agent.id)

    def pods(self, role: Role) -> dict[str, str]:
        return {AGENT: self.agent.id, ROLE: role}

    def metadata(self, name: str = "", revision: Revision | None = None, labels: Document | None = None) -> Document:
        """With no name, it is a pod template's."""
        marks = self.marks
        if revision:
            marks = ownership(namespace=self.agent.namespace.id, agent=self.agent.id, revision=revision.id)
            marks["annotations"][REVISION_NUMBER] = str(revision.number)
        marks["labels"] |= labels or {}
        return present(name=name, namespace=name and self.namespace) | marks
