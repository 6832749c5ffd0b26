"""Freezing a draft, or an earlier revision, into a new revision, and queueing its deployment."""

from copy import deepcopy

from clawplane.contracts import AgentRef, Revision, SandboxDriver
from clawplane.control.agents import records as agents
from clawplane.control.agents import references
from clawplane.control.channels import tokens as channel_tokens
from clawplane.control.configurations import service as configurations
from clawplane.control.credential_sources import delivery as sources
from clawplane.control.credential_sources import uses as source_uses
from clawplane.control.deployments import revisions
from clawplane.control.deployments.delivery import require_deliverable
from clawplane.control.device_logins import holders as logins
from clawplane.control.errors import ApiError, conflict
from clawplane.control.http.call import Call
from clawplane.control.iam import reach
from clawplane.control.iam.decisions import decide
from clawplane.control.model_proxy import routing
from clawplane.control.namespaces import service as namespaces
from clawplane.control.plugins import policies as plugins
from clawplane.control.repositories import grants as repositories
from clawplane.control.secrets import uses
from clawplane.control.service_accounts import uses as service_accounts
from clawplane.control.snapshots.plans import AS_USUAL, SnapshotPlan
from clawplane.control.upgrades import pins
from clawplane.control.usage.coverage import require_covered
from clawplane.control.work.items import Work, enqueue
from clawplane.openclaw.config import with_platform_logging
from clawplane.openclaw.models import harness_of
from clawplane.openclaw.values import ConfigError
from clawplane.schemas.agents import AgentSettings, CommonSettings
from clawplane.schemas.base import Document
from clawplane.schemas.configurations import Configuration, ConfigurationCreate
from clawplane.schemas.deployments import AgentRevision, DriverIdentity, Harness, RevisionContent, Rollback
from clawplane.schemas.model_proxy import ProxyMode
from clawplane.schemas.problems import Problem
from clawplane.schemas.snapshots import NO_WAIVER, SnapshotWaiver
from clawplane.store import tables
from clawplane.store.database import Row

_MODES = {"openclaw": "embedded", "codex": "dedicated"}


async def deploy(call: Call, query: SnapshotWaiver = NO_WAIVER) -> AgentRevision:
    """The present revision serves until the new one has passed its checks, and comes back if that fails to start."""
    return await admit_draft(call, SnapshotPlan(skip=query.skip_snapshot))


async def rollback(call: Call, body: Rollback, query: SnapshotWaiver = NO_WAIVER) -> AgentRevision:
    """Deploy an earlier revision again, as a new one. The draft is left as it is."""
    return await admit_again(call, body, SnapshotPlan(skip=query.skip_snapshot))


async def admit_draft(call: Call, snapshots: SnapshotPlan) -> AgentRevision:
    agent = await agents.get_writable(call)
    call.check_version(agent.version)
    settings = agents.settings_of(agents.stored_settings(agent))
    await call.require("read", call.resource("configuration", agent.configuration_id))
    await references.authorize_auth(call, settings.harness_auth)
    configuration = await configurations.load(call, agent.configuration_id)
    await namespaces.require_status(call, namespaces.READY)
    version = _chosen_version(call, settings) or await _present_version(call, agent, snapshots.first_version)
    if settings.openclaw_version and call.plane.drivers.compute.runs_any_version and not snapshots.restore:
        await pins.require_not_undone(call.db, agent.id, version)
    content = _freeze(call, settings, configuration, version)
    return await admit(call, agent, content, proxy_mode=settings.model_proxy or "off", snapshots=snapshots)


