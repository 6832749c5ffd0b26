"""Editing an Agent's draft, which never touches its workload, and asking for a stop or a deletion."""

from typing import Any

from clawplane.contracts import Policy, ServiceIdentity
from clawplane.control import rows
from clawplane.control.agents import records, references
from clawplane.control.agents.labels import labelled
from clawplane.control.credential_sources import uses as source_uses
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam import reach
from clawplane.control.iam.policy import add_policy
from clawplane.control.namespaces import service as namespaces
from clawplane.control.repositories import sessions as repository_sessions
from clawplane.control.secrets import uses
from clawplane.control.snapshots.plans import waive
from clawplane.control.work import items, progress
from clawplane.control.work.deletions import should_start_teardown, teardown_key
from clawplane.control.work.items import Kind, Work, enqueue
from clawplane.schemas.agents import Agent, AgentCreate, AgentQuery, AgentSettings, AgentUpdate
from clawplane.schemas.deployments import Operation
from clawplane.schemas.snapshots import NO_WAIVER, SnapshotWaiver
from clawplane.store.database import Row
from clawplane.store.tables import agents, work


async def create(call: Call, body: AgentCreate) -> Reply[Agent]:
    """The Agent starts stopped, with a principal of its own that holds no grants."""
    await references.authorize(call, body.configuration_id, body)
    agent_id = call.plane.new_id("agt")
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        row = await rows.add_named(
            call.db,
            agents,
            id=agent_id,
            namespace_id=call.namespace_id,
            name=body.name,
            initial_workspace_files=body.initial_workspace_files,
            status="active",
            desired_runtime_state="stopped",
            created_at=call.plane.now(),
            **await references.keep(call, body.configuration_id, body),
        )
        identity = ServiceIdentity(records.principal_id(agent_id), call.namespace_id, agent_id)
        await add_policy(call.db, Policy(service_principals=[identity]))
        await reach.follow(call.plane, call.namespace_id, body.configuration_id)
        return await _saved(call, row, body)


async def list_all(call: Call, query: AgentQuery) -> Reply[list[Agent]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, agents, query, records.render, *labelled(query.selector))


async def read(call: Call) -> Reply[Agent]:
    row = await records.get(call)
    return Reply(records.render(row), row.version)


async def update(call: Call, body: AgentUpdate) -> Reply[Agent]:
    # Permissions are checked against the draft as it stands, so it must not change meanwhile.
    async with call.db.exclusive(call["agentId"]):
        row = await records.get_writable(call)
        call.check_version(row.version)
        settings = _edited(row, body)
        await references.authorize_auth(call, records.render(row).harness_auth)
        await references.authorize(call, body.configuration_id, settings)
        await reach.authorize_move(call, row, body.configuration_id)
        async with call.db.transaction():
            await records.get_writable(call, "edit")
            columns = await references.keep(call, body.configuration_id, settings)
            edited = await _change(call, version=row.version + 1, **columns)
            if edited.configuration_id != row.configuration_id:
                await reach.follow(call.plane, call.namespace_id, row.configuration_id, edited.configuration_id)
            return await _saved(call, edited, settings)


def _edited(row: Row, body: AgentUpdate) -> AgentSettings:
    changes = body.model_dump(mode="json", exclude_unset=True, exclude={"configuration_id"})
    kept = dict(records.stored_settings(row))
    either = ("repositoryBindings", "repositoryAccess")
    if not changes.keys().isdisjoint(either):
        kept = {field: value for field, value in kept.items() if field not in either}
    return records.settings_of(kept | changes)


async def _saved(call: Call, row: Row, settings: AgentSettings) -> Reply[Agent]:
    secret = records.key_secret(settings.harness_auth)
    await uses.replace_uses(call, "agent_id", row.id, [secret.id] if secret else [])
    await source_uses.replace_uses(call, settings, row.id)
    await call.record(call.resource("agent", row.id))
    return Reply(records.render(row), row.version)


async def stop(call: Call) -> Agent:
    """Running turns finish first, and state is kept. Deploy to resume."""
    async with call.db.transaction():
        row = await records.get_writable(call, "edit")
        row = await _change(call, desired_runtime_state="stopped", stopped_through=row.revision_count)
        await repository_sessions.revoke_all(call.db, row.id)
        await _request(call, "agent_stop", f"agent:{row.id}:stop:{row.revision_count}:{call.caller.principal_id}")
    return records.render(row)


async def delete(call: Call, query: SnapshotWaiver = NO_WAIVER) -> Agent:
    """Removes the Agent with its revisions and its state. Its Configuration and Secrets stay."""
    row = await records.get(call)
    resource = call.resource("agent", row.id)
    # A deletion that failed at its snapshot was called off, and is anyone's to begin again.
    if row.status != "deleting" or await should_start_teardown(call, resource) or query.skip_snapshot:
        async with call.db.transaction():
            row = await rows.get(call, agents, row.id, "edit")
            call.check_version(row.version)
            row = await _change(
                call, status="deleting", desired_runtime_state="stopped", stopped_through=row.revision_count
            )
            if query.skip_snapshot:
                await waive(call.db, row.id)
            key = teardown_key(resource)
            if (earlier := await items.find(call.db, key)) and not earlier.completed_at:
                key += ":again"  # that one may be about to fail, and would take this request with it
            await _request(call, "agent_delete", key, skipSnapshot=query.skip_snapshot or None)
    return records.render(row)


async def operation(call: Call) -> Operation:
    """How the latest stop or deletion is going."""
    own = work.c.agent_id == (await records.get(call)).id
    return await progress.latest(call.db, own, work.c.kind.in_(["agent_stop", "agent_delete"]))


async def _change(call: Call, **columns: object) -> Row:
    return await call.db.one(agents.update().filter_by(id=call["agentId"]).values(columns).returning(agents))


async def _request(call: Call, kind: Kind, key: str, **details: Any) -> None:
    target = {"namespace_id": call.namespace_id, "agent_id": call["agentId"]}
    await enqueue(call.db, Work(idempotency_key=key, kind=kind, actor_id=call.caller.principal_id, **target))
    await call.record(call.resource("agent", call["agentId"]), **details)
