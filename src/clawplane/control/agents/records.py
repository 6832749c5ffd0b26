"""An Agent's row, as the API shows it and as a Driver is told of it."""

from pydantic import ValidationError

from clawplane.contracts import AgentRef
from clawplane.control import rows
from clawplane.control.errors import conflict
from clawplane.control.http.call import Call
from clawplane.control.namespaces import service as namespaces
from clawplane.schemas.agents import Agent, AgentSettings, ConfigurationReadError, HarnessAuth
from clawplane.schemas.base import Document
from clawplane.schemas.secrets import SecretRef
from clawplane.store.database import Database, Row
from clawplane.store.tables import agents


def principal_id(agent_id: str) -> str:
    return f"service-agent-{agent_id}"


def render(row: Row) -> Agent:
    metadata = {
        "id": row.id,
        "namespaceId": row.namespace_id,
        "name": row.name,
        "servicePrincipalId": principal_id(row.id),
        "configurationId": row.configuration_id,
        "desiredRuntimeState": row.desired_runtime_state,
        "status": row.status,
        "createdAt": row.created_at,
        "activeRevisionId": row.active_revision_id,
    }
    try:
        return Agent.model_validate(stored_settings(row) | metadata)
    except ValidationError as error:  # one bad row must not break a list
        return Agent.model_validate(metadata | {"configurationReadError": read_error(error)})


def stored_settings(row: Row) -> Document:
    return row.settings if isinstance(row.settings, dict) else {"settings": row.settings}


def settings_of(stored: Document) -> AgentSettings:
    try:
        return AgentSettings.model_validate(stored)
    except ValidationError as error:
        raise conflict(f"The Agent's saved {read_error(error).field} cannot be read. Set it again.") from None


def read_error(error: ValidationError) -> ConfigurationReadError:
    location = error.errors()[0]["loc"]
    return ConfigurationReadError(code="SAVED_CONFIGURATION_UNREADABLE", field=str(location[0]) if location else "")


def key_secret(auth: HarnessAuth | None) -> SecretRef | None:
    """The Secret that holds the model credential, if one does."""
    source = getattr(auth, "source", None)
    return source if isinstance(source, SecretRef) else None


async def as_ref(db: Database, row: Row) -> AgentRef:
    namespace = namespaces.as_ref(await namespaces.get(db, row.namespace_id))
    return AgentRef(id=row.id, name=row.name, namespace=namespace, service_principal_id=principal_id(row.id))


async def get(call: Call) -> Row:
    return await rows.get(call, agents, call["agentId"])


async def get_writable(call: Call, lock: rows.Lock | None = None) -> Row:
    row = await rows.get(call, agents, call["agentId"], lock)
    require_writable(row)
    return row


def require_writable(row: Row) -> None:
    if row.status == "deleting":
        raise conflict("The Agent is being deleted.", "AGENT_DELETING")
