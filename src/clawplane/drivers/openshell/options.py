"""The options of the OpenShell Backend and of its two Drivers."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from clawplane.kube.kinds import NETWORK_POLICY, ROLE, ROLE_BINDING, SERVICE_ACCOUNT
from clawplane.kube.scalars import DnsName, Labels
from clawplane.openclaw.values import dig, text
from clawplane.schemas.base import Document, Omittable, Schema
from clawplane.schemas.scalars import AbsolutePath, Port, Text, WebUrl, matching

SOURCE_PREFIX = "oce-cs-"
"""Of the providers that stand for credential sources."""

_MANIFEST_KINDS = SERVICE_ACCOUNT, ROLE, ROLE_BINDING, NETWORK_POLICY


def _below(parent: str) -> AfterValidator:
    def check(path: str) -> str:
        if not path.startswith(parent) or {"", ".", ".."} & set(path.removeprefix(parent).split("/")):
            raise ValueError(f"must be a {f'path below {parent}' if parent else 'relative path'}, with no . or ..")
        return path

    return AfterValidator(check)


def _manifest(document: Document) -> Document:
    if not any((document.get("apiVersion"), document.get("kind")) == (k.api_version, k.name) for k in _MANIFEST_KINDS):
        raise ValueError("must be a ServiceAccount, Role, RoleBinding or NetworkPolicy, with its apiVersion")
    if not text(document, "metadata", "name") or dig(document, "metadata", "namespace"):
        raise ValueError("must have a metadata.name and no metadata.namespace, as it goes into each tenant's")
    return document


def _operator_mode(mode: str) -> str:
    if mode != "operator":
        raise ValueError("must be operator: Compute makes the namespaces, so OpenShell cannot manage them")
    return mode


def _named_apart(rules: list["NetworkRule"]) -> list["NetworkRule"]:
    if len({rule.name for rule in rules}) < len(rules):
        raise ValueError("must not repeat a name")
    return rules


Manifests = list[Annotated[Document, AfterValidator(_manifest)]]
BelowRoot = Annotated[str, _below("/")]
OwnProvider = Annotated[Text, matching(rf"(?s)(?!{SOURCE_PREFIX}).*", f"must not start with {SOURCE_PREFIX}")]


class Unauthenticated(Schema):
    mode: Literal["unauthenticated"]


class BearerTokenFile(Schema):
    mode: Literal["bearerTokenFile"]
    path: AbsolutePath


class OperatorTls(Schema):
    certificate_path: AbsolutePath
    private_key_path: AbsolutePath


class OpenShellConnection(Schema):
    endpoint: Omittable[WebUrl] = None
    service_name: Omittable[DnsName] = None
    scheme: Omittable[Literal["http", "https"]] = None
    port: Omittable[Port] = None
    auth: Omittable[Annotated[Unauthenticated | BearerTokenFile, Field(discriminator="mode")]] = None
    root_certificate_path: Omittable[AbsolutePath] = None
    request_timeout_ms: Omittable[Annotated[int, Field(ge=1, le=30_000)]] = None
    insecure_transport: Omittable[Literal["network-policy"]] = None
    operator_tls: Omittable[OperatorTls] = None

    @property
    def uses_tls(self) -> bool:
        if self.endpoint:
            return self.endpoint.lower().startswith("https:")
        return self.scheme == "https" if self.scheme else self.root_certificate_path is not None

    @model_validator(mode="after")
    def _is_one_protected_address(self) -> Self:
        if bool(self.endpoint) == bool(self.service_name) or (self.endpoint and (self.scheme or self.port)):
            raise ValueError("must have either endpoint, or serviceName with an optional scheme and port")
        authenticates = isinstance(self.auth, BearerTokenFile) or self.operator_tls
        if not (self.insecure_transport or (self.uses_tls and authenticates)):
            raise ValueError("must use TLS and a bearer token, or else say insecureTransport: network-policy")
        return self


class SandboxGateway(Schema):
    workspace_mode: Annotated[str, AfterValidator(_operator_mode)]
    operator_namespace_labels: Omittable[Labels] = None
    operator_workspace_resources: Manifests = Field(default_factory=list)
    network_policy_resources: Manifests = Field(default_factory=list)
    readiness: Omittable[Document] = None


class SandboxAccount(Schema):
    mode: Literal["gatewayConfigured"]


class DataMount(Schema):
    sub_path: Annotated[str, _below("")]
    mount_path: Annotated[str, _below("/sandbox/")]
    read_only: bool


class SandboxPod(Schema):
    runtime_class_name: DnsName
    service_account: SandboxAccount
    sandbox_data_mount: DataMount


class Process(Schema):
    run_as_user: Text
    run_as_group: Text


class Binary(Schema):
    path: AbsolutePath


class Endpoint(Schema):
    host: Text
    ports: Annotated[list[Port], Field(min_length=1)]
    protocol: Omittable[Text] = None
    tls: Omittable[Literal["skip", "terminate"]] = None
    enforcement: Omittable[Literal["enforce", "audit"]] = None
    access: Omittable[Literal["read_only", "read_write", "full"]] = None


class NetworkRule(Schema):
    name: Text
    binaries: Annotated[list[Binary], Field(min_length=1)]
    endpoints: Annotated[list[Endpoint], Field(min_length=1)]


class Filesystem(Schema):
    include_workdir: bool = True
    read_only: list[BelowRoot] = Field(default_factory=list)
    read_write: list[BelowRoot] = Field(default_factory=list)


class SandboxPolicy(Schema):
    process: Process
    filesystem: Omittable[Filesystem] = None
    landlock_compatibility: Literal["hard_requirement"] = "hard_requirement"
    network_policies: Annotated[list[NetworkRule], AfterValidator(_named_apart)]


class SandboxOptions(Schema):
    gateway: SandboxGateway
    kubernetes: SandboxPod
    policy: SandboxPolicy
    providers: Omittable[list[OwnProvider]] = None


class CredentialGatewayOptions(Schema):
    binaries: Annotated[list[AbsolutePath], Field(min_length=1)]
    tool_binaries: Omittable[list[AbsolutePath]] = None
