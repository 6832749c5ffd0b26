"""Which Secret each variable of a pod comes from."""

from collections.abc import Mapping

from clawplane.contracts import Launch, Revision, SecretHandle
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions
from clawplane.drivers.compute.kubernetes.render import codex
from clawplane.drivers.compute.kubernetes.render.config import PASSWORD_VARIABLE, shares_password
from clawplane.drivers.compute.kubernetes.render.names import Names, Role, is_dedicated, model_role
from clawplane.kube.pods import from_secret
from clawplane.openclaw.config import without_reserved
from clawplane.openclaw.models import key_variable
from clawplane.schemas.base import Document

TOKEN_KEY = "app-server-token"
PASSWORD_KEY = "gateway-password"

_CODEX_VARIABLES = {"codex_pat": "CODEX_ACCESS_TOKEN", "oauth": "CODEX_AUTH_JSON"}
_LOGIN_FOLDER = "/var/lib/clawplane/login"


def transport_name(names: Names, options: KubernetesOptions) -> str:
    return names.of(options.runtime.transport_secret_prefix if options.runtime else "openclaw-agent-transport")


def model_key_variable(revision: Revision) -> str:
    if not is_dedicated(revision):
        return key_variable(revision.configuration)
    return _CODEX_VARIABLES.get(revision.auth_method, "OPENAI_API_KEY")


def login_variables(revision: Revision, launch: Launch) -> dict[str, str]:
    """What scripts/codex.mjs needs to know, besides the credential."""
    if revision.auth_method != "oauth":
        return {"CODEX_CHATGPT_WORKSPACE_ID": launch.model_workspace_id} if launch.model_workspace_id else {}
    own_host = codex.variables(revision).get("CODEX_AUTHAPI_BASE_URL")
    refreshing = {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{own_host}/oauth/token"} if own_host else {}
    return {"CODEX_LOGIN_FOLDER": _LOGIN_FOLDER} | refreshing


def login_folders(revision: Revision, launch: Launch) -> dict[str, str]:
    """Where on the Harness's disk its login is kept, by where that is mounted. Other Secrets' stay out of sight."""
    if revision.auth_method == "oauth" and launch.model_key:
        return {_LOGIN_FOLDER: f"codex-logins/{launch.model_key.record.id}"}
    return {}


def handles_for(role: Role, revision: Revision, launch: Launch) -> Mapping[str, SecretHandle]:
    """A dedicated gateway never has the model key, and its Harness has nothing else."""
    key = {model_key_variable(revision): launch.model_key} if launch.model_key and role == model_role(revision) else {}
    return key | without_reserved(launch.environment) if role == "gateway" else key


def can_mount(names: Names, handle: SecretHandle) -> bool:
    return handle.record.location.get("namespaceName") == names.namespace


def secret_variables(
    role: Role, names: Names, revision: Revision, launch: Launch, options: KubernetesOptions
) -> list[Document]:
    variables = [
        from_secret(name, handle.record.location["name"], handle.record.location["key"])
        if can_mount(names, handle)
        else from_secret(name, names.copies(role, revision), name)
        for name, handle in handles_for(role, revision, launch).items()
    ]
    if is_dedicated(revision):
        variables.append(from_secret("APP_SERVER_TOKEN", transport_name(names, options), TOKEN_KEY))
    if role == "gateway" and shares_password(revision):
        variables.append(from_secret(PASSWORD_VARIABLE, transport_name(names, options), PASSWORD_KEY))
    return variables
