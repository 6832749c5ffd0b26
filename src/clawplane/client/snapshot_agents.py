"""Restoring a snapshot as a new Agent, made from the draft that the snapshot records."""

from typing import Any

from clawplane.client.errors import InputError, tolerate
from clawplane.client.root import NamespaceClient
from clawplane.client.undoing import all_or_nothing
from clawplane.schemas.deployments import AgentRevision
from clawplane.schemas.snapshots import SnapshotDraft

_OR_IN_PLACE = "create the Agent yourself, and restore the snapshot into it"


async def restore_as_new(namespace: NamespaceClient, snapshot_id: str, name: str) -> AgentRevision:
    """Returns its first revision, whose deployment has only begun. If that is refused, nothing is left behind."""
    draft = await namespace.snapshots.draft(snapshot_id)
    if draft is None:
        raise InputError(f"Snapshot {snapshot_id} holds state alone, so {_OR_IN_PLACE}.")
    if await namespace.agents.find(name):
        raise InputError(f"An Agent is named {name!r} already. Choose another name, or restore the snapshot into it.")
    secret_ids = {old: await _secret_here(namespace, draft, old) for old in draft.secret_names}

    def moved(node: Any) -> Any:
        match node:
            case {"kind": "secret", "id": str(old)} if old in secret_ids:
                return node | {"namespaceId": namespace.id, "id": secret_ids[old]}
            case dict():
                return {key: moved(item) for key, item in node.items()}
        return node

    async with all_or_nothing(namespace) as made:
        wanted = {"kind": "agent", "values": draft.values, "secretBindings": moved(draft.secret_bindings)}
        configuration = await namespace.configurations.create(wanted)
        made.configuration(configuration.id)
        agent = await namespace.agents.create(
            moved(draft.settings) | {"name": name, "configurationId": configuration.id}
        )
        made.agent(agent.id)
        for secret_id in secret_ids.values():
            await (await namespace.agent(agent.id)).grant_secret(secret_id)
        return await namespace.snapshots.restore(snapshot_id, agent.id)


async def _secret_here(namespace: NamespaceClient, draft: SnapshotDraft, secret_id: str) -> str:
    """The same Secret, or else one with its name. A snapshot holds no Secret's value."""
    with tolerate(403, 404):
        return (await namespace.secrets.get(secret_id)).id
    name = draft.secret_names[secret_id]
    if secret := await namespace.secrets.find(name):
        return secret.id
    raise InputError(f"The Agent used a Secret named {name!r}, and there is none here. Create that, or {_OR_IN_PLACE}.")