async def admit_again(call: Call, body: Rollback, snapshots: SnapshotPlan) -> AgentRevision:
    agent = await agents.get_writable(call)
    call.check_version(agent.version)
    revision_id = body.revision_id
    if revision_id is None:
        earlier = await revisions.before_present(call.db, agent)
        if earlier is None:
            raise conflict("No earlier revision of this Agent has served, so there is none to go back to.")
        revision_id = earlier.id
    await call.require("read", call.resource("agent_revision", revision_id))
    if body.restore_state:
        await call.require("operate", call.resource("agent", agent.id))
    content = repositories.granted_anew(call, revisions.content_of(await revisions.get(call, revision_id)))
    content = content.model_copy(update={"rollback_of": revision_id, "compute": _compute_identity(call)})
    compute, harness = call.plane.drivers.compute, content.harness
    if not compute.runs_any_version and harness.version != (only := compute.default_openclaw_version):
        if body.restore_state:
            raise conflict(f"restoreState needs OpenClaw {harness.version}, but this Installation's image runs {only}.")
        content = content.model_copy(update={"harness": harness.model_copy(update={"version": only})})
    return await admit(call, agent, content, restore_state=body.restore_state, snapshots=snapshots)


async def rehearse(call: Call, name: str, settings: CommonSettings, wanted: ConfigurationCreate) -> None:
    """Refuse what the first deploy of such an Agent would refuse, permissions aside. Nothing is made."""
    plane, agent_id = call.plane, call.plane.new_id("agt")
    namespace = namespaces.as_ref(await namespaces.require_status(call, namespaces.READY))
    agent = AgentRef(id=agent_id, name=name, namespace=namespace, service_principal_id=agents.principal_id(agent_id))
    configuration = Configuration(
        id=plane.new_id("cfg"), namespace_id=namespace.id, generation=1, created_at=plane.now(), **dict(wanted)
    )
    version = _chosen_version(call, settings) or plane.drivers.compute.default_openclaw_version
    content = _freeze(call, settings, configuration, version)
    await _require_deliverable(call, content)
    content = await routing.routed(call, content, settings.model_proxy)
    await _require_runnable(call, revisions.as_revision(plane.new_id("rev"), 1, agent, content), content)


async def ensure_transport(call: Call, agent: AgentRef) -> None:
    compute = call.plane.drivers.compute
    if not await compute.has_runtime_credentials(agent):
        await call.require("read", call.resource("agent", agent.id))
        await call.require("operate", call.resource("agent", agent.id))
        await compute.provision_runtime_credentials(agent)


def _chosen_version(call: Call, settings: CommonSettings) -> str | None:
    compute = call.plane.drivers.compute
    if compute.runs_any_version:
        return settings.openclaw_version
    only = compute.default_openclaw_version
    if settings.openclaw_version not in (None, only):
        message = f"This Installation's image decides the version, and runs {only}. Clear openclawVersion."
        raise ApiError(409, "RESOURCE_CONFLICT", message, problems=[Problem(("openclawVersion",), message)])
    return only


async def _present_version(call: Call, agent: Row, first: str | None) -> str:
    """A new release of Clawplane must not move an Agent to another OpenClaw unasked."""
    served = await revisions.last_served(call.db, agent.id)
    if served is None:
        return first or call.plane.drivers.compute.default_openclaw_version
    if isinstance(shown := revisions.render(served), AgentRevision):
        return shown.harness.version
    raise conflict(f"Revision {served.number} cannot be read, so its version is unknown. Set openclawVersion.")


def _freeze(call: Call, settings: CommonSettings, configuration: Configuration, version: str) -> RevisionContent:
    if settings.harness_auth is None:
        raise conflict('harnessAuth is not set. Give the Agent a model key, or {"method": "runtime"} if it needs none.')
    try:
        harness_id = harness_of(configuration.values)
    except ConfigError as error:
        raise ApiError(400, "INVALID_REQUEST", str(error)) from None
    if (mode := _MODES[harness_id]) != settings.execution_mode:
        raise ApiError(400, "INVALID_REQUEST", f"executionMode must be {mode} for the {harness_id} Harness.")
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


async def checked(
    call: Call, agent: Row, ref: AgentRef, revision_id: str, content: RevisionContent, proxy_mode: ProxyMode | None
) -> RevisionContent:
    """The content with its way to its model, if `admit` would take it. Nothing is made."""
    await _authorize_secrets(call, ref, content)
    await sources.authorize(call, ref, content)
    content = await routing.routed(call, content, proxy_mode or routing.mode_again(agent, content))
    await _require_runnable(call, revisions.as_revision(revision_id, agent.revision_count + 1, ref, content), content)
    return content


