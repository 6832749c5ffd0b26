"""Who the pod runs as, what it may reach, and what it trusts."""

from typing import Literal

from pydantic import Field

from clawplane.operator.crd.base import Int64, Section
from clawplane.operator.crd.kubernetes import Capabilities, EgressRule


class PodSecurity(Section):
    run_as_user: Int64 = 1000
    """The user ID of the pod's processes."""
    run_as_group: Int64 = 1000
    """Their group ID."""
    fs_group: Int64 = 1000
    """The group that is given the volumes."""
    fs_group_change_policy: Literal["OnRootMismatch", "Always"] | None = None
    """`OnRootMismatch` spares a large volume the change of ownership at every start."""
    run_as_non_root: bool = True
    """Has the kubelet refuse a container that would run as root."""


class ContainerSecurity(Section):
    allow_privilege_escalation: bool = False
    """Lets setuid programs gain rights."""
    read_only_root_filesystem: bool = True
    """Leaves only the volume and `/tmp` writable."""
    capabilities: Capabilities | None = None
    """Replaces the default, which drops them all."""
    run_as_non_root: bool | None = None
    """Overrides the pod's setting."""
    run_as_user: Int64 | None = None
    """Overrides the pod's user ID."""


class NetworkPolicy(Section):
    enabled: bool = True
    """Creates a NetworkPolicy that admits the instance's namespace, and lets out only DNS and HTTPS."""
    allow_same_namespace_ingress: bool = True
    """Admits pods of the instance's own namespace to the gateway."""
    allowed_ingress_cidrs: list[str] = Field(default=[], alias="allowedIngressCIDRs")
    """Address ranges that may connect."""
    allowed_ingress_namespaces: list[str] = []
    """Namespaces that may connect, such as the Ingress controller's."""
    allowed_egress_cidrs: list[str] = Field(default=[], alias="allowedEgressCIDRs")
    """Address ranges that the pod may reach on any port."""
    allow_dns: bool = Field(default=True, alias="allowDNS")
    """Lets out port 53."""
    additional_egress: list[EgressRule] = []
    """Further egress rules, as in a NetworkPolicy."""


class RbacRule(Section):
    api_groups: list[str]
    """API groups; `""` is the core group."""
    resources: list[str]
    """Resources in those groups."""
    verbs: list[str]
    """What may be done with them."""


class Rbac(Section):
    create_service_account: bool = True
    """Creates a ServiceAccount, a Role and their binding."""
    service_account_name: str = ""
    """The pod's ServiceAccount; the instance's name if unset."""
    service_account_annotations: dict[str, str] = {}
    """For the ServiceAccount, such as a cloud's workload identity."""
    additional_rules: list[RbacRule] = []
    """Further rules for the Role. The operator can grant only what it holds."""


class CaBundle(Section):
    config_map_name: str = ""
    """A ConfigMap that holds the certificates."""
    secret_name: str = ""
    """A Secret that holds them, in place of a ConfigMap."""
    key: str = "ca-bundle.crt"
    """The key that holds them, in PEM form."""


class Security(Section):
    pod_security_context: PodSecurity = PodSecurity()
    """For the whole pod."""
    container_security_context: ContainerSecurity = ContainerSecurity()
    """For the `openclaw` container. Its user also applies to the containers that write its files."""
    network_policy: NetworkPolicy = NetworkPolicy()
    """What may reach the pod, and what it may reach."""
    rbac: Rbac = Rbac()
    """The pod's identity in the cluster."""
    ca_bundle: CaBundle | None = None
    """Further certificate authorities, for every container."""
