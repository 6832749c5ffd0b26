"""Admitting a new revision: what it must pass, and queueing its deployment."""

from clawplane.contracts import AgentRef, Revision
from clawplane.control.agents import records as agents
from clawplane.control.agents import references
from clawplane.control.channels import tokens as channel_tokens
from clawplane.control.configurations import service as configurations
from clawplane.control.credential_sources import delivery as sources
from clawplane.control.credential_sources import uses as source_uses
from clawplane.control.deployments import freezing, revisions
from clawplane.control.deployments.delivery import require_deliverable
from clawplane.control.device_logins import holders as logins
from clawplane.control.errors import conflict
from clawplane.control.http.call import Call
from clawplane.control.iam import reach
from clawplane.control.model_proxy import routing
from clawplane.control.namespaces import service as namespaces
from clawplane.control.plugins import policies as plugins
from clawplane.control.secrets import uses
from clawplane.control.service_accounts import uses as service_accounts
from clawplane.control.snapshots.plans import AS_USUAL, SnapshotPlan
from clawplane.control.upgrades import pins
from clawplane.control.usage.coverage import require_covered
from clawplane.control.work.items import Work, enqueue
from clawplane.schemas.agents import CommonSettings
from clawplane.schemas.configurations import Configuration, ConfigurationCreate
from clawplane.schemas.deployments import AgentRevision, RevisionContent, Rollback
from clawplane.schemas.model_proxy import ProxyMode
from clawplane.schemas.snapshots import NO_WAIVER, SnapshotWaiver
from clawplane.store import tables
from clawplane.store.database import Row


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
    version = freezing.chosen_version(call, settings) or await freezing.present_version(
        call, agent, snapshots.first_version
    )
    if settings.openclaw_version and call.plane.drivers.compute.runs_any_version and not snapshots.restore:
        await pins.require_not_undone(call.db, agent.id, version)
    content = freezing.from_draft(call, settings, configuration, version)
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
    content = await freezing.from_revision(call, revision_id, restore_state=body.restore_state)
    return await admit(call, agent, content, restore_state=body.restore_state, snapshots=snapshots)


async def rehearse(call: Call, name: str, settings: CommonSettings, wanted: ConfigurationCreate) -> None:
    """Refuse what the first deploy of such an Agent would refuse, permissions aside. Nothing is made."""
    plane, agent_id = call.plane, call.plane.new_id("agt")
    namespace = namespaces.as_ref(await namespaces.require_status(call, namespaces.READY))
    agent = AgentRef(id=agent_id, name=name, namespace=namespace, service_principal_id=agents.principal_id(agent_id))
    configuration = Configuration(
        id=plane.new_id("cfg"), namespace_id=namespace.id, generation=1, created_at=plane.now(), **dict(wanted)
    )
    version = freezing.chosen_version(call, settings) or plane.drivers.compute.default_openclaw_version
    content = freezing.from_draft(call, settings, configuration, version)
    await _require_deliverable(call, content)
    content = await routing.routed(call, content, settings.model_proxy)
    await _require_runnable(call, revisions.as_revision(plane.new_id("rev"), 1, agent, content), content)


async def ensure_transport(call: Call, agent: AgentRef) -> None:
    compute = call.plane.drivers.compute
    if not await compute.has_runtime_credentials(agent):
        await call.require("read", call.resource("agent", agent.id))
        await call.require("operate", call.resource("agent", agent.id))
        await compute.provision_runtime_credentials(agent)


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
        await call.require_of_agent(agent, "operate", secret)