async def admit(
    call: Call,
    agent: Row,
    content: RevisionContent,
    *,
    restore_state: bool = False,
    proxy_mode: ProxyMode | None = None,
    snapshots: SnapshotPlan = AS_USUAL,
) -> AgentRevision:
    """With no `proxy_mode`, the content is an earlier revision's, and takes the way to its model that it took then."""
    plane, revision_id = call.plane, call.plane.new_id("rev")
    snapshots.require_readable(call, content.harness.version)
    ref = await agents.as_ref(call.db, agent)
    content = await checked(call, agent, ref, revision_id, content, proxy_mode)
    await ensure_transport(call, ref)

    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.READY)
        agent = await agents.get_writable(call, "edit")
        call.check_version(agent.version)
        number = agent.revision_count + 1
        await call.db.execute(
            tables.agents.update().filter_by(id=agent.id).values(revision_count=number, desired_runtime_state="running")
        )
        owner = {"namespace_id": call.namespace_id, "agent_id": agent.id}
        row = await call.db.one(
            tables.revisions.insert()
            .values(id=revision_id, number=number, created_at=plane.now(), **owner)
            .values(content=content.model_dump(mode="json"), restore_state=restore_state)
            .returning(tables.revisions)
        )
        await snapshots.keep(call, revision_id)
        await reach.extend_to_revision(plane, agent, revision_id)
        await source_uses.replace_uses(call, content, agent.id, revision_id)
        await service_accounts.pin(call, revision_id, content)
        await logins.hand_over(call, agent.id, content)
        await uses.replace_uses(call, "revision_id", revision_id, revisions.secret_ids(content))
        await _require_deliverable(call, content)  # again, now that an update of a Secret would wait for this revision
        await enqueue(
            call.db,
            Work(
                idempotency_key=f"agent_revision:{revision_id}:reconcile",
                kind="agent_revision",
                revision_id=revision_id,
                actor_id=call.caller.principal_id,
                **owner,
            ),
        )
        details = {"revisionId": revision_id, "rollbackOf": content.rollback_of, **snapshots.audited}
        await call.record(call.resource("agent", agent.id), **details)
    return AgentRevision(id=row.id, revision=number, created_at=row.created_at, **owner, **dict(content))


async def _require_runnable(call: Call, revision: Revision, content: RevisionContent) -> None:
    await namespaces.require_isolation(call.plane, call.namespace_id)
    references.require_backend(call.plane, content.backend_id)
    sources.require_method(call.plane, content)
    await service_accounts.require_usable(call, content)
    await logins.require_usable(call, revision.agent.id, content)
    plugins.require_installable(call.plane, content)
    await require_covered(call, revision.agent.id, content)
    call.plane.drivers.compute.validate_revision(revision)
    await channel_tokens.require_working(call, revision.agent.id, content)


async def _require_deliverable(call: Call, content: RevisionContent) -> None:
    for secret_id in revisions.secret_ids(content):
        await require_deliverable(call.plane, call.namespace_id, secret_id, content)


async def _authorize_secrets(call: Call, agent: AgentRef, content: RevisionContent) -> None:
    """Both whoever deploys and the Agent itself must be allowed to use each Secret."""
    needed = [call.resource("secret", secret_id) for secret_id in revisions.secret_ids(content)]
    for secret in needed:
        await call.require("operate", secret)
    await _require_deliverable(call, content)
    for secret in needed:
        ruling = await decide(call.plane, agent.service_principal_id, "operate", secret)
        if not ruling.decision.allowed:
            message = (
                f"The Agent's principal {ruling.principal_id} lacks secret:operate on {secret.id}. Bind it a Role."
            )
            await call.deny(secret, message, ruling=ruling, code="AGENT_PRINCIPAL_NOT_AUTHORIZED")
