"""A Configuration: a native `openclaw.json`, and the Secrets that become its variables."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from clawplane.schemas.base import Document, Omittable, Schema, Timestamp
from clawplane.schemas.secrets import SecretRef

_RESERVED_PREFIXES = (
    *("OPENCLAW_", "CODEX_", "OCC_", "KUBERNETES_", "APP_SERVER_", "NODE_", "LD_", "DYLD_", "PYTHON", "SSL_"),
    *("TLS_", "NPM_", "PNPM_", "OTEL_", "OPENAI_", "ANTHROPIC_", "CLAWPLANE_"),
)
_RESERVED_NAMES = {
    *("KUBECONFIG", "LOG_FORMAT", "RUST_LOG", "PATH", "HOME", "USER", "LOGNAME", "SHELL", "ENV", "BASH_ENV", "IFS"),
    *("TMPDIR", "TMP", "TEMP", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
}


def _not_reserved(name: str) -> str:
    if name.upper() in _RESERVED_NAMES or name.upper().startswith(_RESERVED_PREFIXES):
        raise ValueError("is a variable name that the platform reserves; choose another")
    return name


VariableName = Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$"), AfterValidator(_not_reserved)]


class Delivery(Schema):
    type: Literal["env"]


class SecretBinding(Schema):
    source: SecretRef
    delivery: Delivery = Field(default_factory=lambda: Delivery(type="env"))


SecretBindings = Annotated[dict[VariableName, SecretBinding], Field(max_length=64)]


class Configuration(Schema):
    id: str
    namespace_id: str
    kind: Literal["agent"]
    generation: int
    values: Document
    secret_bindings: Omittable[dict[str, SecretBinding]] = None
    created_at: Timestamp


class ConfigurationUpdate(Schema):
    """Replaces `values` whole. Omitted bindings are kept, and `{}` clears them."""

    values: Document
    secret_bindings: Omittable[SecretBindings] = None


class ConfigurationCreate(ConfigurationUpdate):
    kind: Literal["agent"]
