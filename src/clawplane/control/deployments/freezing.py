"""What a new revision holds: a draft or an earlier revision, with its OpenClaw version settled."""

from copy import deepcopy

from clawplane.contracts import SandboxDriver
from clawplane.control.agents import records as agents
from clawplane.control.deployments import revisions
from clawplane.control.errors import ApiError, bad_request, conflict
from clawplane.control.http.call import Call
from clawplane.control.plugins import policies as plugins
from clawplane.control.repositories import grants as repositories
from clawplane.openclaw.config import with_platform_logging
from clawplane.openclaw.models import harness_of, require_one_use_for_key
from clawplane.openclaw.values import ConfigError
from clawplane.schemas.agents import AgentSettings, CommonSettings
from clawplane.schemas.base import Document
from clawplane.schemas.configurations import Configuration
from clawplane.schemas.deployments import AgentRevision, DriverIdentity, Harness, RevisionContent
from clawplane.schemas.problems import Problem
from clawplane.store.database import Row

_MODES = {"openclaw": "embedded", "codex": "dedicated"}


def chosen_version(call: Call, settings: CommonSettings) -> str | None:
    compute = call.plane.drivers.compute
    if compute.runs_any_version:
        return settings.openclaw_version
    only = compute.default_openclaw_version
    if settings.openclaw_version not in (None, only):
        message = f"This Installation's image decides the version, and runs {only}. Clear openclawVersion."
        raise ApiError(409, "RESOURCE_CONFLICT", message, problems=[Problem(("openclawVersion",), message)])
    return only


async def present_version(call: Call, agent: Row, first: str | None) -> str:
    """A new release of Clawplane must not move an Agent to another OpenClaw unasked."""
    served = await revisions.last_served(call.db, agent.id)
    if served is None:
        return first or call.plane.drivers.compute.default_openclaw_version
    if isinstance(shown := revisions.render(served), AgentRevision):
        return shown.harness.version
    raise conflict(f"Revision {served.number} cannot be read, so its version is unknown. Set openclawVersion.")


def from_draft(call: Call, settings: CommonSettings, configuration: Configuration, version: str) -> RevisionContent:
    if settings.harness_auth is None:
        raise conflict('harnessAuth is not set. Give the Agent a model key, or {"method": "runtime"} if it needs none.')
    try:
        if agents.key_secret(settings.harness_auth):
            require_one_use_for_key(configuration.values)
        harness_id = harness_of(configuration.values)
    except ConfigError as error:
        raise bad_request(str(error)) from None
    if (mode := _MODES[harness_id]) != settings.execution_mode:
        raise bad_request(f"executionMode must be {mode} for the {harness_id} Harness.")
    harness = Harness(id=harness_id, version=version, mode=settings.execution_mode)
    sandbox = call.plane.drivers.compute.sandbox_driver
    try:
        values = _confined(sandbox, configuration.values, harness) if sandbox else configuration.values
        effective = with_platform_logging(values, call.plane.agent_log_level)
    except ConfigError as error:
        raise conflict(str(error)) from None
    uses_secrets = configuration.secret_bindings or agents.key_secret(settings.harness_auth)
    return RevisionContent(
        backend_id=settings.backend_id,
        configuration_id=configuration.id,
        configuration_kind=configuration.kind,
        configuration_generation=configuration.generation,
        configuration=effective,
        harness=harness,
        compute=_compute_identity(call),
        harness_auth=settings.harness_auth,
        credential_sources=settings.credential_sources if isinstance(settings, AgentSettings) else None,
        sandbox_driver_id=sandbox.id if sandbox else None,
        secret_driver_id=call.plane.drivers.secret.id if uses_secrets else None,
        secret_bindings=configuration.secret_bindings,
        plugins=plugins.freeze(call.plane, settings, harness_id, effective),
        plugin_approvers=settings.plugin_approvers,
        repository_credentials=repositories.freeze(call, settings),
    )


async def from_revision(call: Call, revision_id: str, *, restore_state: bool) -> RevisionContent:
    """As it was, but for today's repository policy and Compute Driver, whose image may decide the version."""
    content = repositories.granted_anew(call, revisions.content_of(await revisions.get(call, revision_id)))
    content = content.model_copy(update={"rollback_of": revision_id, "compute": _compute_identity(call)})
    compute, harness = call.plane.drivers.compute, content.harness
    if not compute.runs_any_version and harness.version != (only := compute.default_openclaw_version):
        if restore_state:
            raise conflict(f"restoreState needs OpenClaw {harness.version}, but this Installation's image runs {only}.")
        content = content.model_copy(update={"harness": harness.model_copy(update={"version": only})})
    return content


def _confined(sandbox: SandboxDriver, values: Document, harness: Harness) -> Document:
    if harness.mode != "dedicated":
        raise conflict(f"This Installation runs Agents in the Sandbox {sandbox.id}. Set executionMode to dedicated.")
    values = sandbox.configure_agent(deepcopy(values), harness)
    if harness_of(values) != harness.id:
        raise conflict(f"The Sandbox {sandbox.id} made the Configuration select another Harness, which it may not.")
    return values


def _compute_identity(call: Call) -> DriverIdentity:
    compute = call.plane.drivers.compute
    return DriverIdentity(id=compute.id, implementation=compute.implementation)
