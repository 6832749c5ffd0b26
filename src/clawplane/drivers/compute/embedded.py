"""What the Drivers share that run only embedded OpenClaw, and are handed its Secrets' values."""

from clawplane.contracts import Launch, ResourceConflictError, Revision
from clawplane.openclaw.config import without_reserved
from clawplane.openclaw.models import key_variable


def require_embedded(revision: Revision, driver: str) -> None:
    if (revision.harness.id, revision.harness.mode) != ("openclaw", "embedded"):
        raise ResourceConflictError(f'{driver} runs only the embedded harness. Set agentRuntime.id to "openclaw".')
    if revision.auth_method not in ("api_key", "runtime"):
        raise ResourceConflictError(f'{driver} cannot deliver this harnessAuth.method. Use "api_key" or "runtime".')


def secret_variables(revision: Revision, launch: Launch) -> set[str]:
    bound = set(without_reserved(launch.environment))
    return bound | ({key_variable(revision.configuration)} if launch.model_key else set())


async def read_secrets(revision: Revision, launch: Launch) -> dict[str, str]:
    """Each Secret's present value, by the name of its variable."""
    secrets = {name: await handle.read() for name, handle in without_reserved(launch.environment).items()}
    if launch.model_key:
        secrets.setdefault(key_variable(revision.configuration), (await launch.model_key.read()).strip())
    return secrets
